// A task is a block of the result; it walks the shared axis in stretches, packing each stretch of b
// into its own cache. The blocks have no say in the order of the sums, so they are free to suit the
// number of threads.
#include "backend/cpu/kernels/matrices.h"

#include "backend/cpu/kernels/tile.h"

enum {
    MOST_COLUMNS = 256,
    MOST_ROWS = 528,
    MOST_PACKED = 64 * 1024,    // Values of b, so that they stay in the second-level cache.
    FEW_ROWS = 8,               // So few do not repay packing b.
    WORTH_A_THREAD = 128 * 1024 // Multiplications.
};

typedef struct {
    const frl_matrices *of;
    int64_t block_rows, block_columns, row_blocks, stretch;
    void *scratch;
    int64_t worker_bytes;
} blocking;

typedef struct {
    real *a, *b, *gradient;
} buffers;

// Rows an odd number of cache lines apart spread over all the cache's sets.
static int64_t spread_stride(int64_t values) {
    return (frl_divide_up(values, FRL_LINE_REALS) | 1) * FRL_LINE_REALS;
}

static buffers take_buffers(frl_scratch *scratch, const frl_matrices *of) {
    int64_t depth = frl_min(of->depth, frl_most_stretch(of->form)),
            columns = frl_min(of->columns, MOST_COLUMNS);
    int64_t rows = frl_min(of->rows, MOST_ROWS);
    bool transposed = of->form == FRL_PRODUCT_TRANSPOSED_A;
    buffers own;
    own.a = frl_scratch_take(scratch, transposed ? depth * spread_stride(rows) : 0, sizeof(real));
    own.b = frl_scratch_take(scratch, frl_min(frl_panels_size(depth, columns), MOST_PACKED),
                             sizeof(real));
    own.gradient = frl_scratch_take(scratch, of->updater ? rows * columns : 0, sizeof(real));
    return own;
}

int64_t frl_matrices_bytes(const frl_matrices *matrices) {
    frl_scratch measure = {.only_measures = true};
    take_buffers(&measure, matrices);
    return measure.used_bytes;
}

static void place_a(frl_product *product, const frl_matrices *of, real *buffer, int64_t row,
                    int64_t k) {
    if (of->form != FRL_PRODUCT_TRANSPOSED_A) {
        product->a = of->a + row * of->a_stride + k;
        product->a_rows.stride = of->a_stride;
        product->a_step = 1;
        return;
    }
    int64_t step = spread_stride(product->rows);
    frl_pack((frl_panels){buffer, step, step, 0}, of->a + k * of->a_stride + row, of->a_stride,
             product->segment_length, product->rows);
    product->a = buffer;
    product->a_rows.stride = 1;
    product->a_step = step;
}

// Blocks start at multiples of PANEL_WIDTH, so these panels are not evened out.
static frl_panels whole_panels(const frl_matrices *of, const real *values) {
    int64_t width = frl_min(frl_round_up(of->columns, LANES), PANEL_WIDTH);
    return (frl_panels){(real *)values, width, width, of->depth * width};
}

void frl_matrices_pack(const frl_matrices *matrices, real *to) {
    (matrices->form == FRL_PRODUCT_TRANSPOSED_B ? frl_pack_transposed : frl_pack)(
        whole_panels(matrices, to), matrices->b, matrices->b_stride, matrices->depth,
        matrices->columns);
}

static void place_b(frl_product *product, const frl_matrices *of, real *buffer, int64_t column,
                    int64_t k) {
    int64_t depth = product->segment_length, columns = product->columns, stride = of->b_stride;
    product->b = frl_panels_over(buffer, depth, columns);
    if (of->packed_b) {
        product->b = frl_panels_from(whole_panels(of, of->packed_b), k, column);
    } else if (of->form == FRL_PRODUCT_TRANSPOSED_B) {
        frl_pack_transposed(product->b, of->b + column * stride + k, stride, depth, columns);
    } else if (product->rows <= FEW_ROWS && columns % LANES == 0) {
        product->b = frl_panels_in_place(of->b + k * stride + column, stride);
    } else {
        frl_pack(product->b, of->b + k * stride + column, stride, depth, columns);
    }
}

static void prefetch_block(const real *from, int64_t stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns; i += FRL_LINE_REALS)
            __builtin_prefetch(from + row * stride + i, 0, 2);
}

