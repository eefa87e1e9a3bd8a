#include "op/arrange.h"

static ferrule_status infer_split(frl_tensor *out, const frl_tensor *const *in,
                                  const void *attributes) {
    const frl_split_attributes *split = attributes;
    const ferrule_shape *x = &in[0]->shape;
    int64_t size = x->sizes[split->axis], known = frl_max(split->sizes[0], split->sizes[1]);
    if (x->rank == FERRULE_MAX_RANK)
        return frl_fail(FERRULE_E_SHAPE, "it would need over %d axes", FERRULE_MAX_RANK);
    if (size != FERRULE_FREE && size % known != 0)
        return frl_fail(FERRULE_E_SHAPE, "axis %d of %s must be a multiple of %lld", split->axis,
                        frl_shape_text(x).chars, (long long)known);
    out->shape.rank++;
    for (int axis = split->axis + 1; axis < x->rank; axis++)
        out->shape.sizes[axis + 1] = x->sizes[axis];
    for (int i = 0; i < 2; i++)
        out->shape.sizes[split->axis + i] = split->sizes[i] != FERRULE_FREE || size == FERRULE_FREE
                                                ? split->sizes[i]
                                                : size / known;
    return FERRULE_OK;
}

static ferrule_status infer_merge(frl_tensor *out, const frl_tensor *const *in,
                                  const void *attributes) {
    const int first = *(const int *)attributes;
    const ferrule_shape *x = &in[0]->shape;
    out->shape.rank--;
    out->shape.sizes[first] = frl_shape_product(x, first, first + 2);
    for (int axis = first + 2; axis < x->rank; axis++) out->shape.sizes[axis - 1] = x->sizes[axis];
    return FERRULE_OK;
}

static ferrule_status infer_transpose(frl_tensor *out, const frl_tensor *const *in,
                                      const void *attributes) {
    const frl_transpose_attributes *transpose = attributes;
    for (int axis = 0; axis < out->shape.rank; axis++)
        out->shape.sizes[axis] = in[0]->shape.sizes[transpose->order[axis]];
    return FERRULE_OK;
}

static void derive_transpose(frl_graph *graph, frl_derivation *derivation) {
    const frl_transpose_attributes *transpose = (const void *)derivation->node.attributes;
    frl_transpose_attributes back = {0};
    for (int axis = 0; axis < frl_shape_of(graph, derivation->node.inputs[0]).rank; axis++)
        back.order[transpose->order[axis]] = axis;
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(derivation->output_gradients[0]), &back);
}

const frl_op frl_op_split_axis = {
    .name = "split_axis",
    .outputs = 1,
    .attributes_size = sizeof(frl_split_attributes),
    .infer = infer_split,
    .derive = frl_derive_view,
    .is_view = true,
};

const frl_op frl_op_merge_axes = {
    .name = "merge_axes",
    .outputs = 1,
    .attributes_size = sizeof(int),
    .infer = infer_merge,
    .derive = frl_derive_view,
    .is_view = true,
};

const frl_op frl_op_transpose = {
    .name = "transpose",
    .outputs = 1,
    .attributes_size = sizeof(frl_transpose_attributes),
    .infer = infer_transpose,
    .derive = derive_transpose,
};

frl_value frl_split_axis(frl_graph *graph, frl_value x, int axis, int64_t outer, int64_t inner) {
    return frl_apply(graph, &frl_op_split_axis, FRL_OPERANDS(x),
                     &(frl_split_attributes){axis, {outer, inner}});
}

frl_value frl_merge_axes(frl_graph *graph, frl_value x, int axis) {
    return frl_apply(graph, &frl_op_merge_axes, FRL_OPERANDS(x), &axis);
}

frl_value frl_insert_axis(frl_graph *graph, frl_value x, int axis) {
    if (frl_shape_of(graph, x).rank == 0) return frl_reshape(graph, x, FERRULE_SHAPE(1));
    return axis == 0 ? frl_split_axis(graph, x, 0, 1, FERRULE_FREE)
                     : frl_split_axis(graph, x, axis - 1, FERRULE_FREE, 1);
}

frl_value frl_reduce_keeping(frl_graph *graph, frl_reduction reduction, frl_value x, int first,
                             int end) {
    x = frl_reduce(graph, reduction, x, first, end);
    for (int axis = first; axis < end; axis++) x = frl_insert_axis(graph, x, axis);
    return x;
}

void frl_order_moving(int order[FERRULE_MAX_RANK], int rank, int from, int to) {
    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
}

frl_value frl_move_axis(frl_graph *graph, frl_value x, int from, int to) {
    if (from == to) return x;
    frl_transpose_attributes transpose = {0};
    frl_order_moving(transpose.order, frl_shape_of(graph, x).rank, from, to);
    return frl_apply(graph, &frl_op_transpose, FRL_OPERANDS(x), &transpose);
}
