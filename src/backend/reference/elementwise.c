#include "backend/reference/reference.h"

#include "base/random.h"

#include <math.h>

static double combine(frl_binary_function function, double a, double b) {
    switch (function) {
    case FRL_ADD: return a + b;
    case FRL_SUBTRACT: return a - b;
    case FRL_MULTIPLY: return a * b;
    case FRL_DIVIDE: return a / b;
    case FRL_LARGER: return a > b || isnan(a) ? a : b;
    case FRL_SMALLER: return a < b || isnan(a) ? a : b;
    case FRL_GREATER: return a > b;
    case FRL_KEEP: return b != 0 ? a : 0;
    case FRL_RATIO: return b == 0 ? 0 : a / b;
    case FRL_SIGMOID_CROSS_ENTROPY: return frl_reference_activation(FRL_SOFTPLUS, a) - a * b;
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
