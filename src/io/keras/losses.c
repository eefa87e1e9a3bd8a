// The losses that a model was compiled with.
#include "io/keras/call.h"

#include "io/translate/builder.h"

// clang-format off
static const struct {
    const char *names, *ours;
} losses[] = {
    {"categorical_crossentropy CategoricalCrossentropy sparse_categorical_crossentropy "
     "SparseCategoricalCrossentropy", "cross_entropy"},
    {"binary_crossentropy BinaryCrossentropy bce BCE", "binary_cross_entropy"},
    {"mean_squared_error MeanSquaredError mse MSE", "squared_error"},
    {"mean_absolute_error MeanAbsoluteError mae MAE", "absolute_error"},
    {"mean_absolute_percentage_error MeanAbsolutePercentageError mape MAPE", "mape"},
    {"mean_squared_logarithmic_error MeanSquaredLogarithmicError msle MSLE", "msle"},
    {"huber huber_loss Huber", "huber"},
    {"poisson Poisson", "poisson"},
    {"kl_divergence kullback_leibler_divergence KLDivergence kld KLD", "kl_divergence"},
    {"hinge Hinge", "hinge"},
    {"squared_hinge SquaredHinge", "squared_hinge"},
    {"cosine_similarity cosine_proximity CosineSimilarity", "cosine_similarity"},
    {"log_cosh logcosh LogCosh", "log_cosh"},
};
// clang-format on

typedef struct {
    const char *name, *ours; // Ours is "auto" if the model was never compiled, and NULL if unknown.
    json_t *config;
    bool from_logits;
    double smoothing;
} loss;

// An object with a class is one loss; any other, or a list, has one for each output.
static json_t *pick(json_t *given, size_t index, const char *name, const char *layer_name) {
    if (json_is_array(given)) return json_array_get(given, index);
    if (!json_is_object(given) || frl_member(given, "class_name")) return given;
    return frl_member(given, name) ? frl_member(given, name) : frl_member(given, layer_name);
}

void frl_keras_find_loss(frl_keras_output *output, const frl_keras *keras, size_t index,
                         const char *layer_name) {
    json_t *training = keras->source.training;
    output->loss = pick(frl_member(training, "loss"), index, output->name, layer_name);
    output->weight = pick(frl_member(training, "loss_weights"), index, output->name, layer_name);
}

static loss read_loss(const frl_keras *keras, const frl_keras_output *output) {
    json_t *given = output->loss, *config = frl_member(given, "config");
    loss read = {frl_text_of(json_is_object(given) ? frl_member(given, "class_name") : given)};
    if (frl_is(read.name, "function")) read.name = frl_text_of(config);
    for (size_t i = 0; i < FRL_COUNT(losses); i++)
        if (frl_is_among(read.name, losses[i].names)) read.ours = losses[i].ours;
    if (!frl_member(keras->source.training, "loss")) read.ours = FRL_AUTO;
    if (frl_integer_or(frl_member(config, "axis"), -1) != -1 ||
        frl_member(config, "ignore_class") ||
        frl_is_among(frl_text_of(frl_member(config, "reduction")), "sum none") ||
        frl_has_loss_builder(&keras->to, read.name))
        read.ours = NULL;
    read.config = config;
    read.from_logits = json_is_true(frl_member(config, "from_logits"));
    read.smoothing = frl_number_or(frl_member(config, "label_smoothing"), 0);
    return read;
}

// Our cross-entropies work from the logits, so they need to have them or to find them.
static bool is_built_in(const loss *read, frl_activation squashing, int64_t channels) {
    if (!read->ours || frl_is(read->ours, "log_cosh") || read->smoothing != 0 || channels < 1)
        return false;
    bool has_classes = frl_is_among(read->ours, "cross_entropy kl_divergence");
    if (channels == 1 && (has_classes || squashing == FRL_SOFTMAX)) return false;
    if (!strstr(read->ours, "cross_entropy")) return true;
    return squashing == (read->from_logits ? FRL_IDENTITY
                         : has_classes     ? FRL_SOFTMAX
                                           : FRL_SIGMOID);
}

