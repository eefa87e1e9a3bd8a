#include "backend/cpu/kernels/tile.h"

enum { MOST_ROWS = 8 };

// Rows past the last real one repeat it, and so store the same results again.
typedef struct {
    const frl_product *product;
    const real *a[MOST_ROWS], *b;
    int64_t c_offsets[MOST_ROWS];
    int64_t rows, column, columns;
} tile;

typedef vector sums[MOST_ROWS][PANEL_VECTORS];

static int64_t row_start(const frl_row_starts *starts, int64_t row) {
    return starts->offsets ? starts->offsets[row] : row * starts->stride;
}

FRL_INLINE void accumulate(sums sum, const tile *at, int rows, int vectors) {
    const frl_product *product = at->product;
    const real *b = at->b, *a[MOST_ROWS];
    const int64_t a_step = product->a_step, b_step = product->b.step;
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++) {
        a[row] = at->a[row];
#pragma GCC unroll 4
        for (int i = 0; i < vectors; i++) sum[row][i] = vector_all(0);
    }
    for (int64_t segment = 0; segment < product->segment_count; segment++) {
        int64_t k = row_start(&product->segments, segment);
        const int64_t end = k + product->segment_length * a_step;
        do {
            vector right[PANEL_VECTORS];
#pragma GCC unroll 4
            for (int64_t i = 0; i < vectors; i++) right[i] = vector_load(b + i * LANES, LANES);
#pragma GCC unroll 8
            for (int row = 0; row < rows; row++) {
                vector left = vector_all(a[row][k]);
#pragma GCC unroll 4
                for (int i = 0; i < vectors; i++)
                    sum[row][i] = vector_multiply_add(left, right[i], sum[row][i]);
            }
            b += b_step;
            k += a_step;
        } while (k != end);
    }
}

// Any width and any tail, from memory.
static void finish(const tile *at, sums sum) {
    const bool accumulates = at->product->accumulates;
    const int64_t rows = at->rows, columns = at->columns;
    real *c = at->product->c;
    for (int64_t i = 0, column = at->column; i < columns; i += LANES, column += LANES) {
        const frl_tail_lanes tail = frl_tail_at(&at->product->tail, column, columns - i);
        for (int64_t row = 0; row < rows; row++) {
            int64_t offset = at->c_offsets[row] + column;
            vector y = sum[row][i / LANES];
            if (accumulates) y += vector_load(c + offset, columns - i);
            vector_store(c + offset, frl_tail_apply(&tail, y, offset, columns - i), columns - i);
        }
    }
}

// Whole vectors with at most a bias and a relu, straight from registers.
FRL_INLINE void finish_quickly(const tile *at, sums sum, int rows, int vectors) {
    const frl_product *product = at->product;
    const real *bias = product->tail.bias ? product->tail.bias + at->column : NULL;
    const vector lowest = vector_all(product->tail.relu ? 0 : -INFINITY);
    real *c = product->c + at->column;
    if (product->accumulates) {
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
            for (int64_t i = 0; i < vectors; i++)
                sum[row][i] += vector_load(c + at->c_offsets[row] + i * LANES, LANES);
    }
    if (bias) {
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
            for (int64_t i = 0; i < vectors; i++)
                sum[row][i] += vector_load(bias + i * LANES, LANES);
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++) {
        real *to = c + at->c_offsets[row];
#pragma GCC unroll 4
        for (int64_t i = 0; i < vectors; i++)
            vector_store(to + i * LANES, vector_at_least(sum[row][i], lowest), LANES);
    }
}

FRL_INLINE void run_tile(const tile *at, int rows, int vectors) {
    const frl_tail *tail = &at->product->tail;
    sums sum;
    accumulate(sum, at, rows, vectors);
    if (at->columns == (int64_t)vectors * LANES && !tail->mean && !tail->residual && !tail->gate) {
        finish_quickly(at, sum, rows, vectors);
        return;
    }
    sums spilled; // A copy, because sums whose address is taken would not stay in registers.
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
        for (int i = 0; i < vectors; i++) spilled[row][i] = sum[row][i];
    finish(at, spilled);
}

FRL_INLINE void run_by_rows(const tile *at, int vectors) {
    if (at->rows > 6 && vectors < PANEL_VECTORS) {
        run_tile(at, 8, vectors);
    } else if (at->rows > 4) {
        run_tile(at, 6, vectors);
    } else if (at->rows > 2) {
        run_tile(at, 4, vectors);
    } else if (at->rows > 1) {
        run_tile(at, 2, vectors);
    } else {
        run_tile(at, 1, vectors);
    }
}

FRL_APART void run_by_size(const tile *at) {
    int64_t vectors = frl_divide_up(at->columns, LANES);
    if (vectors == PANEL_VECTORS) {
        run_by_rows(at, PANEL_VECTORS);
    } else if (PANEL_VECTORS > 3 && vectors == 3) {
        run_by_rows(at, 3);
    } else if (PANEL_VECTORS > 2 && vectors == 2) {
        run_by_rows(at, 2);
    } else {
        run_by_rows(at, 1);
    }
}

void frl_multiply_tiles(const frl_product *product) {
    const int64_t most = frl_tile_rows(&product->b), width = product->b.width;
    tile at;
    at.product = product;
    for (int64_t first = 0; first < product->rows; first += at.rows) {
        // One or two rows alone cannot keep the multipliers busy, so the last tiles share.
        int64_t left = product->rows - first;
        at.rows = left <= most ? left : left <= most + 2 ? most - 2 : most;
        for (int64_t row = 0; row < most; row++) {
            int64_t source = first + frl_min(row, at.rows - 1);
            at.a[row] = product->a + row_start(&product->a_rows, source);
            at.c_offsets[row] = row_start(&product->c_rows, source);
        }
        int64_t panel = 0;
        for (at.column = 0; at.column < product->columns; at.column += width, panel++) {
            at.b = product->b.values + panel * product->b.stride;
            at.columns = frl_min(width, product->columns - at.column);
            run_by_size(&at);
        }
    }
}
