// Where Keras has a loss, the formula and its guards are Keras's.
#include "layer/losses.h"

#include "layer/mask.h"
#include "op/math.h"
#include "op/ranks.h"

#include <math.h>

#define EPSILON 1e-7

const frl_choice frl_losses[] = {
    {FRL_AUTO, FRL_LOSS_AUTO},
    {"cross_entropy", FRL_CROSS_ENTROPY},
    {"binary_cross_entropy", FRL_BINARY_CROSS_ENTROPY},
    {"squared_error", FRL_SQUARED_ERROR},
    {"absolute_error", FRL_ABSOLUTE_ERROR},
    {"l1", FRL_L1},
    {"l2", FRL_L2},
    {"huber", FRL_HUBER},
    {"mape", FRL_PERCENTAGE_ERROR},
    {"msle", FRL_LOGARITHMIC_ERROR},
    {"poisson", FRL_POISSON},
    {"kl_divergence", FRL_KL_DIVERGENCE},
    {"hinge", FRL_HINGE},
    {"squared_hinge", FRL_SQUARED_HINGE},
    {"cosine_similarity", FRL_COSINE_SIMILARITY},
    {"wasserstein", FRL_WASSERSTEIN},
    {"f_measure", FRL_F_MEASURE},
    {"multi_label", FRL_MULTI_LABEL},
    {"mixture_density", FRL_MIXTURE_DENSITY},
    {"categorical_crossentropy", FRL_CROSS_ENTROPY},
    {"sparse_categorical_crossentropy", FRL_CROSS_ENTROPY},
    {"binary_crossentropy", FRL_BINARY_CROSS_ENTROPY},
    {"mean_squared_error", FRL_SQUARED_ERROR},
    {"mse", FRL_SQUARED_ERROR},
    {"mean_absolute_error", FRL_ABSOLUTE_ERROR},
    {"mae", FRL_ABSOLUTE_ERROR},
    {"mean_absolute_percentage_error", FRL_PERCENTAGE_ERROR},
    {"mean_squared_logarithmic_error", FRL_LOGARITHMIC_ERROR},
    {"kld", FRL_KL_DIVERGENCE},
    {0},
};

static frl_value square(frl_graph *graph, frl_value x) {
    return frl_multiply(graph, x, x);
}

static frl_value at_least(frl_graph *graph, frl_value x, double least) {
    return frl_clip(graph, x, least, INFINITY);
}

static int last_axis(const frl_graph *graph, frl_value x) {
    return frl_shape_of(graph, x).rank - 1;
}

static frl_value sum_rows(frl_graph *graph, frl_value x) {
    return frl_reduce(graph, FRL_SUM, x, last_axis(graph, x), last_axis(graph, x) + 1);
}

// Cross-entropies work from the logits, so they stay finite where probabilities round to 0 or 1.
static frl_value cross_entropy(const frl_loss_operands *in) {
    return frl_multiply(in->graph, frl_affine(in->graph, in->target, -1, 0),
                        frl_log_softmax(in->graph, in->logits));
}

static frl_value binary_cross_entropy(const frl_loss_operands *in) {
    return frl_binary(in->graph, FRL_SIGMOID_CROSS_ENTROPY, in->logits, in->target);
}

static frl_value squared_error(const frl_loss_operands *in) {
    return square(in->graph, frl_subtract(in->graph, in->prediction, in->target));
}

static frl_value absolute_error(const frl_loss_operands *in) {
    return frl_unary(in->graph, FRL_ABSOLUTE, frl_subtract(in->graph, in->prediction, in->target));
}

// With q the error up to delta, both branches are q * (error - q / 2).
static frl_value huber(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value error = absolute_error(in);
    frl_value near = frl_clip(graph, error, -INFINITY, in->options->delta);
    return frl_multiply(graph, near, frl_add(graph, error, frl_affine(graph, near, -0.5, 0)));
}

static frl_value percentage_error(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value size = at_least(graph, frl_unary(graph, FRL_ABSOLUTE, in->target), EPSILON);
    return frl_affine(graph, frl_binary(graph, FRL_DIVIDE, absolute_error(in), size), 100, 0);
}

