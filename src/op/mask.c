#include "op/mask.h"

ferrule_status frl_mask_check(const frl_tensor *mask, const ferrule_shape *shape) {
    ferrule_shape covered = *shape;
    covered.rank = (int)frl_min(mask ? mask->shape.rank : 0, shape->rank);
    if (!mask || frl_shapes_agree(&mask->shape, &covered)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "the mask %s does not fit %s; give it the same first axes",
                    frl_shape_text(&mask->shape).chars, frl_shape_text(shape).chars);
}

static ferrule_status infer_select(frl_tensor *out, const frl_tensor *const *in,
                                   const void *attributes) {
    (void)attributes;
    return frl_mask_check(in[1], &out->shape);
}

static void derive_select(frl_graph *graph, frl_derivation *derivation) {
    derivation->gradients[0] =
        frl_select(graph, derivation->output_gradients[0], derivation->node.inputs[1], 0);
}

static ferrule_status infer_differs(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    (void)in;
    out->dtype = ((const frl_differs_attributes *)attributes)->dtype;
    out->shape.rank--;
    return FERRULE_OK;
}

const frl_op frl_op_select = {
    .name = "select",
    .outputs = 1,
    .attributes_size = sizeof(double),
    .infer = infer_select,
    .derive = derive_select,
    .constant = FRL_OPERAND(1),
    .overwrites = FRL_OPERAND(0),
};

const frl_op frl_op_differs = {
    .name = "differs",
    .outputs = 1,
    .attributes_size = sizeof(frl_differs_attributes),
    .infer = infer_differs,
    .constant = FRL_OPERAND(0),
};

frl_value frl_select(frl_graph *graph, frl_value x, frl_value mask, double padding) {
    return mask ? frl_apply(graph, &frl_op_select, FRL_OPERANDS(x, mask), &padding) : x;
}
