#include "backend/reference/reference.h"

#include <math.h>

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return (x < 0 ? 0 : x) + log1p(exp(-fabs(x)));
}

static double normal_probability(double x) {
    return erfc(-x * M_SQRT1_2) / 2;
}

static double clip(double x, double lowest, double highest) {
    return x < lowest ? lowest : x > highest ? highest : x;
}

static double gelu_tanh_argument(double x) {
    return FRL_GELU_TANH_GAIN * (x + FRL_GELU_TANH_CUBIC * x * x * x);
}

// The rational tanh is scale * sign(x) * (1 - 1 / this), where u = 2 |x| / 3.
static double rational_divisor(double u) {
    return 1 + u + u * u + FRL_RATIONAL_TANH_QUARTIC * u * u * u * u;
}

static double rational_slope(double u) {
    return FRL_RATIONAL_TANH_SCALE * 2 / 3 *
           (1 + 2 * u + 4 * FRL_RATIONAL_TANH_QUARTIC * u * u * u) / pow(rational_divisor(u), 2);
}

double frl_reference_activation(frl_activation activation, double x) {
    switch (activation) {
    case FRL_RELU: return x < 0 ? 0 : x;
    case FRL_LEAKY_RELU: return x < 0 ? FRL_LEAKY_SLOPE * x : x;
    case FRL_ELU: return x < 0 ? expm1(x) : x;
    case FRL_SIGMOID: return sigmoid(x);
    case FRL_TANH: return tanh(x);
    case FRL_HARD_SIGMOID: return clip(x / 6 + 0.5, 0, 1);
    case FRL_DL4J_HARD_SIGMOID: return clip(x / 5 + 0.5, 0, 1);
    case FRL_HARD_TANH: return clip(x, -1, 1);
    case FRL_RELU6: return clip(x, 0, 6);
    case FRL_THRESHOLDED_RELU: return x <= 1 ? 0 : x;
    case FRL_SELU: return FRL_SELU_SCALE * (x < 0 ? FRL_SELU_ALPHA * expm1(x) : x);
    case FRL_RECTIFIED_TANH: return x < 0 ? 0 : tanh(x);
    case FRL_SOFTSIGN: return x / (1 + fabs(x));
    case FRL_GELU: return x * normal_probability(x);
    case FRL_SILU: return x * sigmoid(x);
    case FRL_SOFTPLUS: return softplus(x);
    case FRL_GELU_SIGMOID: return x * sigmoid(FRL_GELU_SIGMOID_GAIN * x);
    case FRL_GELU_TANH: return x * (1 + tanh(gelu_tanh_argument(x))) / 2;
    case FRL_HARD_SWISH: return x * clip(x / 6 + 0.5, 0, 1);
    case FRL_MISH: return x * tanh(softplus(x));
    case FRL_CUBE: return x * x * x;
    case FRL_RATIONAL_TANH:
        return copysign(FRL_RATIONAL_TANH_SCALE * (1 - 1 / rational_divisor(fabs(x) * 2 / 3)), x);
    default: return x;
    }
}

// `saved` is the output or the input, as frl_activation says.
static double backward(frl_activation activation, double dy, double saved) {
    double y = saved, x = saved;
    switch (activation) {
    case FRL_RELU: return y > 0 ? dy : 0;
    case FRL_LEAKY_RELU: return y > 0 ? dy : dy * FRL_LEAKY_SLOPE;
    case FRL_ELU: return y > 0 ? dy : dy * (y + 1);
    case FRL_SIGMOID: return dy * y * (1 - y);
    case FRL_TANH: return dy * (1 - y * y);
    case FRL_HARD_SIGMOID: return y > 0 && y < 1 ? dy / 6 : 0;
    case FRL_DL4J_HARD_SIGMOID: return y > 0 && y < 1 ? dy / 5 : 0;
    case FRL_HARD_TANH: return y > -1 && y < 1 ? dy : 0;
    case FRL_RELU6: return y > 0 && y < 6 ? dy : 0;
    case FRL_THRESHOLDED_RELU: return y > 0 ? dy : 0;
    case FRL_SELU: return dy * (y > 0 ? FRL_SELU_SCALE : y + FRL_SELU_SCALE * FRL_SELU_ALPHA);
    case FRL_RECTIFIED_TANH: return y > 0 ? dy * (1 - y * y) : 0;
    case FRL_SOFTSIGN: return dy * (1 - fabs(y)) * (1 - fabs(y));
    case FRL_GELU: return dy * (normal_probability(x) + x * exp(-x * x / 2) / sqrt(2 * M_PI));
    case FRL_SILU: return dy * sigmoid(x) * (1 + x * sigmoid(-x));
    case FRL_SOFTPLUS: return dy * sigmoid(x);
    case FRL_GELU_SIGMOID: return dy * frl_reference_slope(FRL_SILU, FRL_GELU_SIGMOID_GAIN * x);
    case FRL_GELU_TANH:
        y = tanh(gelu_tanh_argument(x));
        return dy *
               (1 + y +
                x * (1 - y * y) * FRL_GELU_TANH_GAIN * (1 + 3 * FRL_GELU_TANH_CUBIC * x * x)) /
               2;
    case FRL_HARD_SWISH: return x <= -3 ? 0 : x >= 3 ? dy : dy * (x / 3 + 0.5);
    case FRL_MISH: y = tanh(softplus(x)); return dy * (y + x * (1 - y * y) * sigmoid(x));
    case FRL_CUBE: return dy * 3 * x * x;
    case FRL_RATIONAL_TANH: return dy * rational_slope(fabs(x) * 2 / 3);
    default: return dy;
    }
}

double frl_reference_slope(frl_activation activation, double x) {
    return backward(activation, 1,
                    activation < FRL_GELU ? frl_reference_activation(activation, x) : x);
}

void frl_reference_activate(const frl_operands *operands) {
    const frl_activation *activation = operands->call->attributes;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = frl_reference_activation(*activation, operands->in[0][i]);
}

void frl_reference_activate_gradient(const frl_operands *operands) {
    const frl_activation *activation = operands->call->attributes;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = backward(*activation, operands->in[0][i], operands->in[1][i]);
}
