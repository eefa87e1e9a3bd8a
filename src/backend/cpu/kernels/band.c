#include "backend/cpu/kernels/band.h"

#include <string.h>

// The input cells under `cells` neighbouring output cells.
static int64_t reach(const frl_geometry *geometry, int axis, int64_t cells) {
    return (cells - 1) * geometry->stride[axis] +
           (geometry->size[axis] - 1) * geometry->dilation[axis] + 1;
}

frl_bands frl_bands_of(const frl_geometry *geometry, int64_t channels) {
    const int64_t *output = geometry->output;
    frl_bands bands = {.geometry = *geometry, .channels = channels};
    bands.across = frl_divide_up(output[FRL_WIDTH], FRL_MOST_BAND_CELLS);
    bands.width = frl_divide_up(output[FRL_WIDTH], bands.across);
    bands.down = frl_divide_up(output[FRL_HEIGHT], FRL_MOST_BAND_CELLS / bands.width);
    bands.height = frl_divide_up(output[FRL_HEIGHT], bands.down);
    bands.count = geometry->batch * output[FRL_DEPTH] * bands.down * bands.across;
    const int64_t *input = geometry->input;
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        bands.is_padded |=
            geometry->before[axis] > 0 ||
            reach(geometry, axis, output[axis]) - geometry->before[axis] > input[axis];
    if (bands.is_padded) {
        bands.row_size = reach(geometry, FRL_WIDTH, bands.width) * channels;
        bands.plane_size = reach(geometry, FRL_HEIGHT, bands.height) * bands.row_size;
    } else {
        bands.row_size = input[FRL_WIDTH] * channels;
        bands.plane_size = frl_min(geometry->dilation[FRL_DEPTH], input[FRL_DEPTH]) *
                           input[FRL_HEIGHT] * bands.row_size;
    }
    return bands;
}

frl_band frl_band_at(const frl_bands *bands, int64_t index) {
    const int64_t *output = bands->geometry.output;
    int64_t plane = index / (bands->down * bands->across);
    frl_band band = {plane / output[FRL_DEPTH],
                     {plane % output[FRL_DEPTH],
                      index / bands->across % bands->down * bands->height,
                      index % bands->across * bands->width}};
    band.height = frl_min(bands->height, output[FRL_HEIGHT] - band.start[FRL_HEIGHT]);
    band.width = frl_min(bands->width, output[FRL_WIDTH] - band.start[FRL_WIDTH]);
    return band;
}

int64_t frl_patch_size(const frl_geometry *geometry, int64_t channels) {
    int64_t most_cells = 0;
    for (int64_t height = 1; height <= frl_min(geometry->output[FRL_HEIGHT], FRL_MOST_BAND_CELLS);
         height++) {
        int64_t width = frl_min(geometry->output[FRL_WIDTH], FRL_MOST_BAND_CELLS / height), cells;
        if (!frl_checked_multiply(&cells, reach(geometry, FRL_HEIGHT, height),
                                  reach(geometry, FRL_WIDTH, width)))
            return FRL_MOST_ELEMENTS;
        most_cells = frl_max(most_cells, cells);
    }
    // A size past all memory is capped, so that the allocation fails rather than the arithmetic.
    int64_t size;
    bool fits = frl_checked_multiply(&size, most_cells, geometry->size[FRL_DEPTH] * channels);
    return fits ? frl_min(size, FRL_MOST_ELEMENTS) : FRL_MOST_ELEMENTS;
}

// Copies values [first, first + count) of a row of `length`, with zeros for those outside it.
static void copy_padded(real *to, const real *row, int64_t length, int64_t first, int64_t count) {
    int64_t start = frl_clamp(-first, 0, count), end = frl_clamp(length - first, start, count);
    memset(to, 0, (size_t)start * sizeof *to);
    if (end > start) memcpy(to + start, row + first + start, (size_t)(end - start) * sizeof *to);
    memset(to + end, 0, (size_t)(count - end) * sizeof *to);
}

const real *frl_patch_fill(real *room, const frl_bands *bands, const frl_band *band,
                           const real *input) {
    const frl_geometry *geometry = &bands->geometry;
    const int64_t *sizes = geometry->input, row_size = sizes[FRL_WIDTH] * bands->channels;
    int64_t first[FRL_MAX_AXES];
    for (int axis = 0; axis < FRL_MAX_AXES; axis++)
        first[axis] = band->start[axis] * geometry->stride[axis] - geometry->before[axis];
    int64_t rows = reach(geometry, FRL_HEIGHT, band->height);
    input += band->example * geometry->input_cells * bands->channels;
    if (!bands->is_padded)
        return input + (first[FRL_DEPTH] * sizes[FRL_HEIGHT] + first[FRL_HEIGHT]) * row_size +
               first[FRL_WIDTH] * bands->channels;
    for (int64_t plane = 0; plane < geometry->size[FRL_DEPTH]; plane++) {
        int64_t z = first[FRL_DEPTH] + plane * geometry->dilation[FRL_DEPTH];
        for (int64_t row = 0, y = first[FRL_HEIGHT]; row < rows; row++, y++) {
            bool inside = z >= 0 && z < sizes[FRL_DEPTH] && y >= 0 && y < sizes[FRL_HEIGHT];
            copy_padded(room + plane * bands->plane_size + row * bands->row_size,
                        inside ? input + (z * sizes[FRL_HEIGHT] + y) * row_size : input,
                        inside ? row_size : 0, first[FRL_WIDTH] * bands->channels, bands->row_size);
        }
    }
    return room;
}

void frl_patch_windows(int64_t windows[FRL_MOST_BAND_CELLS], const frl_bands *bands,
                       const frl_band *band) {
    const int64_t *stride = bands->geometry.stride;
    const int64_t step = stride[FRL_WIDTH] * bands->channels, width = band->width;
    for (int64_t y = 0; y < band->height; y++) {
        int64_t row = y * stride[FRL_HEIGHT] * bands->row_size;
        for (int64_t x = 0; x < width; x++) *windows++ = row + x * step;
    }
}

int64_t frl_patch_tap(const frl_bands *bands, int64_t tap) {
    const int64_t *size = bands->geometry.size, *dilation = bands->geometry.dilation;
    int64_t row = tap / size[FRL_WIDTH];
    return row / size[FRL_HEIGHT] * bands->plane_size +
           row % size[FRL_HEIGHT] * dilation[FRL_HEIGHT] * bands->row_size +
           tap % size[FRL_WIDTH] * dilation[FRL_WIDTH] * bands->channels;
}
