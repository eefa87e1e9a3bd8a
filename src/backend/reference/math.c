#include "backend/reference/reference.h"

#include "op/math.h"

#include <math.h>

static double apply(const frl_unary_attributes *unary, double x) {
    switch (unary->function) {
    case FRL_EXP: return exp(x);
    case FRL_LOG: return log(x);
    case FRL_ABSOLUTE: return fabs(x);
    case FRL_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case FRL_FLOOR: return floor(x);
    case FRL_SIN: return sin(x);
    case FRL_COS: return cos(x);
    case FRL_ATAN: return atan(x);
    case FRL_ERF: return erf(x);
    case FRL_POWER: return pow(x, unary->first);
    case FRL_CLIP: return x < unary->first ? unary->first : x > unary->second ? unary->second : x;
    }
    return NAN;
}

void frl_reference_unary(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = apply(operands->call->attributes, operands->in[0][i]);
}

void frl_reference_constant(const frl_operands *operands) {
    const frl_constant_attributes *constant = operands->call->attributes;
    for (int64_t i = 0, count = frl_shape_count(&constant->shape); i < count; i++)
        operands->out[0][i] = constant->values[i];
}

void frl_reference_positions(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = (double)i;
}

void frl_reference_random(const frl_operands *operands) {
    const frl_tensor *clock = operands->call->inputs[1];
    int64_t size = frl_fold(frl_output_shape(operands), 0, 1).inner;
    for (int64_t i = 0, count = frl_shape_count(frl_output_shape(operands)); i < count; i++)
        operands->out[0][i] = frl_random_draw(operands->call->attributes,
                                              clock ? clock->data : NULL, i / size, i % size);
}
