#include "layer/initializer.h"

#include "base/random.h"

#include <math.h>

_Static_assert(offsetof(frl_initializer, first) == offsetof(frl_distribution, first) &&
                   offsetof(frl_initializer, second) == offsetof(frl_distribution, second),
               "the distributions' fields serve both");

// Name, then the variance times the fan, the fan, and the distribution.
// clang-format off
#define SCALINGS(X) \
    X("glorot_uniform", 1, FRL_FAN_MEAN, FRL_UNIFORM) \
    X("glorot_normal", 1, FRL_FAN_MEAN, FRL_TRUNCATED_NORMAL) \
    X("he_uniform", 2, FRL_FAN_IN, FRL_UNIFORM) \
    X("he_normal", 2, FRL_FAN_IN, FRL_TRUNCATED_NORMAL) \
    X("lecun_uniform", 1, FRL_FAN_IN, FRL_UNIFORM) \
    X("lecun_normal", 1, FRL_FAN_IN, FRL_TRUNCATED_NORMAL) \
    X("dl4j_xavier", 1, FRL_FAN_MEAN, FRL_NORMAL) \
    X("dl4j_xavier_legacy", 1, FRL_FAN_CHANNELS, FRL_NORMAL) \
    X("dl4j_sigmoid_uniform", 16, FRL_FAN_MEAN, FRL_UNIFORM) \
    X("dl4j_normal", 1, FRL_FAN_IN, FRL_NORMAL) \
    X("dl4j_uniform", 1. / 3, FRL_FAN_IN, FRL_UNIFORM) \
    X("dl4j_lecun_uniform", 3, FRL_FAN_IN, FRL_UNIFORM) \
    X("dl4j_relu", 2, FRL_FAN_IN, FRL_NORMAL)
#define NAME(name, scale, fan, spread) {name},
#define SCALING(name, scale, fan, spread) {FRL_START_VARIANCE_SCALING, scale, 0, fan, spread},
// clang-format on

static const frl_choice fans[] = {{"fan_in", FRL_FAN_IN},
                                  {"fan_out", FRL_FAN_OUT},
                                  {"fan_avg", FRL_FAN_MEAN},
                                  {"channels", FRL_FAN_CHANNELS},
                                  {0}};
static const frl_choice spreads[] = {{"truncated_normal", FRL_TRUNCATED_NORMAL},
                                     {"untruncated_normal", FRL_NORMAL},
                                     {"uniform", FRL_UNIFORM},
                                     {0}};

static const frl_field gain_fields[] = {
    {FRL_NAMED_FIELD("gain", frl_initializer, first), FRL_REAL(-1e30, 1e30), "1"}, {0}};
static const frl_field scaling_fields[] = {
    {FRL_NAMED_FIELD("scale", frl_initializer, first), FRL_REAL(0, 1e30), "1"},
    {FRL_NAMED_FIELD("mode", frl_initializer, fan), FRL_CHOICE(fans), "fan_in"},
    {FRL_NAMED_FIELD("distribution", frl_initializer, spread), FRL_CHOICE(spreads),
     "truncated_normal"},
    {0},
};

static const frl_variant list[] = {{FRL_AUTO},
                                   FRL_DISTRIBUTION_VARIANTS,
                                   {"zeros"},
                                   {"ones"},
                                   {"random_uniform"},
                                   {"standard_normal"},
                                   {"identity", gain_fields},
                                   {"orthogonal", gain_fields},
                                   {"variance_scaling", scaling_fields},
                                   SCALINGS(NAME){0}};

const frl_variants frl_initializers = {"an initializer", list};

ferrule_status frl_initializer_check(const frl_initializer *initializer,
                                     const ferrule_shape *shape) {
    if (initializer->kind != FRL_START_IDENTITY) return FERRULE_OK;
    bool suits = shape->rank >= 2 && shape->sizes[shape->rank - 2] == frl_shape_channels(shape);
    for (int axis = 0; axis < shape->rank - 2; axis++) suits &= shape->sizes[axis] % 2 == 1;
    if (suits) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION,
                    "the initializer identity needs as many outputs as inputs, and a window of "
                    "odd size, but the shape is %s",
                    frl_shape_text(shape).chars);
}

static void draw_identity(const frl_tensor *to, double gain) {
    int64_t count = frl_tensor_count(to), side = frl_tensor_channels(to);
    int64_t centre = count / (side * side) / 2;
    frl_clear(to, 0, count);
    for (int64_t i = 0; i < side; i++) frl_set(to, (centre * side + i) * side + i, gain);
}

