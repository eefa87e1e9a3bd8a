#include "backend/reference/reference.h"

#include "base/random.h"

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

static double combine(frl_binary_function function, double a, double b) {
    switch (function) {
    case FRL_ADD: return a + b;
    case FRL_SUBTRACT: return a - b;
    case FRL_MULTIPLY: return a * b;
    case FRL_RATIO: return b == 0 ? 0 : a / b;
    case FRL_SIGMOID_CROSS_ENTROPY: return softplus(a) - a * b;
    }
    return NAN;
}

void frl_reference_binary(const frl_operands *operands) {
    const frl_binary_attributes *binary = operands->call->attributes;
    const ferrule_shape *shape = frl_output_shape(operands);
    int64_t a_strides[FERRULE_MAX_RANK], b_strides[FERRULE_MAX_RANK];
    frl_shape_broadcast_strides(a_strides, frl_input_shape(operands, 0), shape->rank);
    frl_shape_broadcast_strides(b_strides, frl_input_shape(operands, 1), shape->rank);
    for (int64_t i = 0, count = frl_shape_count(shape); i < count; i++) {
        int64_t a = 0, b = 0, rest = i;
        for (int axis = shape->rank - 1; axis >= 0; rest /= shape->sizes[axis--]) {
            a += rest % shape->sizes[axis] * a_strides[axis];
            b += rest % shape->sizes[axis] * b_strides[axis];
        }
        operands->out[0][i] = combine(binary->function, operands->in[0][a], operands->in[1][b]);
    }
}

void frl_reference_affine(const frl_operands *operands) {
    const frl_affine_attributes *affine = operands->call->attributes;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = affine->factor * operands->in[0][i] + affine->shift;
}

void frl_reference_fill(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = ((const frl_fill_attributes *)operands->call->attributes)->value;
}

double frl_reference_activation(frl_activation activation, double x) {
    switch (activation) {
    case FRL_RELU: return x < 0 ? 0 : x;
    case FRL_LEAKY_RELU: return x < 0 ? FRL_LEAKY_SLOPE * x : x;
    case FRL_ELU: return x < 0 ? expm1(x) : x;
    case FRL_SIGMOID: return sigmoid(x);
    case FRL_TANH: return tanh(x);
    case FRL_HARD_SIGMOID: return x < -3 ? 0 : x > 3 ? 1 : x / 6 + 0.5;
    case FRL_GELU: return x * normal_probability(x);
    case FRL_SILU: return x * sigmoid(x);
    case FRL_SOFTPLUS: return softplus(x);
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
    case FRL_GELU: return dy * (normal_probability(x) + x * exp(-x * x / 2) / sqrt(2 * M_PI));
    case FRL_SILU: return dy * sigmoid(x) * (1 + x * sigmoid(-x));
    case FRL_SOFTPLUS: return dy * sigmoid(x);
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

void frl_reference_dropout(const frl_operands *operands) {
    const frl_dropout_attributes *dropout = operands->call->attributes;
    frl_folded x = frl_fold(frl_output_shape(operands), 0, 1);
    for (int64_t example = 0; example < x.middle; example++) {
        uint64_t key = frl_dropout_key(dropout, operands->call->inputs[1]->data, example);
        for (int64_t position = 0, i = example * x.inner; position < x.inner; position++, i++)
            if (frl_random_narrow(key, (uint32_t)position) >= frl_dropout_threshold(dropout))
                operands->out[0][i] = operands->in[0][i] / (1 - dropout->rate);
    }
}
