#include "backend/reference/reference.h"

#include "op/arrange.h"
#include "op/attention.h"
#include "op/lookup.h"
#include "op/mask.h"
#include "op/math.h"
#include "op/recurrent.h"
#include "op/sizes.h"

#include <math.h>
#include <string.h>

typedef struct {
    frl_kernel kernel; // First, so that a call's kernel leads back here.
    frl_definition *define;
    frl_work_size *work_size;
} entry;

static bool needs_widening(const frl_call *call, int index) {
    return call->inputs[index] && call->inputs[index]->dtype != FERRULE_FLOAT64 &&
           !(call->kernel->op->shape_only & FRL_OPERAND(index));
}

static int64_t work_size(const frl_call *call) {
    const entry *own = (const entry *)call->kernel;
    return own->work_size ? own->work_size(call) : 0;
}

static int64_t scratch_bytes(const frl_call *call) {
    int64_t count = work_size(call);
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if (needs_widening(call, i)) count += frl_tensor_count(call->inputs[i]);
    for (int i = 0; i < call->kernel->op->outputs; i++) count += frl_tensor_count(call->outputs[i]);
    return count * (int64_t)sizeof(double);
}

static void apply_tail(const frl_operands *operands) {
    const double *bias = operands->in[FRL_TAIL_BIAS], *residual = operands->in[FRL_TAIL_RESIDUAL];
    const double *mean = operands->in[FRL_TAIL_MEAN], *variance = operands->in[FRL_TAIL_VARIANCE];
    const double *gamma = operands->in[FRL_TAIL_GAMMA], *beta = operands->in[FRL_TAIL_BETA];
    const double *gate = operands->in[FRL_TAIL_GATE];
    int64_t count = frl_shape_count(frl_output_shape(operands));
    int64_t channels = frl_shape_channels(frl_output_shape(operands));
    double *y = operands->out[0];
    for (int64_t i = 0; i < count; i++) {
        if (bias) y[i] += bias[i % channels];
        if (mean)
            y[i] = (y[i] - mean[i % channels]) * gamma[i % channels] /
                       sqrt(variance[i % channels] + operands->call->epsilon) +
                   beta[i % channels];
        if (residual) y[i] += residual[i];
        if (operands->call->relu && y[i] < 0) y[i] = 0;
        if (gate && !(gate[i] > 0)) y[i] = 0;
    }
}

static void narrow(const frl_tensor *to, const double *from) {
    for (int64_t i = 0, count = frl_tensor_count(to); i < count; i++) frl_set(to, i, from[i]);
}

static void run(const frl_call *call) {
    const frl_op *op = call->kernel->op;
    frl_operands operands = {.call = call};
    double *spare = call->scratch;
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        const frl_tensor *input = call->inputs[i];
        if (needs_widening(call, i)) {
            frl_convert(FERRULE_FLOAT64, spare, input->dtype, input->data, frl_tensor_count(input));
            operands.in[i] = spare;
            spare += frl_tensor_count(input);
        } else if (input) {
            operands.in[i] = input->data;
        }
    }
    for (int i = 0; i < op->outputs; i++) {
        operands.out[i] =
            memset(spare, 0, (size_t)frl_tensor_count(call->outputs[i]) * sizeof *spare);
        spare += frl_tensor_count(call->outputs[i]);
    }
    operands.work = memset(spare, 0, (size_t)work_size(call) * sizeof *spare);
    ((const entry *)call->kernel)->define(&operands);
    if (op->takes_tail) apply_tail(&operands);
    for (int i = 0; i < op->outputs; i++) narrow(call->outputs[i], operands.out[i]);
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        if ((op->mutates & FRL_OPERAND(i)) && needs_widening(call, i))
            narrow(call->inputs[i], operands.in[i]);
}

// clang-format off
#define ENTRY(name) {{&frl_op_##name, run, scratch_bytes}, frl_reference_##name}
#define WORKING(name, work) \
    {{&frl_op_##name, run, scratch_bytes}, frl_reference_##name, frl_reference_##work##_work}
static const entry entries[] = {
    ENTRY(binary), ENTRY(affine), ENTRY(fill), ENTRY(activate), ENTRY(activate_gradient),
    ENTRY(dropout),
    ENTRY(softmax), ENTRY(softmax_gradient), ENTRY(cross_entropy), ENTRY(cross_entropy_gradient),
    ENTRY(matmul),
    ENTRY(convolution), ENTRY(convolution_input_gradient), ENTRY(convolution_weight_gradient),
    ENTRY(reduce), ENTRY(spread), ENTRY(maximum_gradient),
    ENTRY(pool), ENTRY(pool_spread), ENTRY(max_pool_gradient),
    ENTRY(moments), ENTRY(normalize), ENTRY(normalize_sums), ENTRY(normalize_gradient),
    ENTRY(standardize), ENTRY(standardize_gradient),
    ENTRY(concat), ENTRY(concat_part),
    ENTRY(select), ENTRY(differs), ENTRY(step_map), ENTRY(take_steps), ENTRY(put_steps),
    WORKING(recurrent, recurrent), WORKING(recurrent_gradient, recurrent),
    WORKING(attention, attention), WORKING(attention_gradient, attention),
    WORKING(attending, attention), WORKING(attending_gradient, attention),
    ENTRY(indices), ENTRY(field_rows),
    ENTRY(gather), ENTRY(scatter_add), WORKING(rows_update, rows_update),
    ENTRY(transpose), ENTRY(pad), ENTRY(upsample), ENTRY(upsample_gradient),
    ENTRY(patches), ENTRY(patches_gradient),
    ENTRY(unary), ENTRY(constant), ENTRY(positions), ENTRY(random), ENTRY(batched_matmul),
    ENTRY(update), ENTRY(product_update), ENTRY(track),
};
// clang-format on

static const frl_kernel *find(const frl_op *op, const frl_call *call) {
    (void)call;
    for (size_t i = 0; i < FRL_COUNT(entries); i++)
        if (entries[i].kernel.op == op) return &entries[i].kernel;
    return frl_foreign_kernel(op);
}

const frl_op *frl_reference_op(size_t index) {
    return index < FRL_COUNT(entries) ? entries[index].kernel.op : NULL;
}

const frl_backend frl_reference_backend = {"reference", "reference", find};
