// Pooling. Ranges are over rows of output cells, or, where windows overlap and so add to the same
// gradient, over examples.
#include "backend/cpu/kernels/functions.h"
#include "backend/cpu/kernels/kernels.h"

typedef struct {
    frl_pool_attributes pool;
    frl_geometry geometry;
    int64_t channels, rows_each;
    int64_t cell_steps[FRL_MAX_AXES],
        steps[FRL_MAX_AXES]; // Floats between cells, and between taps.
} pooling;

// The part of a window that lies in the input.
typedef struct {
    int64_t offset, size[FRL_MAX_AXES];
} window;

static pooling describe(const frl_call *call) {
    pooling job = {*(const frl_pool_attributes *)call->attributes};
    job.geometry = frl_window_geometry(&job.pool.window, &call->inputs[0]->shape);
    int64_t step = job.channels = frl_tensor_channels(call->inputs[0]);
    for (int axis = FRL_WIDTH; axis >= 0; step *= job.geometry.input[axis--]) {
        job.cell_steps[axis] = step;
        job.steps[axis] = job.geometry.size[axis] > 1 ? step * frl_min(job.geometry.dilation[axis],
                                                                       job.geometry.input[axis])
                                                      : 0;
    }
    job.rows_each = job.geometry.output[FRL_DEPTH] * job.geometry.output[FRL_HEIGHT];
    return job;
}

FRL_INLINE window clip(window part, const pooling *job, int axis, int64_t cell) {
    const frl_geometry *geometry = &job->geometry;
    int64_t start = cell * geometry->stride[axis] - geometry->before[axis];
    int64_t dilation = geometry->dilation[axis];
    int64_t before = frl_max(-start, 0), within = geometry->input[axis] - start;
    if (dilation > 1) { // Count taps, not cells.
        before = frl_divide_up(before, dilation);
        within = frl_divide_up(within, dilation);
    }
    part.size[axis] = frl_min(within, geometry->size[axis]) - before;
    part.offset += (start + before * dilation) * job->cell_steps[axis];
    return part;
}

// What the windows of one row of output cells have in common.
static window row_window(const pooling *job, int64_t row) {
    int64_t height = job->geometry.output[FRL_HEIGHT];
    window part = {row / job->rows_each * job->geometry.input_cells * job->channels};
    return clip(clip(part, job, FRL_DEPTH, row % job->rows_each / height), job, FRL_HEIGHT,
                row % height);
}

// The commonest window gets loops of known length.
static const window two_by_two = {0, {1, 2, 2}};

FRL_INLINE bool is_two_by_two(const window *part) {
    return part->size[FRL_DEPTH] == 1 && part->size[FRL_HEIGHT] == 2 && part->size[FRL_WIDTH] == 2;
}

static float share(const pooling *job, const window *part) {
    if (job->pool.reduction != FRL_MEAN) return 1;
    int64_t inside = part->size[FRL_DEPTH] * part->size[FRL_HEIGHT] * part->size[FRL_WIDTH];
    return 1 / (float)(job->pool.counts_padding ? job->geometry.taps : inside);
}

FRL_INLINE vector gather(const pooling *job, const window *part, const float *x, int64_t count,
                         bool is_maximum) {
    vector y = vector_all(is_maximum ? -INFINITY : 0);
    for (int64_t plane = 0; plane < part->size[FRL_DEPTH]; plane++) {
        for (int64_t row = 0; row < part->size[FRL_HEIGHT]; row++) {
            const float *from = x + plane * job->steps[FRL_DEPTH] + row * job->steps[FRL_HEIGHT];
            for (int64_t i = 0; i < part->size[FRL_WIDTH]; i++) {
                vector value = vector_load(from + i * job->steps[FRL_WIDTH], count);
                y = is_maximum ? vector_maximum(y, value) : y + value;
            }
        }
    }
    return y;
}

static void pool_range(const frl_call *call, int64_t first, int64_t end) {
    const pooling job = describe(call);
    const int64_t width = job.geometry.output[FRL_WIDTH], channels = job.channels;
    const float *x = frl_input(call, 0);
    float *y = frl_output(call, 0) + first * width * channels;
    for (int64_t row = first; row < end; row++) {
        const window common = row_window(&job, row);
        for (int64_t cell = 0; cell < width; cell++, y += channels) {
            const window part = clip(common, &job, FRL_WIDTH, cell);
            int64_t i = 0;
            if (job.pool.reduction == FRL_MAXIMUM && is_two_by_two(&part))
                for (; i + LANES <= channels; i += LANES)
                    vector_store(y + i, gather(&job, &two_by_two, x + part.offset + i, LANES, true),
                                 LANES);
            for (; i < channels; i += LANES) {
                const float *from = x + part.offset + i;
                vector result =
                    job.pool.reduction == FRL_MAXIMUM
                        ? gather(&job, &part, from, channels - i, true)
                        : share(&job, &part) * gather(&job, &part, from, channels - i, false);
                vector_store(y + i, result, channels - i);
            }
        }
    }
}

