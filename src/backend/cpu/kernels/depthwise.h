// Convolutions in which each channel has a filter to itself. No product is wide enough for the
// register tile, so the vectors run along the channels.
#ifndef FRL_BACKEND_CPU_KERNELS_DEPTHWISE_H
#define FRL_BACKEND_CPU_KERNELS_DEPTHWISE_H

#include "backend/cpu/kernels/tail.h"

// One band. Offsets are in the patch: to each cell's window, and from there to each tap.
typedef struct {
    const real *patch;
    const int64_t *windows, *taps;
    int64_t cells, tap_count, channels;
} frl_depthwise_band;

#define frl_depthwise FRL_PER_ISA(depthwise)
#define frl_depthwise_weights FRL_PER_ISA(depthwise_weights)

// The weights are [taps, channels], and cell i goes to y + results[i].
void frl_depthwise(const frl_depthwise_band *band, const real *weights, real *y,
                   const int64_t *results, const frl_tail *tail);

// Stores the band's share of the weights' gradient, or adds it. dy is [cells, channels].
void frl_depthwise_weights(const frl_depthwise_band *band, const real *dy, real *sums, bool adds);

#endif
