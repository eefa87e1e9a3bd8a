#include "layer/layer.h"

typedef struct {
    int64_t units;
    frl_linear_config linear;
    bool layer_norm;
    double epsilon;
} dense_config;

static const frl_field fields[] = {
    {FRL_FIELD(dense_config, units), FRL_POSITIVE, NULL, "Width of the output."},
    FRL_LINEAR_FIELDS(dense_config),
    {FRL_FIELD(dense_config, layer_norm), FRL_BOOLEAN, "false",
     "Whether to normalise each row of the product, and scale it by `gain`, before the bias."},
    {FRL_FIELD(dense_config, epsilon), FRL_REAL(0, 1), "0.00001",
     "Added to that row's variance. DL4J adds 0."},
    {0},
};

frl_value frl_dense(frl_site *site, const frl_linear_config *config, int64_t units, frl_value x) {
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, x), units);
    frl_value weight = frl_weight(site, "weight", shape, config->initializer);
    return frl_finish_linear(site, config, frl_matmul(site->graph, FRL_PRODUCT, x, weight));
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const dense_config *dense = config;
    if (!dense->layer_norm) return frl_dense(site, &dense->linear, dense->units, inputs[0]);
    frl_linear_config bare = {FRL_IDENTITY, false, dense->linear.initializer};
    frl_value product = frl_dense(site, &bare, dense->units, inputs[0]);
    frl_value gain = frl_weight(site, "gain", FERRULE_SHAPE(dense->units), FRL_ONES);
    return frl_finish_linear(
        site, &dense->linear,
        frl_layer_normalize(site->graph, product, gain, FRL_NONE, dense->epsilon));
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
