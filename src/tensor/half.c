#include "tensor/half.h"

#include <string.h>

enum { SIGN_BIT = 0x8000, DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };

float frl_half_widen(ferrule_dtype dtype, uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16; // A bfloat16 is the upper half of a float.
    if (dtype == FERRULE_FLOAT16) {
        uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
        if (exponent == 0) return (float)fraction * (bits & SIGN_BIT ? -0x1p-24F : 0x1p-24F);
        exponent = exponent == 31 ? 255 : exponent + (127 - 15);
        wide = (wide & UINT32_C(1) << 31) | exponent << 23 | fraction << 13;
    }
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
}

uint16_t frl_half_narrow(ferrule_dtype dtype, double value) {
    const int fraction_bits = dtype == FERRULE_FLOAT16 ? 10 : 7;
    const int64_t bias = (1 << (14 - fraction_bits)) - 1, infinity = (2 * bias + 1)
                                                                     << fraction_bits;
    const int64_t one = INT64_C(1) << DOUBLE_FRACTION_BITS;
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int64_t sign = bits < 0 ? SIGN_BIT : 0, magnitude = bits & INT64_MAX;
    if (magnitude > (2 * DOUBLE_BIAS + 1) * one)
        return (uint16_t)(sign | infinity | 1 << (fraction_bits - 1)); // A quiet NaN.

    // A subnormal has the smallest exponent, and so drops more bits.
    int64_t exponent = magnitude / one - DOUBLE_BIAS + bias;
    int64_t dropped = DOUBLE_FRACTION_BITS - fraction_bits + frl_max(1 - exponent, 0);
    if (dropped > DOUBLE_FRACTION_BITS + 1) return (uint16_t)sign;
    int64_t significand = one + magnitude % one;
    int64_t below_half = (INT64_C(1) << (dropped - 1)) - 1, is_odd = significand >> dropped & 1;
    int64_t kept = (significand + below_half + is_odd) >> dropped;

    // The leading bit of `kept`, and any carry out of it, add to the exponent.
    return (uint16_t)(sign | frl_min((frl_max(exponent - 1, 0) << fraction_bits) + kept, infinity));
}
