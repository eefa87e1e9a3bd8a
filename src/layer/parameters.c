#include "layer/parameters.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

const frl_choice frl_initializers[] = {
    {"glorot_uniform", FRL_GLOROT_UNIFORM},
    {"glorot_normal", FRL_GLOROT_NORMAL},
    {"he_uniform", FRL_HE_UNIFORM},
    {"he_normal", FRL_HE_NORMAL},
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

void frl_parameters_initialize(const frl_parameters *table, ferrule_dtype dtype, void *values,
                               int64_t seed) {
    for (int64_t index = 0; index < table->count; index++) {
        const frl_parameter *item = &table->items[index];
        frl_initializer kind = item->initializer;
        bool constant = kind == FRL_ZEROS || kind == FRL_ONES;
        bool normal = kind == FRL_GLOROT_NORMAL || kind == FRL_HE_NORMAL;
        uint64_t key = frl_random_key(seed, item->name);
        double scale = deviation(item);
        int64_t start = frl_parameter_start(table, item), count = frl_shape_count(&item->shape);
        for (int64_t i = 0; i < count; i++)
            frl_element_set(dtype, values, start + i,
                            constant ? kind == FRL_ONES : scale * draw(normal, key, (uint64_t)i));
    }
}
