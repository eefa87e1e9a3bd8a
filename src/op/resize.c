#include "op/arrange.h"

static ferrule_status infer_pad(frl_tensor *out, const frl_tensor *const *in,
                                const void *attributes) {
    const frl_pad_attributes *pad = attributes;
    for (int axis = 0; axis < out->shape.rank; axis++) {
        int64_t *size = &out->shape.sizes[axis];
        if (*size == FERRULE_FREE) continue;
        *size += pad->before[axis] + pad->after[axis];
        if (*size < 1)
            return frl_fail(FERRULE_E_SHAPE, "nothing would be left of axis %d of %s; cut off less",
                            axis, frl_shape_text(&in[0]->shape).chars);
    }
    return FERRULE_OK;
}

static void derive_pad(frl_graph *graph, frl_derivation *derivation) {
    frl_pad_attributes back = *(const frl_pad_attributes *)derivation->node.attributes;
    for (int axis = 0; axis < FERRULE_MAX_RANK; axis++) {
        back.before[axis] = -back.before[axis];
        back.after[axis] = -back.after[axis];
    }
    derivation->gradients[0] =
        frl_apply(graph, &frl_op_pad, FRL_OPERANDS(derivation->output_gradients[0]), &back);
}

static ferrule_status infer_upsample(frl_tensor *out, const frl_tensor *const *in,
                                     const void *attributes) {
    const frl_upsample_attributes *upsample = attributes;
    int64_t *size = &out->shape.sizes[upsample->axis];
    if (*size == FERRULE_FREE || frl_checked_multiply(size, *size, upsample->factor))
        return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "%s is too large to upsample",
                    frl_shape_text(&in[0]->shape).chars);
}

static ferrule_status infer_patches(frl_tensor *out, const frl_tensor *const *in,
                                    const void *attributes) {
    const frl_window *window = attributes;
    ferrule_status status = frl_window_output(&out->shape, window, &in[0]->shape);
    for (int axis = 0; axis < window->axes && !status; axis++) {
        out->shape.sizes[window->axes + 1] *= window->size[axis];
        status = frl_shape_check(&out->shape, true);
    }
    return status;
}

static void derive(frl_graph *graph, frl_derivation *derivation) {
    const frl_node *node = &derivation->node;
    derivation->gradients[0] = frl_apply(
        graph, node->op == &frl_op_upsample ? &frl_op_upsample_gradient : &frl_op_patches_gradient,
        FRL_OPERANDS(node->inputs[0], derivation->output_gradients[0]), node->attributes);
}

const frl_op frl_op_pad = {
    .name = "pad",
    .outputs = 1,
    .attributes_size = sizeof(frl_pad_attributes),
    .infer = infer_pad,
    .derive = derive_pad,
};

const frl_op frl_op_upsample = {
    .name = "upsample",
    .outputs = 1,
    .attributes_size = sizeof(frl_upsample_attributes),
    .infer = infer_upsample,
    .derive = derive,
};

const frl_op frl_op_upsample_gradient = {
    .name = "upsample_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_upsample_attributes),
    .shape_only = FRL_OPERAND(0),
};

const frl_op frl_op_patches = {
    .name = "patches",
    .outputs = 1,
    .attributes_size = sizeof(frl_window),
    .infer = infer_patches,
    .derive = derive,
};

const frl_op frl_op_patches_gradient = {
    .name = "patches_gradient",
    .outputs = 1,
    .attributes_size = sizeof(frl_window),
    .shape_only = FRL_OPERAND(0),
};

frl_value frl_slice(frl_graph *graph, frl_value x, int axis, int64_t first, int64_t end) {
    frl_pad_attributes cut = {0};
    cut.before[axis] = -first;
    cut.after[axis] = end - frl_shape_of(graph, x).sizes[axis];
    return frl_apply(graph, &frl_op_pad, FRL_OPERANDS(x), &cut);
}

frl_blend frl_upsample_blend(const frl_upsample_attributes *attributes, int64_t size,
                             int64_t cell) {
    int64_t near = cell / attributes->factor;
    double offset = ((double)(cell % attributes->factor) + 0.5) / (double)attributes->factor - 0.5;
    int64_t far = frl_clamp(offset < 0 ? near - 1 : near + 1, 0, size - 1);
    if (!attributes->linear || far == near || offset == 0) return (frl_blend){near, near, 0};
    return (frl_blend){near, far, offset < 0 ? -offset : offset};
}
