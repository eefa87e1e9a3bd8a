#include "backend/cpu/kernels/winograd_tiles.h"

enum {
    TRANSFORM_COST = 300,     // Of one channel of a tile, on its way in or out, in multiplications.
    WEIGHTS_FOR_A_TILE = 8192 // With fewer tiles, fetching the larger weights takes the time saved.
};

static bool pays(const frl_tiling *tiling, int64_t cells) {
    const double inputs = (double)tiling->source.channels;
    const double outputs = (double)frl_round_up(tiling->result.channels, LANES);
    const double tiles = (double)(tiling->down * tiling->across);
    double taps = (double)(tiling->window * tiling->window);
    double plain = (double)cells * taps * inputs * outputs;
    double moved = (double)frl_round_up(tiling->source.channels, LANES) + outputs;
    return tiles * (POINTS * inputs * outputs + TRANSFORM_COST * moved) < 0.8 * plain &&
           inputs * outputs <= WEIGHTS_FOR_A_TILE * tiles;
}

bool frl_tiling_of(frl_tiling *out, const frl_call *call) {
    const frl_convolution_attributes *convolution = call->attributes;
    const frl_window *window = &convolution->window;
    const int64_t size = window->size[0];
    bool suits = !call->sums_plainly && window->axes == 2 && convolution->groups == 1 &&
                 (size == 3 || size == 5) && window->size[1] == size;
    for (int axis = 0; axis < 2; axis++)
        suits = suits && window->stride[axis] == 1 && window->dilation[axis] == 1;
    if (!suits) return false;
    const bool of_weights = call->kernel->op == &frl_op_convolution_weight_gradient;
    const frl_tensor *x = call->inputs[of_weights], *weights = call->inputs[!of_weights];
    const frl_geometry is = frl_window_geometry(window, &x->shape);
    *out = (frl_tiling){{is.input[FRL_HEIGHT], is.input[FRL_WIDTH], frl_tensor_channels(x)},
                        {is.output[FRL_HEIGHT], is.output[FRL_WIDTH], frl_tensor_channels(weights)},
                        is.before[FRL_HEIGHT],
                        is.before[FRL_WIDTH],
                        size,
                        SIDE + 1 - size};
    if (call->kernel->op == &frl_op_convolution_input_gradient)
        *out = (frl_tiling){out->result,          out->source, size - 1 - out->above,
                            size - 1 - out->left, size,        out->reach};
    out->down = frl_divide_up(out->result.height, out->reach);
    out->across = frl_divide_up(out->result.width, out->reach);
    out->count = is.batch * out->down * out->across;
    out->pays = pays(out, out->result.height * out->result.width);
    return pays(out, out->down * out->across * out->reach * out->reach);
}

// Bit i is set if `first + i` is in [0, size).
static unsigned inside(int64_t first, int64_t size) {
    return ~(~0U << frl_clamp(size - first, 0, SIDE)) & ~0U << frl_clamp(-first, 0, SIDE);
}

typedef struct {
    const float *source;
    int64_t point_stride, row_stride, cell_stride;
    unsigned rows, columns; // Those of the tile that are in the image.
} tile_reader;

// The tile starts at source[at], which may lie outside the image.
FRL_INLINE void read_tile(float *to, const tile_reader from, int64_t at, int64_t count,
                          bool is_whole) {
    vector half[SIDE][SIDE], line[SIDE], p[SIDE];
#pragma GCC unroll 6
    for (int row = 0; row < SIDE; row++, at += from.row_stride) {
        unsigned present = from.rows >> row & 1 ? from.columns : 0;
#pragma GCC unroll 6
        for (int i = 0; i < SIDE; i++)
            line[i] = is_whole || present >> i & 1
                          ? vector_load(from.source + (at + i * from.cell_stride), count)
                          : vector_all(0);
        cells_to_points(half[row], line);
    }
#pragma GCC unroll 6
    for (int column = 0; column < SIDE; column++) {
#pragma GCC unroll 6
        for (int row = 0; row < SIDE; row++) line[row] = half[row][column];
        cells_to_points(p, line);
#pragma GCC unroll 6
        for (int row = 0; row < SIDE; row++, to += from.point_stride)
            vector_store(to, p[row], LANES);
    }
}

FRL_APART void tile_to_points(float *to, const tile_reader *from, int64_t at, int64_t count) {
    if (count < LANES) {
        read_tile(to, *from, at, count, false);
    } else if ((from->rows & from->columns) != (1U << SIDE) - 1) {
        read_tile(to, *from, at, LANES, false);
    } else {
        read_tile(to, *from, at, LANES, true);
    }
}

