#include "op/ops.h"

#include <string.h>

static ferrule_status infer_concat(frl_tensor *out, const frl_tensor *const *in,
                                   const void *attributes) {
    int axis = ((const frl_concat_attributes *)attributes)->axis;
    for (int i = 1; in[i]; i++) {
        ferrule_shape others = in[i]->shape;
        int64_t *total = &out->shape.sizes[axis], size = others.sizes[axis];
        others.sizes[axis] = *total;
        if (!frl_shapes_agree(&out->shape, &others))
            return frl_fail(
                FERRULE_E_SHAPE, "cannot join %s and %s along axis %d; make the other axes equal",
                frl_shape_text(&in[0]->shape).chars, frl_shape_text(&in[i]->shape).chars, axis);
        for (int other = 0; other < others.rank; other++) // A known size settles a free one.
            out->shape.sizes[other] = frl_max(out->shape.sizes[other], others.sizes[other]);
        *total = *total == FERRULE_FREE || size == FERRULE_FREE ? FERRULE_FREE : *total + size;
    }
    return FERRULE_OK;
}

static ferrule_status infer_part(frl_tensor *out, const frl_tensor *const *in,
                                 const void *attributes) {
    out->shape = in[1 + ((const frl_concat_attributes *)attributes)->part]->shape;
    return FERRULE_OK;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    frl_concat_attributes concat = *(const frl_concat_attributes *)derivation->node.attributes;
    frl_value operands[FRL_MAX_INPUTS] = {derivation->output_gradients[0]};
    memcpy(operands + 1, derivation->node.inputs, FRL_MOST_CONCATENATED * sizeof(frl_value));
    for (concat.part = 0; concat.part < FRL_MOST_CONCATENATED; concat.part++)
        if (derivation->wanted[concat.part])
            derivation->gradients[concat.part] =
                frl_apply(graph, &frl_op_concat_part, operands, &concat);
}

const frl_op frl_op_concat = {
    .name = "concat",
    .outputs = 1,
    .attributes_size = sizeof(frl_concat_attributes),
    .infer = infer_concat,
    .derive = derive,
};

const frl_op frl_op_concat_part = {
    .name = "concat_part",
    .outputs = 1,
    .attributes_size = sizeof(frl_concat_attributes),
    .infer = infer_part,
    .shape_only = FRL_OPERAND(FRL_MOST_CONCATENATED + 1) - FRL_OPERAND(1),
};

frl_value frl_concat(frl_graph *graph, const frl_value *parts, int count, int axis) {
    frl_value whole = parts[0];
    for (int next = 1; next < count;) {
        frl_value operands[FRL_MAX_INPUTS] = {whole};
        for (int i = 1; i < FRL_MOST_CONCATENATED && next < count; i++) operands[i] = parts[next++];
        whole = frl_apply(graph, &frl_op_concat, operands, &(frl_concat_attributes){.axis = axis});
    }
    return whole;
}
