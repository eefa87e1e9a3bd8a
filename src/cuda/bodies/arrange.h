// Bodies that move elements. A gradient gathers into its own element, so that none needs atomics.
#ifndef FRL_CUDA_BODIES_ARRANGE_H
#define FRL_CUDA_BODIES_ARRANGE_H

#include "cuda/bodies/body.h"

BODY void rearrange(const frl_rearrange_arguments *at, int64_t i) {
    int64_t source = 0, rest = i;
    bool is_inside = true;
    for (int axis = at->rank - 1; axis >= 0 && is_inside; rest /= at->sizes[axis--]) {
        int64_t place = rest % at->sizes[axis] - at->before[axis];
        is_inside = place >= 0 && place < at->limits[axis];
        if (is_inside) source += place * at->strides[axis];
    }
    at->y[i] = is_inside ? at->x[source] : 0;
}

// The item is an element of x, which is one part of y.
BODY void join(const frl_axis_arguments *at, int64_t i) {
    int64_t run = at->middle * at->inner;
    at->y[i / run * at->new_middle * at->inner + i % run] = at->x[i];
}

// As frl_upsample_blend.
BODY frl_blend blend_of(const frl_axis_arguments *at, int64_t cell) {
    int64_t factor = at->new_middle / at->middle, offset = 2 * (cell % factor) + 1 - factor;
    frl_blend blend = {cell / factor, cell / factor, 0};
    if (at->linear && offset)
        blend.far = frl_clamp(blend.near + (offset < 0 ? -1 : 1), 0, at->middle - 1);
    if (blend.far != blend.near) blend.share = fabs((real)offset) / (real)(2 * factor);
    return blend;
}

BODY void upsample(const frl_axis_arguments *at, int64_t i) {
    int64_t row = i / at->inner;
    frl_blend blend = blend_of(at, row % at->new_middle);
    const real *x = at->x + row / at->new_middle * at->middle * at->inner + i % at->inner;
    real share = (real)blend.share, near = x[blend.near * at->inner];
    at->y[i] = share == 0 ? near : (1 - share) * near + share * x[blend.far * at->inner];
}

BODY void upsample_back(const frl_axis_arguments *at, int64_t i) {
    int64_t row = i / at->inner, own = row % at->middle, factor = at->new_middle / at->middle;
    const real *dy = at->x + row / at->middle * at->new_middle * at->inner + i % at->inner;
    int64_t end = frl_min((own + 1 + at->linear) * factor, at->new_middle);
    real sum = 0;
    for (int64_t cell = frl_max(own - at->linear, 0) * factor; cell < end; cell++) {
        frl_blend blend = blend_of(at, cell);
        real share = (real)blend.share;
        if (blend.near == own || blend.far == own)
            sum += (blend.near == own ? 1 - share : share) * dy[cell * at->inner];
    }
    at->y[i] = sum;
}

BODY void take_steps(const frl_axis_arguments *at, int64_t i) {
    int64_t step = i / at->inner, source = at->map[step];
    int64_t row = step / at->new_middle * at->middle + source;
    at->y[i] = source < 0 ? 0 : at->x[row * at->inner + i % at->inner];
}

BODY void put_steps(const frl_axis_arguments *at, int64_t i) {
    int64_t row = i / at->inner, own = row % at->middle, first = row / at->middle * at->new_middle;
    real sum = 0;
    for (int64_t step = first; step < first + at->new_middle; step++)
        if (at->map[step] == own) sum += at->x[step * at->inner + i % at->inner];
    at->y[i] = sum;
}

BODY int64_t count_real(const real *mask, int64_t end) {
    int64_t count = 0;
    for (int64_t t = 0; t < end; t++) count += mask[t] != 0;
    return count;
}

// The position of real step number `rank`, or -1 if there is no such step.
BODY int64_t find_real(const real *mask, int64_t time, int64_t rank) {
    for (int64_t t = 0; t < time; t++)
        if (mask[t] != 0 && rank-- == 0) return t;
    return -1;
}

BODY int64_t source_step(const frl_step_map_arguments *at, const real *mask, int64_t t) {
    const frl_steps_attributes *steps = &at->steps;
    int64_t length = count_real(mask, at->time), before = count_real(mask, frl_min(t, at->time));
    bool is_real = t < at->time && mask[t] != 0;
    int64_t rank = -1;
    switch (steps->kind) {
    case FRL_STEPS_WINDOWS:
        return length && t < frl_window_count(&steps->window, 0, length) ? t : -1;
    case FRL_STEPS_RANKS: return is_real ? before : -1;
    case FRL_STEPS_EXTENDED: return is_real ? t : -1;
    case FRL_STEPS_PADDED: rank = t - frl_window_before(&steps->window, 0, length); break;
    case FRL_STEPS_REVERSED: rank = is_real ? length - 1 - before : -1; break;
    case FRL_STEPS_LAST: rank = length - steps->count + t; break;
    case FRL_STEPS_HELD: rank = before + is_real - 1; break;
    case FRL_STEPS_HELD_BACK: rank = before; break;
    }
    return find_real(mask, at->time, rank);
}

BODY void step_map(const frl_step_map_arguments *at, int64_t i) {
    int64_t source = source_step(at, at->mask + i / at->new_time * at->time, i % at->new_time);
    at->new_mask[i] = source >= 0 ? 1 : 0;
    at->map[i] = (int32_t)source;
}

#endif
