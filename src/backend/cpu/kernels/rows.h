// Sums along one row.
#ifndef FRL_BACKEND_CPU_KERNELS_ROWS_H
#define FRL_BACKEND_CPU_KERNELS_ROWS_H

#include "backend/cpu/kernels/functions.h"

// Which lanes of a load of `count` are real.
FRL_INLINE vector_mask vector_first_lanes(int64_t count) {
    return vector_lane_numbers() < (int32_t)frl_min(count, LANES);
}

// Stretches are summed apart, so that a long row loses no more digits than a short one.
static inline float frl_row_sum(const float *x, int64_t count) {
    enum { STRETCH = 64 * LANES };
    double total = 0;
    for (int64_t first = 0; first < count; first += STRETCH) {
        vector sum = {0};
        for (int64_t i = first; i < frl_min(first + STRETCH, count); i += LANES)
            sum += vector_load(x + i, count - i);
        total += vector_sum(sum);
    }
    return (float)total;
}

static inline float frl_row_dot(const float *a, const float *b, int64_t count) {
    vector sum = {0};
    for (int64_t i = 0; i < count; i += LANES)
        sum =
            vector_multiply_add(vector_load(a + i, count - i), vector_load(b + i, count - i), sum);
    return vector_sum(sum);
}

// softmax(x)[i] = exp(x[i] - largest) / sum.
typedef struct {
    float largest, sum;
} frl_normalizer;

// Also leaves the exponentials in `out`, which may be x, unless it is NULL.
FRL_INLINE frl_normalizer frl_row_exponentials(float *out, const float *x, int64_t count) {
    vector largest = vector_all(-INFINITY), sum = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        vector next = vector_at_least(vector_load(x + i, count - i), largest);
        largest = vector_select(vector_first_lanes(count - i), next, largest);
    }
    const float shift = vector_largest(largest);
    for (int64_t i = 0; i < count; i += LANES) {
        vector e = vector_exp(vector_load(x + i, count - i) - shift);
        if (out) vector_store(out + i, e, count - i);
        sum += vector_keep(vector_first_lanes(count - i), e);
    }
    return (frl_normalizer){shift, vector_sum(sum)};
}

static inline void frl_row_scale(float *x, float factor, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(x + i, factor * vector_load(x + i, count - i), count - i);
}

#endif
