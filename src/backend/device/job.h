// What the device's kernels are written with. Each op is one function, which takes scratch as it
// goes. It is rehearsed with no device to find how much, so the two cannot disagree.
#ifndef FRL_BACKEND_DEVICE_JOB_H
#define FRL_BACKEND_DEVICE_JOB_H

#include "backend/backend.h"
#include "backend/device/arguments.h"

typedef struct {
    const frl_call *call;
    frl_device *device; // NULL in a rehearsal, where addresses tell only what is present.
    bool is_wide;
    int64_t scratch_bytes; // Taken so far.
} frl_job;

// NULL for an operand that is absent.
void *frl_job_input(const frl_job *job, int index);
void *frl_job_output(const frl_job *job, int index);

static inline const ferrule_shape *frl_job_shape(const frl_job *job, int index) {
    return &job->call->inputs[index]->shape;
}

// The elements of output 0.
static inline int64_t frl_job_count(const frl_job *job) {
    return frl_tensor_count(job->call->outputs[0]);
}

// How many of `count` items share a flag of the mask that is operand `index`, if there is one.
static inline int64_t frl_job_mask_span(const frl_job *job, int index, int64_t count) {
    return job->call->inputs[index] ? count / frl_tensor_count(job->call->inputs[index]) : 1;
}

// Aligned scratch, in bytes and in reals.
void *frl_job_take_bytes(frl_job *job, int64_t size_bytes);
void *frl_job_take(frl_job *job, int64_t count);

// The address so many reals on.
void *frl_job_skip(const frl_job *job, const void *address, int64_t count);

void frl_job_launch(const frl_job *job, frl_body body, const void *arguments);

// Launches a body with the arguments that these initializers give.
#define FRL_LAUNCH(job, name, ...)                                                                 \
    frl_job_launch(job, FRL_BODY_##name, &(frl_arguments_of_##name){__VA_ARGS__})

void frl_job_clear(const frl_job *job, void *values, int64_t count);
void frl_job_copy(const frl_job *job, void *to, const void *from, int64_t count);

// Row-major, with `leading` elements from one row to the next.
typedef frl_blas_matrix frl_job_matrix;

// c = a b, for each of `batch` matrices, where c has these rows and columns.
void frl_job_multiply(const frl_job *job, frl_job_matrix c, frl_job_matrix a, frl_job_matrix b,
                      int64_t rows, int64_t columns, int64_t depth, int64_t batch);

// Applies the call's tail to output 0, if there is one.
void frl_job_finish(const frl_job *job);

// Reduces all the members, in as many passes as that takes. `count` is that of the results.
void frl_job_reduce(frl_job *job, frl_reduce_arguments whole);

// The address of the number of real `rows` under the mask in an operand; NULL if there is no mask.
void *frl_job_count_real(frl_job *job, int mask, int64_t rows);

// The operands of an update.
frl_update_operands frl_job_state(const frl_job *job);

typedef void frl_lowering(frl_job *job);

frl_lowering frl_lower_binary, frl_lower_affine, frl_lower_fill, frl_lower_positions,
    frl_lower_constant, frl_lower_unary, frl_lower_activate, frl_lower_activate_gradient,
    frl_lower_select, frl_lower_differs, frl_lower_dropout, frl_lower_random;
frl_lowering frl_lower_transpose, frl_lower_pad, frl_lower_concat, frl_lower_concat_part,
    frl_lower_upsample, frl_lower_upsample_gradient, frl_lower_step_map, frl_lower_take_steps,
    frl_lower_put_steps;
frl_lowering frl_lower_reduce, frl_lower_spread, frl_lower_maximum_gradient, frl_lower_moments,
    frl_lower_normalize, frl_lower_normalize_sums, frl_lower_normalize_gradient, frl_lower_track;
frl_lowering frl_lower_softmax, frl_lower_softmax_gradient, frl_lower_cross_entropy,
    frl_lower_cross_entropy_gradient, frl_lower_standardize, frl_lower_standardize_gradient;
frl_lowering frl_lower_matmul, frl_lower_batched_matmul, frl_lower_update, frl_lower_product_update;
frl_lowering frl_lower_convolution, frl_lower_convolution_input_gradient,
    frl_lower_convolution_weight_gradient, frl_lower_pool, frl_lower_pool_spread,
    frl_lower_max_pool_gradient, frl_lower_patches, frl_lower_patches_gradient;
frl_lowering frl_lower_indices, frl_lower_field_rows, frl_lower_gather, frl_lower_scatter_add,
    frl_lower_rows_update;
frl_lowering frl_lower_recurrent, frl_lower_recurrent_gradient, frl_lower_attention,
    frl_lower_attention_gradient;

#endif
