// How each layer is trained: its updater, regularisers, noise, constraints and clipping.
#include "io/dl4j/call.h"

#include "io/translate/resumption.h"

static json_t *field(const frl_dl4j_call *call, const char *name) {
    return frl_dl4j_field(call->trained_by, name);
}

static double number(json_t *fields, const char *name) {
    return frl_number_or(frl_dl4j_field(fields, name), 0);
}

frl_dl4j_noise frl_dl4j_dropout_of(frl_dl4j_call *call) {
    static const struct {
        const char *name, *field;
        frl_dl4j_noise noise;
    } kinds[] = {{"Dropout", "p", {"standard", "dropout"}},
                 {"SpatialDropout", "p", {"spatial", "spatial_dropout"}},
                 {"AlphaDropout", "p", {"alpha", "alpha_dropout"}},
                 {"GaussianDropout", "rate", {"gaussian", "gaussian_dropout"}},
                 {"GaussianNoise", "stddev", {"additive", "gaussian_noise"}}};
    frl_dl4j_object dropout = frl_dl4j_object_of(field(call, "idropout"));
    frl_dl4j_noise noise = kinds[0].noise;
    double kept = number(call->trained_by, "dropOut");
    if (kept > 0 && !json_is_true(frl_member(call->vertex->conf, "useDropConnect")))
        noise.level = 1 - kept;
    for (size_t i = 0; i < FRL_COUNT(kinds); i++) {
        json_t *level = frl_dl4j_field(dropout.fields, kinds[i].field);
        if (!frl_dl4j_is(dropout, kinds[i].name) || !json_is_number(level)) continue;
        noise = kinds[i].noise;
        noise.level =
            frl_is(kinds[i].field, "p") ? 1 - json_number_value(level) : json_number_value(level);
        return noise;
    }
    if (*dropout.name) frl_lack_in_training(call->to, "%.60s as it is set", dropout.name);
    return noise;
}

// The old `l2` is a decay that leaves the rate out. Every item of a list counts.
static void append_regularizers(frl_text *out, frl_dl4j_call *call, bool is_bias) {
    json_t *list = field(call, is_bias ? "regularizationBias" : "regularization");
    double l1 = 0, l2 = 0, decays[2] = {0};
    if (!list) {
        l1 = number(call->trained_by, is_bias ? "l1Bias" : "l1") +
             (is_bias ? number(call->trained_by, "biasL1") : 0);
        decays[0] = number(call->trained_by, is_bias ? "l2Bias" : "l2") +
                    (is_bias ? number(call->trained_by, "biasL2") : 0);
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        frl_dl4j_object item = frl_dl4j_object_of(json_array_get(list, i));
        bool is_l1 = frl_dl4j_is(item, "L1Regularization"),
             is_l2 = frl_dl4j_is(item, "L2Regularization");
        frl_dl4j_object amount = frl_dl4j_object_of(frl_dl4j_field(item.fields, is_l1   ? "l1"
                                                                                : is_l2 ? "l2"
                                                                                        : "coeff"));
        if (!frl_dl4j_is(amount, "FixedSchedule") || item.is_foreign)
            frl_lack_in_training(call->to, "%.60s as it is set", item.name);
        *(is_l1   ? &l1
          : is_l2 ? &l2
                  : &decays[json_is_true(frl_dl4j_field(item.fields, "applyLR"))]) +=
            number(amount.fields, "value");
    }
    if (decays[0] > 0 && decays[1] > 0)
        frl_lack_in_training(call->to, "weight decay both with and without the rate");
    const char *prefix = is_bias ? "bias." : "";
    if (l1 > 0) frl_append_options(out, "%sl1=%g", prefix, l1);
    if (l2 > 0) frl_append_options(out, "%sl2=%g", prefix, l2);
    if (decays[0] + decays[1] > 0 || (is_bias && strstr(frl_text_string(out), "weight_decay")))
        frl_append_options(out, "%sweight_decay=%g, %sdecay_by_rate=%s", prefix,
                           decays[0] + decays[1], prefix, decays[0] > 0 ? "false" : "true");
}

