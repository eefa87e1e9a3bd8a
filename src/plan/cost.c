#include "plan/cost.h"

#include "base/number.h"
#include "op/attention.h"
#include "op/lookup.h"
#include "op/math.h"
#include "op/recurrent.h"

// An absent operand has none.
static double elements(const frl_tensor *tensor) {
    return tensor ? (double)frl_tensor_count(tensor) : 0;
}

static double rows(const frl_tensor *tensor) {
    return (double)frl_tensor_rows(tensor);
}

double frl_step_multiplications(const frl_step *step) {
    const frl_op *op = step->node->op;
    const frl_tensor *const *in = step->call.inputs, *out = step->call.outputs[0];
    if (op == &frl_op_matmul || op == &frl_op_batched_matmul)
        return elements(in[0]) * (double)frl_tensor_channels(out);
    if (op == &frl_op_product_update)
        return rows(in[FRL_UPDATE_GRADIENT]) * elements(in[FRL_UPDATE_WEIGHTS]);
    if (op == &frl_op_convolution) return rows(out) * elements(in[1]);
    if (op == &frl_op_convolution_input_gradient) return rows(in[2]) * elements(in[1]);
    if (op == &frl_op_convolution_weight_gradient) return rows(in[2]) * elements(out);
    // The gradient of each product is two more.
    bool is_gradient = op == &frl_op_recurrent_gradient || op == &frl_op_attention_gradient ||
                       op == &frl_op_attending_gradient;
    double passes = is_gradient ? 2 : 1;
    if (op == &frl_op_recurrent || op == &frl_op_recurrent_gradient)
        return passes * rows(in[0]) *
               (elements(in[FRL_RECURRENT_WEIGHTS]) + elements(in[FRL_RECURRENT_LOOP]));
    if (op != &frl_op_attention && op != &frl_op_attending && !is_gradient) return 0;
    return passes * (double)in[FRL_ATTENTION_QUERIES]->shape.sizes[1] *
           (elements(in[FRL_ATTENTION_KEYS]) + elements(in[FRL_ATTENTION_VALUES]));
}

static double unmasked_share(const frl_step *step) {
    const frl_op *op = step->node->op;
    const frl_tensor *mask = step->call.inputs[FRL_RECURRENT_MASK];
    bool skips_padding = (op == &frl_op_recurrent || op == &frl_op_recurrent_gradient) &&
                         !step->backend->is_on_device;
    if (!skips_padding || !mask) return 1;
    double real = 0;
    for (int64_t i = 0; i < frl_tensor_count(mask); i++) real += frl_get(mask, i) != 0;
    return real / elements(mask);
}

// Each operand is read once, and each result written once.
static double bytes_moved(const frl_step *step) {
    const frl_node *node = step->node;
    int64_t written = 0, read = 0;
    for (int i = 0; i < node->op->outputs; i++) written += frl_tensor_bytes(step->call.outputs[i]);
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        int64_t size = frl_node_reads(node, i) ? frl_tensor_bytes(step->call.inputs[i]) : 0;
        read += node->op == &frl_op_gather ? frl_min(size, written) : size;
        if (node->op->mutates & FRL_OPERAND(i)) written += size;
    }
    return (double)(read + written);
}

void frl_step_tally(frl_step *step, double seconds) {
    double share = unmasked_share(step);
    step->totals.runs++;
    step->totals.seconds += seconds;
    step->totals.operations += 2 * share * frl_step_multiplications(step);
    step->totals.bytes += share * bytes_moved(step);
}

void frl_step_name(char name[FRL_NAME_SIZE], const frl_step *step) {
    const frl_node *node = step->node;
    frl_format(name, FRL_NAME_SIZE, "%s%s%s%s%s%s", node->op->name,
               node->inputs[FRL_TAIL_BIAS] ? "+bias" : "",
               node->inputs[FRL_TAIL_MEAN] ? "+normalize" : "",
               node->inputs[FRL_TAIL_RESIDUAL] ? "+add" : "", node->relu ? "+relu" : "",
               node->inputs[FRL_TAIL_GATE] ? "+relu_gradient" : "");
}
