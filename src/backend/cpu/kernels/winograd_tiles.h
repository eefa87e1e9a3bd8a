// What Winograd's convolution and its weight gradient share: when they pay, how images are cut into
// tiles, and the products at the points.
#ifndef FRL_BACKEND_CPU_KERNELS_WINOGRAD_TILES_H
#define FRL_BACKEND_CPU_KERNELS_WINOGRAD_TILES_H

#include "backend/cpu/kernels/panels.h"
#include "backend/cpu/kernels/winograd_points.h"
#include "backend/cpu/work.h"

typedef struct {
    int64_t height, width, channels;
} frl_image;

// One pass of a square window, with a stride of 1, from a batch of images to another.
typedef struct {
    frl_image source, result;
    int64_t above, left;         // The padding.
    int64_t window, reach;       // The sides of the window, and of a tile's results.
    int64_t down, across, count; // Tiles: in one image, and in the batch.
    bool pays; // That never depends on the batch, so that an example's result does not either.
} frl_tiling;

// A tile's first result.
typedef struct {
    int64_t example, row, column;
} frl_tile_place;

// Memory that will soon be wanted, of which so many cache lines are asked for at each point. The
// multiplying then hides the wait. It may run past the end of an array, which does no harm.
typedef struct {
    uintptr_t start;
    int64_t lines;
} frl_lookahead;

enum { FRL_LOOKAHEADS = 4 };

// For each point, c = a x b or c += a x b. The rows are even, and b and c are whole vectors.
typedef struct {
    int64_t rows, depth, vectors;
    const float *a, *b;
    float *c;
    int64_t a_row, a_step;             // Between the rows of a, and along one.
    int64_t a_point, b_point, c_point; // Between points.
    bool accumulates;
    frl_lookahead ahead[FRL_LOOKAHEADS];
} frl_point_products;

#define frl_tiling_of FRL_PER_ISA(tiling_of)
#define frl_tiles_to_points FRL_PER_ISA(tiles_to_points)
#define frl_look_ahead FRL_PER_ISA(look_ahead)
#define frl_multiply_points FRL_PER_ISA(multiply_points)

// For any of the three ops of a convolution. False if the plain way is better for this image and
// all smaller ones. Otherwise scratch must allow for both.
bool frl_tiling_of(frl_tiling *out, const frl_call *call);

static inline frl_tile_place frl_tile_at(const frl_tiling *tiling, int64_t index) {
    return (frl_tile_place){index / (tiling->down * tiling->across),
                            index / tiling->across % tiling->down * tiling->reach,
                            index % tiling->across * tiling->reach};
}

static inline void frl_tile_advance(frl_tile_place *at, const frl_tiling *tiling) {
    if ((at->column += tiling->reach) < tiling->result.width) return;
    at->column = 0;
    if ((at->row += tiling->reach) < tiling->result.height) return;
    at->row = 0;
    at->example++;
}

static inline int64_t frl_tile_start(const frl_tile_place *at, const frl_image *image) {
    return ((at->example * image->height + at->row) * image->width + at->column) * image->channels;
}

// Whether the images are likely to lie beyond the second-level cache.
static inline bool frl_outgrows_cache(const frl_tiling *tiling) {
    return tiling->count * tiling->reach * tiling->reach *
               (tiling->source.channels + tiling->result.channels) >
           128 << 10;
}

// The floats from one point to the next. An odd number of cache lines spreads them over its sets.
static inline int64_t frl_point_stride(int64_t rows, int64_t channels) {
    return (frl_divide_up(rows * frl_round_up(channels, LANES), FRL_LINE_REALS) | 1) *
           FRL_LINE_REALS;
}

// Writes [point, tile, channel] for `count` tiles from `first`, and `channels` from the one that
// `source` points to, which are filled up to whole vectors with zeros.
void frl_tiles_to_points(float *to, int64_t point_stride, const frl_tiling *tiling,
                         const float *source, int64_t first, int64_t count, int64_t channels);

// Roughly the part of `images`, which may be NULL, that is new to `count` tiles from `first`.
frl_lookahead frl_look_ahead(const float *images, const frl_image *image, const frl_tiling *tiling,
                             int64_t first, int64_t count);

void frl_multiply_points(const frl_point_products *products);

#endif
