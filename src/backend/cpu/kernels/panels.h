// The right-hand side of a product, cut into strips as wide as a register tile, so that the tile
// reads whole vectors from consecutive addresses.
#ifndef FRL_BACKEND_CPU_KERNELS_PANELS_H
#define FRL_BACKEND_CPU_KERNELS_PANELS_H

#include "backend/cpu/kernels/vector.h"

enum { PANEL_VECTORS = VECTOR_REGISTERS / 8, PANEL_WIDTH = PANEL_VECTORS * LANES };

// Element (k, column) is at values[column / width * stride + k * step + column % width]. The last
// vector of each row is readable to its end.
typedef struct {
    real *values;
    int64_t width, step, stride;
} frl_panels;

// The values that a matrix needs when packed. It does not shrink as the matrix grows.
static inline int64_t frl_panels_size(int64_t depth, int64_t columns) {
    return depth * frl_round_up(columns, columns > PANEL_WIDTH ? PANEL_WIDTH : LANES);
}

// Room to pack a matrix into, in panels of even width.
static inline frl_panels frl_panels_over(real *values, int64_t depth, int64_t columns) {
    int64_t width =
        frl_round_up(frl_divide_up(columns, frl_divide_up(columns, PANEL_WIDTH)), LANES);
    return (frl_panels){values, width, width, depth * width};
}

// A row-major matrix as it lies. The columns used must be a multiple of LANES.
static inline frl_panels frl_panels_in_place(const real *matrix, int64_t row_stride) {
    return (frl_panels){(real *)matrix, PANEL_WIDTH, row_stride, PANEL_WIDTH};
}

// The part from row `k` and from `column`, which starts a panel.
static inline frl_panels frl_panels_from(frl_panels panels, int64_t k, int64_t column) {
    panels.values += column / panels.width * panels.stride + k * panels.step;
    return panels;
}

#define frl_pack FRL_PER_ISA(pack)
#define frl_pack_transposed FRL_PER_ISA(pack_transposed)

// Element (k, column) comes from from[k * stride + column].
void frl_pack(frl_panels to, const real *from, int64_t stride, int64_t depth, int64_t columns);

// Element (k, column) comes from from[column * stride + k].
void frl_pack_transposed(frl_panels to, const real *from, int64_t stride, int64_t depth,
                         int64_t columns);

#endif