static double dot(const double *a, const double *b, int64_t count) {
    double sums[4] = {0}; // Several, so that each addition need not wait for the last.
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int lane = 0; lane < 4; lane++) sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++) sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

// Gram-Schmidt on normal draws: the rows, or the columns if they are fewer, become orthonormal.
static ferrule_status draw_orthogonal(const frl_tensor *to, double gain,
                                      const ferrule_context *context, uint64_t key) {
    int64_t rows = frl_shape_rows(&to->shape), columns = frl_shape_channels(&to->shape);
    int64_t count = frl_min(rows, columns), length = frl_max(rows, columns);
    double *vectors = frl_allocate_raw(context, count * length, sizeof *vectors);
    if (!vectors) return FERRULE_E_MEMORY;
    for (int64_t index = 0; index < count; index++) {
        double *own = vectors + index * length;
        for (int64_t i = 0; i < length; i++)
            own[i] = frl_random_normal(key, (uint64_t)(index * length + i));
        for (const double *other = vectors; other < own; other += length) {
            double shared = dot(own, other, length);
            for (int64_t i = 0; i < length; i++) own[i] -= shared * other[i];
        }
        double norm = sqrt(dot(own, own, length));
        for (int64_t i = 0; i < length; i++) {
            own[i] /= norm;
            frl_set(to, rows <= columns ? index * columns + i : i * columns + index, gain * own[i]);
        }
    }
    frl_release(context, vectors);
    return FERRULE_OK;
}

static double fan_of(frl_fan fan, const ferrule_shape *shape) {
    int64_t window = frl_shape_product(shape, 0, shape->rank - 2);
    int64_t in = frl_shape_rows(shape), out = window * frl_shape_channels(shape);
    switch (fan) {
    case FRL_FAN_IN: return (double)in;
    case FRL_FAN_OUT: return (double)out;
    case FRL_FAN_MEAN: return (double)(in + out) / 2;
    default: return (double)(in + out) / (double)window;
    }
}

// As in Keras, a normal that is cut is widened to make up for it.
static void draw_scaled(const frl_tensor *to, const frl_initializer *scaling, uint64_t key) {
    const double deviation_when_cut = 0.87962566103423978;
    double deviation = sqrt(scaling->first / fan_of(scaling->fan, &to->shape));
    frl_distribution unit = {scaling->spread, scaling->spread == FRL_UNIFORM ? -1 : 0, 1};
    for (int64_t i = 0, count = frl_tensor_count(to); i < count; i++) {
        double value = frl_distribution_draw(&unit, key, (uint64_t)i);
        if (unit.kind == FRL_UNIFORM) value *= sqrt(3);
        if (unit.kind == FRL_TRUNCATED_NORMAL) value /= deviation_when_cut;
        frl_set(to, i, deviation * value);
    }
}

static frl_distribution distribution_of(const frl_initializer *initializer) {
    switch (initializer->kind) {
    case FRL_START_ZEROS: return (frl_distribution){FRL_CONSTANT, 0};
    case FRL_START_ONES: return (frl_distribution){FRL_CONSTANT, 1};
    case FRL_START_RANDOM_UNIFORM: return (frl_distribution){FRL_UNIFORM, -0.05, 0.05};
    case FRL_START_STANDARD_NORMAL: return (frl_distribution){FRL_NORMAL, 0, 1};
    default:
        return (frl_distribution){(frl_distribution_kind)initializer->kind, initializer->first,
                                  initializer->second};
    }
}

ferrule_status frl_initializer_draw(const frl_tensor *to, const frl_initializer *initializer,
                                    const ferrule_context *context, uint64_t key) {
    static const frl_initializer scalings[] = {SCALINGS(SCALING)};
    int kind = initializer->kind;
    int64_t count = frl_tensor_count(to);
    if (kind == FRL_START_ORTHOGONAL) return draw_orthogonal(to, initializer->first, context, key);
    if (kind >= FRL_START_GLOROT_UNIFORM) initializer = &scalings[kind - FRL_START_GLOROT_UNIFORM];
    if (kind >= FRL_START_VARIANCE_SCALING) {
        draw_scaled(to, initializer, key);
    } else if (kind == FRL_START_IDENTITY) {
        draw_identity(to, initializer->first);
    } else if (kind == FRL_START_FORGET_BIAS) {
        for (int64_t i = 0; i < count; i++) frl_set(to, i, 4 * i / count == 1);
    } else {
        frl_distribution from = distribution_of(initializer);
        for (int64_t i = 0; i < count; i++)
            frl_set(to, i, frl_distribution_draw(&from, key, (uint64_t)i));
    }
    return FERRULE_OK;
}
