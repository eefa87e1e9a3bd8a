#include "op/math.h"
#include "backend/cpu/kernels/functions.h"
#include "backend/cpu/kernels/kernels.h"
#include "op/sizes.h"

static float of_lane(const frl_unary_attributes *unary, float x) {
    switch (unary->function) {
    case FRL_EXP: return expf(x);
    case FRL_LOG: return logf(x);
    case FRL_FLOOR: return floorf(x);
    case FRL_SIN: return sinf(x);
    case FRL_COS: return cosf(x);
    case FRL_ATAN: return atanf(x);
    case FRL_ERF: return erff(x);
    default: return powf(x, (float)unary->first);
    }
}

// The rarer functions go through the C library, a lane at a time.
static vector by_lanes(const frl_unary_attributes *unary, vector x) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = of_lane(unary, x[lane]);
    return x;
}

FRL_INLINE vector raise(const frl_unary_attributes *unary, vector x) {
    if (unary->first == 2) return x * x;
    if (unary->first == -1) return 1 / x;
    if (unary->first == 0.5) return vector_square_root(x);
    if (unary->first == -0.5) return 1 / vector_square_root(x);
    return by_lanes(unary, x);
}

FRL_INLINE vector apply(const frl_unary_attributes *unary, vector x) {
    switch (unary->function) {
    case FRL_ABSOLUTE: return -vector_negative_magnitude(x);
    case FRL_SIGN:
        return vector_select(x > 0, vector_all(1), vector_select(x < 0, vector_all(-1), x));
    case FRL_POWER: return raise(unary, x);
    case FRL_CLIP: return vector_clip(x, (float)unary->first, (float)unary->second);
    default: return by_lanes(unary, x);
    }
}

static void unary_range(const frl_call *call, int64_t first, int64_t end) {
    const frl_unary_attributes unary = *(const frl_unary_attributes *)call->attributes;
    const float *x = frl_input(call, 0);
    float *y = frl_output(call, 0);
    for (int64_t i = first; i < end; i += LANES)
        vector_store(y + i, apply(&unary, vector_load(x + i, end - i)), end - i);
}

static void unary(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 2, unary_range);
}

static void constant(const frl_call *call) {
    const frl_constant_attributes *attributes = call->attributes;
    frl_convert(FERRULE_FLOAT32, frl_output(call, 0), FERRULE_FLOAT64, attributes->values,
                frl_shape_count(&attributes->shape));
}

static void positions(const frl_call *call) {
    for (int64_t i = 0, count = frl_tensor_count(call->outputs[0]); i < count; i++)
        frl_output(call, 0)[i] = (float)i;
}

static void random_range(const frl_call *call, int64_t first, int64_t end) {
    const int64_t *clock = call->inputs[1] ? call->inputs[1]->data : NULL;
    const int64_t size = frl_fold(&call->outputs[0]->shape, 0, 1).inner;
    for (int64_t i = first; i < end; i++)
        frl_output(call, 0)[i] =
            (float)frl_random_draw(call->attributes, clock, i / size, i % size);
}

static void draw(const frl_call *call) {
    frl_for_ranges(call, frl_tensor_count(call->outputs[0]), 32, random_range);
}

const frl_kernel FRL_KERNELS(math)[] = {{&frl_op_unary, unary},
                                        {&frl_op_constant, constant},
                                        {&frl_op_positions, positions},
                                        {&frl_op_random, draw},
                                        {0}};
