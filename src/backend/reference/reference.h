// The reference back end: the readable definition of each op, and the oracle for the others.
// Every op is written once, as plain loops over doubles. Other types are widened on the way in and
// rounded once on the way out.
#ifndef FRL_BACKEND_REFERENCE_REFERENCE_H
#define FRL_BACKEND_REFERENCE_REFERENCE_H

#include "backend/backend.h"

extern const frl_backend frl_reference_backend;

// Lists every op that has a kernel, and gives NULL past the last.
const frl_op *frl_reference_op(size_t index);

// The outputs start at zero and share no memory with the operands.
typedef struct {
    const frl_call *call;
    double *in[FRL_MAX_INPUTS], *out[FRL_MAX_OUTPUTS];
    double *work; // Zeroed, for the ops that ask for some.
} frl_operands;

static inline const ferrule_shape *frl_input_shape(const frl_operands *operands, int index) {
    return &operands->call->inputs[index]->shape;
}

static inline const ferrule_shape *frl_output_shape(const frl_operands *operands) {
    return &operands->call->outputs[0]->shape;
}

// Whether item `index` of `count`, elements or rows, is real under the mask in `operand`, if any.
static inline bool frl_is_real(const frl_operands *operands, int operand, int64_t index,
                               int64_t count) {
    const double *mask = operands->in[operand];
    return !mask ||
           mask[index / (count / frl_shape_count(frl_input_shape(operands, operand)))] != 0;
}

static inline int64_t frl_count_real(const frl_operands *operands, int operand, int64_t count) {
    int64_t real = 0;
    for (int64_t i = 0; i < count; i++) real += frl_is_real(operands, operand, i, count);
    return real;
}

// An activation function and its derivative, at x.
double frl_reference_activation(frl_activation activation, double x);
double frl_reference_slope(frl_activation activation, double x);

// standardized(x)[i] = (x[i] - mean) * scale.
typedef struct {
    double mean, scale;
} frl_standardizer;

frl_standardizer frl_reference_standardizer(const double *x, int64_t count, double epsilon);

// Its gradient. dx may be dy.
void frl_reference_standardize_back(double *dx, const double *dy, const double *x, int64_t count,
                                    double epsilon);

// One step of the optimizer on weight i.
void frl_reference_update_one(const frl_operands *operands, int64_t i, double gradient);

// The doubles of `work` that an op needs.
typedef int64_t frl_work_size(const frl_call *call);

frl_work_size frl_reference_recurrent_work, frl_reference_attention_work,
    frl_reference_rows_update_work;

typedef void frl_definition(const frl_operands *operands);

frl_definition frl_reference_binary, frl_reference_affine, frl_reference_fill,
    frl_reference_activate, frl_reference_activate_gradient, frl_reference_dropout;
frl_definition frl_reference_softmax, frl_reference_softmax_gradient, frl_reference_cross_entropy,
    frl_reference_cross_entropy_gradient;
frl_definition frl_reference_matmul, frl_reference_convolution,
    frl_reference_convolution_input_gradient, frl_reference_convolution_weight_gradient;
frl_definition frl_reference_reduce, frl_reference_spread, frl_reference_maximum_gradient,
    frl_reference_pool, frl_reference_pool_spread, frl_reference_max_pool_gradient;
frl_definition frl_reference_moments, frl_reference_normalize, frl_reference_normalize_sums,
    frl_reference_normalize_gradient, frl_reference_standardize, frl_reference_standardize_gradient;
frl_definition frl_reference_concat, frl_reference_concat_part;
frl_definition frl_reference_select, frl_reference_differs, frl_reference_step_map,
    frl_reference_take_steps, frl_reference_put_steps;
frl_definition frl_reference_recurrent, frl_reference_recurrent_gradient;
frl_definition frl_reference_attention, frl_reference_attention_gradient, frl_reference_attending,
    frl_reference_attending_gradient;
frl_definition frl_reference_indices, frl_reference_field_rows, frl_reference_gather,
    frl_reference_scatter_add, frl_reference_rows_update;
frl_definition frl_reference_transpose, frl_reference_pad, frl_reference_upsample,
    frl_reference_upsample_gradient, frl_reference_patches, frl_reference_patches_gradient;
frl_definition frl_reference_unary, frl_reference_constant, frl_reference_positions,
    frl_reference_random, frl_reference_batched_matmul;
frl_definition frl_reference_update, frl_reference_product_update, frl_reference_track;

#endif