static void append_clipping(frl_text *out, frl_dl4j_call *call) {
    static const char *const kinds[][2] = {
        {"RenormalizeL2PerLayer", "normalize_gradients=layer"},
        {"RenormalizeL2PerParamType", "normalize_gradients=tensor"},
        {"ClipElementWiseAbsoluteValue", "clip_value"},
        {"ClipL2PerLayer", "clip_layer_norm"},
        {"ClipL2PerParamType", "clip_norm"}};
    const char *kind = frl_text_of(field(call, "gradientNormalization"));
    if (strstr(kind, "PerParamType") && strstr(call->object.name, "raves"))
        frl_lack_in_training(call->to, "%.40s of a layer with peepholes", kind);
    for (size_t i = 0; i < FRL_COUNT(kinds); i++) {
        if (!frl_is(kind, kinds[i][0])) continue;
        if (kind[0] == 'R') frl_append_options(out, "%s", kinds[i][1]);
        if (kind[0] == 'C')
            frl_append_options(out, "%s=%g", kinds[i][1],
                               number(call->trained_by, "gradientNormalizationThreshold"));
    }
}

static void append_weight_noise(frl_text *out, frl_dl4j_call *call, const char *prefix) {
    frl_dl4j_object noise = frl_dl4j_object_of(field(call, "weightNoise"));
    frl_dl4j_object from = frl_dl4j_object_of(frl_dl4j_field(noise.fields, "distribution"));
    json_t *kept = frl_dl4j_field(noise.fields, "weightRetainProb");
    if (*prefix &&
        !json_is_true(frl_dl4j_field(noise.fields, kept ? "applyToBiases" : "applyToBias")))
        return;
    if (json_is_true(frl_member(call->vertex->conf, "useDropConnect")) &&
        number(call->trained_by, "dropOut") > 0)
        kept = field(call, "dropOut");
    if (json_is_number(kept) && !frl_dl4j_field(noise.fields, "weightRetainProbSchedule")) {
        frl_append_options(out, "%sdrop_connect=%g", prefix, 1 - json_number_value(kept));
        return;
    }
    if (frl_dl4j_is(from, "NormalDistribution GaussianDistribution normal gaussian")) {
        frl_append_options(out, "%sweight_noise=normal[mean=%g, deviation=%g]", prefix,
                           number(from.fields, "mean"), number(from.fields, "std"));
    } else if (frl_dl4j_is(from, "UniformDistribution uniform")) {
        frl_append_options(out, "%sweight_noise=uniform[low=%g, high=%g]", prefix,
                           number(from.fields, "lower"), number(from.fields, "upper"));
    } else if (*noise.name) {
        frl_lack_in_training(call->to, "%.60s as it is set", noise.name);
    }
    if (json_is_false(frl_dl4j_field(noise.fields, "additive")))
        frl_append_options(out, "%sweight_noise_mode=multiply", prefix);
}

// DL4J's axes are ours for a matrix, and [filters, channels, height, width] for a convolution.
static void append_constraint(frl_text *out, frl_dl4j_call *call, frl_dl4j_object limit,
                              const char *parameter) {
    const char *type = call->rule && call->rule->type ? call->rule->type : "";
    const char *role = frl_is(parameter, "W") ? "weight" : frl_is(parameter, "b") ? "bias" : "";
    const char *axes = frl_is(role, "bias")     ? ""
                       : frl_is(type, "conv2d") ? "3201"
                       : frl_is(type, "dense")  ? "01"
                                                : "";
    json_t *given = frl_dl4j_field(limit.fields, "dimensions");
    if (*role && frl_dl4j_is(limit, "NonNegativeConstraint")) {
        frl_append_options(out, "%s.constraint=non_negative", role);
        return;
    }
    bool is_known = *axes && json_array_size(given) &&
                    !strstr(frl_text_string(out), "weight.constraint") &&
                    frl_dl4j_is(limit, "MaxNormConstraint MinMaxNormConstraint UnitNormConstraint");
    for (size_t i = 0; i < json_array_size(given); i++)
        is_known &= (uint64_t)frl_integer_or(json_array_get(given, i), -1) < strlen(axes);
    if (!is_known) {
        frl_lack_in_training(call->to, "%.60s on '%.20s'", limit.name, parameter);
        return;
    }
    frl_append_options(out, "weight.constraint=%s[",
                       limit.name[0] == 'U' ? "unit_norm" : "min_max_norm");
    for (size_t i = 0; i < json_array_size(given); i++)
        frl_text_format(out, "%s%c", i ? ", " : "axes=[",
                        axes[frl_integer_or(json_array_get(given, i), 0)]);
    frl_text_append(out, "]");
    if (limit.name[0] == 'M')
        frl_append_options(out, "least=%g, most=%g, rate=%g", number(limit.fields, "min"),
                           number(limit.fields, "max") + number(limit.fields, "maxNorm"),
                           frl_number_or(frl_dl4j_field(limit.fields, "rate"), 1));
    frl_text_append(out, "]");
}

