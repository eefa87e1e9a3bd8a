#include "backend/cpu/kernels/one_row.h"

enum {
    VECTORS = 8,               // Summed together: enough to hide the multipliers' latency.
    STRIP = VECTORS * LANES,   // Columns.
    ROWS_AT_ONCE = 8,          // Of a wide matrix, each of which is a stream from memory.
    MOST_COLUMNS = 2048,       // Whose sums are kept on the stack.
    WORTH_A_THREAD = 32 * 1024 // Weights.
};

typedef struct {
    const frl_matrices *of;
    int64_t block_columns;
} blocking;

// The elements of a stretch of the row that are not zero, and their rows of weights.
typedef struct {
    real factors[FRL_MOST_STRETCH];
    const real *rows[FRL_MOST_STRETCH];
} terms;

FRL_INLINE void add_strip(real *sums, const terms *list, int64_t first, int64_t end, int64_t column,
                          int64_t vectors, int64_t count) {
    vector sum[VECTORS];
#pragma GCC unroll 8
    for (int64_t i = 0; i < vectors; i++) sum[i] = vector_load(sums + column + i * LANES, LANES);
    for (int64_t k = first; k < end; k++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the list is filled as far as `end`.
        const vector factor = vector_all(list->factors[k]);
#pragma GCC unroll 8
        for (int64_t i = 0; i < vectors; i++)
            sum[i] = vector_multiply_add(
                factor, vector_load(list->rows[k] + column + i * LANES, count), sum[i]);
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < vectors; i++) vector_store(sums + column + i * LANES, sum[i], LANES);
}

static void add_rows(real *sums, const terms *list, int64_t first, int64_t end, int64_t columns) {
    int64_t column = 0;
    for (; column + STRIP <= columns; column += STRIP)
        add_strip(sums, list, first, end, column, VECTORS, LANES);
    if (column + STRIP / 2 <= columns) {
        add_strip(sums, list, first, end, column, VECTORS / 2, LANES);
        column += STRIP / 2;
    }
    for (; column < columns; column += LANES)
        add_strip(sums, list, first, end, column, 1, columns - column);
}

static void run_block(const void *opaque, int64_t task, int worker) {
    (void)worker;
    const blocking *job = opaque;
    const frl_matrices *of = job->of;
    const int64_t column = task * job->block_columns, stretch = frl_stretch(of);
    const int64_t columns = frl_min(job->block_columns, of->columns - column);
    alignas(FRL_ALIGNMENT) real sums[MOST_COLUMNS];
    real *c = of->c + column;
    terms list;
    for (int64_t start = 0; start < of->depth; start += stretch) {
        int64_t count = 0;
        for (int64_t k = start; k < frl_min(start + stretch, of->depth); k++) {
            list.factors[count] = of->a[k];
            list.rows[count] = of->b + k * of->b_stride + column;
            count += of->a[k] != 0;
        }
        memset(sums, 0, (size_t)frl_round_up(columns, LANES) * sizeof *sums);
        int64_t at_once = columns > STRIP ? ROWS_AT_ONCE : FRL_MOST_STRETCH;
        for (int64_t first = 0; first < count; first += at_once)
            add_rows(sums, &list, first, frl_min(first + at_once, count), columns);
        for (int64_t i = 0; i < columns; i += LANES) {
            vector y = vector_load(sums + i, LANES);
            if (start > 0) y += vector_load(c + i, columns - i);
            if (start + stretch >= of->depth) {
                frl_tail_lanes tail = frl_tail_at(&of->tail, column + i, columns - i);
                y = frl_tail_apply(&tail, y, column + i, columns - i);
            }
            vector_store(c + i, y, columns - i);
        }
    }
}

void frl_multiply_one_row(const frl_matrices *matrices, frl_pool *pool, int threads) {
    const int64_t columns = matrices->columns;
    int64_t parts = pool ? frl_clamp(columns * matrices->depth / WORTH_A_THREAD, 1, threads) : 1;
    parts = frl_round_up(frl_divide_up(columns, MOST_COLUMNS), parts);
    blocking job = {matrices, frl_round_up(frl_divide_up(columns, parts), STRIP)};
    frl_parallel(pool, frl_divide_up(columns, job.block_columns), run_block, &job);
}
