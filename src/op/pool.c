#include "op/ops.h"

// Padding no wider than the window still leaves a dilated one able to straddle a short input.
static bool misses_input(const frl_window *window, int axis, int64_t size) {
    if (frl_max(window->before[axis], window->after[axis]) >= frl_window_reach(window, axis))
        return true;
    int64_t dilation = window->dilation[axis];
    if (size == FERRULE_FREE || size >= dilation) return false;
    for (int64_t i = 0, start = -frl_window_before(window, axis, size);
         i < frl_window_count(window, axis, size) && start < 0; i++, start += window->stride[axis])
        if (start + frl_round_up(-start, dilation) >= size) return true;
    return false;
}

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const frl_window *window = &((const frl_pool_attributes *)attributes)->window;
    ferrule_status status = frl_window_output(&out->shape, window, &in[0]->shape);
    for (int axis = 0; axis < window->axes && !status; axis++)
        if (misses_input(window, axis, in[0]->shape.sizes[axis + 1]))
            return frl_fail(FERRULE_E_SHAPE, "a window would cover only padding; pad by less than "
                                             "the window's size");
    return status;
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
