// A convolution, or its input gradient, by Winograd's method where that pays. A task takes a block
// of tiles to the points, multiplies them by each panel of the weights, and brings the results
// back.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/tail.h"
#include "backend/cpu/kernels/winograd_tiles.h"

enum { MOST_TILES = 24 };

typedef struct {
    const frl_call *call;
    frl_tiling tiling;
    bool backward;
    int64_t panels, block_tiles;
    float *weights; // [panel, point, input channel, the panel's output channels]
    float *buffers; // For each worker, the points of its block's sources and then of its results.
    int64_t source_stride, result_stride;
} pass;

static const frl_kernel *plain_kernel(const frl_call *call) {
    const frl_kernel *kernel = FRL_KERNELS(convolution);
    while (kernel->op != call->kernel->op) kernel++;
    return kernel;
}

static int64_t panel_channels(const pass *job, int64_t panel) {
    return frl_min(job->tiling.result.channels - panel * PANEL_WIDTH, PANEL_WIDTH);
}

static int64_t weights_stride(const pass *job, int64_t panel) {
    return frl_point_stride(job->tiling.source.channels, panel_channels(job, panel));
}

static float *panel_weights(const pass *job, int64_t panel) {
    return job->weights + panel * POINTS * weights_stride(job, 0);
}

static int64_t weights_size(const pass *job) {
    int64_t last = job->panels - 1;
    return POINTS * (last * weights_stride(job, 0) + weights_stride(job, last));
}

// Returns whether the method pays.
static bool describe(pass *job, const frl_call *call, frl_scratch *scratch) {
    *job = (pass){.call = call, .backward = call->kernel->op != &frl_op_convolution};
    if (!frl_tiling_of(&job->tiling, call)) return false;
    const int64_t tiles = frl_min(frl_round_up(job->tiling.count, 2), MOST_TILES);
    job->panels = frl_divide_up(job->tiling.result.channels, PANEL_WIDTH);
    job->source_stride = frl_point_stride(tiles, job->tiling.source.channels);
    job->result_stride = frl_point_stride(tiles, panel_channels(job, 0));
    job->buffers = frl_scratch_take(
        scratch, (job->source_stride + job->result_stride) * POINTS * call->threads, sizeof(float));
    job->weights = frl_scratch_take(scratch, weights_size(job), sizeof(float));
    return job->tiling.pays;
}

static int64_t scratch_bytes(const frl_call *call) {
    frl_scratch measure = {.only_measures = true};
    pass job;
    describe(&job, call, &measure);
    return frl_max(measure.used_bytes, plain_kernel(call)->scratch_bytes(call));
}

// A run of input channels, and one vector of output channels.
enum { INPUTS_AT_ONCE = 16, MOST_TAPS = 25 };
typedef float filters[MOST_TAPS][INPUTS_AT_ONCE][LANES];

// Going back, the window is turned about and the channels change places.
static void gather_filters(filters to, const pass *job, int64_t input, int64_t inputs,
                           int64_t output) {
    const int64_t sources = job->tiling.source.channels, results = job->tiling.result.channels;
    const int64_t taps = job->tiling.window * job->tiling.window;
    const int64_t count = frl_min(results - output, LANES);
    for (int64_t tap = 0; tap < taps; tap++) {
        const float *from = frl_input(job->call, 1) + tap * sources * results;
        frl_panels panel = {to[job->backward ? taps - 1 - tap : tap][0], LANES, LANES};
        if (job->backward) {
            frl_pack_transposed(panel, from + output * sources + input, sources, inputs, count);
        } else {
            frl_pack(panel, from + input * results + output, results, inputs, count);
        }
    }
}

FRL_INLINE void filter_to_points(float *to, int64_t stride, filters from, int64_t input, int size) {
    vector square[SIDE][SIDE];
#pragma GCC unroll 25
    for (int tap = 0; tap < size * size; tap++)
        square[tap / size][tap % size] = vector_load(from[tap][input], LANES);
    evaluate_square(to, stride, square, size, true);
}

static void weights_to_points(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const pass *job = opaque;
    const int64_t panel = task % job->panels, first = task / job->panels * INPUTS_AT_ONCE;
    const int64_t inputs = frl_min(job->tiling.source.channels - first, INPUTS_AT_ONCE);
    const int64_t width = frl_round_up(panel_channels(job, panel), LANES);
    const int64_t stride = weights_stride(job, panel);
    for (int64_t column = 0; column < width; column += LANES) {
        alignas(FRL_ALIGNMENT) filters gathered;
        gather_filters(gathered, job, first, inputs, panel * PANEL_WIDTH + column);
        for (int64_t i = 0; i < inputs; i++) {
            float *to = panel_weights(job, panel) + (first + i) * width + column;
            if (job->tiling.window == 3) {
                filter_to_points(to, stride, gathered, i, 3);
            } else {
                filter_to_points(to, stride, gathered, i, 5);
            }
        }
    }
}

static void prepare_weights(const pass *job) {
    int64_t runs = frl_divide_up(job->tiling.source.channels, INPUTS_AT_ONCE);
    frl_parallel(job->call->pool, runs * job->panels, weights_to_points, job);
}

typedef struct {
    frl_tail_lanes tail;
    float *results;
    int64_t point_stride, row_stride, cell_stride;
    int64_t reach, lanes, rows, columns; // The last two are those left in the image.
} tile_writer;