// The last stretch of a weight gradient goes a tile at a time: the weights and the optimizer's
// state arrive from memory while the tile multiplies, and the gradient never leaves the cache.
static void multiply_and_update(const frl_product *whole, const frl_matrices *of, int64_t offset) {
    const real *const state[] = {of->updater->weights, of->updater->first, of->updater->second};
    frl_product tile = *whole;
    for (int64_t row = 0; row < whole->rows; row += tile.rows) {
        tile.rows = frl_min(frl_tile_rows(&whole->b), whole->rows - row);
        tile.a = whole->a + row;
        tile.b = whole->b;
        for (int64_t column = 0; column < whole->columns; column += tile.columns) {
            int64_t start = offset + row * of->c_stride + column;
            tile.columns = frl_min(whole->b.width, whole->columns - column);
            if (column > 0) tile.b.values += whole->b.stride;
            if (whole->accumulates) tile.c = whole->c + row * whole->columns + column;
            for (size_t i = 0; i < FRL_COUNT(state); i++)
                if (state[i])
                    prefetch_block(state[i] + start, of->c_stride, tile.rows, tile.columns);
            frl_multiply_tiles(&tile);
            frl_update_block(of->updater, start, of->c_stride, tile.c, whole->columns, tile.rows,
                             tile.columns);
        }
    }
}

static void run_block(const void *opaque, int64_t task, int worker) {
    const blocking *job = opaque;
    const frl_matrices *of = job->of;
    frl_scratch scratch = frl_scratch_of(job->scratch, job->worker_bytes, worker);
    buffers own = take_buffers(&scratch, of);
    int64_t row = task % job->row_blocks * job->block_rows;
    int64_t column = task / job->row_blocks * job->block_columns;
    int64_t offset = row * of->c_stride + column;
    frl_product product = {.rows = frl_min(job->block_rows, of->rows - row),
                           .columns = frl_min(job->block_columns, of->columns - column),
                           .segment_count = 1};
    product.c = of->updater ? own.gradient : of->c + offset;
    product.c_rows.stride = of->updater ? product.columns : of->c_stride;
    for (int64_t k = 0; k < of->depth; k += job->stretch) {
        bool is_last = k + job->stretch >= of->depth;
        product.segment_length = frl_min(job->stretch, of->depth - k);
        product.accumulates = k > 0;
        if (is_last) product.tail = frl_tail_from(of->tail, offset, column);
        place_a(&product, of, own.a, row, k);
        place_b(&product, of, own.b, column, k);
        if (is_last && of->updater) {
            multiply_and_update(&product, of, offset);
        } else {
            frl_multiply_tiles(&product);
        }
    }
}

// Cuts into even blocks of at most `most`, in whole `units`; their number is a multiple of `parts`.
static int64_t block_size(int64_t size, int64_t parts, int64_t most, int64_t unit) {
    parts = frl_round_up(frl_divide_up(size, most), parts);
    return frl_min(frl_round_up(frl_divide_up(size, parts), unit), size);
}

// Threads split the columns if they can: each then packs, and keeps in cache, its own part of b.
void frl_multiply_matrices(const frl_matrices *matrices, frl_pool *pool, int threads,
                           void *scratch) {
    const int64_t rows = matrices->rows, columns = matrices->columns;
    double worth = (double)rows * (double)columns * (double)matrices->depth / WORTH_A_THREAD;
    int64_t parts = pool ? (int64_t)fmin(threads, fmax(worth, 1)) : 1;
    int64_t stretch = frl_stretch(matrices);
    int64_t most_columns = frl_min(MOST_COLUMNS, MOST_PACKED / stretch / PANEL_WIDTH * PANEL_WIDTH);
    bool by_columns =
        columns >= parts * PANEL_WIDTH && (rows <= MOST_ROWS || columns > most_columns);
    blocking job = {.of = matrices,
                    .block_rows = block_size(rows, by_columns ? 1 : parts, MOST_ROWS, 2),
                    .block_columns =
                        block_size(columns, by_columns ? parts : 1, most_columns, PANEL_WIDTH),
                    .stretch = stretch,
                    .scratch = scratch,
                    .worker_bytes = frl_matrices_bytes(matrices)};
    job.row_blocks = frl_divide_up(rows, job.block_rows);
    frl_parallel(pool, job.row_blocks * frl_divide_up(columns, job.block_columns), run_block, &job);
}
