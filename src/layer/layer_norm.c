#include "layer/layer.h"

typedef struct {
    double epsilon;
    bool scale, center;
} layer_norm_config;

static const frl_field fields[] = {
    {FRL_FIELD(layer_norm_config, epsilon), FRL_REAL(0, 1), "0.001",
     "Added to the variance. PyTorch's default is 1e-5."},
    {FRL_FIELD(layer_norm_config, scale), FRL_BOOLEAN, "true", "Whether to learn `gamma`."},
    {FRL_FIELD(layer_norm_config, center), FRL_BOOLEAN, "true", "Whether to learn `beta`."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const layer_norm_config *norm = config;
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, inputs[0]));
    frl_value gamma = norm->scale ? frl_weight(site, "gamma", shape, FRL_ONES) : FRL_NONE;
    frl_value beta = norm->center ? frl_weight(site, "beta", shape, FRL_ZEROS) : FRL_NONE;
    return frl_layer_normalize(site->graph, inputs[0], gamma, beta, norm->epsilon);
}

const frl_layer_type frl_layer_layer_norm = {
    .name = "layer_norm",
    .summary = "Normalises the channels of each position by their own mean and variance, then "
               "scales by `gamma` and adds `beta`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(layer_norm_config),
    .fields = fields,
    .build = build,
};
