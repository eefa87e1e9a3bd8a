// Convolutions work a band at a time: a rectangle of one example's output cells, small enough that
// the input under it stays in cache. That input is copied, with its padding, into a patch, where
// every window is whole and a fixed offset leads to each tap. An input with no padding is its
// own patch.
#ifndef FRL_BACKEND_CPU_KERNELS_BAND_H
#define FRL_BACKEND_CPU_KERNELS_BAND_H

#include "backend/cpu/kernels/vector.h"
#include "op/window.h"

enum { FRL_MOST_BAND_CELLS = 256 };

typedef struct {
    frl_geometry geometry;
    int64_t channels;
    int64_t height, width;        // Of a whole band, in output cells.
    int64_t down, across, count;  // Bands: down and across one plane, and in the whole batch.
    int64_t row_size, plane_size; // The patch has a plane for each tap in depth.
    bool is_padded;
} frl_bands;

typedef struct {
    int64_t example, start[FRL_MAX_AXES], height, width;
} frl_band;

#define frl_bands_of FRL_PER_ISA(bands_of)
#define frl_band_at FRL_PER_ISA(band_at)
#define frl_patch_size FRL_PER_ISA(patch_size)
#define frl_patch_fill FRL_PER_ISA(patch_fill)
#define frl_patch_windows FRL_PER_ISA(patch_windows)
#define frl_patch_tap FRL_PER_ISA(patch_tap)

frl_bands frl_bands_of(const frl_geometry *geometry, int64_t channels);
frl_band frl_band_at(const frl_bands *bands, int64_t index);

// Enough for any band of this geometry, and of any with a smaller input.
int64_t frl_patch_size(const frl_geometry *geometry, int64_t channels);

// Returns the patch, which is in `room` if it had to be copied.
const real *frl_patch_fill(real *room, const frl_bands *bands, const frl_band *band,
                           const real *input);

// Where the window of each of a band's cells starts in the patch.
void frl_patch_windows(int64_t windows[FRL_MOST_BAND_CELLS], const frl_bands *bands,
                       const frl_band *band);

// From the start of a window in the patch to one of its taps.
int64_t frl_patch_tap(const frl_bands *bands, int64_t tap);

#endif