static frl_value log_of_one_more(frl_graph *graph, frl_value x) {
    return frl_unary(graph, FRL_LOG, frl_affine(graph, at_least(graph, x, EPSILON), 1, 1));
}

static frl_value logarithmic_error(const frl_loss_operands *in) {
    frl_value predicted = log_of_one_more(in->graph, in->prediction);
    return square(in->graph,
                  frl_subtract(in->graph, predicted, log_of_one_more(in->graph, in->target)));
}

static frl_value poisson(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value log_rate = frl_unary(graph, FRL_LOG, frl_affine(graph, in->prediction, 1, EPSILON));
    return frl_subtract(graph, in->prediction, frl_multiply(graph, in->target, log_rate));
}

static frl_value kl_divergence(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value target = frl_clip(graph, in->target, EPSILON, 1);
    frl_value ratio =
        frl_binary(graph, FRL_DIVIDE, target, frl_clip(graph, in->prediction, EPSILON, 1));
    return frl_multiply(graph, target, frl_unary(graph, FRL_LOG, ratio));
}

// A target of 0 stands for -1.
static frl_value hinge(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value is_set = frl_unary(graph, FRL_ABSOLUTE, frl_unary(graph, FRL_SIGN, in->target));
    frl_value sign = frl_add(graph, in->target, frl_affine(graph, is_set, 1, -1));
    return at_least(graph, frl_affine(graph, frl_multiply(graph, sign, in->prediction), -1, 1), 0);
}

static frl_value squared_hinge(const frl_loss_operands *in) {
    return square(in->graph, hinge(in));
}

static frl_value wasserstein(const frl_loss_operands *in) {
    return frl_multiply(in->graph, in->prediction, in->target);
}

static frl_value norm(frl_graph *graph, frl_value x) {
    frl_value squares = sum_rows(graph, square(graph, x));
    return frl_power(graph, at_least(graph, squares, EPSILON * EPSILON), 0.5);
}

static frl_value cosine(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value product = frl_affine(graph, sum_rows(graph, wasserstein(in)), -1, 0);
    product = frl_binary(graph, FRL_DIVIDE, product, norm(graph, in->target));
    return frl_binary(graph, FRL_DIVIDE, product, norm(graph, in->prediction));
}

// Of the last channel, which is the positive class, over all that is real in the batch.
static frl_value soft_count(const frl_loss_operands *in, frl_value x) {
    int axis = last_axis(in->graph, x);
    int64_t channels = frl_channels(in->site, x);
    x = frl_slice(in->graph, frl_select(in->graph, x, in->mask, 0), axis, channels - 1, channels);
    x = frl_reduce(in->graph, FRL_SUM, x, 0, axis + 1);
    return frl_sum_ranks(in->graph, in->site->conduct->group, x);
}

// Every row bears the loss of the whole batch.
static frl_value f_measure(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    double weight = in->options->beta * in->options->beta;
    frl_value hits = frl_affine(graph, soft_count(in, wasserstein(in)), 1 + weight, 0);
    frl_value all = frl_affine(graph, soft_count(in, in->target), weight, 0);
    all = frl_add(graph, all, soft_count(in, in->prediction));
    frl_value loss = frl_binary(graph, FRL_RATIO, frl_subtract(graph, all, hits), all);
    ferrule_shape rows = {last_axis(graph, in->prediction)};
    return frl_add(graph, frl_constant(in->site, in->prediction, rows, 0), loss);
}

// The logarithm of the mean of exp(x) over the chosen values of each row; very low if none is.
static frl_value log_mean_exp(frl_graph *graph, frl_value x, frl_value chosen) {
    frl_value kept = frl_where(graph, chosen, x, frl_fill(graph, x, -1e30));
    frl_value count = at_least(graph, sum_rows(graph, chosen), 1);
    return frl_subtract(graph, frl_log_sum_exp(graph, kept), frl_unary(graph, FRL_LOG, count));
}

