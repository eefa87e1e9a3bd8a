#include "op/ops.h"

static void derive_softmax(frl_graph *graph, frl_derivation *derivation) {
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_softmax_gradient,
                  FRL_OPERANDS(derivation->output_gradients[0], derivation->node.outputs[0]), NULL);
}

static ferrule_status infer_cross_entropy(frl_tensor *out, const frl_tensor *const *in,
                                          const void *attributes) {
    (void)attributes;
    out->shape.rank--;
    const ferrule_shape *needed = in[1]->dtype == FERRULE_INT32 ? &out->shape : &in[0]->shape;
    if (frl_shapes_agree(needed, &in[1]->shape)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "the output %s needs targets of shape %s, but they are %s",
                    frl_shape_text(&in[0]->shape).chars, frl_shape_text(needed).chars,
                    frl_shape_text(&in[1]->shape).chars);
}

static void derive_cross_entropy(frl_graph *graph, frl_derivation *derivation) {
    const frl_value *in = derivation->node.inputs;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_cross_entropy_gradient,
                  FRL_OPERANDS(in[0], in[1], derivation->output_gradients[0]), NULL);
}

const frl_op frl_op_softmax = {.name = "softmax", .outputs = 1, .derive = derive_softmax};
const frl_op frl_op_softmax_gradient = {.name = "softmax_gradient", .outputs = 1};

const frl_op frl_op_cross_entropy = {
    .name = "cross_entropy",
    .outputs = 1,
    .infer = infer_cross_entropy,
    .derive = derive_cross_entropy,
    .constant = FRL_OPERAND(1),
};

const frl_op frl_op_cross_entropy_gradient = {.name = "cross_entropy_gradient", .outputs = 1};

frl_value frl_cross_entropy(frl_graph *graph, frl_value logits, frl_value targets) {
    return frl_apply(graph, &frl_op_cross_entropy, FRL_OPERANDS(logits, targets), NULL);
}
