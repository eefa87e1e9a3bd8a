// The weight gradient of a convolution by Winograd's method, where that pays. At each point it is
// the sources' points, transposed, times those of dy, summed over the tiles. A task does that for
// a slice of the tiles and a block of the channels, and only then goes back to the window.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/partials.h"
#include "backend/cpu/kernels/winograd_tiles.h"

enum { TILES_AT_ONCE = 32, MOST_INPUTS = 64, MOST_OUTPUTS = 64, LEAST_SLICE_TILES = 48 };

typedef struct {
    const frl_call *call;
    frl_tiling tiling;
    int64_t input_blocks, output_blocks;
    frl_partials sums;
    float *buffers;
    int64_t source_stride, error_stride, sum_stride, worker_size;
} gradient_job;

// The channels of one task. Its errors and its sums are kept panel by panel.
typedef struct {
    int64_t input, inputs, output, outputs;
    float *sources, *errors, *sums;
} block;

// Returns whether the method pays.
static bool describe(gradient_job *job, const frl_call *call, frl_scratch *scratch) {
    *job = (gradient_job){call};
    if (!frl_tiling_of(&job->tiling, call)) return false;
    const int64_t inputs = job->tiling.source.channels, outputs = job->tiling.result.channels;
    const int64_t rows = frl_min(inputs, MOST_INPUTS), width = frl_min(outputs, PANEL_WIDTH);
    const int64_t panels = frl_divide_up(frl_min(outputs, MOST_OUTPUTS), PANEL_WIDTH);
    job->input_blocks = frl_divide_up(inputs, MOST_INPUTS);
    job->output_blocks = frl_divide_up(outputs, MOST_OUTPUTS);
    job->sums = frl_partials_take(scratch, call, job->input_blocks * job->output_blocks,
                                  job->tiling.count / LEAST_SLICE_TILES);
    job->source_stride = frl_point_stride(TILES_AT_ONCE, rows);
    job->error_stride = frl_point_stride(TILES_AT_ONCE, width);
    job->sum_stride = frl_point_stride(frl_round_up(rows, 2), width);
    job->worker_size = POINTS * (job->source_stride + job->error_stride + panels * job->sum_stride);
    job->buffers = frl_scratch_take(scratch, call->threads * job->worker_size, sizeof(float));
    return job->tiling.pays;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    gradient_job job;
    describe(&job, call, &measure);
    return frl_max(measure.used_bytes, FRL_KERNELS(convolution_weights)->scratch_bytes(call));
}

// One vector of channels of one tile of dy.
typedef struct {
    const float *dy;
    int64_t point_stride, row_stride, cell_stride;
    int64_t reach, lanes, rows, columns; // The last two are those left in the image.
} error_tile;

FRL_INLINE void read_errors(float *to, const error_tile from, int reach, bool is_whole) {
    vector square[SIDE][SIDE];
#pragma GCC unroll 4
    for (int row = 0; row < reach; row++)
#pragma GCC unroll 4
        for (int i = 0; i < reach; i++)
            square[row][i] =
                is_whole || (row < from.rows && i < from.columns)
                    ? vector_load(from.dy + row * from.row_stride + i * from.cell_stride,
                                  is_whole ? LANES : from.lanes)
                    : vector_all(0);
    evaluate_square(to, from.point_stride, square, reach, false);
}

FRL_APART void tile_to_points(float *to, const error_tile *from) {
    if (from->reach == 2) {
        read_errors(to, *from, 2, false);
    } else if (from->lanes < LANES || from->rows < 4 || from->columns < 4) {
        read_errors(to, *from, 4, false);
    } else {
        read_errors(to, *from, 4, true);
    }
}

static void errors_to_points(float *to, const gradient_job *job, int64_t first, int64_t count,
                             int64_t channel, int64_t channels) {
    const frl_image image = job->tiling.result;
    error_tile from = {NULL, job->error_stride, image.width * image.channels, image.channels,
                       job->tiling.reach};
    frl_tile_place place = frl_tile_at(&job->tiling, first);
    for (; count > 0; count--, frl_tile_advance(&place, &job->tiling)) {
        from.rows = image.height - place.row;
        from.columns = image.width - place.column;
        for (int64_t i = 0; i < channels; i += LANES, to += LANES) {
            from.dy = frl_input(job->call, 2) + frl_tile_start(&place, &image) + channel + i;
            from.lanes = channels - i;
            tile_to_points(to, &from);
        }
    }
}

