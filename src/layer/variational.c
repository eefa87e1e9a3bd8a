#include "base/list.h"
#include "base/number.h"
#include "base/random.h"
#include "layer/mask.h"
#include "layer/reconstruction.h"
#include "op/math.h"

enum { MOST_DEPTH = 8, MOST_SAMPLES = 64 };

typedef enum {
    GIVES_MEAN,
    GIVES_RECONSTRUCTION,
    GIVES_LOG_PROBABILITY,
    GIVES_DECODING
} result_kind;

typedef struct {
    int64_t units;
    FRL_LIST_OF(MOST_DEPTH) encoder, decoder;
    frl_activation activation, latent_activation;
    double slope;
    frl_initializer initializer;
    frl_reconstruction reconstruction;
    int64_t samples, test_samples;
    double kl_weight;
    result_kind gives;
    int64_t features;
} variational_config;

static const frl_choice results[] = {{"mean", GIVES_MEAN},
                                     {"reconstruction", GIVES_RECONSTRUCTION},
                                     {"log_probability", GIVES_LOG_PROBABILITY},
                                     {"decoding", GIVES_DECODING},
                                     {0}};

#define OPTION(member) FRL_FIELD(variational_config, member)

static const frl_field fields[] = {
    {OPTION(units), FRL_POSITIVE, NULL, "Width of the latent code."},
    {OPTION(encoder), FRL_INTEGERS(1, FRL_LARGEST_SIZE), "[100]",
     "The widths of its hidden layers."},
    {OPTION(decoder), FRL_INTEGERS(1, FRL_LARGEST_SIZE), "[100]", "Likewise."},
    {OPTION(activation), FRL_CHOICE(frl_activations), "relu", "That of those layers."},
    {OPTION(slope), FRL_FRACTION, "0.2", "That of `leaky_relu` below zero."},
    {OPTION(latent_activation), FRL_CHOICE(frl_activations), "identity",
     "That of the code's mean and log-variance."},
    {OPTION(initializer), FRL_INITIALIZER, "glorot_uniform", "How the weights start."},
    {OPTION(reconstruction),
     {.type = &frl_type_reconstruction},
     "gaussian",
     "The distribution of the input, given a code."},
    {OPTION(samples), FRL_INTEGER(1, MOST_SAMPLES), "1",
     "Codes drawn for each example in training."},
    {OPTION(test_samples), FRL_INTEGER(1, MOST_SAMPLES), "8",
     "Those drawn otherwise. They use the same noise for every example, so results repeat."},
    {OPTION(kl_weight), FRL_REAL(0, 1e30), "1",
     "Multiplies the code's divergence from a standard normal in the loss."},
    {OPTION(gives), FRL_CHOICE(results), "mean",
     "Its output: the code's `mean`; the `reconstruction` of that; the input's mean "
     "`log_probability` over drawn codes; or the `decoding` of an input that is itself a code."},
    {OPTION(features), FRL_POSITIVE, FRL_AUTO, "For `decoding`, the channels that were encoded."},
    {0},
};

typedef struct {
    frl_value weight, bias;
} stage;

typedef struct {
    frl_site *site;
    const variational_config *config;
    stage encoder[MOST_DEPTH], mean, log_variance, decoder[MOST_DEPTH], last;
} coder;

// Its tensors are ROLE_weight and ROLE_bias, with `number` after the role unless that is 0.
static stage declare(const coder *at, const char *role, int64_t number, int64_t from, int64_t to) {
    char prefix[FRL_NAME_SIZE];
    frl_format(prefix, sizeof prefix, "%s%s%s_", at->site->prefix, role,
               number ? frl_real_text((double)number).chars : "");
    frl_site part = *at->site;
    part.prefix = prefix;
    frl_value weight =
        frl_weight(&part, "weight", FERRULE_SHAPE(from, to), at->config->initializer);
    return (stage){weight, frl_weight(&part, "bias", FERRULE_SHAPE(to), FRL_ZEROS)};
}

static void declare_all(coder *at, int64_t channels) {
    const variational_config *config = at->config;
    int64_t width = channels;
    for (int64_t i = 0; i < config->encoder.count; width = (int64_t)config->encoder.values[i++])
        at->encoder[i] = declare(at, "encoder", i + 1, width, (int64_t)config->encoder.values[i]);
    at->mean = declare(at, "mean", 0, width, config->units);
    at->log_variance = declare(at, "log_variance", 0, width, config->units);
    width = config->units;
    for (int64_t i = 0; i < config->decoder.count; width = (int64_t)config->decoder.values[i++])
        at->decoder[i] = declare(at, "decoder", i + 1, width, (int64_t)config->decoder.values[i]);
    at->last = declare(at, "reconstruction", 0, width,
                       frl_reconstruction_width(at->site, &config->reconstruction, channels));
}

static frl_value pass(const coder *at, stage through, frl_activation activation, frl_value x) {
    frl_graph *graph = at->site->graph;
    x = frl_add(graph, frl_matmul(graph, FRL_PRODUCT, x, through.weight), through.bias);
    double slope = at->config->slope;
    if (activation != FRL_LEAKY_RELU || slope == FRL_LEAKY_SLOPE)
        return frl_activate(graph, activation, x);
    return frl_add(graph, frl_affine(graph, x, slope, 0),
                   frl_affine(graph, frl_activate(graph, FRL_RELU, x), 1 - slope, 0));
}

