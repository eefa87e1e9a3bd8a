#include "op/ops.h"

// The size of `axis` when the shape is right-aligned to `rank` axes.
static int64_t aligned_size(const ferrule_shape *shape, int rank, int axis) {
    int own = axis - (rank - shape->rank);
    return own < 0 ? 1 : shape->sizes[own];
}

static ferrule_status infer_binary(frl_tensor *out, const frl_tensor *const *in,
                                   const void *attributes) {
    const frl_binary_attributes *binary = attributes;
    const ferrule_shape *a = &in[0]->shape, *b = &in[1]->shape;
    int rank = out->shape.rank = (int)frl_max(a->rank, b->rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t left = aligned_size(a, rank, axis), right = aligned_size(b, rank, axis);
        bool broadcasts = (left == 1 || right == 1) && !(binary->rigid_axes >> axis & 1);
        if (!broadcasts && !frl_sizes_agree(left, right))
            return frl_fail(FERRULE_E_SHAPE,
                            "the shapes %s and %s do not match; make each axis equal",
                            frl_shape_text(a).chars, frl_shape_text(b).chars);
        out->shape.sizes[axis] = left == 1 ? right : right == 1 ? left : frl_max(left, right);
    }
    return FERRULE_OK;
}

static frl_value partial_gradient(frl_graph *graph, const frl_node *node, frl_value dy,
                                  int operand) {
    const frl_binary_attributes *binary = (const void *)node->attributes;
    frl_value a = node->inputs[0], b = node->inputs[1];
    switch (binary->function) {
    case FRL_ADD: return dy;
    case FRL_SUBTRACT: return operand == 0 ? dy : frl_affine(graph, dy, -1, 0);
    case FRL_MULTIPLY: return frl_binary(graph, FRL_MULTIPLY, dy, operand == 0 ? b : a);
    case FRL_LARGER:
    case FRL_SMALLER: {
        bool is_larger = binary->function == FRL_LARGER;
        frl_value b_wins = frl_binary(graph, FRL_GREATER, is_larger ? b : a, is_larger ? a : b);
        return frl_binary(graph, FRL_KEEP, dy,
                          operand == 1 ? b_wins : frl_affine(graph, b_wins, -1, 1));
    }
    case FRL_GREATER: return frl_fill(graph, dy, 0);
    case FRL_KEEP:
        return operand == 0 ? frl_binary(graph, FRL_KEEP, dy, b) : frl_fill(graph, dy, 0);
    case FRL_DIVIDE:
    case FRL_RATIO:
        if (operand == 1)
            dy = frl_binary(graph, FRL_MULTIPLY, frl_affine(graph, dy, -1, 0), node->outputs[0]);
        return frl_binary(graph, binary->function, dy, b);
    case FRL_SIGMOID_CROSS_ENTROPY: break;
    }
    frl_value slope = operand == 0
                          ? frl_binary(graph, FRL_SUBTRACT, frl_activate(graph, FRL_SIGMOID, a), b)
                          : frl_affine(graph, a, -1, 0);
    return frl_binary(graph, FRL_MULTIPLY, dy, slope);
}

static void derive_binary(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    for (int i = 0; i < 2; i++) {
        if (!derivation->wanted[i]) continue;
        frl_value gradient = partial_gradient(graph, node, derivation->output_gradients[0], i);
        derivation->gradients[i] = frl_sum_like(graph, gradient, node->inputs[i]);
    }
}

static void derive_affine(frl_graph *graph, frl_derivation *derivation) {
    const frl_affine_attributes *affine = (const void *)derivation->node.attributes;
    derivation->gradients[0] =
        frl_affine(graph, derivation->output_gradients[0], affine->factor, 0);
}

static ferrule_status infer_fill(frl_tensor *out, const frl_tensor *const *in,
                                 const void *attributes) {
    const frl_fill_attributes *fill = attributes;
    out->dtype = fill->dtype;
    if (fill->shape.rank) out->shape = fill->shape;
    for (int axis = 0; axis < fill->shape.rank; axis++)
        if (fill->shape.sizes[axis] == 0) out->shape.sizes[axis] = in[0]->shape.sizes[axis];
    return FERRULE_OK;
}

const frl_op frl_op_binary = {
    .name = "binary",
    .outputs = 1,
    .attributes_size = sizeof(frl_binary_attributes),
    .infer = infer_binary,
    .derive = derive_binary,
    .overwrites = FRL_OPERAND(0) | FRL_OPERAND(1),
};

const frl_op frl_op_affine = {
    .name = "affine",
    .outputs = 1,
    .attributes_size = sizeof(frl_affine_attributes),
    .derive = derive_affine,
    .overwrites = FRL_OPERAND(0),
};

const frl_op frl_op_fill = {
    .name = "fill",
    .outputs = 1,
    .attributes_size = sizeof(frl_fill_attributes),
    .infer = infer_fill,
    .shape_only = FRL_OPERAND(0),
};

frl_value frl_binary(frl_graph *graph, frl_binary_function function, frl_value a, frl_value b) {
    frl_binary_attributes attributes = {.function = function};
    ferrule_shape left = frl_shape_of(graph, a), right = frl_shape_of(graph, b);
    int rank = (int)frl_max(left.rank, right.rank);
    for (int axis = 0; axis < rank; axis++)
        if (aligned_size(&left, rank, axis) != 1 && aligned_size(&right, rank, axis) != 1)
            attributes.rigid_axes |= 1U << axis;
    return frl_apply(graph, &frl_op_binary, FRL_OPERANDS(a, b), &attributes);
}

frl_value frl_add(frl_graph *graph, frl_value a, frl_value b) {
    return frl_binary(graph, FRL_ADD, a, b);
}

frl_value frl_subtract(frl_graph *graph, frl_value a, frl_value b) {
    return frl_binary(graph, FRL_SUBTRACT, a, b);
}

frl_value frl_multiply(frl_graph *graph, frl_value a, frl_value b) {
    return frl_binary(graph, FRL_MULTIPLY, a, b);
}

frl_value frl_affine(frl_graph *graph, frl_value x, double factor, double shift) {
    return frl_apply(graph, &frl_op_affine, FRL_OPERANDS(x),
                     &(frl_affine_attributes){factor, shift});
}

frl_value frl_fill(frl_graph *graph, frl_value like, double value) {
    return frl_apply(graph, &frl_op_fill, FRL_OPERANDS(like),
                     &(frl_fill_attributes){value, frl_dtype_of(graph, like)});
}
