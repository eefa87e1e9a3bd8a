// The activation functions and their gradients, as backend/reference/activate.c defines them.
#ifndef FRL_CUDA_BODIES_ACTIVATIONS_H
#define FRL_CUDA_BODIES_ACTIVATIONS_H

#include "cuda/bodies/body.h"

// A cell has many uses for these two, and a copy at each would be slow to compile and to fetch.
#ifdef __CUDACC__
#define SHARED_BODY static __device__ __noinline__
#else
#define SHARED_BODY static
#endif

BODY real sigmoid(real x) {
    return 1 / (1 + exp(-x));
}

BODY real softplus(real x) {
    return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
}

BODY real normal_probability(real x) {
    return erfc(-x * (real)M_SQRT1_2) / 2;
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which loses no digits where it is small.
BODY real gelu_tanh_argument(real x) {
    return 2 * (real)FRL_GELU_TANH_GAIN * (x + (real)FRL_GELU_TANH_CUBIC * x * x * x);
}

BODY real rational_divisor(real u) {
    return 1 + u + u * u + (real)FRL_RATIONAL_TANH_QUARTIC * u * u * u * u;
}

BODY real silu_slope(real x) {
    return sigmoid(x) * (1 + x * sigmoid(-x));
}

SHARED_BODY real activation_of(frl_activation activation, real x) {
    switch (activation) {
    case FRL_RELU: return x < 0 ? 0 : x;
    case FRL_LEAKY_RELU: return x < 0 ? (real)FRL_LEAKY_SLOPE * x : x;
    case FRL_ELU: return x < 0 ? expm1(x) : x;
    case FRL_SIGMOID: return sigmoid(x);
    case FRL_TANH: return tanh(x);
    case FRL_HARD_SIGMOID: return clip((x + 3) / 6, 0, 1);
    case FRL_DL4J_HARD_SIGMOID: return clip((2 * x + 5) / 10, 0, 1);
    case FRL_HARD_TANH: return clip(x, -1, 1);
    case FRL_RELU6: return clip(x, 0, 6);
    case FRL_THRESHOLDED_RELU: return x <= 1 ? 0 : x;
    case FRL_SELU: return (real)FRL_SELU_SCALE * (x < 0 ? (real)FRL_SELU_ALPHA * expm1(x) : x);
    case FRL_RECTIFIED_TANH: return x < 0 ? 0 : tanh(x);
    case FRL_SOFTSIGN: return x / (1 + fabs(x));
    case FRL_GELU: return x * normal_probability(x);
    case FRL_SILU: return x * sigmoid(x);
    case FRL_SOFTPLUS: return softplus(x);
    case FRL_GELU_SIGMOID: return x * sigmoid((real)FRL_GELU_SIGMOID_GAIN * x);
    case FRL_GELU_TANH: return x * sigmoid(gelu_tanh_argument(x));
    case FRL_HARD_SWISH: return x * clip((x + 3) / 6, 0, 1);
    case FRL_MISH: return x * tanh(softplus(x));
    case FRL_CUBE: return x * x * x;
    case FRL_RATIONAL_TANH:
        return copysign((real)FRL_RATIONAL_TANH_SCALE * (1 - 1 / rational_divisor(fabs(x) * 2 / 3)),
                        x);
    default: return x;
    }
}

// For the activations whose slope follows from their input.
BODY real gradient_by_input(frl_activation activation, real dy, real x) {
    switch (activation) {
    case FRL_GELU:
        return dy *
               (normal_probability(x) + x * exp(-x * x / 2) * (real)(M_2_SQRTPI * M_SQRT1_2 / 2));
    case FRL_SILU: return dy * silu_slope(x);
    case FRL_SOFTPLUS: return dy * sigmoid(x);
    case FRL_GELU_SIGMOID: return dy * silu_slope((real)FRL_GELU_SIGMOID_GAIN * x);
    case FRL_GELU_TANH: {
        real u = gelu_tanh_argument(x);
        real rise = 2 * (real)FRL_GELU_TANH_GAIN * (1 + 3 * (real)FRL_GELU_TANH_CUBIC * x * x);
        return dy * sigmoid(u) * (1 + x * sigmoid(-u) * rise);
    }
    case FRL_HARD_SWISH: return x <= -3 ? 0 : x >= 3 ? dy : dy * (2 * x + 3) / 6;
    case FRL_MISH: {
        real y = tanh(softplus(x));
        return dy * (y + x * (1 - y * y) * sigmoid(x));
    }
    case FRL_CUBE: return dy * 3 * x * x;
    case FRL_RATIONAL_TANH: {
        real u = fabs(x) * 2 / 3, divisor = rational_divisor(u);
        real rise = 1 + 2 * u + 4 * (real)FRL_RATIONAL_TANH_QUARTIC * u * u * u;
        return dy * (real)(FRL_RATIONAL_TANH_SCALE * 2 / 3) * rise / divisor / divisor;
    }
    default: return dy;
    }
}

// `y` is the output or the input, as frl_activation says.
SHARED_BODY real gradient_of(frl_activation activation, real dy, real y) {
    switch (activation) {
    case FRL_THRESHOLDED_RELU:
    case FRL_RELU: return y > 0 ? dy : 0;
    case FRL_LEAKY_RELU: return y > 0 ? dy : dy * (real)FRL_LEAKY_SLOPE;
    case FRL_ELU: return y > 0 ? dy : dy * (y + 1);
    case FRL_SIGMOID: return dy * y * (1 - y);
    case FRL_TANH: return dy * (1 - y * y);
    case FRL_HARD_SIGMOID: return y > 0 && y < 1 ? dy / 6 : 0;
    case FRL_DL4J_HARD_SIGMOID: return y > 0 && y < 1 ? dy / 5 : 0;
    case FRL_HARD_TANH: return y > -1 && y < 1 ? dy : 0;
    case FRL_RELU6: return y > 0 && y < 6 ? dy : 0;
    case FRL_SELU:
        return dy * (y > 0 ? (real)FRL_SELU_SCALE : y + (real)(FRL_SELU_SCALE * FRL_SELU_ALPHA));
    case FRL_RECTIFIED_TANH: return y > 0 ? dy * (1 - y * y) : 0;
    case FRL_SOFTSIGN: return dy * (1 - fabs(y)) * (1 - fabs(y));
    default: return gradient_by_input(activation, dy, y);
    }
}

#endif
