// The register tile behind every product. The left-hand side is read where it lies, through
// offsets, so a convolution's windows need no im2col buffer.
#ifndef FRL_BACKEND_CPU_KERNELS_TILE_H
#define FRL_BACKEND_CPU_KERNELS_TILE_H

#include "backend/cpu/kernels/panels.h"
#include "backend/cpu/kernels/tail.h"

// Row r starts at offsets[r] or, if that is NULL, at r * stride.
typedef struct {
    const int64_t *offsets;
    int64_t stride;
} frl_row_starts;

// c = tail(a x b), or tail(c + a x b) if it accumulates. A row of a is `segment_count` segments,
// each of `segment_length` elements that lie `a_step` apart; b has a row for each element.
typedef struct {
    int64_t rows, columns;
    const real *a;
    frl_row_starts a_rows, segments;
    int64_t segment_count, segment_length, a_step;
    frl_panels b;
    real *c;
    frl_row_starts c_rows;
    bool accumulates;
    frl_tail tail;
} frl_product;

// The rows of a full tile over these panels.
static inline int64_t frl_tile_rows(const frl_panels *b) {
    return b->width == PANEL_WIDTH ? 6 : 8;
}

#define frl_multiply_tiles FRL_PER_ISA(multiply_tiles)

// Each result is summed in the order of its row of a, whatever the number of rows and columns.
// It is fastest when b fits the second-level cache.
void frl_multiply_tiles(const frl_product *product);

#endif
