#include "train/digest.h"

#include <math.h>

// Sums are of the distance from `origin`, one of the values, which loses no digits to a large mean.
typedef struct {
    double origin, sum, squares, magnitudes, lowest, highest;
    int64_t count;
} totals;

static void add_value(totals *all, double value) {
    double distance = value - all->origin;
    all->sum += distance;
    all->squares += distance * distance;
    all->magnitudes += fabs(value);
    all->lowest = fmin(all->lowest, value);
    all->highest = fmax(all->highest, value);
}

enum { LANES = 8, BLOCK = 32 * LANES, LAST_BIN = FRL_HISTOGRAM_BINS - 1 };

// In lanes of floats, which the compiler makes two vectors of, so that all the totals stay in
// registers. A block is short, so its sums are good.
static void add_block(totals *all, const float *values) {
    float sums[LANES] = {0}, squares[LANES] = {0}, magnitudes[LANES] = {0};
    float lowest[LANES], highest[LANES], origin = (float)all->origin;
    for (int lane = 0; lane < LANES; lane++) lowest[lane] = highest[lane] = origin;
    for (const float *row = values; row < values + BLOCK; row += LANES) {
#pragma GCC unroll 2
        for (int lane = 0; lane < LANES; lane++) {
            float value = row[lane], distance = value - origin;
            sums[lane] += distance;
            squares[lane] += distance * distance;
            magnitudes[lane] += fabsf(value);
            lowest[lane] = value < lowest[lane] ? value : lowest[lane];
            highest[lane] = value > highest[lane] ? value : highest[lane];
        }
    }
    for (int lane = 0; lane < LANES; lane++) {
        all->sum += sums[lane];
        all->squares += squares[lane];
        all->magnitudes += magnitudes[lane];
        if (lowest[lane] < all->lowest) all->lowest = lowest[lane];
        if (highest[lane] > all->highest) all->highest = highest[lane];
    }
}

static void add_run(totals *all, const frl_tensor *values, int64_t first, int64_t end) {
    if (all->count == 0) all->origin = all->lowest = all->highest = frl_get(values, first);
    all->count += end - first;
    for (; values->dtype == FERRULE_FLOAT32 && first + BLOCK <= end; first += BLOCK)
        add_block(all, (const float *)values->data + first);
    for (; first < end; first++) add_value(all, frl_get(values, first));
}

// The values that one of the mask's stands for.
static int64_t span_of(const frl_tensor *values, const frl_tensor *mask) {
    return mask ? frl_shape_product(&values->shape, mask->shape.rank, values->shape.rank)
                : frl_tensor_count(values);
}

static bool is_real(const frl_tensor *mask, int64_t index) {
    return !mask || frl_get(mask, index) != 0;
}

// Evenly by the golden ratio, since a fixed stride could keep to one channel.
static void fill_bins(frl_digest *digest, const frl_tensor *values, const frl_tensor *mask) {
    int64_t count = frl_tensor_count(values), span = span_of(values, mask);
    double scale = FRL_HISTOGRAM_BINS / (digest->highest - digest->lowest);
    for (int64_t i = 0; i < frl_min(count, FRL_MOST_BINNED); i++) {
        double share = (double)((uint32_t)i * 0x9E3779B9U) * 0x1p-32;
        int64_t at = count <= FRL_MOST_BINNED ? i : (int64_t)(share * (double)count);
        double place = (frl_get(values, at) - digest->lowest) * scale;
        int bin = place >= 0 ? (int)(place < LAST_BIN ? place : LAST_BIN) : 0; // Else it is NaN.
        digest->bins[bin] += !mask || is_real(mask, at / span);
    }
}

frl_digest frl_digest_of(const frl_tensor *values, const frl_tensor *mask) {
    totals all = {0};
    int64_t span = span_of(values, mask), runs = frl_tensor_count(values) / span;
    for (int64_t first = 0, end = 0; first < runs; first = ++end) {
        while (end < runs && is_real(mask, end)) end++;
        if (end > first) add_run(&all, values, first * span, end * span);
    }
    if (all.count == 0) return (frl_digest){0};
    double count = (double)all.count, spread = all.squares - all.sum * all.sum / count;
    frl_digest digest = {.count = all.count,
                         .mean = all.origin + all.sum / count,
                         .deviation = all.count == 1 || spread < 0 ? 0 : sqrt(spread / (count - 1)),
                         .magnitude = all.magnitudes / count,
                         .lowest = all.lowest,
                         .highest = all.highest};
    fill_bins(&digest, values, mask);
    return digest;
}

double frl_dead_share(const frl_tensor *values, const frl_tensor *mask) {
    int64_t count = frl_tensor_count(values), channels = frl_tensor_channels(values), dead = 0;
    int64_t span = span_of(values, mask);
    for (int64_t channel = 0; channel < channels; channel++) {
        int64_t at = channel;
        while (at < count && (frl_get(values, at) == 0 || !is_real(mask, at / span)))
            at += channels;
        dead += at >= count;
    }
    return (double)dead / (double)channels;
}

json_t *frl_digest_to_json(const frl_digest *digest, const char *name) {
    json_t *bins = json_array();
    for (int i = 0; i < FRL_HISTOGRAM_BINS; i++)
        frl_json_append(&bins, json_integer(digest->bins[i]));
    return json_pack("{ss sI so so so so so so}", "name", name, "count", (json_int_t)digest->count,
                     "mean", frl_json_number(digest->mean), "deviation",
                     frl_json_number(digest->deviation), "mean_magnitude",
                     frl_json_number(digest->magnitude), "min", frl_json_number(digest->lowest),
                     "max", frl_json_number(digest->highest), "histogram", bins);
}