// The mean over pairs is a product of two means.
static frl_value multi_label(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value yes = frl_greater(graph, in->target, frl_fill(graph, in->target, 0.5));
    frl_value present = log_mean_exp(graph, frl_affine(graph, in->prediction, -1, 0), yes);
    frl_value absent = log_mean_exp(graph, in->prediction, frl_affine(graph, yes, -1, 1));
    return frl_unary(graph, FRL_EXP, frl_add(graph, present, absent));
}

static frl_value mixture_density(const frl_loss_operands *in) {
    frl_graph *graph = in->graph;
    frl_value all = in->prediction;
    int axis = last_axis(graph, all);
    int64_t count = in->options->components, width = frl_channels(in->site, in->target);
    frl_value log_shares = frl_log_softmax(graph, frl_slice(graph, all, axis, 0, count));
    frl_value log_spreads = frl_slice(graph, all, axis, count, 2 * count);
    frl_value means = frl_slice(graph, all, axis, 2 * count, (2 + width) * count);
    means = frl_split_axis(graph, means, axis, count, FERRULE_FREE);
    frl_value errors = frl_subtract(graph, means, frl_insert_axis(graph, in->target, axis));
    frl_value scales = frl_unary(graph, FRL_EXP, frl_affine(graph, log_spreads, -2, -M_LN2));
    frl_value costs = frl_multiply(graph, sum_rows(graph, square(graph, errors)), scales);
    double size = (double)width;
    costs = frl_add(graph, costs, frl_affine(graph, log_spreads, size, size * log(2 * M_PI) / 2));
    return frl_affine(graph, frl_log_sum_exp(graph, frl_subtract(graph, log_shares, costs)), -1, 0);
}

const frl_loss_rule frl_loss_rules[] = {
    [FRL_CROSS_ENTROPY] = {cross_entropy, FRL_SUMMED, FRL_TARGET_CLASSES, FRL_SOFTMAX},
    [FRL_BINARY_CROSS_ENTROPY] = {binary_cross_entropy, FRL_AVERAGED, FRL_TARGET_BINARY,
                                  FRL_SIGMOID},
    [FRL_SQUARED_ERROR] = {squared_error, FRL_AVERAGED, FRL_TARGET_AMOUNTS},
    [FRL_ABSOLUTE_ERROR] = {absolute_error, FRL_AVERAGED, FRL_TARGET_AMOUNTS},
    [FRL_L1] = {absolute_error, FRL_SUMMED, FRL_TARGET_AMOUNTS},
    [FRL_L2] = {squared_error, FRL_SUMMED, FRL_TARGET_AMOUNTS},
    [FRL_HUBER] = {huber, FRL_AVERAGED, FRL_TARGET_AMOUNTS},
    [FRL_PERCENTAGE_ERROR] = {percentage_error, FRL_AVERAGED, FRL_TARGET_UNSCALED},
    [FRL_LOGARITHMIC_ERROR] = {logarithmic_error, FRL_AVERAGED, FRL_TARGET_UNSCALED, FRL_SOFTPLUS},
    [FRL_POISSON] = {poisson, FRL_AVERAGED, FRL_TARGET_UNSCALED, FRL_SOFTPLUS},
    [FRL_KL_DIVERGENCE] = {kl_divergence, FRL_SUMMED, FRL_TARGET_CLASSES, FRL_SOFTMAX},
    [FRL_HINGE] = {hinge, FRL_AVERAGED, FRL_TARGET_SIGNS},
    [FRL_SQUARED_HINGE] = {squared_hinge, FRL_AVERAGED, FRL_TARGET_SIGNS},
    [FRL_COSINE_SIMILARITY] = {cosine, FRL_WHOLE_ROWS, FRL_TARGET_OTHER},
    [FRL_WASSERSTEIN] = {wasserstein, FRL_AVERAGED, FRL_TARGET_OTHER},
    [FRL_F_MEASURE] = {f_measure, FRL_WHOLE_ROWS, FRL_TARGET_CLASSES, FRL_SOFTMAX},
    [FRL_MULTI_LABEL] = {multi_label, FRL_WHOLE_ROWS, FRL_TARGET_OTHER},
    [FRL_MIXTURE_DENSITY] = {mixture_density, FRL_WHOLE_ROWS, FRL_TARGET_OTHER},
};
