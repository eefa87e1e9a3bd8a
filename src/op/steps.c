#include "op/mask.h"

static ferrule_status infer_map(frl_tensor *out, const frl_tensor *const *in,
                                const void *attributes) {
    const frl_steps_attributes *steps = attributes;
    const frl_window *window = &steps->window;
    int64_t *length = &out->shape.sizes[1];
    if (steps->kind == FRL_STEPS_LAST) {
        *length = steps->count;
    } else if (steps->kind == FRL_STEPS_EXTENDED && in[1] && *length != FERRULE_FREE) {
        int64_t other = in[1]->shape.sizes[1];
        *length = other == FERRULE_FREE ? other : frl_max(*length, other);
    } else if (steps->kind == FRL_STEPS_PADDED && *length != FERRULE_FREE) {
        *length +=
            window->same ? frl_window_reach(window, 0) - 1 : window->before[0] + window->after[0];
    } else if (steps->kind == FRL_STEPS_WINDOWS && *length != FERRULE_FREE) {
        *length = frl_max(frl_window_count(window, 0, *length), 1); // The window's op objects.
    }
    out[1] = (frl_tensor){FERRULE_INT32, out->shape, NULL};
    if (frl_max(*length, in[0]->shape.sizes[1]) <= INT32_MAX) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "a sequence can have at most %d steps", INT32_MAX);
}

static ferrule_status infer_take(frl_tensor *out, const frl_tensor *const *in,
                                 const void *attributes) {
    (void)attributes;
    out->shape.sizes[1] = in[1]->shape.sizes[1];
    return frl_mask_check(in[1], &out->shape);
}

static void derive_take(frl_graph *graph, frl_derivation *derivation) {
    const frl_value *in = derivation->node.inputs;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_put_steps,
                  FRL_OPERANDS(in[0], in[1], derivation->output_gradients[0]), NULL);
}

const frl_op frl_op_step_map = {
    .name = "step_map",
    .outputs = 2,
    .attributes_size = sizeof(frl_steps_attributes),
    .infer = infer_map,
    .shape_only = FRL_OPERAND(1),
    .constant = FRL_OPERAND(0),
};

const frl_op frl_op_take_steps = {
    .name = "take_steps",
    .outputs = 1,
    .infer = infer_take,
    .derive = derive_take,
    .constant = FRL_OPERAND(1),
};

const frl_op frl_op_put_steps = {.name = "put_steps", .outputs = 1, .shape_only = FRL_OPERAND(0)};

frl_step_map frl_map_steps(frl_graph *graph, frl_value mask,
                           const frl_steps_attributes *attributes) {
    frl_value first = frl_apply(graph, &frl_op_step_map, FRL_OPERANDS(mask), attributes);
    return (frl_step_map){first, first ? first + 1 : FRL_NONE};
}

frl_value frl_take_steps(frl_graph *graph, frl_value x, frl_step_map steps) {
    return frl_apply(graph, &frl_op_take_steps, FRL_OPERANDS(x, steps.map), NULL);
}
