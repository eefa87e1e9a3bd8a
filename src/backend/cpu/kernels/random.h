// Dropout's draws, a vector at a time.
#ifndef FRL_BACKEND_CPU_KERNELS_RANDOM_H
#define FRL_BACKEND_CPU_KERNELS_RANDOM_H

#include "backend/cpu/kernels/vector.h"
#include "base/random.h"
#include "op/ops.h"

// frl_random_narrow, from `position` on.
FRL_INLINE vector_bits vector_draw(uint64_t key, int64_t position) {
    vector_bits bits = (vector_bits)vector_lane_numbers() + (uint32_t)position;
    for (int half = 0; half < 2; half++) {
        bits += (uint32_t)(key >> 32 * half);
        bits = (bits ^ bits >> 16) * FRL_RANDOM_FIRST_MULTIPLIER;
        bits = (bits ^ bits >> 13) * FRL_RANDOM_SECOND_MULTIPLIER;
    }
    return bits;
}

// y may be x.
static inline void frl_row_drop(float *y, const float *x, int64_t count,
                                const frl_dropout_attributes *dropout, uint64_t key,
                                int64_t position) {
    const uint32_t threshold = frl_dropout_threshold(dropout);
    const float gain = (float)(1 / (1 - dropout->rate));
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(y + i,
                     vector_keep(vector_draw(key, position + i) >= threshold,
                                 gain * vector_load(x + i, count - i)),
                     count - i);
}

#endif
