// Kernels that mostly copy runs of elements, which need nothing of the instruction set.
#include "op/arrange.h"
#include "backend/cpu/shared.h"

#include <string.h>

static void copy(float *to, const float *from, int64_t count) {
    if (count == 1) {
        *to = *from;
    } else {
        memcpy(to, from, (size_t)count * sizeof *to);
    }
}

static void clear(float *to, int64_t count) {
    memset(to, 0, (size_t)count * sizeof *to);
}

static void add(float *restrict to, float share, const float *restrict from, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[i] += share * from[i];
}

// The last axis that a transpose or a pad changes. All after it are copied as one run.
static int last_changed_axis(const frl_call *call) {
    const frl_transpose_attributes *transpose = call->attributes;
    const frl_pad_attributes *pad = call->attributes;
    int axis = call->outputs[0]->shape.rank - 1;
    while (axis > 0 && (call->kernel->op == &frl_op_pad ? !pad->before[axis] && !pad->after[axis]
                                                        : transpose->order[axis] == axis))
        axis--;
    return axis;
}

// Ranges are over the axes before that one.
static void transpose_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_transpose_attributes *transpose = call->attributes;
    const ferrule_shape *x = &call->inputs[0]->shape, *y = &call->outputs[0]->shape;
    const int last = last_changed_axis(call);
    const frl_folded folded = frl_fold(y, last, last + 1);
    int64_t strides[FERRULE_MAX_RANK] = {0};
    for (int axis = 0; axis <= last; axis++)
        strides[axis] = frl_shape_product(x, transpose->order[axis] + 1, x->rank);
    for (int64_t row = first; row < end; row++) {
        const float *from = frl_input(call, 0);
        float *to = frl_output(call, 0) + row * folded.middle * folded.inner;
        int64_t rest = row;
        for (int axis = last - 1; axis >= 0; rest /= y->sizes[axis--])
            from += rest % y->sizes[axis] * strides[axis];
        for (int64_t i = 0; i < folded.middle; i++)
            copy(to + i * folded.inner, from + i * strides[last], folded.inner);
    }
}

static void pad_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_pad_attributes *pad = call->attributes;
    const ferrule_shape *x = &call->inputs[0]->shape, *y = &call->outputs[0]->shape;
    const int last = last_changed_axis(call);
    const int64_t inner = frl_shape_product(y, last + 1, y->rank), length = y->sizes[last];
    const int64_t start = frl_clamp(pad->before[last], 0, length);
    const int64_t stop = frl_clamp(pad->before[last] + x->sizes[last], start, length);
    for (int64_t row = first; row < end; row++) {
        float *to = frl_output(call, 0) + row * length * inner;
        int64_t source = start - pad->before[last], step = x->sizes[last], rest = row;
        bool is_inside = stop > start;
        for (int axis = last - 1; axis >= 0 && is_inside;
             step *= x->sizes[axis], rest /= y->sizes[axis--]) {
            int64_t at = rest % y->sizes[axis] - pad->before[axis];
            is_inside = at >= 0 && at < x->sizes[axis];
            source += is_inside ? at * step : 0;
        }
        clear(to, (is_inside ? start : length) * inner);
        if (!is_inside) continue;
        copy(to + start * inner, frl_input(call, 0) + source * inner, (stop - start) * inner);
        clear(to + stop * inner, (length - stop) * inner);
    }
}

static void rearrange(const frl_call *call) {
    int last = last_changed_axis(call);
    frl_folded y = frl_fold(&call->outputs[0]->shape, last, last + 1);
    frl_for_ranges(call, y.outer, y.middle * y.inner,
                   call->kernel->op == &frl_op_pad ? pad_range : transpose_range);
}

static frl_folded fold_upsampled(const frl_call *call) {
    const frl_upsample_attributes *upsample = call->attributes;
    return frl_fold(&call->inputs[0]->shape, upsample->axis, upsample->axis + 1);
}

static void upsample_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_upsample_attributes *upsample = call->attributes;
    const frl_folded x = fold_upsampled(call);
    const int64_t cells = x.middle * upsample->factor, inner = x.inner;
    const float *dy = frl_input(call, 1);
    float *out = frl_output(call, 0);
    if (dy) clear(out + first * x.middle * inner, (end - first) * x.middle * inner);
    for (int64_t cell = 0; cell < cells; cell++) {
        const frl_blend blend = frl_upsample_blend(upsample, x.middle, cell);
        const float share = (float)blend.share;
        for (int64_t row = first; row < end; row++) {
            int64_t near = (row * x.middle + blend.near) * inner,
                    far = (row * x.middle + blend.far) * inner;
            int64_t at = (row * cells + cell) * inner;
            if (dy) {
                add(out + near, 1 - share, dy + at, inner);
                if (share != 0) add(out + far, share, dy + at, inner);
            } else if (share == 0) {
                copy(out + at, frl_input(call, 0) + near, inner);
            } else {
                const float *from = frl_input(call, 0);
                for (int64_t i = 0; i < inner; i++)
                    out[at + i] = (1 - share) * from[near + i] + share * from[far + i];
            }
        }
    }
}

static void upsample(const frl_call *call) {
    const frl_upsample_attributes *attributes = call->attributes;
    frl_folded x = fold_upsampled(call);
    frl_for_ranges(call, x.outer, x.middle * x.inner * attributes->factor, upsample_range);
}

// Ranges are over examples.
static void patches_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_geometry geometry = frl_window_geometry(call->attributes, &call->inputs[0]->shape);
    const int64_t channels = frl_tensor_channels(call->inputs[0]),
                  slots = geometry.output_cells * geometry.taps;
    const float *dy = frl_input(call, 1);
    float *out = frl_output(call, 0);
    int64_t size = (dy ? geometry.input_cells : slots) * channels;
    clear(out + first * size, (end - first) * size);
    for (int64_t slot = 0; slot < slots; slot++) {
        int64_t cell = frl_geometry_source(&geometry, slot / geometry.taps, slot % geometry.taps);
        for (int64_t example = first; example < end && cell >= 0; example++) {
            int64_t source = (example * geometry.input_cells + cell) * channels,
                    at = (example * slots + slot) * channels;
            if (dy) {
                add(out + source, 1, dy + at, channels);
            } else {
                copy(out + at, frl_input(call, 0) + source, channels);
            }
        }
    }
}

// Finding a tap's cell costs more than copying it, so a range has several examples to share that.
static void patches(const frl_call *call) {
    frl_for_ranges(call, call->inputs[0]->shape.sizes[0], FRL_GRAIN / 8, patches_range);
}

const frl_kernel frl_arrange_kernels[] = {{&frl_op_transpose, rearrange},
                                          {&frl_op_pad, rearrange},
                                          {&frl_op_upsample, upsample},
                                          {&frl_op_upsample_gradient, upsample},
                                          {&frl_op_patches, patches},
                                          {&frl_op_patches_gradient, patches},
                                          {0}};