FRL_INLINE void write_tile(const tile_writer to, int64_t at, const float *points, int reach,
                           bool is_whole) {
    const int64_t lanes = is_whole ? LANES : to.lanes;
    vector square[SIDE][SIDE];
    collect_square(square, points, to.point_stride, reach, false);
    for (int row = 0; row < reach && (is_whole || row < to.rows); row++, at += to.row_stride) {
#pragma GCC unroll 4
        for (int i = 0; i < reach; i++) {
            const int64_t cell = at + i * to.cell_stride;
            if (is_whole || i < to.columns)
                vector_store(to.results + cell,
                             frl_tail_apply(&to.tail, square[row][i], cell, lanes), lanes);
        }
    }
}

FRL_APART void points_to_tile(const tile_writer *to, int64_t at, const float *points) {
    if (to->reach == 2) {
        write_tile(*to, at, points, 2, false);
    } else if (to->lanes < LANES || to->rows < 4 || to->columns < 4) {
        write_tile(*to, at, points, 4, false);
    } else {
        write_tile(*to, at, points, 4, true);
    }
}

static void finish_panel(const pass *job, const float *points, int64_t panel, int64_t first,
                         int64_t count) {
    const frl_image image = job->tiling.result;
    const frl_tail tail = frl_tail_of(job->call);
    const int64_t channels = panel_channels(job, panel), step = frl_round_up(channels, LANES);
    for (int64_t i = 0, channel = panel * PANEL_WIDTH; i < channels; i += LANES, channel += LANES) {
        tile_writer to = {frl_tail_at(&tail, channel, channels - i),
                          frl_output(job->call, 0),
                          job->result_stride,
                          image.width * image.channels,
                          image.channels,
                          job->tiling.reach,
                          channels - i};
        frl_tile_place place = frl_tile_at(&job->tiling, first);
        for (int64_t tile = 0; tile < count; tile++, frl_tile_advance(&place, &job->tiling)) {
            to.rows = image.height - place.row;
            to.columns = image.width - place.column;
            points_to_tile(&to, frl_tile_start(&place, &image) + channel, points + tile * step + i);
        }
    }
}

static void look_ahead(frl_lookahead ahead[FRL_LOOKAHEADS], const pass *job, int64_t first,
                       int64_t count) {
    const frl_tiling *tiling = &job->tiling;
    const float *const results[] = {frl_output(job->call, 0),
                                    frl_input(job->call, FRL_TAIL_RESIDUAL),
                                    frl_input(job->call, FRL_TAIL_GATE)};
    for (size_t i = 0; i < FRL_COUNT(results); i++)
        ahead[i] = frl_look_ahead(results[i], &tiling->result, tiling, first, count);
    ahead[FRL_COUNT(results)] = frl_look_ahead(frl_input(job->call, job->backward ? 2 : 0),
                                               &tiling->source, tiling, first + count, count);
}

static void run_block(const void *opaque, int64_t task, int worker) {
    const pass *job = opaque;
    const int64_t first = task * job->block_tiles, inputs = job->tiling.source.channels;
    const int64_t count = frl_min(job->block_tiles, job->tiling.count - first);
    float *sources = job->buffers + (job->source_stride + job->result_stride) * POINTS * worker;
    frl_point_products products = {.rows = frl_round_up(count, 2),
                                   .depth = inputs,
                                   .a = sources,
                                   .c = sources + POINTS * job->source_stride,
                                   .a_row = frl_round_up(inputs, LANES),
                                   .a_step = 1,
                                   .a_point = job->source_stride,
                                   .c_point = job->result_stride};
    frl_tiles_to_points(sources, job->source_stride, &job->tiling,
                        frl_input(job->call, job->backward ? 2 : 0), first, count, inputs);
    for (int64_t point = 0; point < POINTS && count < products.rows; point++)
        memset(sources + point * job->source_stride + count * products.a_row, 0,
               (size_t)inputs * sizeof(float));
    if (frl_outgrows_cache(&job->tiling)) look_ahead(products.ahead, job, first, count);
    for (int64_t panel = 0; panel < job->panels; panel++) {
        products.vectors = frl_divide_up(panel_channels(job, panel), LANES);
        products.b = panel_weights(job, panel);
        products.b_point = weights_stride(job, panel);
        frl_multiply_points(&products);
        memset(products.ahead, 0, sizeof products.ahead);
        finish_panel(job, products.c, panel, first, count);
    }
}

static void run(const frl_call *call) {
    pass job;
    if (!describe(&job, call, &(frl_scratch){call->scratch})) {
        plain_kernel(call)->run(call);
        return;
    }
    if (call->packed) {
        job.weights = (float *)call->packed;
    } else {
        prepare_weights(&job);
    }
    // No sum runs over tiles, so the blocks are free to suit the threads.
    int64_t blocks =
        frl_round_up(frl_divide_up(job.tiling.count, MOST_TILES), call->pool ? call->threads : 1);
    job.block_tiles = frl_round_up(frl_divide_up(job.tiling.count, blocks), 2);
    frl_parallel(call->pool, frl_divide_up(job.tiling.count, job.block_tiles), run_block, &job);
}

// The size tells the two forms apart, since the plain one is never an odd number of floats.
static int64_t packed_bytes(const frl_call *call) {
    pass job;
    return describe(&job, call, &(frl_scratch){.only_measures = true})
               ? (weights_size(&job) + 1) * (int64_t)sizeof(float)
               : plain_kernel(call)->packed_bytes(call);
}

static void pack(const frl_call *call, void *to) {
    pass job;
    if (!describe(&job, call, &(frl_scratch){.only_measures = true})) {
        plain_kernel(call)->pack(call, to);
        return;
    }
    job.weights = to;
    prepare_weights(&job);
}

const frl_kernel FRL_KERNELS(winograd)[] = {
    {&frl_op_convolution, run, scratch_bytes, pack, packed_bytes, 1},
    {&frl_op_convolution_input_gradient, run, scratch_bytes, pack, packed_bytes, 1},
    {0}};
