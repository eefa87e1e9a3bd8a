#include "op/math.h"

// Where the slope follows from the output, the input need not be kept, and its producer can fuse.
static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    const frl_activation *activation = (const void *)node->attributes;
    frl_value saved = *activation < FRL_GELU ? node->outputs[0] : node->inputs[0];
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_activate_gradient,
                  FRL_OPERANDS(derivation->output_gradients[0], saved), activation);
}

const frl_op frl_op_activate = {
    .name = "activate",
    .outputs = 1,
    .attributes_size = sizeof(frl_activation),
    .derive = derive,
    .overwrites = FRL_OPERAND(0),
};

const frl_op frl_op_activate_gradient = {
    .name = "activate_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_activation),
    .overwrites = FRL_OPERAND(0) | FRL_OPERAND(1),
};

frl_value frl_activate(frl_graph *graph, frl_activation activation, frl_value x) {
    if (activation == FRL_IDENTITY) return x;
    if (activation == FRL_LOG_SOFTMAX) return frl_log_softmax(graph, x);
    if (activation == FRL_SOFTMAX) return frl_apply(graph, &frl_op_softmax, FRL_OPERANDS(x), NULL);
    return frl_apply(graph, &frl_op_activate, FRL_OPERANDS(x), &activation);
}
