#include "backend/cpu/kernels/depthwise.h"

enum { CELLS = 4, TAPS = 5 }; // Worked on together, so that sums need not wait for each other.

// Cells past the last repeat it.
FRL_INLINE void filter_cells(const frl_depthwise_band *band, const real *weights, real *y,
                             const int64_t *results, const frl_tail *tail, int64_t first,
                             int64_t channel, int64_t count) {
    const real *x[CELLS];
    vector sums[CELLS] = {0};
#pragma GCC unroll 4
    for (int i = 0; i < CELLS; i++)
        x[i] = band->patch + band->windows[frl_min(first + i, band->cells - 1)] + channel;
    for (int64_t tap = 0; tap < band->tap_count; tap++) {
        vector weight = vector_load(weights + tap * band->channels + channel, count);
#pragma GCC unroll 4
        for (int i = 0; i < CELLS; i++)
            sums[i] =
                vector_multiply_add(vector_load(x[i] + band->taps[tap], count), weight, sums[i]);
    }
    const frl_tail_lanes lanes = frl_tail_at(tail, channel, count);
#pragma GCC unroll 4
    for (int i = 0; i < CELLS; i++) {
        int64_t at = results[frl_min(first + i, band->cells - 1)] + channel;
        vector_store(y + at, frl_tail_apply(&lanes, sums[i], at, count), count);
    }
}

void frl_depthwise(const frl_depthwise_band *band, const real *weights, real *y,
                   const int64_t *results, const frl_tail *tail) {
    const frl_depthwise_band own = *band;
    const frl_tail own_tail = *tail;
    for (int64_t first = 0; first < own.cells; first += CELLS) {
        int64_t channel = 0;
        for (; channel + LANES <= own.channels; channel += LANES)
            filter_cells(&own, weights, y, results, &own_tail, first, channel, LANES);
        if (channel < own.channels)
            filter_cells(&own, weights, y, results, &own_tail, first, channel,
                         own.channels - channel);
    }
}

FRL_INLINE void sum_taps(const frl_depthwise_band *band, const real *dy, real *to, bool adds,
                         int64_t first_tap, int64_t first_cell, int64_t end_cell, int64_t channel,
                         int64_t count) {
    const real *x[TAPS];
    vector sums[TAPS] = {0};
#pragma GCC unroll 5
    for (int i = 0; i < TAPS; i++)
        x[i] = band->patch + band->taps[frl_min(first_tap + i, band->tap_count - 1)] + channel;
    for (int64_t cell = first_cell; cell < end_cell; cell++) {
        vector gradient = vector_load(dy + cell * band->channels + channel, count);
#pragma GCC unroll 5
        for (int i = 0; i < TAPS; i++)
            sums[i] = vector_multiply_add(vector_load(x[i] + band->windows[cell], count), gradient,
                                          sums[i]);
    }
#pragma GCC unroll 5
    for (int i = 0; i < TAPS; i++) {
        if (first_tap + i >= band->tap_count) break;
        real *sum = to + (first_tap + i) * band->channels + channel;
        vector_store(sum, adds ? sums[i] + vector_load(sum, count) : sums[i], count);
    }
}

// A few cells at a time, so that they stay in cache from one vector of channels to the next.
void frl_depthwise_weights(const frl_depthwise_band *band, const real *dy, real *sums, bool adds) {
    enum { CELLS_AT_ONCE = 16 };
    const frl_depthwise_band own = *band;
    for (int64_t first = 0; first < own.cells; first += CELLS_AT_ONCE) {
        int64_t end = frl_min(first + CELLS_AT_ONCE, own.cells);
        for (int64_t channel = 0; channel < own.channels; channel += LANES) {
            for (int64_t tap = 0; tap < own.tap_count; tap += TAPS) {
                if (channel + LANES <= own.channels) {
                    sum_taps(&own, dy, sums, adds || first > 0, tap, first, end, channel, LANES);
                } else {
                    sum_taps(&own, dy, sums, adds || first > 0, tap, first, end, channel,
                             own.channels - channel);
                }
            }
        }
    }
}