// Whether every input cell is in exactly one window.
static bool windows_tile(const frl_geometry *geometry) {
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        if (geometry->size[axis] != geometry->stride[axis] || geometry->dilation[axis] > 1 ||
            geometry->output[axis] * geometry->size[axis] - geometry->before[axis] <
                geometry->input[axis])
            return false;
    return true;
}

// `x` is NULL for a sum or a mean.
FRL_INLINE void scatter(const pooling *job, const window *part, float *dx, const float *x,
                        vector dy, vector y, int64_t count, bool adds) {
    for (int64_t plane = 0; plane < part->size[FRL_DEPTH]; plane++) {
        for (int64_t row = 0; row < part->size[FRL_HEIGHT]; row++) {
            int64_t at = plane * job->steps[FRL_DEPTH] + row * job->steps[FRL_HEIGHT];
            for (int64_t i = 0; i < part->size[FRL_WIDTH]; i++, at += job->steps[FRL_WIDTH]) {
                vector gradient = x ? vector_claim(&dy, vector_load(x + at, count), y) : dy;
                if (adds) gradient += vector_load(dx + at, count);
                vector_store(dx + at, gradient, count);
            }
        }
    }
}

FRL_INLINE void scatter_rows(const frl_call *call, int64_t first, int64_t end, bool adds) {
    const pooling job = describe(call);
    const int64_t width = job.geometry.output[FRL_WIDTH], channels = job.channels;
    const float *x = frl_input(call, 0), *dy = frl_input(call, 1), *y = frl_input(call, 2);
    float *dx = frl_output(call, 0);
    for (int64_t row = first; row < end; row++) {
        const window common = row_window(&job, row);
        for (int64_t cell = 0; cell < width; cell++) {
            const window part = clip(common, &job, FRL_WIDTH, cell);
            for (int64_t i = 0; i < channels; i += LANES) {
                int64_t from = (row * width + cell) * channels + i, to = part.offset + i;
                vector gradient = vector_load(dy + from, channels - i);
                if (!y) {
                    scatter(&job, &part, dx + to, NULL, share(&job, &part) * gradient, gradient,
                            channels - i, adds);
                    continue;
                }
                vector largest = vector_load(y + from, channels - i);
                if (job.pool.follows_relu) gradient = vector_keep(largest > 0, gradient);
                if (is_two_by_two(&part) && channels - i >= LANES) {
                    scatter(&job, &two_by_two, dx + to, x + to, gradient, largest, LANES, adds);
                } else {
                    scatter(&job, &part, dx + to, x + to, gradient, largest, channels - i, adds);
                }
            }
        }
    }
}

static void tiled_gradient_range(const frl_call *call, int64_t first, int64_t end) {
    scatter_rows(call, first, end, false);
}

static void summed_gradient_range(const frl_call *call, int64_t first, int64_t end) {
    const pooling job = describe(call);
    const int64_t size = job.geometry.input_cells * job.channels;
    memset(frl_output(call, 0) + first * size, 0, (size_t)((end - first) * size) * sizeof(float));
    scatter_rows(call, first * job.rows_each, end * job.rows_each, true);
}

static void run(const frl_call *call) {
    const pooling job = describe(call);
    const frl_geometry *geometry = &job.geometry;
    int64_t row_cost =
        geometry->output[FRL_WIDTH] * frl_min(geometry->taps, FRL_GRAIN) * job.channels;
    if (call->kernel->op == &frl_op_pool) {
        frl_for_ranges(call, geometry->batch * job.rows_each, row_cost, pool_range);
    } else if (windows_tile(geometry)) {
        frl_for_ranges(call, geometry->batch * job.rows_each, row_cost, tiled_gradient_range);
    } else {
        frl_for_ranges(call, geometry->batch, job.rows_each * row_cost, summed_gradient_range);
    }
}

const frl_kernel FRL_KERNELS(pool)[] = {
    {&frl_op_pool, run}, {&frl_op_pool_spread, run}, {&frl_op_max_pool_gradient, run}, {0}};
