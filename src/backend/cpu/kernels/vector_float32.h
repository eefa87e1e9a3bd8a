// The part of vector.h that depends on the instruction set, for float32.
#ifndef FRL_BACKEND_CPU_KERNELS_VECTOR_FLOAT32_H
#define FRL_BACKEND_CPU_KERNELS_VECTOR_FLOAT32_H

typedef uint32_t vector_bits __attribute__((vector_size(VECTOR_BYTES)));

// Loads and stores touch only the first `count` lanes, or all if it is LANES or more, so a loop
// needs no scalar remainder. The other lanes load as zero. Nothing needs to be aligned.
FRL_INLINE vector vector_load(const float *from, int64_t count) {
    vector result = {0};
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(&result, from, sizeof result);
        return result;
    }
#if defined(FRL_ISA_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif defined(FRL_ISA_AVX2)
    return _mm256_maskload_ps(from, (__m256i)(vector_lane_numbers() < (int32_t)count));
#elif defined(FRL_ISA_PORTABLE)
    memcpy(&result, from, (size_t)count * sizeof *from);
    return result;
#else
    return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0};
#endif
}

FRL_INLINE void vector_store(float *to, vector x, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &x, sizeof x);
        return;
    }
#if defined(FRL_ISA_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), x);
#elif defined(FRL_ISA_AVX2)
    _mm256_maskstore_ps(to, (__m256i)(vector_lane_numbers() < (int32_t)count), x);
#elif defined(FRL_ISA_PORTABLE)
    memcpy(to, &x, (size_t)count * sizeof *to);
#else
    to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
#endif
}

// a * b + c.
FRL_INLINE vector vector_multiply_add(vector a, vector b, vector c) {
#if defined(FRL_ISA_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(FRL_ISA_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(FRL_ISA_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

// The larger of the two, or NaN if x is. The bound should be a number.
FRL_INLINE vector vector_at_least(vector x, vector bound) {
#if defined(FRL_ISA_AVX512)
    return _mm512_max_ps(bound, x);
#elif defined(FRL_ISA_AVX2)
    return _mm256_max_ps(bound, x);
#elif defined(FRL_ISA_NEON)
    return vmaxq_f32(bound, x);
#else
    return vector_select(x < bound, bound, x);
#endif
}

// The larger of the two, or NaN if either is.
FRL_INLINE vector vector_maximum(vector a, vector b) {
    return vector_select(vector_is_nan(b), b, vector_at_least(a, b));
}

FRL_INLINE vector vector_square_root(vector x) {
#if defined(FRL_ISA_AVX512)
    return _mm512_sqrt_ps(x);
#elif defined(FRL_ISA_AVX2)
    return _mm256_sqrt_ps(x);
#elif defined(FRL_ISA_NEON)
    return vsqrtq_f32(x);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrtf(x[lane]);
    return x;
#endif
}

FRL_INLINE float vector_sum(vector x) {
#if defined(FRL_ISA_AVX512)
    return _mm512_reduce_add_ps(x);
#elif defined(FRL_ISA_AVX2)
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    return (half[0] + half[1]) + (half[2] + half[3]);
#else
    for (int lane = LANES - 1; lane >= 4; lane--) x[lane - 4] += x[lane];
    return (x[0] + x[1]) + (x[2] + x[3]);
#endif
}

// The largest lane, if none is NaN.
FRL_INLINE float vector_largest(vector x) {
#if defined(FRL_ISA_AVX512)
    return _mm512_reduce_max_ps(x);
#else
    float largest = x[0];
    for (int lane = 1; lane < LANES; lane++) largest = x[lane] > largest ? x[lane] : largest;
    return largest;
#endif
}

// A quad is four lanes. Quad q comes from `from + q * stride`.
FRL_INLINE vector vector_load_quads(const float *from, int64_t stride) {
#if defined(FRL_ISA_AVX512)
    __m256 low = _mm256_set_m128(_mm_loadu_ps(from + stride), _mm_loadu_ps(from));
    __m256 high = _mm256_set_m128(_mm_loadu_ps(from + 3 * stride), _mm_loadu_ps(from + 2 * stride));
    return _mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1);
#elif defined(FRL_ISA_AVX2)
    return _mm256_set_m128(_mm_loadu_ps(from + stride), _mm_loadu_ps(from));
#else
    float lanes[LANES];
    for (int64_t quad = 0; quad < LANES / 4; quad++)
        memcpy(lanes + 4 * quad, from + quad * stride, 4 * sizeof *from);
    return vector_load(lanes, LANES);
#endif
}

// In each quad, interleaves the low halves of a and b into out[0], and the high ones into out[1].
FRL_INLINE void vector_interleave(vector out[2], vector a, vector b) {
#if defined(FRL_ISA_AVX512)
    out[0] = _mm512_unpacklo_ps(a, b);
    out[1] = _mm512_unpackhi_ps(a, b);
#elif defined(FRL_ISA_AVX2)
    out[0] = _mm256_unpacklo_ps(a, b);
    out[1] = _mm256_unpackhi_ps(a, b);
#elif defined(FRL_ISA_PORTABLE)
    for (int lane = 0; lane < LANES; lane++)
        for (int half = 0; half < 2; half++)
            out[half][lane] = (lane % 2 ? b : a)[lane / 4 * 4 + 2 * half + lane % 4 / 2];
#else
    out[0] = (vector){a[0], b[0], a[1], b[1]};
    out[1] = (vector){a[2], b[2], a[3], b[3]};
#endif
}

#endif