void frl_tiles_to_points(float *to, int64_t point_stride, const frl_tiling *tiling,
                         const float *source, int64_t first, int64_t count, int64_t channels) {
    const frl_image image = tiling->source;
    tile_reader from = {source, point_stride, image.width * image.channels, image.channels};
    frl_tile_place place = frl_tile_at(tiling, first);
    for (; count > 0; count--, frl_tile_advance(&place, tiling)) {
        int64_t top = place.row - tiling->above, left = place.column - tiling->left;
        int64_t at = ((place.example * image.height + top) * image.width + left) * image.channels;
        from.rows = inside(top, image.height);
        from.columns = inside(left, image.width);
        for (int64_t i = 0; i < channels; i += LANES, to += LANES)
            tile_to_points(to, &from, at + i, channels - i);
    }
}

frl_lookahead frl_look_ahead(const float *images, const frl_image *image, const frl_tiling *tiling,
                             int64_t first, int64_t count) {
    const int64_t size = image->height * image->width * image->channels;
    const int64_t each = frl_divide_up(size, tiling->down * tiling->across);
    // Whole rows of tiles are in use at once, so this keeps most of a row ahead.
    int64_t start = frl_round_up(first, tiling->across);
    int64_t end = frl_min(frl_round_up(first + count, tiling->across), tiling->count);
    if (!images || start >= end) return (frl_lookahead){0};
    frl_tile_place place = frl_tile_at(tiling, start);
    int64_t at = place.example * size + place.row * image->width * image->channels;
    return (frl_lookahead){(uintptr_t)images + (uintptr_t)at * sizeof *images,
                           frl_divide_up((end - start) * each, (int64_t)POINTS * FRL_LINE_REALS)};
}

// These products are so short that the general tile would spend as long in setting out.
FRL_INLINE void multiply_rows(const frl_point_products *all, const float *a, const float *b,
                              float *c, int rows, int64_t vectors) {
    vector sums[8][PANEL_VECTORS];
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
        for (int i = 0; i < vectors; i++) sums[row][i] = vector_all(0);
    for (int64_t k = all->depth; k > 0; k--, a += all->a_step, b += vectors * LANES) {
        vector right[PANEL_VECTORS];
#pragma GCC unroll 4
        for (int64_t i = 0; i < vectors; i++) right[i] = vector_load(b + i * LANES, LANES);
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++) {
            vector left = vector_all(a[row * all->a_row]);
#pragma GCC unroll 4
            for (int i = 0; i < vectors; i++)
                sums[row][i] = vector_multiply_add(left, right[i], sums[row][i]);
        }
    }
    if (all->accumulates) {
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
            for (int i = 0; i < vectors; i++)
                sums[row][i] += vector_load(c + (row * vectors + i) * LANES, LANES);
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; row++)
#pragma GCC unroll 4
        for (int i = 0; i < vectors; i++)
            vector_store(c + (row * vectors + i) * LANES, sums[row][i], LANES);
}

FRL_INLINE void multiply_points(const frl_point_products *products, int64_t vectors) {
    const frl_point_products all = *products;
    const frl_lookahead *ahead = products->ahead;
    const int most = vectors == PANEL_VECTORS ? 6 : 8;
    for (int64_t point = 0; point < POINTS; point++) {
        const float *a = all.a + point * all.a_point, *b = all.b + point * all.b_point;
        float *c = all.c + point * all.c_point;
        for (const frl_lookahead *next = ahead; next < ahead + FRL_LOOKAHEADS; next++)
            for (int64_t line = point * next->lines; line < (point + 1) * next->lines; line++)
                __builtin_prefetch((void *)(next->start + (uintptr_t)line * FRL_ALIGNMENT), 0, 2);
        for (int64_t left = all.rows, rows; left > 0; left -= rows) {
            if (left >= most && (left != most + 2 || most > 6)) {
                multiply_rows(&all, a, b, c, (int)(rows = most), vectors);
            } else if (left >= 4) {
                multiply_rows(&all, a, b, c, (int)(rows = 4), vectors);
            } else {
                multiply_rows(&all, a, b, c, (int)(rows = 2), vectors);
            }
            a += rows * all.a_row;
            c += rows * vectors * LANES;
        }
    }
}

void frl_multiply_points(const frl_point_products *products) {
    if (products->vectors == PANEL_VECTORS) {
        multiply_points(products, PANEL_VECTORS);
    } else if (PANEL_VECTORS > 3 && products->vectors == 3) {
        multiply_points(products, 3);
    } else if (PANEL_VECTORS > 2 && products->vectors == 2) {
        multiply_points(products, 2);
    } else {
        multiply_points(products, 1);
    }
}
