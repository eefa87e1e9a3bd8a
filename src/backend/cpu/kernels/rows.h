// Work along one row.
#ifndef FRL_BACKEND_CPU_KERNELS_ROWS_H
#define FRL_BACKEND_CPU_KERNELS_ROWS_H

#include "backend/cpu/kernels/functions.h"

// Which lanes of a load of `count` are real.
FRL_INLINE vector_mask vector_first_lanes(int64_t count) {
    return vector_lane_numbers() < (int32_t)frl_min(count, LANES);
}

// Copies `count` floats, or zeroes them if `from` is NULL.
static inline void frl_copy_or_clear(float *to, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(to + i, from ? vector_load(from + i, count - i) : vector_all(0), count - i);
}

// to += factor * from
static inline void frl_row_add(float *to, float factor, const float *from, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(to + i,
                     vector_multiply_add(vector_all(factor), vector_load(from + i, count - i),
                                         vector_load(to + i, count - i)),
                     count - i);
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

// The gradient of y = softmax(x). dx may be dy.
static inline void frl_row_softmax_back(float *dx, const float *dy, const float *y, int64_t count) {
    const float mean = frl_row_dot(dy, y, count);
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(dx + i,
                     vector_load(y + i, count - i) * (vector_load(dy + i, count - i) - mean),
                     count - i);
}

static inline void frl_row_scale(float *x, float factor, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(x + i, factor * vector_load(x + i, count - i), count - i);
}

// standardized(x)[i] = (x[i] - origin - mean) * scale. The origin is x[0], so that equal values
// have no variance, and values far from zero keep their digits.
typedef struct {
    float origin, mean, scale;
} frl_row_moments;

FRL_INLINE vector frl_row_distance(frl_row_moments row, const float *x, int64_t count) {
    return vector_keep(vector_first_lanes(count), vector_load(x, count) - row.origin - row.mean);
}

static inline frl_row_moments frl_row_moments_of(const float *x, int64_t count, float epsilon) {
    frl_row_moments row = {x[0]};
    vector sum = {0}, squares = {0};
    for (int64_t i = 0; i < count; i += LANES) sum += frl_row_distance(row, x + i, count - i);
    row.mean = vector_sum(sum) / (float)count;
    for (int64_t i = 0; i < count; i += LANES) {
        vector distance = frl_row_distance(row, x + i, count - i);
        squares = vector_multiply_add(distance, distance, squares);
    }
    float variance = vector_sum(squares) / (float)count + epsilon;
    row.scale = variance == 0 ? 0 : 1 / sqrtf(variance);
    return row;
}

// In both of these, the result may take the place of an operand.
static inline void frl_row_standardize(float *y, const float *x, int64_t count, float epsilon) {
    const frl_row_moments row = frl_row_moments_of(x, count, epsilon);
    for (int64_t i = 0; i < count; i += LANES)
        vector_store(y + i, row.scale * frl_row_distance(row, x + i, count - i), count - i);
}

static inline void frl_row_standardize_back(float *dx, const float *dy, const float *x,
                                            int64_t count, float epsilon) {
    const frl_row_moments row = frl_row_moments_of(x, count, epsilon);
    vector products = {0};
    for (int64_t i = 0; i < count; i += LANES)
        products += vector_load(dy + i, count - i) * frl_row_distance(row, x + i, count - i);
    const float mean = frl_row_sum(dy, count) / (float)count;
    const float slope = vector_sum(products) * row.scale * row.scale / (float)count;
    for (int64_t i = 0; i < count; i += LANES) {
        vector own = vector_load(dy + i, count - i) - mean;
        vector_store(dx + i, row.scale * (own - slope * frl_row_distance(row, x + i, count - i)),
                     count - i);
    }
}

#endif
