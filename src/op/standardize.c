#include "op/ops.h"

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_standardize_gradient,
                  FRL_OPERANDS(derivation->output_gradients[0], node->inputs[0]), node->attributes);
}

const frl_op frl_op_standardize = {
    .name = "standardize",
    .outputs = 1,
    .attributes_size = sizeof(double),
    .derive = derive,
    .overwrites = FRL_OPERAND(0),
};

const frl_op frl_op_standardize_gradient = {
    .name = "standardize_gradient",
    .outputs = 1,
    .attributes_size = sizeof(double),
    .overwrites = FRL_OPERAND(0) | FRL_OPERAND(1),
};

frl_value frl_layer_normalize(frl_graph *graph, frl_value x, frl_value gamma, frl_value beta,
                              double epsilon) {
    frl_value y = frl_apply(graph, &frl_op_standardize, FRL_OPERANDS(x), &epsilon);
    if (gamma) y = frl_binary(graph, FRL_MULTIPLY, y, gamma);
    return beta ? frl_add(graph, y, beta) : y;
}
