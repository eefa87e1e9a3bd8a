// Matrix products. A task is a block of the result; it walks the shared axis in stretches, packing
// each stretch of b into its own cache. Only the stretches decide the order of the sums, so the
// blocks are free to suit the number of threads.
#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/kernels/tile.h"
#include "backend/cpu/kernels/update.h"

enum {
    MOST_DEPTH = 256,
    MOST_COLUMNS = 256,
    MOST_ROWS = 528,
    MOST_TRANSPOSED_ROWS = 528,
    FEW_ROWS = 8,               // So few do not repay packing b.
    WORTH_A_THREAD = 128 * 1024 // Multiplications.
};

typedef struct {
    const frl_call *call;
    frl_product_form form;
    bool updates;
    const float *a, *b;
    int64_t rows, columns, depth;
    int64_t block_rows, block_columns, row_blocks, stretch;
    int64_t worker_bytes;
} product_job;

typedef struct {
    float *a, *b, *gradient;
} buffers;

// Rows an odd number of cache lines apart spread over all the cache's sets.
static int64_t spread_stride(int64_t floats) {
    return (frl_divide_up(floats, FRL_LINE_FLOATS) | 1) * FRL_LINE_FLOATS;
}

static buffers take_buffers(frl_scratch *scratch, const product_job *job) {
    int64_t depth = frl_min(job->depth, MOST_DEPTH), columns = frl_min(job->columns, MOST_COLUMNS);
    int64_t rows = frl_min(job->rows, MOST_TRANSPOSED_ROWS);
    bool transposed = job->form == FRL_PRODUCT_TRANSPOSED_A;
    buffers own;
    own.a = frl_scratch_take(scratch, transposed ? depth * spread_stride(rows) : 0, sizeof(float));
    own.b = frl_scratch_take(scratch, frl_panels_size(depth, columns), sizeof(float));
    own.gradient = frl_scratch_take(scratch, job->updates ? rows * columns : 0, sizeof(float));
    return own;
}

static product_job describe(const frl_call *call) {
    bool updates = call->kernel->op == &frl_op_product_update;
    const frl_tensor *const *operands = call->inputs + (updates ? FRL_UPDATE_GRADIENT : 0);
    const frl_tensor *result = updates ? call->inputs[FRL_UPDATE_WEIGHTS] : call->outputs[0];
    product_job job = {.call = call,
                       .form = updates ? FRL_PRODUCT_TRANSPOSED_A
                                       : *(const frl_product_form *)call->attributes,
                       .updates = updates,
                       .a = operands[0]->data,
                       .b = operands[1]->data,
                       .rows = frl_rows(result),
                       .columns = frl_channels(result)};
    job.depth = frl_tensor_count(operands[0]) / job.rows;
    frl_scratch measure = {0};
    take_buffers(&measure, &job);
    job.worker_bytes = measure.used_bytes;
    return job;
}

static int64_t scratch_bytes(const frl_call *call) {
    return describe(call).worker_bytes * call->threads;
}

// Cuts into at least `parts` even blocks, of at most `most`, that are multiples of `unit`.
static int64_t block_size(int64_t size, int64_t parts, int64_t most, int64_t unit) {
    parts = frl_round_up(frl_divide_up(size, most), parts);
    return frl_min(frl_round_up(frl_divide_up(size, parts), unit), size);
}

// Threads split the columns if they can: each then packs, and keeps in cache, its own part of b.
static void choose_blocks(product_job *job) {
    double worth = (double)job->rows * (double)job->columns * (double)job->depth / WORTH_A_THREAD;
    int64_t threads = job->call->pool ? (int64_t)fmin(job->call->threads, fmax(worth, 1)) : 1;
    bool by_columns = job->columns >= threads * PANEL_WIDTH;
    int64_t most_rows = job->form == FRL_PRODUCT_TRANSPOSED_A ? MOST_TRANSPOSED_ROWS : MOST_ROWS;
    job->block_columns =
        block_size(job->columns, by_columns ? threads : 1, MOST_COLUMNS, PANEL_WIDTH);
    job->block_rows = block_size(job->rows, by_columns ? 1 : threads, most_rows, 2);
    job->row_blocks = frl_divide_up(job->rows, job->block_rows);
    job->stretch = block_size(job->depth, 1, MOST_DEPTH, 4);
}