bool frl_keras_give_loss(frl_keras *keras, frl_keras_output *output, const frl_keras_value *value,
                         int64_t channels) {
    loss read = read_loss(keras, output);
    if (!frl_translation_is_sound(&keras->to) || !is_built_in(&read, value->squashing, channels))
        return false;
    frl_give(&keras->to, "loss=%s, predict_padding=%s", read.ours,
             value->mask.exists ? "true" : "false");
    frl_give_json(&keras->to, "delta", frl_member(read.config, "delta"));
    frl_give_json(&keras->to, "loss_weight", output->weight);
    return output->has_head = true;
}

// From the prediction p and the labels t to the losses l.
static const char *formula_of(const loss *read) {
    if (frl_is(read->ours, "log_cosh"))
        return "d = subtract(p, t)\nm = number(value=-2)\ns = multiply(d, m)\ns = softplus(s)\n"
               "s = add(d, s)\nc = number(value=0.6931471805599453)\nl = subtract(s, c)\n";
    if (frl_is(read->ours, "cross_entropy") && read->from_logits)
        return "l = cross_entropy(p, t)\n";
    if (frl_is(read->ours, "cross_entropy"))
        return "s = sum(p, axes=-1, keep=true)\nq = divide(p, s)\n"
               "q = clip(q, lowest=1e-7, highest=0.9999999)\nq = log(q)\nq = multiply(q, t)\n"
               "q = sum(q, axes=-1)\nl = negate(q)\n";
    if (!frl_is(read->ours, "binary_cross_entropy")) return NULL;
    if (read->from_logits) return "l = binary_cross_entropy(p, t)\n";
    return "q = clip(p, lowest=1e-7, highest=0.9999999)\no = number(value=1)\nr = subtract(o, q)\n"
           "r = divide(q, r)\nr = log(r)\nl = binary_cross_entropy(r, t)\n";
}

static frl_flow add_formula(frl_translation *to, const loss *read, frl_flow y) {
    bool has_classes = frl_is(read->ours, "cross_entropy");
    double classes = has_classes ? (double)frl_shape_channels(&y.shape) : 2;
    frl_give(to, "labels=%s",
             has_classes                      ? "classes"
             : frl_is(read->ours, "log_cosh") ? "values"
                                              : "binary");
    return frl_translate_program(
        to, "loss", &y, 1,
        "p = input()\nt = labels(p)\nk = number(value=%g)\nt = multiply(t, k)\n"
        "k = number(value=%g)\nt = add(t, k)\n%sset_loss(l)\noutput(p)\n",
        1 - read->smoothing, read->smoothing / classes, formula_of(read));
}

frl_flow frl_keras_add_loss(frl_keras *keras, frl_keras_output *output, frl_keras_value value) {
    frl_translation *to = &keras->to;
    if (output->has_head) return value.flow;
    if (value.flow.is_turned) value.squashing = FRL_IDENTITY;
    value.flow = frl_turn(to, value.flow, false);
    loss read = read_loss(keras, output);
    int64_t channels = frl_shape_channels(&value.flow.shape);
    frl_flow masked = frl_keras_masked(to, &value);
    if (frl_keras_give_loss(keras, output, &value, channels))
        return frl_translate(to, "loss", masked, "activation=identity");
    bool has_builder = frl_has_loss_builder(to, read.name);
    // An expression would zero the padding.
    bool has_formula = read.ours && formula_of(&read) && !value.mask.exists && channels > 0 &&
                       !(read.from_logits && value.squashing) &&
                       (channels > 1 || !frl_is(read.ours, "cross_entropy"));
    if (has_builder || has_formula) frl_give_json(to, "loss_weight", output->weight);
    if (has_builder) return frl_translate_by_builder(to, read.name, &masked, 1, read.config, NULL);
    if (has_formula) return add_formula(to, &read, value.flow);
    if (*read.name) frl_lack_in_training(to, "the loss %.60s, as it is used", read.name);
    return frl_unmask(to, value.flow);
}
