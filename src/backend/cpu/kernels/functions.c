#include "backend/cpu/kernels/functions.h"

static const float selu_scale = (float)FRL_SELU_SCALE,
                   selu_floor = (float)(FRL_SELU_SCALE * FRL_SELU_ALPHA);
static const float cubic = (float)FRL_GELU_TANH_CUBIC, quartic = (float)FRL_RATIONAL_TANH_QUARTIC;

FRL_INLINE vector magnitude(vector x) {
    return -vector_negative_magnitude(x);
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
FRL_INLINE vector gelu_tanh_argument(vector x) {
    return (float)(2 * FRL_GELU_TANH_GAIN) * (x + cubic * x * x * x);
}

// Far enough out to be level, and near enough for its fourth power to be squared.
FRL_INLINE vector rational_argument(vector x) {
    return vector_clip(magnitude(x) * (2 / 3.F), 0, 1e4F);
}

FRL_INLINE vector rational_excess(vector u) {
    return u + u * u + quartic * u * u * u * u;
}

vector frl_rare_activation(frl_activation activation, vector x) {
    switch (activation) {
    case FRL_LEAKY_RELU: return vector_select(x < 0, (float)FRL_LEAKY_SLOPE * x, x);
    case FRL_ELU: return vector_select(x < 0, vector_exp_minus_one(x), x);
    case FRL_HARD_SIGMOID: return vector_clip(x / 6 + 0.5F, 0, 1);
    case FRL_DL4J_HARD_SIGMOID: return vector_clip(x / 5 + 0.5F, 0, 1);
    case FRL_HARD_TANH: return vector_clip(x, -1, 1);
    case FRL_THRESHOLDED_RELU: return vector_keep(~(x <= 1), x);
    case FRL_SELU:
        return vector_select(x < 0, selu_floor * vector_exp_minus_one(x), selu_scale * x);
    case FRL_RECTIFIED_TANH: return vector_tanh(vector_relu(x));
    case FRL_SOFTSIGN: return x / (1 + magnitude(x));
    case FRL_GELU: return x * vector_normal_probability(x);
    case FRL_SILU: return x * vector_sigmoid(x);
    case FRL_SOFTPLUS: return vector_softplus(x);
    case FRL_GELU_SIGMOID: return x * vector_sigmoid((float)FRL_GELU_SIGMOID_GAIN * x);
    case FRL_GELU_TANH: return x * vector_sigmoid(gelu_tanh_argument(x));
    case FRL_HARD_SWISH: return x * vector_clip(x / 6 + 0.5F, 0, 1);
    case FRL_MISH: return x * vector_tanh(vector_softplus(x));
    case FRL_CUBE: return x * x * x;
    case FRL_RATIONAL_TANH: {
        vector excess = rational_excess(rational_argument(x));
        vector y = (float)FRL_RATIONAL_TANH_SCALE * excess / (1 + excess);
        return vector_select(x < 0, -y, y);
    }
    default: return x;
    }
}

// Of x * sigmoid(u), given x times the slope of u.
FRL_INLINE vector gated_slope(vector u, vector x_times_slope) {
    return vector_sigmoid(u) * (1 + x_times_slope * vector_sigmoid(-u));
}

vector frl_rare_activation_gradient(frl_activation activation, vector dy, vector saved) {
    const float density_at_zero = (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
    vector y = saved, x = saved, u;
    switch (activation) {
    case FRL_LEAKY_RELU: return vector_select(y > 0, dy, (float)FRL_LEAKY_SLOPE * dy);
    case FRL_ELU: return vector_select(y > 0, dy, dy * (y + 1));
    case FRL_HARD_SIGMOID: return vector_keep((y > 0) & (y < 1), dy / 6);
    case FRL_DL4J_HARD_SIGMOID: return vector_keep((y > 0) & (y < 1), dy / 5);
    case FRL_HARD_TANH: return vector_keep((y > -1) & (y < 1), dy);
    case FRL_THRESHOLDED_RELU: return vector_keep(y > 0, dy);
    case FRL_SELU: return dy * vector_select(y > 0, vector_all(selu_scale), y + selu_floor);
    case FRL_RECTIFIED_TANH: return vector_keep(y > 0, dy * (1 - y * y));
    case FRL_SOFTSIGN: return dy * (1 - magnitude(y)) * (1 - magnitude(y));
    case FRL_GELU:
        return dy *
               (vector_normal_probability(x) + density_at_zero * x * vector_exp(-0.5F * x * x));
    case FRL_SILU: return dy * gated_slope(x, x);
    case FRL_SOFTPLUS: return dy * vector_sigmoid(x);
    case FRL_GELU_SIGMOID: u = (float)FRL_GELU_SIGMOID_GAIN * x; return dy * gated_slope(u, u);
    case FRL_GELU_TANH:
        x = vector_clip(x, -100, 100); // The slope is level out there, and the cube stays finite.
        return dy * gated_slope(gelu_tanh_argument(x),
                                (float)(2 * FRL_GELU_TANH_GAIN) * x * (1 + 3 * cubic * x * x));
    case FRL_HARD_SWISH:
        return vector_keep(~(x <= -3), vector_select(x >= 3, dy, dy * (x / 3 + 0.5F)));
    case FRL_MISH:
        y = vector_tanh(vector_softplus(x));
        return dy * (y + x * (1 - y * y) * vector_sigmoid(x));
    case FRL_CUBE: return dy * 3 * x * x;
    case FRL_RATIONAL_TANH:
        u = rational_argument(x);
        y = 1 + rational_excess(u);
        return dy * (float)(FRL_RATIONAL_TANH_SCALE * 2 / 3) *
               (1 + 2 * u + 4 * quartic * u * u * u) / (y * y);
    default: return dy;
    }
}
