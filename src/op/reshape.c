#include "op/ops.h"

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *attributes) {
    const ferrule_shape *x = &in[0]->shape, *pattern = in[1] ? &in[1]->shape : attributes;
    // Copied axes stay out of both products, so a free batch leaves the rest known.
    ferrule_shape source = *x, target = *pattern;
    int rest = -1;
    out->shape = *pattern;
    for (int axis = 0; axis < pattern->rank && !in[1]; axis++) {
        if (pattern->sizes[axis] == FERRULE_FREE) {
            rest = axis;
            target.sizes[axis] = 1;
        } else if (pattern->sizes[axis] == 0 && axis < x->rank) {
            out->shape.sizes[axis] = x->sizes[axis];
            source.sizes[axis] = target.sizes[axis] = 1;
        }
    }
    ferrule_status status = frl_shape_check(&target, true);
    int64_t have = frl_shape_count(&source), want = status ? 1 : frl_shape_count(&target);
    if (status || have == FERRULE_FREE || want == FERRULE_FREE) return status;
    if (rest < 0 ? have != want : have % want != 0)
        return frl_fail(FERRULE_E_SHAPE, "cannot reshape %s to %s: the sizes differ",
                        frl_shape_text(x).chars, frl_shape_text(&out->shape).chars);
    if (rest >= 0) out->shape.sizes[rest] = have / want;
    return FERRULE_OK;
}

static ferrule_status infer_split(frl_tensor *out, const frl_tensor *const *in,
                                  const void *attributes) {
    (void)attributes;
    if (out->shape.rank == FERRULE_MAX_RANK)
        return frl_fail(FERRULE_E_SHAPE, "its output would have over %d axes", FERRULE_MAX_RANK);
    if (!frl_sizes_agree(out->shape.sizes[0], frl_shape_product(&in[1]->shape, 0, 2)))
        return frl_fail(FERRULE_E_SHAPE,
                        "the layer in it changes the number of rows; use that one alone");
    out->shape.sizes[0] = in[1]->shape.sizes[1];
    out->shape = frl_shape_batched(in[1]->shape.sizes[0], &out->shape);
    return FERRULE_OK;
}

void frl_derive_view(frl_graph *graph, frl_derivation *derivation) {
    derivation->gradients[0] =
        frl_reshape_like(graph, derivation->output_gradients[0], derivation->node.inputs[0]);
}

const frl_op frl_op_reshape = {
    .name = "reshape",
    .outputs = 1,
    .attributes_size = sizeof(ferrule_shape),
    .infer = infer,
    .derive = frl_derive_view,
    .shape_only = FRL_OPERAND(1),
    .is_view = true,
};

const frl_op frl_op_split_rows = {
    .name = "split_rows",
    .outputs = 1,
    .infer = infer_split,
    .derive = frl_derive_view,
    .shape_only = FRL_OPERAND(1),
    .is_view = true,
};

frl_value frl_reshape(frl_graph *graph, frl_value x, ferrule_shape shape) {
    return frl_apply(graph, &frl_op_reshape, FRL_OPERANDS(x), &shape);
}

frl_value frl_reshape_like(frl_graph *graph, frl_value x, frl_value like) {
    return frl_apply(graph, &frl_op_reshape, FRL_OPERANDS(x, like), NULL);
}
