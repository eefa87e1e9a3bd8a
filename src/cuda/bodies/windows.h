// Pooling, patches and plain convolution. The item is an element of the result, so a gradient
// visits the windows over its own cell.
#ifndef FRL_CUDA_BODIES_WINDOWS_H
#define FRL_CUDA_BODIES_WINDOWS_H

#include "cuda/bodies/body.h"

// Goes through a box of taps or of windows, row-major, around a fixed window or cell.
typedef struct {
    int64_t fixed[FRL_MAX_AXES], first[FRL_MAX_AXES], end[FRL_MAX_AXES], at[FRL_MAX_AXES];
    int64_t example, size;
    bool goes_on;
} walk;

// `row` counts the cells of all examples, each of which has these sizes.
BODY walk walk_around(int64_t row, const int64_t *sizes) {
    walk own = {{0}, {0}, {0}, {0}, 0, 1, true};
    for (int axis = FRL_MAX_AXES - 1; axis >= 0; row /= sizes[axis--])
        own.fixed[axis] = row % sizes[axis];
    own.example = row;
    return own;
}

BODY void bound(walk *own, int axis, int64_t first, int64_t end) {
    own->at[axis] = own->first[axis] = first;
    own->end[axis] = end;
    own->size *= frl_max(end - first, 0);
    own->goes_on = own->size > 0;
}

BODY void advance(walk *own) {
    for (int axis = FRL_MAX_AXES - 1; axis >= 0; axis--) {
        if (++own->at[axis] < own->end[axis]) return;
        own->at[axis] = own->first[axis];
    }
    own->goes_on = false;
}

BODY int64_t flat(int64_t example, const int64_t *place, const int64_t *sizes) {
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) example = example * sizes[axis] + place[axis];
    return example;
}

// The taps of a window that are not in the padding.
BODY walk taps_of(const frl_geometry *g, int64_t output_row) {
    walk taps = walk_around(output_row, g->output);
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t start = taps.fixed[axis] * g->stride[axis] - g->before[axis];
        int64_t inside = frl_divide_up(frl_max(g->input[axis] - start, 0), g->dilation[axis]);
        bound(&taps, axis, frl_divide_up(frl_max(-start, 0), g->dilation[axis]),
              frl_min(inside, g->size[axis]));
    }
    return taps;
}

// The row of x under a tap of a window, or -1 in the padding.
BODY int64_t row_under(const frl_geometry *g, int64_t example, const int64_t *window,
                       const int64_t *tap) {
    int64_t row = example;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t place =
            window[axis] * g->stride[axis] + tap[axis] * g->dilation[axis] - g->before[axis];
        if (place < 0 || place >= g->input[axis]) return -1;
        row = row * g->input[axis] + place;
    }
    return row;
}

BODY int64_t row_at(const frl_geometry *g, const walk *taps) {
    return row_under(g, taps->example, taps->fixed, taps->at);
}

// The windows that reach over a cell.
BODY walk windows_over(const frl_geometry *g, int64_t input_row) {
    walk windows = walk_around(input_row, g->input);
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t place = windows.fixed[axis] + g->before[axis];
        int64_t earliest = frl_max(place - (g->size[axis] - 1) * g->dilation[axis], 0);
        bound(&windows, axis, frl_divide_up(earliest, g->stride[axis]),
              place < 0 ? 0 : frl_min(place / g->stride[axis] + 1, g->output[axis]));
    }
    return windows;
}

// The tap of the present window that is on the cell, or -1 if that lies between two.
BODY int64_t tap_at(const frl_geometry *g, const walk *windows) {
    int64_t tap = 0;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) {
        int64_t along =
            windows->fixed[axis] + g->before[axis] - windows->at[axis] * g->stride[axis];
        if (along % g->dilation[axis]) return -1;
        tap = tap * g->size[axis] + along / g->dilation[axis];
    }
    return tap;
}

// The element of x that is a window's maximum.
BODY int64_t first_maximum(const frl_window_arguments *at, walk taps, int64_t channel) {
    int64_t best = -1;
    for (; taps.goes_on; advance(&taps)) {
        int64_t i = row_at(&at->geometry, &taps) * at->channels + channel;
        if (best < 0 || at->x[i] > at->x[best] || at->x[i] != at->x[i]) best = i;
    }
    return best;
}

