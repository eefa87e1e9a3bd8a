#include "backend/cpu/kernels/panels.h"

// Row by row, so that the source, which may be far out in memory, is read in long runs.
void frl_pack(frl_panels to, const real *from, int64_t stride, int64_t depth, int64_t columns) {
    enum { ROWS_AHEAD = 8 };
    for (int64_t k = 0; k < depth; k++, from += stride) {
        real *row = to.values + k * to.step;
        const real *ahead = k + ROWS_AHEAD < depth ? from + ROWS_AHEAD * stride : from;
        for (int64_t first = 0; first < columns; first += to.width, row += to.stride) {
            for (int64_t i = 0; i < to.width && first + i < columns; i += LANES) {
                __builtin_prefetch(ahead + first + i);
                vector_store(row + i, vector_load(from + first + i, columns - first - i), LANES);
            }
        }
    }
}

#ifndef FRL_FLOAT64
// Four rows of the result from LANES rows of the source.
FRL_INLINE void transpose_block(real *to, int64_t step, const real *from, int64_t stride) {
    vector even[2], odd[2], rows[4];
    vector_interleave(even, vector_load_quads(from, 4 * stride),
                      vector_load_quads(from + 2 * stride, 4 * stride));
    vector_interleave(odd, vector_load_quads(from + stride, 4 * stride),
                      vector_load_quads(from + 3 * stride, 4 * stride));
    vector_interleave(rows, even[0], odd[0]);
    vector_interleave(rows + 2, even[1], odd[1]);
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) vector_store(to + k * step, rows[k], LANES);
}
#endif

void frl_pack_transposed(frl_panels to, const real *from, int64_t stride, int64_t depth,
                         int64_t columns) {
    for (int64_t first = 0; first < columns; first += LANES, from += LANES * stride) {
        real *strip = to.values + first / to.width * to.stride + first % to.width;
        int64_t count = frl_min(LANES, columns - first), k = 0;
#ifndef FRL_FLOAT64
        for (; count == LANES && k + 4 <= depth; k += 4)
            transpose_block(strip + k * to.step, to.step, from + k, stride);
#endif
        for (; k < depth; k++) {
            vector_store(strip + k * to.step, vector_all(0), LANES);
            for (int64_t i = 0; i < count; i++) strip[k * to.step + i] = from[i * stride + k];
        }
    }
}
