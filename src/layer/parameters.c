#include "layer/parameters.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

const frl_choice frl_initializers[] = {
    {"glorot_uniform", FRL_GLOROT_UNIFORM},
    {"glorot_normal", FRL_GLOROT_NORMAL},
    {"he_uniform", FRL_HE_UNIFORM},
    {"he_normal", FRL_HE_NORMAL},
    {"orthogonal", FRL_ORTHOGONAL},
    {"random_uniform", FRL_RANDOM_UNIFORM},
    {"standard_normal", FRL_STANDARD_NORMAL},
    {"zeros", FRL_ZEROS},
    {"ones", FRL_ONES},
    {0},
};

ferrule_status frl_parameters_add(frl_parameters *table, const ferrule_context *context,
                                  const frl_parameter *parameter) {
    ferrule_status status = frl_shape_check(&parameter->shape, false);
    if (!status)
        status = frl_reserve(context, &table->items, &table->capacity, table->count + 1,
                             sizeof *parameter);
    if (status) return status;
    int64_t *total = parameter->trainable ? &table->trainable_elements : &table->statistic_elements;
    table->items[table->count] = *parameter;
    table->items[table->count++].offset = *total;
    *total += frl_shape_count(&parameter->shape);
    return FERRULE_OK;
}

const frl_parameter *frl_parameters_find(const frl_parameters *table, const char *name) {
    for (int64_t i = 0; i < table->count; i++)
        if (strcmp(table->items[i].name, name) == 0) return &table->items[i];
    return NULL;
}

// Of variance 1. As in Keras, a normal is cut at two deviations, then widened to make up for it.
static double draw(bool normal, uint64_t key, uint64_t position) {
    if (!normal) return (2 * frl_random_uniform(key, position) - 1) * sqrt(3);
    const double deviation_when_cut = 0.87962566103423978;
    for (uint64_t attempt = 0;; attempt++) {
        double value = frl_random_normal(frl_random_bits(key, position), attempt);
        if (fabs(value) <= 2) return value / deviation_when_cut;
    }
}

// Weights are [window..., inputs, outputs].
static double deviation(const frl_parameter *parameter) {
    const ferrule_shape *shape = &parameter->shape;
    int64_t fan_in = frl_shape_rows(shape);
    int64_t fan_out = frl_shape_product(shape, 0, shape->rank - 2) * frl_shape_channels(shape);
    bool he = parameter->initializer == FRL_HE_UNIFORM || parameter->initializer == FRL_HE_NORMAL;
    return sqrt(2 / (double)(he ? fan_in : fan_in + fan_out));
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
static ferrule_status draw_orthogonal(const frl_tensor *to, const ferrule_context *context,
                                      uint64_t key) {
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
            frl_set(to, rows <= columns ? index * columns + i : i * columns + index, own[i]);
        }
    }
    frl_release(context, vectors);
    return FERRULE_OK;
}

static void draw_each(const frl_tensor *to, const frl_parameter *item, uint64_t key) {
    frl_initializer kind = item->initializer;
    bool normal = kind == FRL_GLOROT_NORMAL || kind == FRL_HE_NORMAL;
    double scale = deviation(item);
    for (int64_t i = 0, count = frl_tensor_count(to); i < count; i++) {
        switch (kind) {
        case FRL_ZEROS: frl_set(to, i, 0); break;
        case FRL_ONES: frl_set(to, i, 1); break;
        case FRL_FORGET_BIAS: frl_set(to, i, 4 * i / count == 1); break;
        case FRL_RANDOM_UNIFORM:
            frl_set(to, i, 0.1 * frl_random_uniform(key, (uint64_t)i) - 0.05);
            break;
        case FRL_STANDARD_NORMAL: frl_set(to, i, frl_random_normal(key, (uint64_t)i)); break;
        default: frl_set(to, i, scale * draw(normal, key, (uint64_t)i));
        }
    }
}

ferrule_status frl_parameters_initialize(const frl_parameters *table,
                                         const ferrule_context *context, ferrule_dtype dtype,
                                         void *values, int64_t seed) {
    ferrule_status status = FERRULE_OK;
    for (int64_t index = 0; index < table->count && !status; index++) {
        const frl_parameter *item = &table->items[index];
        frl_tensor tensor = {dtype, item->shape,
                             frl_element(dtype, values, frl_parameter_start(table, item))};
        uint64_t key = frl_random_key(seed, item->name);
        if (item->initializer == FRL_ORTHOGONAL) {
            status = draw_orthogonal(&tensor, context, key);
        } else {
            draw_each(&tensor, item, key);
        }
    }
    return status;
}
