// What every source file needs: the public basics and overflow-checked arithmetic.
#ifndef FRL_BASE_COMMON_H
#define FRL_BASE_COMMON_H

#include <ferrule/core.h>

#define FRL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// The room for the name of an input, layer, array or option, terminator included.
#define FRL_NAME_SIZE 128
#define FRL_PATH_SIZE 4096

// A cache line, and the widest vector. Every allocation and arena block starts on one.
#define FRL_ALIGNMENT 64

// A small function that a GPU's kernels call too.
#ifdef __CUDACC__
#define FRL_PORTABLE static inline __host__ __device__
#else
#define FRL_PORTABLE static inline
#endif

FRL_PORTABLE int64_t frl_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

FRL_PORTABLE int64_t frl_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

FRL_PORTABLE int64_t frl_clamp(int64_t value, int64_t lowest, int64_t highest) {
    return frl_max(lowest, frl_min(value, highest));
}

FRL_PORTABLE int64_t frl_divide_up(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline int64_t frl_round_up(int64_t value, int64_t multiple) {
    return frl_divide_up(value, multiple) * multiple;
}

// The checked forms return false on overflow.
static inline bool frl_checked_multiply(int64_t *out, int64_t a, int64_t b) {
    return !__builtin_mul_overflow(a, b, out);
}

static inline bool frl_checked_add(int64_t *out, int64_t a, int64_t b) {
    return !__builtin_add_overflow(a, b, out);
}

#endif