static void append_constraints(frl_text *out, frl_dl4j_call *call) {
    json_t *list = field(call, "constraints");
    for (size_t i = 0; i < json_array_size(list); i++) {
        frl_dl4j_object limit = frl_dl4j_object_of(json_array_get(list, i));
        json_t *parameters = frl_dl4j_field(limit.fields, "params");
        for (size_t j = 0; j < json_array_size(parameters); j++)
            append_constraint(out, call, limit, frl_text_of(json_array_get(parameters, j)));
    }
}

// The first layer's updater is the model's, so that options given later reach all that are like it.
static void append_updaters(frl_text *out, frl_dl4j_call *call) {
    frl_dl4j *network = call->network;
    frl_dl4j_append_updater(out, network, call->trained_by, false);
    if (!network->update.length) {
        frl_text_append(&network->update, frl_text_string(out));
        frl_append_options(&call->to->description.train, "%s", frl_text_string(out));
    }
    if (frl_is(frl_text_string(out), frl_text_string(&network->update))) frl_text_clear(out);
    json_t *bias_rate = field(call, "iupdater") ? NULL : field(call, "biasLearningRate");
    if (field(call, "biasUpdater") ||
        (bias_rate && !json_equal(bias_rate, field(call, "learningRate"))))
        frl_dl4j_append_updater(out, network, call->trained_by, true);
}

static void check_conf(frl_translation *to, json_t *conf) {
    const char *solver = frl_text_of(frl_member(conf, "optimizationAlgo"));
    const char *policy = frl_text_of(frl_member(conf, "learningRatePolicy"));
    if (*solver && !frl_is(solver, "STOCHASTIC_GRADIENT_DESCENT"))
        frl_lack_in_training(to, "DL4J's form of %.40s", solver);
    if (*policy && !frl_is(policy, "None"))
        frl_lack_in_training(to, "the learning rate policy %.40s", policy);
    if (json_is_false(frl_member(conf, "miniBatch")) ||
        json_is_false(frl_member(conf, "minimize")) ||
        frl_integer_or(frl_member(conf, "numIterations"), 1) != 1)
        frl_lack_in_training(to,
                             "miniBatch=false, minimize=false or several iterations on a batch");
}

void frl_dl4j_give_training(frl_dl4j_call *call, int32_t first_entry) {
    frl_translation *to = call->to;
    if (!frl_translation_is_sound(to)) return;
    if (call->is_frozen) {
        for (int32_t i = first_entry; i < to->description.count; i++)
            frl_train_entry(to, i, "frozen=true");
        if (call->stops_gradient) frl_train_entry(to, first_entry, "stop_gradient=true");
        return;
    }
    frl_dl4j_noise noise =
        call->rule && call->rule->drops_input ? frl_dl4j_dropout_of(call) : (frl_dl4j_noise){0};
    if (noise.level > 0)
        frl_train_entry(to, to->chief, "dropout=%g, dropout_kind=%s", noise.level, noise.kind);
    if (to->tensors.count == call->first_tensor) return;
    frl_text options = {.context = to->import->context};
    check_conf(to, call->vertex->conf);
    append_updaters(&options, call);
    append_clipping(&options, call);
    if (!frl_dl4j_is(call->object, "BatchNormalization batchNormalization")) {
        append_regularizers(&options, call, false);
        append_regularizers(&options, call, true);
        append_weight_noise(&options, call, "");
        append_weight_noise(&options, call, "bias.");
        append_constraints(&options, call);
    }
    if (!to->status) to->status = options.status ? options.status : call->network->update.status;
    const frl_parameter *tensors = to->tensors.items;
    for (int64_t i = call->first_tensor; i < to->tensors.count && options.length; i++)
        if (i == call->first_tensor || tensors[i].layer != tensors[i - 1].layer)
            frl_train_entry(to, tensors[i].layer, "%s", options.chars);
    frl_text_free(&options);
}

void frl_dl4j_give_network_training(frl_dl4j *network) {
    frl_text *out = &network->to.description.train;
    frl_append_options(out, "convention=dl4j");
    if (!frl_is(frl_text_of(frl_member(network->config, "backpropType")), "TruncatedBPTT")) return;
    int64_t forward = frl_integer_or(frl_member(network->config, "tbpttFwdLength"), 20);
    int64_t backward = frl_integer_or(frl_member(network->config, "tbpttBackLength"), 20);
    frl_append_options(out, "truncate=%lld", (long long)forward);
    if (backward < forward) frl_append_options(out, "truncate_backward=%lld", (long long)backward);
}
