// The 16-bit floating-point types. They only store: all arithmetic is done on wider values.
#ifndef FRL_TENSOR_HALF_H
#define FRL_TENSOR_HALF_H

#include "base/common.h"

static inline bool frl_dtype_is_half(ferrule_dtype dtype) {
    return dtype == FERRULE_FLOAT16 || dtype == FERRULE_BFLOAT16;
}

// Exact.
float frl_half_widen(ferrule_dtype dtype, uint16_t bits);

// The nearest value, with ties to even, and infinity beyond the largest. It takes a double because
// going through a float would round twice. The floating-point mode does not matter.
uint16_t frl_half_narrow(ferrule_dtype dtype, double value);

#endif
