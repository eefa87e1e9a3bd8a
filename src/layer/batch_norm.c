#include "layer/layer.h"

typedef struct {
    double momentum, epsilon;
    bool scale, center, unbiased;
} batch_norm_config;

static const frl_field fields[] = {
    {FRL_FIELD(batch_norm_config, momentum), FRL_REAL(0, 1), "0.99",
     "The share of the old value in the running statistics. PyTorch's `momentum` is 1 minus this."},
    {FRL_FIELD(batch_norm_config, epsilon), FRL_REAL(1e-30, 1), "0.001", "Added to the variance."},
    {FRL_FIELD(batch_norm_config, scale), FRL_BOOLEAN, "true", "Whether to learn `gamma`."},
    {FRL_FIELD(batch_norm_config, center), FRL_BOOLEAN, "true", "Whether to learn `beta`."},
    {FRL_FIELD(batch_norm_config, unbiased), FRL_BOOLEAN, "false",
     "Whether the running variance divides by n - 1, as it does in PyTorch."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const batch_norm_config *norm = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0], mask = site->training ? site->mask : FRL_NONE;
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, x));
    frl_value gamma = norm->scale ? frl_weight(site, "gamma", shape, FRL_ONES) : FRL_NONE;
    frl_value beta = norm->center ? frl_weight(site, "beta", shape, FRL_ZEROS) : FRL_NONE;
    frl_value mean = frl_statistic(site, "mean", shape, FRL_ZEROS);
    frl_value variance = frl_statistic(site, "variance", shape, FRL_ONES);
    if (!gamma) gamma = frl_fill(graph, mean, 1);
    if (!beta) beta = frl_fill(graph, mean, 0);
    if (site->training) {
        frl_value moments = frl_apply(graph, &frl_op_moments, FRL_OPERANDS(x, mask), NULL);
        frl_apply(graph, &frl_op_track, FRL_OPERANDS(mean, moments, x, mask),
                  &(frl_track_attributes){norm->momentum, false});
        frl_apply(graph, &frl_op_track, FRL_OPERANDS(variance, moments + 1, x, mask),
                  &(frl_track_attributes){norm->momentum, norm->unbiased});
        mean = moments;
        variance = moments + 1;
    }
    return frl_apply(graph, &frl_op_normalize, FRL_OPERANDS(x, mean, variance, gamma, beta, mask),
                     &(frl_normalize_attributes){norm->epsilon, site->training});
}

const frl_layer_type frl_layer_batch_norm = {
    .name = "batch_norm",
    .summary = "Normalises each channel, by the batch's real positions in training and by the "
               "running `mean` and "
               "`variance` otherwise, then scales by `gamma` and adds `beta`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(batch_norm_config),
    .fields = fields,
    .build = build,
};
