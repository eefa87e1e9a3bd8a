// As much of vector_float32.h as products and the optimizer need, for float64.
#ifndef FRL_BACKEND_CPU_KERNELS_VECTOR_FLOAT64_H
#define FRL_BACKEND_CPU_KERNELS_VECTOR_FLOAT64_H

FRL_INLINE vector vector_load(const double *from, int64_t count) {
    vector result = {0};
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(&result, from, sizeof result);
        return result;
    }
#if defined(FRL_ISA_AVX2)
    return _mm256_maskload_pd(from, (__m256i)(vector_lane_numbers() < count));
#else
    return (vector){from[0]};
#endif
}

FRL_INLINE void vector_store(double *to, vector x, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        memcpy(to, &x, sizeof x);
        return;
    }
#if defined(FRL_ISA_AVX2)
    _mm256_maskstore_pd(to, (__m256i)(vector_lane_numbers() < count), x);
#else
    to[0] = x[0];
#endif
}

FRL_INLINE vector vector_multiply_add(vector a, vector b, vector c) {
#if defined(FRL_ISA_AVX2)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(FRL_ISA_NEON)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

FRL_INLINE vector vector_at_least(vector x, vector bound) {
    return vector_select(x < bound, bound, x);
}

FRL_INLINE vector vector_square_root(vector x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = sqrt(x[lane]);
    return x;
}

#endif