static void place_a(frl_product *product, const product_job *job, float *buffer, int64_t row,
                    int64_t k) {
    if (job->form != FRL_PRODUCT_TRANSPOSED_A) {
        product->a = job->a + row * job->depth + k;
        product->a_rows.stride = job->depth;
        product->a_step = 1;
        return;
    }
    int64_t step = spread_stride(product->rows);
    frl_pack((frl_panels){buffer, step, step, 0}, job->a + k * job->rows + row, job->rows,
             product->segment_length, product->rows);
    product->a = buffer;
    product->a_rows.stride = 1;
    product->a_step = step;
}

static void place_b(frl_product *product, const product_job *job, float *buffer, int64_t column,
                    int64_t k) {
    int64_t depth = product->segment_length, columns = product->columns;
    product->b = frl_panels_over(buffer, depth, columns);
    if (job->form == FRL_PRODUCT_TRANSPOSED_B) {
        frl_pack_transposed(product->b, job->b + column * job->depth + k, job->depth, depth,
                            columns);
    } else if (product->rows <= FEW_ROWS && columns % LANES == 0) {
        product->b = frl_panels_in_place(job->b + k * job->columns + column, job->columns);
    } else {
        frl_pack(product->b, job->b + k * job->columns + column, job->columns, depth, columns);
    }
}

static void prefetch_block(const float *from, int64_t stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; from && row < rows; row++)
        for (int64_t i = 0; i < columns; i += FRL_LINE_FLOATS)
            __builtin_prefetch(from + row * stride + i, 0, 2);
}

// The last stretch of a weight gradient goes a tile at a time: the weights and the optimizer's
// state arrive from memory while the tile multiplies, and the gradient never leaves the cache.
static void multiply_and_update(const frl_product *whole, const product_job *job, int64_t offset) {
    const frl_updater updater = frl_updater_of(job->call);
    const float *const state[] = {updater.weights, updater.first, updater.second};
    frl_product tile = *whole;
    for (int64_t row = 0; row < whole->rows; row += tile.rows) {
        tile.rows = frl_min(frl_tile_rows(&whole->b), whole->rows - row);
        tile.a = whole->a + row;
        for (int64_t column = 0; column < whole->columns; column += tile.columns) {
            int64_t start = offset + row * job->columns + column;
            tile.columns = frl_min(whole->b.width, whole->columns - column);
            tile.b = frl_panels_from(whole->b, 0, column);
            if (whole->accumulates) tile.c = whole->c + row * whole->columns + column;
            for (size_t i = 0; i < FRL_COUNT(state); i++)
                if (state[i])
                    prefetch_block(state[i] + start, job->columns, tile.rows, tile.columns);
            frl_multiply(&tile);
            frl_update_block(&updater, start, job->columns, tile.c, whole->columns, tile.rows,
                             tile.columns);
        }
    }
}

static void run_block(const void *opaque, int64_t task, int worker) {
    const product_job *job = opaque;
    frl_scratch scratch = frl_scratch_of(job->call->scratch, job->worker_bytes, worker);
    buffers own = take_buffers(&scratch, job);
    int64_t row = task % job->row_blocks * job->block_rows;
    int64_t column = task / job->row_blocks * job->block_columns;
    int64_t offset = row * job->columns + column;
    frl_product product = {.rows = frl_min(job->block_rows, job->rows - row),
                           .columns = frl_min(job->block_columns, job->columns - column),
                           .segment_count = 1};
    product.c = job->updates ? own.gradient : frl_output(job->call, 0) + offset;
    product.c_rows.stride = job->updates ? product.columns : job->columns;
    for (int64_t k = 0; k < job->depth; k += job->stretch) {
        bool is_last = k + job->stretch >= job->depth;
        product.segment_length = frl_min(job->stretch, job->depth - k);
        product.accumulates = k > 0;
        place_a(&product, job, own.a, row, k);
        place_b(&product, job, own.b, column, k);
        if (is_last && job->updates) {
            multiply_and_update(&product, job, offset);
        } else {
            if (is_last) product.tail = frl_tail_at(job->call, offset, column);
            frl_multiply(&product);
        }
    }
}

static void run(const frl_call *call) {
    product_job job = describe(call);
    choose_blocks(&job);
    frl_parallel(call->pool, job.row_blocks * frl_divide_up(job.columns, job.block_columns),
                 run_block, &job);
}

const frl_kernel FRL_KERNELS(matmul)[] = {
    {&frl_op_matmul, run, scratch_bytes}, {&frl_op_product_update, run, scratch_bytes}, {0}};
