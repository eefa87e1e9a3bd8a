// Reductions and pooling differ only in which elements each output gathers.
#include "backend/reference/reference.h"

#include <math.h>

typedef struct {
    frl_reduction reduction;
    bool is_window, counts_padding;
    frl_geometry geometry;
    int64_t outputs, members, inner;
} gathering;

static gathering over_axes(const frl_operands *operands) {
    const frl_reduce_attributes *reduce = operands->call->attributes;
    frl_folded x = frl_fold(frl_input_shape(operands, 0), reduce->first, reduce->end);
    return (gathering){.reduction = reduce->reduction,
                       .outputs = x.outer * x.inner,
                       .members = x.middle,
                       .inner = x.inner};
}

// A window may be far larger than the input, so its members start at its first tap in that.
static int64_t members_along(const frl_geometry *geometry, int axis) {
    return frl_min(geometry->size[axis], geometry->input[axis]);
}

// The tap that is a member of an output cell's window, or -1 if it has fewer.
static int64_t tap_of(const frl_geometry *geometry, int64_t cell, int64_t member) {
    int64_t tap = 0, step = 1;
    for (int axis = FRL_MAX_AXES - 1; axis >= 0; step *= geometry->size[axis--]) {
        int64_t start = cell % geometry->output[axis] * geometry->stride[axis];
        int64_t padded = frl_max(geometry->before[axis] - start, 0);
        int64_t at = frl_divide_up(padded, geometry->dilation[axis]) +
                     member % members_along(geometry, axis);
        if (at >= geometry->size[axis]) return -1;
        tap += at * step;
        cell /= geometry->output[axis];
        member /= members_along(geometry, axis);
    }
    return tap;
}

static gathering over_windows(const frl_operands *operands) {
    const frl_pool_attributes *pool = operands->call->attributes;
    frl_geometry geometry = frl_window_geometry(&pool->window, frl_input_shape(operands, 0));
    int64_t channels = frl_shape_channels(frl_input_shape(operands, 0)), members = 1;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++) members *= members_along(&geometry, axis);
    return (gathering){pool->reduction,
                       true,
                       pool->counts_padding,
                       geometry,
                       geometry.batch * geometry.output_cells * channels,
                       members,
                       channels};
}

// The element of x that is a member of an output, or -1 for padding.
static int64_t source(const gathering *gather, int64_t output, int64_t member) {
    int64_t row = output / gather->inner, channel = output % gather->inner;
    if (!gather->is_window) return (row * gather->members + member) * gather->inner + channel;
    const frl_geometry *geometry = &gather->geometry;
    int64_t tap = tap_of(geometry, row % geometry->output_cells, member);
    int64_t cell = tap < 0 ? -1 : frl_geometry_source(geometry, row % geometry->output_cells, tap);
    if (cell < 0) return -1;
    return (row / geometry->output_cells * geometry->input_cells + cell) * gather->inner + channel;
}

static double divisor(const gathering *gather, int64_t output) {
    if (gather->reduction == FRL_SUM) return 1;
    if (gather->counts_padding) return (double)gather->geometry.taps;
    double count = 0;
    for (int64_t member = 0; member < gather->members; member++)
        count += source(gather, output, member) >= 0;
    return count;
}

static int64_t first_maximum(const gathering *gather, const double *x, int64_t output) {
    int64_t best = -1;
    for (int64_t member = 0; member < gather->members; member++) {
        int64_t i = source(gather, output, member);
        if (i >= 0 && (best < 0 || x[i] > x[best] || isnan(x[i]))) best = i;
    }
    return best;
}

static void forward(gathering gather, const frl_operands *operands) {
    const double *x = operands->in[0];
    double *y = operands->out[0];
    for (int64_t output = 0; output < gather.outputs; output++) {
        if (gather.reduction == FRL_MAXIMUM) {
            y[output] = x[first_maximum(&gather, x, output)];
            continue;
        }
        for (int64_t member = 0; member < gather.members; member++) {
            int64_t i = source(&gather, output, member);
            if (i >= 0) y[output] += x[i];
        }
        y[output] /= divisor(&gather, output);
    }
}

static void backward(gathering gather, const frl_operands *operands) {
    const double *dy = operands->in[1];
    double *dx = operands->out[0];
    for (int64_t output = 0; output < gather.outputs; output++) {
        if (gather.reduction == FRL_MAXIMUM) {
            dx[first_maximum(&gather, operands->in[0], output)] += dy[output];
            continue;
        }
        double share = dy[output] / divisor(&gather, output);
        for (int64_t member = 0; member < gather.members; member++) {
            int64_t i = source(&gather, output, member);
            if (i >= 0) dx[i] += share;
        }
    }
}

void frl_reference_reduce(const frl_operands *operands) {
    forward(over_axes(operands), operands);
}

void frl_reference_spread(const frl_operands *operands) {
    backward(over_axes(operands), operands);
}

void frl_reference_maximum_gradient(const frl_operands *operands) {
    backward(over_axes(operands), operands);
}

void frl_reference_pool(const frl_operands *operands) {
    forward(over_windows(operands), operands);
}

void frl_reference_pool_spread(const frl_operands *operands) {
    backward(over_windows(operands), operands);
}

void frl_reference_max_pool_gradient(const frl_operands *operands) {
    const frl_pool_attributes *pool = operands->call->attributes;
    backward(over_windows(operands), operands);
    for (int64_t i = 0; pool->follows_relu && i < frl_shape_count(frl_output_shape(operands)); i++)
        if (!(operands->in[0][i] > 0)) operands->out[0][i] = 0;
}
