// The layers that can be pretrained. As parts of a network they are their encoders.
#include "io/dl4j/call.h"

#include "base/number.h"

// Those of DL4J's losses that can score a reconstruction.
static const struct {
    const char *names, *ours;
} losses[] = {
    {"LossBinaryXENT BinaryXENT XENT RECONSTRUCTION_CROSSENTROPY", "binary_cross_entropy"},
    {"LossMSE MSE", "squared_error"},
    {"LossL2 L2 SQUARED_LOSS", "l2"},
    {"LossMAE MAE", "absolute_error"},
    {"LossL1 L1", "l1"},
};

static const char *plain_activation(const frl_dl4j_call *call, json_t *function) {
    const char *ours = frl_dl4j_plain_activation(function);
    if (!ours)
        frl_lack(call->to, "the activation %.60s, as it is set, within an autoencoder",
                 frl_dl4j_object_of(function).name);
    return ours ? ours : "identity";
}

// Only pretraining scores a reconstruction, so any other loss leaves the predictions right.
static void append_loss(frl_text *out, const frl_dl4j_call *call, json_t *loss,
                        const char *activation) {
    frl_dl4j_object given =
        json_is_string(loss) ? (frl_dl4j_object){frl_text_of(loss)} : frl_dl4j_object_of(loss);
    const char *ours = NULL;
    for (size_t i = 0; i < FRL_COUNT(losses); i++)
        if (frl_dl4j_is(given, losses[i].names)) ours = losses[i].ours;
    if (frl_is(ours, "binary_cross_entropy") && !frl_is(activation, "sigmoid")) ours = NULL;
    if (!ours) frl_lack_in_training(call->to, "the reconstruction loss %.60s", given.name);
    frl_text_format(out, "loss[name=%s, activation=%s", ours ? ours : "squared_error", activation);
}

// Leaves the bracket open.
static void append_distribution(frl_text *out, const frl_dl4j_call *call, json_t *json) {
    static const char *const kinds[][2] = {
        {"Gaussian GaussianReconstructionDistribution", "gaussian"},
        {"Bernoulli BernoulliReconstructionDistribution", "bernoulli"},
        {"Exponential ExponentialReconstructionDistribution", "exponential"}};
    frl_dl4j_object given = frl_dl4j_object_of(json);
    const char *activation = plain_activation(call, frl_dl4j_field(given.fields, "activationFn"));
    if (frl_dl4j_is(given, "LossWrapper LossFunctionWrapper")) {
        append_loss(out, call, frl_dl4j_field(given.fields, "lossFunction"), activation);
        return;
    }
    for (size_t i = 0; i < FRL_COUNT(kinds); i++) {
        if (!frl_dl4j_is(given, kinds[i][0])) continue;
        frl_text_format(out, "%s[activation=%s", kinds[i][1], activation);
        return;
    }
    frl_lack(call->to, "the reconstruction distribution %.60s", given.name);
}

static void append_reconstruction(frl_text *out, const frl_dl4j_call *call, json_t *json) {
    json_t *fields = frl_dl4j_object_of(json).fields;
    json_t *parts = frl_dl4j_field(fields, "reconstructionDistributions");
    json_t *sizes = frl_dl4j_field(fields, "distributionSizes");
    if (!parts) append_distribution(out, call, json);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        frl_text_append(out, i ? ", " : "[");
        append_distribution(out, call, json_array_get(parts, i));
        frl_text_format(out, ", columns=%lld]",
                        (long long)frl_integer_or(json_array_get(sizes, i), 0));
    }
    frl_text_append(out, "]");
}

static frl_flow add_reconstructing(frl_dl4j_call *call, frl_text *reconstruction,
                                   const char *activation) {
    if (!call->to->status) call->to->status = reconstruction->status;
    frl_give(call->to, "reconstruction=%s, activation=%s", frl_text_string(reconstruction),
             activation);
    frl_text_free(reconstruction);
    return frl_dl4j_add(call, frl_dl4j_input(call));
}

static void mark_for_pretraining(const frl_dl4j_call *call, int64_t first_piece) {
    for (int64_t i = first_piece; i < call->network->piece_count; i++)
        call->network->pieces[i].is_for_pretraining = true;
}

static frl_flow autoencoder(frl_dl4j_call *call) {
    frl_text reconstruction = {.context = call->to->import->context};
    const char *activation = plain_activation(call, frl_dl4j_activation_of(call));
    append_loss(&reconstruction, call, frl_dl4j_get(call, "lossFunction"), activation);
    frl_text_append(&reconstruction, "]");
    frl_flow y = add_reconstructing(call, &reconstruction, activation);
    int64_t first_piece = call->network->piece_count;
    frl_dl4j_take(call, "", "visible_bias");
    mark_for_pretraining(call, first_piece);
    return y;
}

static void take_stages(frl_dl4j_call *call, const char *role, const char *sizes) {
    for (size_t i = 0; i < json_array_size(frl_dl4j_get(call, sizes)); i++) {
        char prefix[FRL_NAME_SIZE];
        frl_format(prefix, sizeof prefix, "%s%zu_", role, i + 1);
        frl_dl4j_take(call, prefix, "weight:10 bias");
    }
}

static frl_flow variational(frl_dl4j_call *call) {
    frl_text reconstruction = {.context = call->to->import->context};
    append_reconstruction(&reconstruction, call, frl_dl4j_get(call, "outputDistribution"));
    json_t *hidden = frl_dl4j_activation_of(call), *latent = frl_dl4j_get(call, "pzxActivationFn");
    double slope = frl_dl4j_leak(hidden);
    if (slope > 0) frl_give(call->to, "slope=%g", slope);
    if (frl_dl4j_leak(latent) > 0) frl_lack(call->to, "a leaky ReLU for 'pzxActivationFn'");
    frl_give(call->to, "latent_activation=%s", plain_activation(call, latent));
    frl_flow y = add_reconstructing(call, &reconstruction,
                                    slope > 0 ? "leaky_relu" : plain_activation(call, hidden));
    take_stages(call, "encoder", "encoderLayerSizes");
    frl_dl4j_take(call, "mean_", "weight:10 bias");
    int64_t first_piece = call->network->piece_count;
    frl_dl4j_take(call, "log_variance_", "weight:10 bias");
    take_stages(call, "decoder", "decoderLayerSizes");
    frl_dl4j_take(call, "reconstruction_", "weight:10 bias");
    mark_for_pretraining(call, first_piece);
    return y;
}

const frl_dl4j_rule frl_dl4j_autoencoder_rules[] = {
    {"AutoEncoder autoEncoder", autoencoder, "autoencoder",
     "units=nout, corruption=corruptionLevel", "weight:10 bias", 2, .drops_input = true},
    {"VariationalAutoencoder", variational, "variational_autoencoder",
     "units=nout, encoder=encoderLayerSizes, decoder=decoderLayerSizes, samples=numSamples",
     .rank = 2},
    {0},
};
