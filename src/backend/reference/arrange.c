#include "backend/reference/reference.h"

#include "op/arrange.h"

void frl_reference_transpose(const frl_operands *operands) {
    const frl_transpose_attributes *transpose = operands->call->attributes;
    const ferrule_shape *x = frl_input_shape(operands, 0), *y = frl_output_shape(operands);
    for (int64_t i = 0, count = frl_shape_count(y); i < count; i++) {
        int64_t source = 0, rest = i;
        for (int axis = y->rank - 1; axis >= 0; rest /= y->sizes[axis--])
            source +=
                rest % y->sizes[axis] * frl_shape_product(x, transpose->order[axis] + 1, x->rank);
        operands->out[0][i] = operands->in[0][source];
    }
}

void frl_reference_pad(const frl_operands *operands) {
    const frl_pad_attributes *pad = operands->call->attributes;
    const ferrule_shape *x = frl_input_shape(operands, 0), *y = frl_output_shape(operands);
    for (int64_t i = 0, count = frl_shape_count(y); i < count; i++) {
        int64_t source = 0, rest = i;
        bool is_inside = true;
        for (int axis = y->rank - 1; axis >= 0 && is_inside; rest /= y->sizes[axis--]) {
            int64_t at = rest % y->sizes[axis] - pad->before[axis];
            is_inside = at >= 0 && at < x->sizes[axis];
            if (is_inside) source += at * frl_shape_product(x, axis + 1, x->rank);
        }
        if (is_inside) operands->out[0][i] = operands->in[0][source];
    }
}

// Adds `share` of element `source` of x to element `i` of y, or the other way for a gradient.
static void pass(const frl_operands *operands, int64_t i, int64_t source, double share) {
    if (operands->in[1]) {
        operands->out[0][source] += share * operands->in[1][i];
    } else {
        operands->out[0][i] += share * operands->in[0][source];
    }
}

void frl_reference_upsample(const frl_operands *operands) {
    const frl_upsample_attributes *upsample = operands->call->attributes;
    frl_folded x = frl_fold(frl_input_shape(operands, 0), upsample->axis, upsample->axis + 1);
    int64_t cells = x.middle * upsample->factor;
    for (int64_t i = 0; i < x.outer * cells * x.inner; i++) {
        frl_blend blend = frl_upsample_blend(upsample, x.middle, i / x.inner % cells);
        int64_t first = i / x.inner / cells * x.middle * x.inner + i % x.inner;
        pass(operands, i, first + blend.near * x.inner, 1 - blend.share);
        if (blend.share != 0) pass(operands, i, first + blend.far * x.inner, blend.share);
    }
}

void frl_reference_upsample_gradient(const frl_operands *operands) {
    frl_reference_upsample(operands);
}

void frl_reference_patches(const frl_operands *operands) {
    frl_geometry geometry =
        frl_window_geometry(operands->call->attributes, frl_input_shape(operands, 0));
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0));
    for (int64_t i = 0; i < geometry.batch * geometry.output_cells * geometry.taps * channels;
         i++) {
        int64_t row = i / channels / geometry.taps;
        int64_t cell = frl_geometry_source(&geometry, row % geometry.output_cells,
                                           i / channels % geometry.taps);
        if (cell >= 0)
            pass(operands, i,
                 (row / geometry.output_cells * geometry.input_cells + cell) * channels +
                     i % channels,
                 1);
    }
}

void frl_reference_patches_gradient(const frl_operands *operands) {
    frl_reference_patches(operands);
}
