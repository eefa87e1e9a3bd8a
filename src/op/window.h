// The arithmetic of sliding windows, shared by convolution and pooling in one to three axes.
#ifndef FRL_OP_WINDOW_H
#define FRL_OP_WINDOW_H

#include "tensor/shape.h"

#define FRL_MAX_AXES 3

typedef struct {
    int axes;
    bool same; // Pads for ceil(input / stride) outputs, any odd cell at the end.
    int64_t size[FRL_MAX_AXES], stride[FRL_MAX_AXES], dilation[FRL_MAX_AXES];
    int64_t before[FRL_MAX_AXES], after[FRL_MAX_AXES];
    bool first_is_padded; // The input brings the first axis's padding, so `same` leaves it out.
    bool is_strict;       // The windows must end exactly at the end of the padded input.
} frl_window;

// The cells from a window's first to its last.
FRL_PORTABLE int64_t frl_window_reach(const frl_window *window, int axis) {
    return (window->size[axis] - 1) * window->dilation[axis] + 1;
}

FRL_PORTABLE bool frl_window_is_same(const frl_window *window, int axis) {
    return window->same && !(axis == 0 && window->first_is_padded);
}

// Along an axis of `input` cells: how many windows there are, and the padding before the first.
FRL_PORTABLE int64_t frl_window_count(const frl_window *window, int axis, int64_t input) {
    if (frl_window_is_same(window, axis)) return frl_divide_up(input, window->stride[axis]);
    int64_t room =
        input + window->before[axis] + window->after[axis] - frl_window_reach(window, axis);
    return room < 0 ? 0 : room / window->stride[axis] + 1;
}

FRL_PORTABLE int64_t frl_window_before(const frl_window *window, int axis, int64_t input) {
    if (!frl_window_is_same(window, axis)) return window->before[axis];
    int64_t covered = (frl_window_count(window, axis, input) - 1) * window->stride[axis] +
                      frl_window_reach(window, axis);
    return frl_max(covered - input, 0) / 2;
}

// Refuses a shape that is not [batch, `axes` of positions, channels].
ferrule_status frl_check_positions(const ferrule_shape *input, int axes);

// The shape of [batch, axes..., channels] after the window, with the channels unchanged.
ferrule_status frl_window_output(ferrule_shape *out, const frl_window *window,
                                 const ferrule_shape *input);

enum { FRL_DEPTH, FRL_HEIGHT, FRL_WIDTH };

// A window over an input of known size. Leading axes of size 1 bring it to three, so that kernels
// are written once.
typedef struct {
    int64_t batch;
    int64_t input[FRL_MAX_AXES], output[FRL_MAX_AXES];
    int64_t size[FRL_MAX_AXES], stride[FRL_MAX_AXES], dilation[FRL_MAX_AXES], before[FRL_MAX_AXES];
    int64_t input_cells, output_cells, taps; // The products of input, output and size.
} frl_geometry;

frl_geometry frl_window_geometry(const frl_window *window, const ferrule_shape *input);

// The input cell under one tap of one output cell, or -1 in the padding. All count row-major.
int64_t frl_geometry_source(const frl_geometry *geometry, int64_t output_cell, int64_t tap);

#endif
