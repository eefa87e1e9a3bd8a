#include "op/ops.h"

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const frl_convolution_attributes *convolution = attributes;
    const ferrule_shape *x = &in[0]->shape, *weights = &in[1]->shape;
    ferrule_status status = frl_window_output(&out->shape, &convolution->window, x);
    if (status) return status;
    int axes = convolution->window.axes;
    bool fits = weights->rank == axes + 2 &&
                weights->sizes[axes] * convolution->groups == frl_shape_channels(x) &&
                frl_shape_channels(weights) % convolution->groups == 0;
    for (int axis = 0; axis < axes; axis++)
        fits = fits && weights->sizes[axis] == convolution->window.size[axis];
    if (!fits)
        return frl_fail(FERRULE_E_SHAPE, "the weights %s do not fit the input %s in %lld groups",
                        frl_shape_text(weights).chars, frl_shape_text(x).chars,
                        (long long)convolution->groups);
    out->shape.sizes[axes + 1] = frl_shape_channels(weights);
    return FERRULE_OK;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    frl_value x = node->inputs[0], weights = node->inputs[1], dy = derivation->output_gradients[0];
    if (derivation->wanted[1])
        derivation->gradients[1] = frl_apply(graph, &frl_op_convolution_weight_gradient,
                                             FRL_OPERANDS(weights, x, dy), node->attributes);
    if (derivation->wanted[0])
        derivation->gradients[0] = frl_apply(graph, &frl_op_convolution_input_gradient,
                                             FRL_OPERANDS(x, weights, dy), node->attributes);
}

// The input gradient is linear in dy and in the weights, and its adjoints are the other two ops.
static void derive_transposed(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    frl_value weights = node->inputs[1], x = node->inputs[2], dy = derivation->output_gradients[0];
    if (derivation->wanted[1])
        derivation->gradients[1] = frl_apply(graph, &frl_op_convolution_weight_gradient,
                                             FRL_OPERANDS(weights, dy, x), node->attributes);
    if (derivation->wanted[2])
        derivation->gradients[2] =
            frl_convolution(graph, (const void *)node->attributes, dy, weights);
}

typedef struct {
    frl_window window;
    int64_t extra[FRL_MAX_AXES], channels;
} outline_attributes;

static int64_t last_cells(const outline_attributes *outline, int axis) {
    const frl_window *window = &outline->window;
    int64_t uncut = frl_window_reach(window, axis) - window->before[axis] - window->after[axis];
    return (window->same ? 1 : uncut) + outline->extra[axis];
}

static ferrule_status infer_outline(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    const outline_attributes *outline = attributes;
    const frl_window *window = &outline->window;
    out->shape.sizes[window->axes + 1] = outline->channels;
    for (int axis = 0; axis < window->axes; axis++) {
        int64_t *size = &out->shape.sizes[axis + 1];
        if (*size == FERRULE_FREE) continue;
        if (!frl_checked_multiply(size, *size - 1, window->stride[axis]) ||
            !frl_checked_add(size, *size, last_cells(outline, axis)) || *size < 1)
            return frl_fail(FERRULE_E_SHAPE, "it has no output for the input %s; pad by less",
                            frl_shape_text(&in[0]->shape).chars);
    }
    return FERRULE_OK;
}

// Only its shape is ever read, so it never runs.
static const frl_op outline_op = {
    .name = "outline",
    .outputs = 1,
    .attributes_size = sizeof(outline_attributes),
    .infer = infer_outline,
    .shape_only = FRL_OPERAND(0),
};

const frl_op frl_op_convolution = {
    .name = "convolution",
    .outputs = 1,
    .attributes_size = sizeof(frl_convolution_attributes),
    .infer = infer,
    .derive = derive,
    .takes_tail = true,
};

const frl_op frl_op_convolution_input_gradient = {
    .name = "convolution_input_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_convolution_attributes),
    .derive = derive_transposed,
    .shape_only = FRL_OPERAND(0),
    .takes_tail = true,
};

const frl_op frl_op_convolution_weight_gradient = {
    .name = "convolution_weight_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_convolution_attributes),
    .shape_only = FRL_OPERAND(0),
};

frl_value frl_convolution(frl_graph *graph, const frl_convolution_attributes *attributes,
                          frl_value x, frl_value weights) {
    return frl_apply(graph, &frl_op_convolution, FRL_OPERANDS(x, weights), attributes);
}

frl_value frl_transposed_convolution(frl_graph *graph, const frl_convolution_attributes *attributes,
                                     const int64_t extra[FRL_MAX_AXES], frl_value x,
                                     frl_value weights) {
    outline_attributes outline = {attributes->window,
                                  {extra[0], extra[1], extra[2]},
                                  frl_shape_of(graph, weights).sizes[attributes->window.axes] *
                                      attributes->groups};
    frl_value like = frl_apply(graph, &outline_op, FRL_OPERANDS(x), &outline);
    return frl_apply(graph, &frl_op_convolution_input_gradient, FRL_OPERANDS(like, weights, x),
                     attributes);
}

int64_t frl_transposed_last_cells(const frl_graph *graph, const frl_node *node, int axis) {
    const frl_node *outline = frl_producer(graph, node->inputs[0]);
    return outline ? last_cells((const void *)outline->attributes, axis) : 0;
}
