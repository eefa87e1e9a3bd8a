// Activation functions and their slopes on vectors, good to a few units in the last place. NaN in
// gives NaN out.
#ifndef FRL_BACKEND_CPU_KERNELS_FUNCTIONS_H
#define FRL_BACKEND_CPU_KERNELS_FUNCTIONS_H

#include "backend/cpu/kernels/vector.h"
#include "op/ops.h"

FRL_INLINE vector vector_negative_magnitude(vector x) {
    return (vector)((vector_bits)x | 0x80000000U);
}

FRL_INLINE vector vector_relu(vector x) {
    return vector_at_least(x, vector_all(0));
}

FRL_INLINE vector vector_clip(vector x, float lowest, float highest) {
    return -vector_at_least(-vector_at_least(x, vector_all(lowest)), vector_all(-highest));
}

// The gradient of a maximum: where x is the largest, takes what is left of dy and leaves zero.
FRL_INLINE vector vector_claim(vector *dy, vector x, vector largest) {
    vector_mask wins = (x == largest) | vector_is_nan(x);
    vector claimed = vector_keep(wins, *dy);
    *dy = vector_keep(~wins, *dy);
    return claimed;
}

// The highest power comes first.
FRL_INLINE vector vector_polynomial(vector x, const float *coefficients, int count) {
    vector sum = vector_all(coefficients[0]);
#pragma GCC unroll 8
    for (int i = 1; i < count; i++) sum = vector_multiply_add(sum, x, vector_all(coefficients[i]));
    return sum;
}

// For x <= 0, exp(x) = power * (1 + excess), where `power` is one of two, or 0 below 2^-126.
typedef struct {
    vector power, excess;
} vector_exponential;

FRL_INLINE vector_exponential vector_split_exp(vector x) {
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it, with the bias, in the low bits.
    const float rounder = 0x1.8p23F + 127, ln2_high = 0x1.62e4p-1F, ln2_low = 0x1.7f7d1cp-20F;
    static const float taylor[] = {1 / 5040.F, 1 / 720.F, 1 / 120.F, 1 / 24.F, 1 / 6.F, 1 / 2.F};
    x = vector_at_least(x, vector_all(-88));
    vector rounded = vector_multiply_add(x, vector_all((float)M_LOG2E), vector_all(rounder));
    vector rest = vector_multiply_add(rounded - rounder, vector_all(-ln2_high), x);
    rest = vector_multiply_add(rounded - rounder, vector_all(-ln2_low), rest);
    return (vector_exponential){
        (vector)((vector_bits)rounded << 23),
        vector_multiply_add(rest * rest, vector_polynomial(rest, taylor, FRL_COUNT(taylor)), rest)};
}

// These two are for x <= 0, to which every use can be brought, so that nothing overflows.
FRL_INLINE vector vector_exp(vector x) {
    vector_exponential e = vector_split_exp(x);
    return vector_multiply_add(e.power, e.excess, e.power);
}

FRL_INLINE vector vector_exp_minus_one(vector x) {
    vector_exponential e = vector_split_exp(x);
    return vector_multiply_add(e.power, e.excess, e.power - 1);
}

FRL_INLINE vector vector_sigmoid(vector x) {
    vector small = vector_exp(vector_negative_magnitude(x));
    return vector_select(x < 0, small, vector_all(1)) / (1 + small);
}

FRL_INLINE vector vector_tanh(vector x) {
    vector e = vector_exp_minus_one(vector_negative_magnitude(x + x));
    vector_bits magnitude = (vector_bits)(e / (2 + e)) & 0x7FFFFFFFU;
    return (vector)(magnitude | ((vector_bits)x & 0x80000000U));
}

// max(x, 0) + log(1 + u), for u = exp(-|x|). The logarithm is 2 atanh(u / (2 + u)), as a series.
FRL_INLINE vector vector_softplus(vector x) {
    static const float series[] = {2 / 15.F, 2 / 13.F, 2 / 11.F, 2 / 9.F,
                                   2 / 7.F,  2 / 5.F,  2 / 3.F,  2};
    vector u = vector_exp(vector_negative_magnitude(x)), s = u / (2 + u);
    return vector_multiply_add(s, vector_polynomial(s * s, series, FRL_COUNT(series)),
                               vector_relu(x));
}

// The normal distribution function, to 1e-7: Abramowitz and Stegun, formula 7.1.26.
FRL_INLINE vector vector_normal_probability(vector x) {
    static const float fit[] = {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F,
                                0.254829592F};
    vector t = 1 / (1 - (float)(0.3275911 * M_SQRT1_2) * vector_negative_magnitude(x));
    vector tail = 0.5F * t * vector_polynomial(t, fit, FRL_COUNT(fit)) * vector_exp(-0.5F * x * x);
    return vector_select(x < 0, tail, 1 - tail);
}

#define frl_rare_activation FRL_PER_ISA(rare_activation)
#define frl_rare_activation_gradient FRL_PER_ISA(rare_activation_gradient)

// The activations that the two below do not inline. `saved` is the output or the input, as
// frl_activation says.
vector frl_rare_activation(frl_activation activation, vector x);
vector frl_rare_activation_gradient(frl_activation activation, vector dy, vector saved);

FRL_INLINE vector vector_activate(frl_activation activation, vector x) {
    switch (activation) {
    case FRL_RELU: return vector_relu(x);
    case FRL_RELU6: return vector_clip(x, 0, 6);
    case FRL_SIGMOID: return vector_sigmoid(x);
    case FRL_TANH: return vector_tanh(x);
    default: return frl_rare_activation(activation, x);
    }
}

FRL_INLINE vector vector_activate_gradient(frl_activation activation, vector dy, vector saved) {
    switch (activation) {
    case FRL_RELU: return vector_keep(saved > 0, dy);
    case FRL_RELU6: return vector_keep((saved > 0) & (saved < 6), dy);
    case FRL_SIGMOID: return dy * saved * (1 - saved);
    case FRL_TANH: return dy * (1 - saved * saved);
    default: return frl_rare_activation_gradient(activation, dy, saved);
    }
}

#endif
