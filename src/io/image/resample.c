// Resizing by a triangle filter that widens as the image shrinks, so that every pixel counts: the
// antialiased bilinear filter of Pillow and PyTorch.
#include "io/image/image.h"

#include <math.h>
#include <string.h>

// The pixels along one axis that make one of the result.
typedef struct {
    int64_t first, end;
    double center, radius, total;
} span;

static double weight(const span *taps, int64_t index) {
    return fmax(0, 1 - fabs((double)index + 0.5 - taps->center) / taps->radius);
}

static span span_of(int64_t index, int64_t from, int64_t to) {
    double scale = (double)from / (double)to;
    span taps = {.center = ((double)index + 0.5) * scale, .radius = fmax(scale, 1)};
    taps.first = frl_max(0, (int64_t)(taps.center - taps.radius + 0.5));
    taps.end = frl_min(from, (int64_t)(taps.center + taps.radius + 0.5));
    for (int64_t i = taps.first; i < taps.end; i++) taps.total += weight(&taps, i);
    return taps;
}

// Lays each pixel over white, and leaves `channels` bytes for it. Grey is the luma of BT.601.
static void flatten(const frl_image *image, int64_t channels) {
    const uint8_t *in = image->pixels;
    uint8_t *out = image->pixels;
    for (int64_t left = image->size.height * image->size.width; left > 0; left--, in += 4) {
        int color[3];
        for (int i = 0; i < 3; i++) color[i] = 255 - ((255 - in[i]) * in[3] + 127) / 255;
        if (channels == 1)
            color[0] = (299 * color[0] + 587 * color[1] + 114 * color[2] + 500) / 1000;
        for (int i = 0; i < (channels == 1 ? 1 : 3); i++) *out++ = (uint8_t)color[i];
    }
}

static void blend_rows(float *row, const uint8_t *pixels, int64_t length, const span *taps) {
    memset(row, 0, (size_t)length * sizeof *row);
    for (int64_t y = taps->first; y < taps->end; y++) {
        float share = (float)(weight(taps, y) / taps->total);
        for (int64_t i = 0; i < length; i++) row[i] += share * (float)pixels[y * length + i];
    }
}

static void blend_columns(uint8_t *out, const float *row, int64_t channels, const span *taps) {
    for (int64_t channel = 0; channel < channels; channel++) {
        double sum = 0;
        for (int64_t x = taps->first; x < taps->end; x++)
            sum += weight(taps, x) * row[x * channels + channel];
        out[channel] = (uint8_t)fmin(sum / taps->total + 0.5, 255);
    }
}

// Exif's orientations from 5 on store columns as rows.
static frl_image_size turn(frl_image_size size, int orientation) {
    return orientation < 5 ? size : (frl_image_size){size.width, size.height, size.channels};
}

frl_image_size frl_image_upright_size(const frl_image *image) {
    return turn(image->size, image->orientation);
}

// Where a stored pixel lies once the image, of this stored size, is upright.
static int64_t upright_index(int64_t y, int64_t x, frl_image_size stored, int orientation) {
    bool last_row_first =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    bool last_column_first = orientation == 2 || orientation == 3 || orientation >= 7;
    if (last_row_first) y = stored.height - 1 - y;
    if (last_column_first) x = stored.width - 1 - x;
    return orientation < 5 ? y * stored.width + x : x * stored.height + y;
}

void frl_image_resample(uint8_t *out, frl_image_size size, const frl_image *image, float *row) {
    frl_image_size from = image->size, to = turn(size, image->orientation);
    flatten(image, to.channels);
    for (int64_t y = 0; y < to.height; y++) {
        span rows = span_of(y, from.height, to.height);
        blend_rows(row, image->pixels, from.width * to.channels, &rows);
        for (int64_t x = 0; x < to.width; x++) {
            span columns = span_of(x, from.width, to.width);
            blend_columns(out + upright_index(y, x, to, image->orientation) * to.channels, row,
                          to.channels, &columns);
        }
    }
}
