// Chalapathy et al., "Anomaly Detection using One-Class Neural Networks", 2018.
#include "layer/output.h"
#include "op/arrange.h"
#include "op/math.h"

#include <math.h>

typedef struct {
    frl_head head;
    int64_t hidden, window;
    frl_linear_config linear;
    double nu, r;
    frl_weighing weighing;
} one_class_config;

static const frl_field fields[] = {
    {FRL_FIELD(one_class_config, hidden), FRL_POSITIVE, NULL, "Width of the hidden layer."},
    {FRL_NAMED_FIELD("activation", one_class_config, linear.activation),
     FRL_CHOICE(frl_activations), "identity", "Of the hidden layer."},
    {FRL_NAMED_FIELD("initializer", one_class_config, linear.initializer), FRL_INITIALIZER,
     "glorot_uniform", "How the weights start."},
    {FRL_FIELD(one_class_config, nu), FRL_REAL(1e-6, 1), "0.04",
     "The share of the training examples that are to fall below r."},
    {FRL_FIELD(one_class_config, r), FRL_REAL(-1e30, 1e30), "0.1",
     "The threshold at first. It is always this plus the tensor `r_shift`."},
    // A float32 counts exactly to twice this.
    {FRL_FIELD(one_class_config, window), FRL_INTEGER(1, 1 << 22), "10000",
     "How many of an epoch's last scores set r."},
    FRL_LOSS_WEIGHT_FIELD(one_class_config, weighing),
    {0},
};

static frl_value half_of_squares(frl_graph *graph, frl_value matrix) {
    frl_value squares = frl_multiply(graph, matrix, matrix);
    return frl_affine(graph, frl_reduce(graph, FRL_SUM, squares, 0, 2), 0.5, 0);
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const one_class_config *one = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    frl_initializer initializer = one->linear.initializer;
    frl_value v = frl_weight(site, "hidden_weight",
                             FERRULE_SHAPE(frl_channels(site, x), one->hidden), initializer);
    frl_value w = frl_weight(site, "weight", FERRULE_SHAPE(one->hidden, 1), initializer);
    frl_threshold threshold = {.share = one->nu, .start = one->r};
    threshold.shift = frl_statistic(site, "r_shift", FERRULE_SHAPE(1), FRL_ZEROS);
    threshold.store = frl_statistic(site, "scores", FERRULE_SHAPE(one->window), FRL_ZEROS);
    threshold.stored = frl_statistic(site, "stored", FERRULE_SHAPE(1), FRL_ZEROS);
    frl_value hidden =
        frl_activate(graph, one->linear.activation, frl_matmul(graph, FRL_PRODUCT, x, v));
    threshold.scores = frl_matmul(graph, FRL_PRODUCT, hidden, w);
    frl_value r = frl_affine(graph, threshold.shift, 1, one->r);
    frl_value prediction = frl_subtract(graph, threshold.scores, r);
    frl_head_target(site, FRL_TARGET_NONE, frl_shape_of(graph, prediction));
    if (!site->wants_loss) return prediction;
    frl_value losses =
        frl_affine(graph, frl_clip(graph, prediction, -INFINITY, 0), -1 / one->nu, 0);
    frl_value penalty = half_of_squares(graph, v);
    penalty = frl_add(graph, penalty, half_of_squares(graph, w));
    losses = frl_add(graph, losses, frl_subtract(graph, penalty, r));
    frl_head_finish(site, &one->weighing, prediction, losses);
    site->objective.threshold = threshold;
    return prediction;
}

const frl_layer_type frl_layer_one_class_output = {
    .name = "one_class_output",
    .summary = "Learns, with no targets, a score that is negative for anomalies: "
               "activation(x `hidden_weight`) `weight` - r. After each epoch, r is the `nu` "
               "quantile of that product.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(one_class_config),
    .fields = fields,
    .build = build,
    .head = FRL_HEAD,
};
