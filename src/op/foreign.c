#include "op/foreign.h"

static ferrule_status follow_rule(ferrule_shape *out, const frl_foreign *foreign,
                                  const ferrule_shape *shapes) {
    bool fits = true, is_known = true;
    for (int i = 0; i < foreign->operands; i++) {
        fits &= frl_shapes_agree(&shapes[0], &shapes[i]);
        is_known &= frl_shape_count(&shapes[i]) != FERRULE_FREE;
    }
    *out = shapes[0];
    if (foreign->shape)
        fits = foreign->shape(foreign->user, out, shapes, (size_t)foreign->operands);
    if (!fits)
        return frl_fail(FERRULE_E_SHAPE, "'%s' refuses the shapes of its operands; the first is %s",
                        foreign->extension.name, frl_shape_text(&shapes[0]).chars);
    ferrule_status status = frl_shape_check(out, !is_known);
    return status ? frl_fail_in(status, "the shape rule of '%s'", foreign->extension.name) : status;
}

static ferrule_status infer(frl_tensor *out, const frl_tensor *const *in, const void *opaque) {
    const frl_foreign_attributes *attributes = opaque;
    ferrule_shape shapes[FRL_MOST_FOREIGN_OPERANDS] = {0};
    for (int i = 0; i < attributes->foreign->operands; i++) shapes[i] = in[i]->shape;
    ferrule_status status = follow_rule(&out->shape, attributes->foreign, shapes);
    if (status || frl_shapes_agree(&out->shape, &attributes->promised)) return status;
    return frl_fail(FERRULE_E_SHAPE, "the shape rule of '%s' gave %s before, but now gives %s",
                    attributes->foreign->extension.name,
                    frl_shape_text(&attributes->promised).chars, frl_shape_text(&out->shape).chars);
}

static ferrule_status infer_gradient(frl_tensor *out, const frl_tensor *const *in,
                                     const void *attributes) {
    out->shape = in[((const frl_foreign_attributes *)attributes)->operand]->shape;
    return FERRULE_OK;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    frl_node node = derivation->node;
    frl_foreign_attributes attributes;
    memcpy(&attributes, node.attributes, sizeof attributes);
    const frl_foreign *foreign = attributes.foreign;
    if (!foreign->backward)
        frl_graph_fail(graph, FERRULE_E_USAGE,
                       "the op '%s' has no backward kernel; give it one, or use stop_gradient",
                       foreign->extension.name);
    node.inputs[foreign->operands] = node.outputs[0];
    node.inputs[foreign->operands + 1] = derivation->output_gradients[0];
    for (; attributes.operand < foreign->operands; attributes.operand++)
        if (derivation->wanted[attributes.operand])
            derivation->gradients[attributes.operand] =
                frl_apply(graph, &frl_op_foreign_gradient, node.inputs, &attributes);
}

const frl_op frl_op_foreign = {
    .name = "foreign",
    .outputs = 1,
    .attributes_size = sizeof(frl_foreign_attributes),
    .infer = infer,
    .derive = derive,
};

const frl_op frl_op_foreign_gradient = {
    .name = "foreign_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_foreign_attributes),
    .infer = infer_gradient,
};

frl_value frl_apply_foreign(frl_graph *graph, const frl_foreign *foreign,
                            const frl_value *operands) {
    if (frl_dtype_of(graph, operands[0]) == FERRULE_FLOAT64 && !foreign->float64)
        return frl_graph_fail(graph, FERRULE_E_USAGE,
                              "'%s' has no float64 kernels; use float32, or write them and add the "
                              "op with float64=true",
                              foreign->extension.name);
    frl_foreign_attributes attributes = {.foreign = foreign};
    frl_value inputs[FRL_MAX_INPUTS] = {0};
    ferrule_shape shapes[FRL_MOST_FOREIGN_OPERANDS] = {0};
    for (int i = 0; i < foreign->operands; i++) {
        inputs[i] = operands[i];
        shapes[i] = frl_shape_of(graph, operands[i]);
    }
    if (!graph->status) graph->status = follow_rule(&attributes.promised, foreign, shapes);
    return frl_apply(graph, &frl_op_foreign, inputs, &attributes);
}
