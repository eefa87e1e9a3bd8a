#include "layer/mask.h"
#include "op/math.h"
#include "op/ranks.h"

#include <math.h>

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

typedef struct {
    frl_value mean, variance;
} moments;

// Of shape [1]: the real positions of x.
static frl_value count_rows(frl_site *site, frl_value x, frl_value mask) {
    frl_graph *graph = site->graph;
    int axes = frl_shape_of(graph, x).rank - 1;
    frl_value ones = frl_select(graph, frl_constant(site, x, (ferrule_shape){axes}, 1), mask, 0);
    return frl_reshape(graph, frl_reduce(graph, FRL_SUM, ones, 0, axes), FERRULE_SHAPE(1));
}

// Makes this rank's moments those of the whole batch, tracks them, and returns its portion of that.
// The variance is taken about the merged mean, in a second exchange, so a large mean costs no
// digits.
static frl_value merge_moments(moments *own, frl_site *site, const batch_norm_config *norm,
                               moments running, frl_value x, frl_value mask) {
    frl_graph *graph = site->graph;
    int64_t channels = frl_channels(site, x);
    frl_value rows = count_rows(site, x, mask);
    frl_value sums =
        frl_concat(graph, FRL_OPERANDS(frl_multiply(graph, own->mean, rows), rows), 2, 0);
    sums = frl_sum_ranks(graph, site->conduct->group, sums);
    frl_value total = frl_slice(graph, sums, 0, channels, channels + 1);
    frl_value mean = frl_binary(graph, FRL_RATIO, frl_slice(graph, sums, 0, 0, channels), total);
    frl_value portion = frl_binary(graph, FRL_RATIO, rows, total);
    frl_value offset = frl_subtract(graph, own->mean, mean);
    frl_value spread = frl_add(graph, own->variance, frl_multiply(graph, offset, offset));
    *own = (moments){
        mean, frl_sum_ranks(graph, site->conduct->group, frl_multiply(graph, spread, portion))};
    frl_value tracked = own->variance;
    if (norm->unbiased) {
        frl_value fewer = frl_clip(graph, frl_affine(graph, total, 1, -1), 1, INFINITY);
        tracked = frl_multiply(graph, tracked, frl_binary(graph, FRL_DIVIDE, total, fewer));
    }
    // To `track`, the total is one row, and its mask: so nothing moves if there were none.
    const frl_track_attributes track = {norm->momentum};
    frl_apply(graph, &frl_op_track, FRL_OPERANDS(running.mean, mean, total, total), &track);
    frl_apply(graph, &frl_op_track, FRL_OPERANDS(running.variance, tracked, total, total), &track);
    return portion;
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const batch_norm_config *norm = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0], mask = site->training ? site->mask : FRL_NONE;
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, x));
    frl_value gamma = norm->scale ? frl_weight(site, "gamma", shape, FRL_ONES) : FRL_NONE;
    frl_value beta = norm->center ? frl_weight(site, "beta", shape, FRL_ZEROS) : FRL_NONE;
    moments running = {frl_statistic(site, "mean", shape, FRL_ZEROS)};
    running.variance = frl_statistic(site, "variance", shape, FRL_ONES);
    if (!gamma) gamma = frl_fill(graph, running.mean, 1);
    if (!beta) beta = frl_fill(graph, running.mean, 0);
    moments used = running;
    frl_value portion = FRL_NONE;
    if (site->training) {
        used.mean = frl_apply(graph, &frl_op_moments, FRL_OPERANDS(x, mask), NULL);
        used.variance = used.mean + 1;
    }
    if (site->training && site->conduct->merges_moments) {
        portion = merge_moments(&used, site, norm, running, x, mask);
    } else if (site->training) {
        frl_apply(graph, &frl_op_track, FRL_OPERANDS(running.mean, used.mean, x, mask),
                  &(frl_track_attributes){norm->momentum, false});
        frl_apply(graph, &frl_op_track, FRL_OPERANDS(running.variance, used.variance, x, mask),
                  &(frl_track_attributes){norm->momentum, norm->unbiased});
    }
    return frl_apply(graph, &frl_op_normalize,
                     FRL_OPERANDS(x, used.mean, used.variance, gamma, beta, mask, portion),
                     &(frl_normalize_attributes){norm->epsilon, site->training,
                                                 portion ? site->conduct->group : NULL});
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
