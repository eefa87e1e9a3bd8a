#include "op/window.h"

ferrule_status frl_check_positions(const ferrule_shape *input, int axes) {
    static const char *const layouts[] = {"length", "height, width", "depth, height, width"};
    if (input->rank == axes + 2) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "needs an input of shape [batch, %s, channels], but got %s",
                    layouts[axes - 1], frl_shape_text(input).chars);
}

ferrule_status frl_window_output(ferrule_shape *out, const frl_window *window,
                                 const ferrule_shape *input) {
    ferrule_status status = frl_check_positions(input, window->axes);
    if (status) return status;
    *out = *input;
    ferrule_shape span = {.rank = window->axes};
    bool fits = true;
    for (int axis = 0; axis < window->axes; axis++) {
        span.sizes[axis] = frl_window_reach(window, axis);
        if (input->sizes[axis + 1] == FERRULE_FREE) continue;
        out->sizes[axis + 1] = frl_window_count(window, axis, input->sizes[axis + 1]);
        int64_t spare =
            input->sizes[axis + 1] + window->before[axis] + window->after[axis] - span.sizes[axis];
        if (window->is_strict && !(axis == 0 && window->first_is_padded) && !window->same &&
            spare > 0 && spare % window->stride[axis] != 0)
            return frl_fail(FERRULE_E_SHAPE,
                            "its windows leave the last %lld along axis %d of %s unused; change "
                            "the stride or the padding, or set strict=false",
                            (long long)(spare % window->stride[axis]), axis + 1,
                            frl_shape_text(input).chars);
        fits &= out->sizes[axis + 1] >= 1;
    }
    if (!fits)
        return frl_fail(
            FERRULE_E_SHAPE,
            "a window that spans %s does not fit in the input %s; shrink the window, or "
            "use padding=same",
            frl_shape_text(&span).chars, frl_shape_text(input).chars);
    return frl_shape_check(&span, false);
}

frl_geometry frl_window_geometry(const frl_window *window, const ferrule_shape *input) {
    frl_geometry geometry = {input->sizes[0], {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1},
                             {1, 1, 1},       {0, 0, 0}, 1,         1,         1};
    for (int axis = 0; axis < window->axes; axis++) {
        int to = FRL_MAX_AXES - window->axes + axis;
        int64_t size = input->sizes[axis + 1], output = frl_window_count(window, axis, size);
        geometry.input[to] = size;
        geometry.output[to] = output;
        geometry.size[to] = window->size[axis];
        geometry.stride[to] = window->stride[axis];
        geometry.dilation[to] = window->dilation[axis];
        geometry.before[to] = frl_window_before(window, axis, size);
        geometry.input_cells *= size;
        geometry.output_cells *= output;
        geometry.taps *= window->size[axis];
    }
    return geometry;
}

int64_t frl_geometry_source(const frl_geometry *geometry, int64_t output_cell, int64_t tap) {
    int64_t cell = 0, step = 1;
    for (int axis = FRL_MAX_AXES - 1; axis >= 0; axis--) {
        int64_t at = output_cell % geometry->output[axis] * geometry->stride[axis] +
                     tap % geometry->size[axis] * geometry->dilation[axis] - geometry->before[axis];
        if (at < 0 || at >= geometry->input[axis]) return -1;
        cell += at * step;
        step *= geometry->input[axis];
        output_cell /= geometry->output[axis];
        tap /= geometry->size[axis];
    }
    return cell;
}