typedef struct {
    frl_value mean, log_variance;
} code;

static code encode(const coder *at, frl_value x) {
    const variational_config *config = at->config;
    for (int64_t i = 0; i < config->encoder.count; i++)
        x = pass(at, at->encoder[i], config->activation, x);
    frl_value mean = pass(at, at->mean, config->latent_activation, x);
    return (code){mean, pass(at, at->log_variance, config->latent_activation, x)};
}

static frl_value decode(const coder *at, frl_value z) {
    const variational_config *config = at->config;
    for (int64_t i = 0; i < config->decoder.count; i++)
        z = pass(at, at->decoder[i], config->activation, z);
    return pass(at, at->last, FRL_IDENTITY, z);
}

// Outside training, noise comes in opposite pairs, whose errors largely cancel.
static frl_value draw_noise(const coder *at, frl_value like, int64_t sample) {
    frl_site *site = at->site;
    uint64_t key = frl_random_key(0, site->owner);
    if (site->training)
        return frl_draws_by_rank(site, frl_draw(site->graph, true,
                                                frl_random_bits(key, (uint64_t)sample + 2), like,
                                                site->clock));
    frl_value row = frl_constant(site, like, FERRULE_SHAPE(1, at->config->units), 0);
    frl_value noise =
        frl_draw(site->graph, true, frl_random_bits(key, (uint64_t)sample / 2), row, FRL_NONE);
    return sample % 2 ? frl_affine(site->graph, noise, -1, 0) : noise;
}

// The negative log-likelihood of each row, averaged over codes drawn for it.
static frl_value expected_losses(const coder *at, code z, frl_value x) {
    frl_graph *graph = at->site->graph;
    int64_t samples = at->site->training ? at->config->samples : at->config->test_samples;
    frl_value deviation = frl_unary(graph, FRL_EXP, frl_affine(graph, z.log_variance, 0.5, 0));
    frl_value sum = FRL_NONE;
    for (int64_t i = 0; i < samples && !graph->status; i++) {
        frl_value drawn =
            frl_add(graph, z.mean, frl_multiply(graph, deviation, draw_noise(at, z.mean, i)));
        frl_value losses =
            frl_reconstruction_losses(at->site, &at->config->reconstruction, decode(at, drawn), x);
        sum = sum ? frl_add(graph, sum, losses) : losses;
    }
    return frl_affine(graph, sum, 1 / (double)samples, 0);
}

// The divergence is half the sum of mean^2 + variance - log(variance) - 1.
static frl_value find_losses(const coder *at, frl_value x) {
    frl_graph *graph = at->site->graph;
    x = frl_own_input(at->site, x);
    code z = encode(at, x);
    if (graph->status) return FRL_NONE;
    frl_value terms = frl_add(graph, frl_multiply(graph, z.mean, z.mean),
                              frl_unary(graph, FRL_EXP, z.log_variance));
    double half = at->config->kl_weight / 2;
    terms = frl_affine(graph, frl_subtract(graph, terms, z.log_variance), half, -half);
    int rank = frl_shape_of(graph, x).rank;
    frl_value divergence = frl_reduce(graph, FRL_SUM, terms, rank - 1, rank);
    return frl_add(graph, divergence, expected_losses(at, z, x));
}

static frl_value find_result(const coder *at, frl_value x, int64_t channels) {
    frl_site *site = at->site;
    frl_graph *graph = site->graph;
    const variational_config *config = at->config;
    if (config->gives == GIVES_MEAN) return encode(at, x).mean;
    x = frl_select(graph, x, site->mask, 0);
    if (config->gives == GIVES_LOG_PROBABILITY) {
        frl_value rows = frl_affine(graph, expected_losses(at, encode(at, x), x), -1, 0);
        return frl_insert_axis(graph, rows, frl_shape_of(graph, rows).rank);
    }
    frl_value z = config->gives == GIVES_DECODING ? x : encode(at, x).mean;
    return frl_reconstruction_mean(site, &config->reconstruction, decode(at, z), channels);
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const variational_config *config = opaque;
    frl_graph *graph = site->graph;
    bool decodes = config->gives == GIVES_DECODING;
    int64_t channels = frl_channels(site, inputs[0]);
    if (decodes && (!config->features || channels != config->units))
        return frl_graph_fail(
            graph, FERRULE_E_OPTION,
            "to give a decoding it needs 'features', and an input of %lld channels",
            (long long)config->units);
    if (decodes) channels = config->features;
    coder at = {site, config};
    declare_all(&at, channels);
    frl_value result = graph->status ? FRL_NONE : find_result(&at, inputs[0], channels);
    if (!decodes && !graph->status)
        frl_own_loss_finish(site, result,
                            site->wants_loss ? find_losses(&at, inputs[0]) : FRL_NONE);
    return result;
}

const frl_layer_type frl_layer_variational_autoencoder = {
    .name = "variational_autoencoder",
    .summary = "Encodes the last axis as a normal distribution over codes, and has a loss of its "
               "own: the negative of the evidence lower bound.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(variational_config),
    .fields = fields,
    .build = build,
    .pretrains = true,
};