static void add_tiles(const gradient_job *job, const block *own, int64_t first, int64_t count,
                      bool accumulates) {
    const frl_tiling *tiling = &job->tiling;
    const float *x = frl_input(job->call, 1), *dy = frl_input(job->call, 2);
    frl_point_products products = {.rows = frl_round_up(own->inputs, 2),
                                   .depth = count,
                                   .a = own->sources,
                                   .b = own->errors,
                                   .c = own->sums,
                                   .a_row = 1,
                                   .a_step = frl_round_up(own->inputs, LANES),
                                   .a_point = job->source_stride,
                                   .b_point = job->error_stride,
                                   .c_point = job->sum_stride,
                                   .accumulates = accumulates};
    // A block that has only some of the channels would fetch the others for nothing.
    if (frl_outgrows_cache(tiling) && job->input_blocks == 1)
        products.ahead[0] = frl_look_ahead(x, &tiling->source, tiling, first + count, count);
    if (frl_outgrows_cache(tiling) && job->output_blocks == 1)
        products.ahead[1] = frl_look_ahead(dy, &tiling->result, tiling, first + count, count);
    frl_tiles_to_points(own->sources, job->source_stride, tiling, x + own->input, first, count,
                        own->inputs);
    for (int64_t column = 0; column < own->outputs; column += PANEL_WIDTH) {
        const int64_t channels = frl_min(own->outputs - column, PANEL_WIDTH);
        errors_to_points(own->errors, job, first, count, own->output + column, channels);
        products.vectors = frl_divide_up(channels, LANES);
        frl_multiply_points(&products);
        memset(products.ahead, 0, sizeof products.ahead);
        products.c += POINTS * job->sum_stride;
    }
}

FRL_INLINE void points_to_filters(float *result, const gradient_job *job, const block *own,
                                  int size) {
    const int64_t outputs = job->tiling.result.channels;
    const int64_t tap_size = job->tiling.source.channels * outputs;
    for (int64_t column = 0; column < own->outputs; column += PANEL_WIDTH) {
        const float *from = own->sums + column / PANEL_WIDTH * POINTS * job->sum_stride;
        const int64_t channels = frl_min(own->outputs - column, PANEL_WIDTH);
        for (int64_t input = own->input; input < own->input + own->inputs; input++) {
            for (int64_t i = 0; i < channels; i += LANES, from += LANES) {
                float *to = result + input * outputs + own->output + column + i;
                vector square[SIDE][SIDE];
                collect_square(square, from, job->sum_stride, size, true);
                for (int row = 0; row < size; row++)
                    for (int at = 0; at < size; at++, to += tap_size)
                        vector_store(to, square[row][at], channels - i);
            }
        }
    }
}

static void sum_slice(const void *opaque, int64_t task, int worker) {
    const gradient_job *job = opaque;
    const int64_t slice = task / (job->input_blocks * job->output_blocks);
    const int64_t first = frl_part_start(job->tiling.count, job->sums.slices, slice);
    const int64_t end = frl_part_start(job->tiling.count, job->sums.slices, slice + 1);
    block own = {.input = task / job->output_blocks % job->input_blocks * MOST_INPUTS,
                 .output = task % job->output_blocks * MOST_OUTPUTS,
                 .sources = job->buffers + worker * job->worker_size};
    own.inputs = frl_min(job->tiling.source.channels - own.input, MOST_INPUTS);
    own.outputs = frl_min(job->tiling.result.channels - own.output, MOST_OUTPUTS);
    own.errors = own.sources + POINTS * job->source_stride;
    own.sums = own.errors + POINTS * job->error_stride;
    const int64_t at_once = frl_divide_up(end - first, frl_divide_up(end - first, TILES_AT_ONCE));
    for (int64_t tile = first; tile < end; tile += at_once)
        add_tiles(job, &own, tile, frl_min(at_once, end - tile), tile > first);
    if (job->tiling.window == 3) {
        points_to_filters(frl_partial(&job->sums, slice), job, &own, 3);
    } else {
        points_to_filters(frl_partial(&job->sums, slice), job, &own, 5);
    }
}

static void run(const frl_call *call) {
    gradient_job job;
    if (!describe(&job, call, &(frl_scratch){call->scratch})) {
        FRL_KERNELS(convolution_weights)->run(call);
        return;
    }
    frl_parallel(call->pool, job.sums.slices * job.input_blocks * job.output_blocks, sum_slice,
                 &job);
    frl_partials_add(&job.sums, call->pool);
}

const frl_kernel FRL_KERNELS(winograd_weights)[] = {
    {&frl_op_convolution_weight_gradient, run, scratch_bytes}, {0}};