BODY real divisor_of(const frl_window_arguments *at, const walk *taps) {
    return (real)(at->reduction == FRL_SUM ? 1
                  : at->counts_padding     ? at->geometry.taps
                                           : taps->size);
}

BODY void pool(const frl_window_arguments *at, int64_t i) {
    walk taps = taps_of(&at->geometry, i / at->channels);
    bool is_maximum = at->reduction == FRL_MAXIMUM;
    real total = is_maximum ? -INFINITY : 0;
    for (; taps.goes_on; advance(&taps)) {
        real x = at->x[row_at(&at->geometry, &taps) * at->channels + i % at->channels];
        total = is_maximum ? larger(total, x) : total + x;
    }
    at->y[i] = is_maximum ? total : total / divisor_of(at, &taps);
}

BODY void pool_back(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    int64_t channel = i % at->channels;
    real sum = 0;
    walk windows = windows_over(g, i / at->channels);
    if (at->follows_relu && !(at->x[i] > 0)) windows.goes_on = false;
    for (; windows.goes_on; advance(&windows)) {
        if (tap_at(g, &windows) < 0) continue;
        int64_t row = flat(windows.example, windows.at, g->output);
        walk taps = taps_of(g, row);
        real dy = at->dy[row * at->channels + channel];
        if (at->reduction != FRL_MAXIMUM) {
            sum += dy / divisor_of(at, &taps);
        } else if (first_maximum(at, taps, channel) == i) {
            sum += dy;
        }
    }
    at->y[i] = sum;
}

BODY void patches(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    walk tap = walk_around(i / at->channels, g->size);
    walk window = walk_around(tap.example, g->output);
    int64_t row = row_under(g, window.example, window.fixed, tap.fixed);
    at->y[i] = row < 0 ? 0 : at->x[row * at->channels + i % at->channels];
}

BODY void patches_back(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    real sum = 0;
    for (walk windows = windows_over(g, i / at->channels); windows.goes_on; advance(&windows)) {
        int64_t tap = tap_at(g, &windows), row = flat(windows.example, windows.at, g->output);
        if (tap >= 0) sum += at->dy[(row * g->taps + tap) * at->channels + i % at->channels];
    }
    at->y[i] = sum;
}

BODY void convolve(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    int64_t output = i % at->outputs, inputs = at->channels / at->groups;
    int64_t first = output / (at->outputs / at->groups) * inputs;
    real sum = 0;
    for (walk taps = taps_of(g, i / at->outputs); taps.goes_on; advance(&taps)) {
        const real *x = at->x + row_at(g, &taps) * at->channels + first;
        const real *weights = at->weights + flat(0, taps.at, g->size) * inputs * at->outputs;
        for (int64_t j = 0; j < inputs; j++) sum += x[j] * weights[j * at->outputs + output];
    }
    at->y[i] = sum;
}

BODY void convolve_back(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    int64_t inputs = at->channels / at->groups, outputs = at->outputs / at->groups;
    int64_t first = i % at->channels / inputs * outputs;
    real sum = 0;
    for (walk windows = windows_over(g, i / at->channels); windows.goes_on; advance(&windows)) {
        int64_t tap = tap_at(g, &windows), row = flat(windows.example, windows.at, g->output);
        if (tap < 0) continue;
        const real *weights = at->weights + (tap * inputs + i % inputs) * at->outputs;
        for (int64_t j = first; j < first + outputs; j++)
            sum += at->dy[row * at->outputs + j] * weights[j];
    }
    at->y[i] = sum;
}

// The sum is over every cell of the batch, so it is kept in double.
BODY void convolve_weights(const frl_window_arguments *at, int64_t i) {
    const frl_geometry *g = &at->geometry;
    int64_t output = i % at->outputs, inputs = at->channels / at->groups;
    int64_t channel = output / (at->outputs / at->groups) * inputs + i / at->outputs % inputs;
    walk windows = walk_around(i / at->outputs / inputs, g->size);
    double sum = 0;
    for (int64_t example = 0, row = 0; example < g->batch; example++) {
        windows.size = 1;
        for (int axis = 0; axis < FRL_MAX_AXES; axis++) bound(&windows, axis, 0, g->output[axis]);
        for (; windows.goes_on; advance(&windows), row++) {
            int64_t source = row_under(g, example, windows.at, windows.fixed);
            if (source >= 0)
                sum += at->x[source * at->channels + channel] * at->dy[row * at->outputs + output];
        }
    }
    at->y[i] = (real)sum;
}

#endif
