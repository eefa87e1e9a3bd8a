// All that the kernels know of an instruction set. Arithmetic and comparisons are the compiler's
// vector operators; this adds what they lack. The build defines FRL_ISA and one FRL_ISA_* flag.
#ifndef FRL_BACKEND_CPU_KERNELS_VECTOR_H
#define FRL_BACKEND_CPU_KERNELS_VECTOR_H

#include "backend/cpu/real.h"
#include "base/common.h"

#include <math.h>
#include <string.h>

#if defined(FRL_ISA_AVX512)
#include <immintrin.h>
enum { VECTOR_BYTES = 64, VECTOR_REGISTERS = 32 };
#elif defined(FRL_ISA_AVX2)
#include <immintrin.h>
enum { VECTOR_BYTES = 32, VECTOR_REGISTERS = 16 };
#elif defined(FRL_ISA_NEON)
#include <arm_neon.h>
enum { VECTOR_BYTES = 16, VECTOR_REGISTERS = 32 };
#elif defined(FRL_ISA_PORTABLE) // AVX-512's shape in plain C, to test it on any processor.
enum { VECTOR_BYTES = 64, VECTOR_REGISTERS = 32 };
#else
enum { VECTOR_BYTES = 16, VECTOR_REGISTERS = 16 };
#endif

enum { LANES = VECTOR_BYTES / sizeof(real) };

// A name that the linker sees needs a copy for each instruction set: frl_avx2_NAME.
#define FRL_PER_ISA(name) FRL_JOIN(FRL_ISA, name)
#define FRL_JOIN(isa, name) FRL_PASTE(isa, name)
#define FRL_PASTE(isa, name) frl_##isa##_##name

// For a function that is fast only once its callers' constants have reached it.
#define FRL_INLINE static inline __attribute__((always_inline))

// For one that needs every register, and would lose them to the variables of its caller's loops.
#define FRL_APART static __attribute__((noinline))

#ifdef FRL_FLOAT64
typedef int64_t vector_lane;
#else
typedef int32_t vector_lane;
#endif

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef vector_lane vector_mask __attribute__((vector_size(VECTOR_BYTES))); // From a comparison.

FRL_INLINE vector vector_all(real value) {
    return value - (vector){0};
}

// 0, 1, 2...
FRL_INLINE vector_mask vector_lane_numbers(void) {
    static const vector_lane numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vector_mask result;
    memcpy(&result, numbers, sizeof result);
    return result;
}

FRL_INLINE vector vector_select(vector_mask mask, vector yes, vector no) {
    return (vector)((mask & (vector_mask)yes) | (~mask & (vector_mask)no));
}

// Zero where the mask is not set, whatever x holds there.
FRL_INLINE vector vector_keep(vector_mask mask, vector x) {
    return (vector)(mask & (vector_mask)x);
}

FRL_INLINE vector_mask vector_is_nan(vector x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

#ifdef FRL_FLOAT64
#include "backend/cpu/kernels/vector_float64.h"
#else
#include "backend/cpu/kernels/vector_float32.h"
#endif

#endif
