#include "backend/cpu/kernels/columns.h"

enum { BLOCK_ROWS = 64, MOST_SLICES = 64 };

static int64_t slice_count(int64_t rows, int64_t columns) {
    return frl_clamp(frl_min(rows * columns / (2 * (int64_t)FRL_GRAIN), rows / BLOCK_ROWS), 1,
                     MOST_SLICES);
}

// Each slice's sums have cache lines to themselves.
static int64_t partial_floats(int64_t columns) {
    return frl_round_up(columns, FRL_LINE_REALS);
}

int64_t frl_column_sums_bytes(int64_t rows, int64_t columns) {
    return 2 * slice_count(rows, columns) * partial_floats(columns) * (int64_t)sizeof(float);
}

void frl_sum_columns_alone(const frl_column_sums *job, int64_t first, int64_t end) {
    // A block is read a vector of columns at a time, so a wide one must be short to stay in cache.
    int64_t block_rows = job->columns > 64 ? BLOCK_ROWS / 8 : BLOCK_ROWS;
    for (int64_t row = first; row < end; row += block_rows) {
        for (int64_t column = 0; column < job->columns; column += LANES) {
            int64_t count = job->columns - column;
            vector sums[2] = {0};
            job->sum_block(sums, job, row, frl_min(row + block_rows, end), column);
            for (int i = 0; i < 2 && job->results[i]; i++) {
                if (row > first) sums[i] += vector_load(job->results[i] + column, count);
                vector_store(job->results[i] + column, sums[i], count);
            }
        }
    }
}

typedef struct {
    const frl_column_sums *whole;
    int64_t slices;
    float *partials;
} sliced;

static float *partial(const sliced *job, int64_t slice, int result) {
    return job->partials + (2 * slice + result) * partial_floats(job->whole->columns);
}

static void sum_slice(const void *opaque, int64_t slice, int worker) {
    (void)worker;
    const sliced *job = opaque;
    frl_column_sums part = *job->whole;
    for (int i = 0; i < 2 && part.results[i]; i++) part.results[i] = partial(job, slice, i);
    frl_sum_columns_alone(&part, frl_part_start(part.rows, job->slices, slice),
                          frl_part_start(part.rows, job->slices, slice + 1));
}

void frl_sum_columns(const frl_column_sums *job, void *scratch) {
    sliced parts = {job, slice_count(job->rows, job->columns), scratch};
    frl_parallel(job->call->pool, parts.slices, sum_slice, &parts);
    for (int i = 0; i < 2 && job->results[i]; i++) {
        for (int64_t column = 0; column < job->columns; column += LANES) {
            vector sum = {0};
            for (int64_t slice = 0; slice < parts.slices; slice++)
                sum += vector_load(partial(&parts, slice, i) + column, job->columns - column);
            vector_store(job->results[i] + column, sum, job->columns - column);
        }
    }
}
