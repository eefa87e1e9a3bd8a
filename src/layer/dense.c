#include "layer/layer.h"

typedef struct {
    int64_t units;
    frl_linear_config linear;
} dense_config;

static const frl_field fields[] = {
    {FRL_FIELD(dense_config, units), FRL_POSITIVE, NULL, "Width of the output."},
    FRL_LINEAR_FIELDS(dense_config),
    {0},
};

frl_value frl_dense(frl_site *site, const frl_linear_config *config, int64_t units, frl_value x) {
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, x), units);
    frl_value weight = frl_weight(site, "weight", shape, config->initializer);
    return frl_finish_linear(site, config, frl_matmul(site->graph, FRL_PRODUCT, x, weight));
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const dense_config *dense = config;
    return frl_dense(site, &dense->linear, dense->units, inputs[0]);
}

const frl_layer_type frl_layer_dense = {
    .name = "dense",
    .summary = "Multiplies the last axis by `weight` [inputs, units] and adds `bias`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(dense_config),
    .fields = fields,
    .build = build,
};
