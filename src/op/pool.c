#include "op/ops.h"

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const frl_window *window = &((const frl_pool_attributes *)attributes)->window;
    for (int axis = 0; axis < window->axes; axis++)
        if (window->dilation[axis] != 1 ||
            frl_max(window->before[axis], window->after[axis]) >= window->size[axis])
            return frl_fail(FERRULE_E_SHAPE, "a window would cover only padding; pad by less than "
                                             "the window's size");
    return frl_window_output(&out->shape, window, &in[0]->shape);
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    const frl_pool_attributes *pool = (const void *)node->attributes;
    frl_value x = node->inputs[0], dy = derivation->output_gradients[0];
    derivation->gradients[0] =
        pool->reduction == FRL_MAXIMUM
            ? frl_apply(graph, &frl_op_max_pool_gradient, FRL_OPERANDS(x, dy, node->outputs[0]),
                        pool)
            : frl_apply(graph, &frl_op_pool_spread, FRL_OPERANDS(x, dy), pool);
}

const frl_op frl_op_pool = {
    .name = "pool",
    .outputs = 1,
    .attributes_size = sizeof(frl_pool_attributes),
    .infer = infer,
    .derive = derive,
};

const frl_op frl_op_pool_spread = {
    .name = "pool_spread",
    .outputs = 1,
    .attributes_size = sizeof(frl_pool_attributes),
    .shape_only = FRL_OPERAND(0),
};

const frl_op frl_op_max_pool_gradient = {
    .name = "max_pool_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_pool_attributes),
};

frl_value frl_pool_window(frl_graph *graph, const frl_pool_attributes *attributes, frl_value x) {
    return frl_apply(graph, &frl_op_pool, FRL_OPERANDS(x), attributes);
}
