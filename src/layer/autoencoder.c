#include "base/random.h"
#include "layer/mask.h"
#include "layer/noise.h"
#include "layer/reconstruction.h"
#include "op/math.h"

typedef enum { GIVES_CODE, GIVES_RECONSTRUCTION, GIVES_ERROR } result_kind;

typedef struct {
    int64_t units;
    frl_linear_config linear;
    double corruption, sparsity;
    bool tied;
    frl_reconstruction reconstruction;
    result_kind gives;
} autoencoder_config;

static const frl_choice results[] = {
    {"code", GIVES_CODE}, {"reconstruction", GIVES_RECONSTRUCTION}, {"error", GIVES_ERROR}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(autoencoder_config, units), FRL_POSITIVE, NULL, "Width of the code."},
    {FRL_NAMED_FIELD("activation", autoencoder_config, linear.activation),
     FRL_CHOICE(frl_activations), "sigmoid", "That of the code."},
    FRL_WEIGHT_FIELDS(autoencoder_config),
    {FRL_FIELD(autoencoder_config, corruption), FRL_FRACTION, "0.3",
     "The chance that an input is zeroed while the layer learns from its own loss."},
    {FRL_FIELD(autoencoder_config, sparsity), FRL_REAL(0, 1e30), "0",
     "Adds this times the code's mean magnitude to that loss."},
    {FRL_FIELD(autoencoder_config, tied), FRL_BOOLEAN, "true",
     "Whether to decode with `weight` transposed, rather than with a `decoder_weight`."},
    {FRL_FIELD(autoencoder_config, reconstruction),
     {.type = &frl_type_reconstruction},
     "loss",
     "How the decoded input is scored. The default is its mean squared error."},
    {FRL_FIELD(autoencoder_config, gives), FRL_CHOICE(results), "code",
     "Its output. `error` is that score, as one channel."},
    {0},
};

typedef struct {
    frl_site *site;
    const autoencoder_config *config;
    frl_value weight, bias, decoder_weight, visible_bias;
} coder;

static frl_value encode(const coder *at, frl_value x) {
    frl_graph *graph = at->site->graph;
    x = frl_matmul(graph, FRL_PRODUCT, x, at->weight);
    return frl_activate(graph, at->config->linear.activation,
                        at->bias ? frl_add(graph, x, at->bias) : x);
}

static frl_value decode(const coder *at, frl_value code) {
    frl_graph *graph = at->site->graph;
    code = at->decoder_weight ? frl_matmul(graph, FRL_PRODUCT, code, at->decoder_weight)
                              : frl_matmul(graph, FRL_PRODUCT_TRANSPOSED_B, code, at->weight);
    return at->visible_bias ? frl_add(graph, code, at->visible_bias) : code;
}

static frl_value find_losses(const coder *at, frl_value x) {
    frl_site *site = at->site;
    frl_graph *graph = site->graph;
    const autoencoder_config *config = at->config;
    frl_value seen = x = frl_own_input(site, x);
    if (site->training && config->corruption > 0)
        seen = frl_corrupt(site, x, config->corruption, frl_random_key(0, site->name));
    frl_value code = encode(at, seen);
    frl_value losses =
        frl_reconstruction_losses(site, &config->reconstruction, decode(at, code), x);
    if (config->sparsity == 0 || graph->status) return losses;
    int rank = frl_shape_of(graph, code).rank;
    frl_value size =
        frl_reduce(graph, FRL_MEAN, frl_unary(graph, FRL_ABSOLUTE, code), rank - 1, rank);
    return frl_add(graph, losses, frl_affine(graph, size, config->sparsity, 0));
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const autoencoder_config *config = opaque;
    frl_graph *graph = site->graph;
    int64_t channels = frl_channels(site, inputs[0]);
    int64_t width = frl_reconstruction_width(site, &config->reconstruction, channels);
    if (config->tied && width != channels)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "a gaussian needs two numbers for each channel; set tied=false");
    frl_initializer initializer = config->linear.initializer;
    coder at = {site, config,
                frl_weight(site, "weight", FERRULE_SHAPE(channels, config->units), initializer)};
    if (config->linear.bias)
        at.bias = frl_weight(site, "bias", FERRULE_SHAPE(config->units), FRL_ZEROS);
    if (!config->tied)
        at.decoder_weight =
            frl_weight(site, "decoder_weight", FERRULE_SHAPE(config->units, width), initializer);
    if (config->linear.bias)
        at.visible_bias = frl_weight(site, "visible_bias", FERRULE_SHAPE(width), FRL_ZEROS);
    frl_value x =
        config->gives == GIVES_CODE ? inputs[0] : frl_select(graph, inputs[0], site->mask, 0);
    frl_value result = encode(&at, x);
    if (config->gives == GIVES_RECONSTRUCTION)
        result =
            frl_reconstruction_mean(site, &config->reconstruction, decode(&at, result), channels);
    if (config->gives == GIVES_ERROR) {
        result = frl_reconstruction_losses(site, &config->reconstruction, decode(&at, result), x);
        result = frl_insert_axis(graph, result, frl_shape_of(graph, result).rank);
    }
    if (graph->status) return FRL_NONE;
    frl_own_loss_finish(site, result, site->wants_loss ? find_losses(&at, inputs[0]) : FRL_NONE);
    return result;
}

const frl_layer_type frl_layer_autoencoder = {
    .name = "autoencoder",
    .summary = "A dense layer with a loss of its own: how well its input can be rebuilt from its "
               "code, after some of that input has been zeroed.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(autoencoder_config),
    .fields = fields,
    .build = build,
    .pretrains = true,
};
