#include "op/ops.h"

#include <assert.h>

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const frl_reduce_attributes *reduce = attributes;
    const ferrule_shape *x = &in[0]->shape;
    assert(0 <= reduce->first && reduce->first <= reduce->end && reduce->end <= x->rank);
    out->shape.rank = reduce->first;
    for (int axis = reduce->end; axis < x->rank; axis++)
        out->shape.sizes[out->shape.rank++] = x->sizes[axis];
    return FERRULE_OK;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    const frl_reduce_attributes *reduce = (const void *)node->attributes;
    frl_value x = node->inputs[0], dy = derivation->output_gradients[0];
    derivation->gradients[0] = reduce->reduction == FRL_MAXIMUM
                                   ? frl_apply(graph, &frl_op_maximum_gradient,
                                               FRL_OPERANDS(x, dy, node->outputs[0]), reduce)
                                   : frl_apply(graph, &frl_op_spread, FRL_OPERANDS(x, dy), reduce);
}

const frl_op frl_op_reduce = {
    .name = "reduce",
    .outputs = 1,
    .attributes_size = sizeof(frl_reduce_attributes),
    .infer = infer,
    .derive = derive,
};

const frl_op frl_op_spread = {
    .name = "spread",
    .outputs = 1,
    .attributes_size = sizeof(frl_reduce_attributes),
    .shape_only = FRL_OPERAND(0),
};

const frl_op frl_op_maximum_gradient = {
    .name = "maximum_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_reduce_attributes),
};

frl_value frl_reduce(frl_graph *graph, frl_reduction reduction, frl_value x, int first, int end) {
    if (first == end) return x;
    return frl_apply(graph, &frl_op_reduce, FRL_OPERANDS(x),
                     &(frl_reduce_attributes){reduction, first, end});
}

frl_value frl_sum_like(frl_graph *graph, frl_value x, frl_value like) {
    ferrule_shape from = frl_shape_of(graph, x), to = frl_shape_of(graph, like);
    int extra = from.rank - to.rank, end = from.rank;
    // From the last axis back, one reduction for each run of broadcast axes.
    for (int axis = from.rank - 1; axis >= 0; axis--) {
        if (axis < extra || (to.sizes[axis - extra] == 1 && from.sizes[axis] != 1)) continue;
        x = frl_reduce(graph, FRL_SUM, x, axis + 1, end);
        end = axis;
    }
    x = frl_reduce(graph, FRL_SUM, x, 0, end);
    return frl_shape_of(graph, x).rank == to.rank ? x : frl_reshape_like(graph, x, like);
}

frl_folded frl_fold(const ferrule_shape *shape, int first, int end) {
    return (frl_folded){frl_shape_product(shape, 0, first), frl_shape_product(shape, first, end),
                        frl_shape_product(shape, end, shape->rank)};
}
