// The layers that have a loss. DL4J sums a loss over positions, and takes the mean over examples.
#include "io/dl4j/call.h"

#include "io/translate/builder.h"

// clang-format off
// By the class's name without "Loss", or the oldest releases' name.
static const struct {
    const char *names, *ours, *options;
} losses[] = {
    {"MCXENT SparseMCXENT NegativeLogLikelihood NEGATIVELOGLIKELIHOOD", "cross_entropy", ""},
    {"BinaryXENT XENT RECONSTRUCTION_CROSSENTROPY", "binary_cross_entropy", "sum_outputs=true"},
    {"MSE", "squared_error", ""}, {"L2 SQUARED_LOSS", "l2", ""},
    {"MAE MEAN_ABSOLUTE_ERROR", "absolute_error", ""}, {"L1", "l1", ""},
    {"MAPE", "mape", ""}, {"MSLE", "msle", ""}, {"KLD", "kl_divergence", ""},
    {"Poisson", "poisson", "sum_outputs=true"}, {"Hinge", "hinge", "sum_outputs=true"},
    {"SquaredHinge", "squared_hinge", "sum_outputs=true"}, {"CosineProximity", "cosine_similarity",
     ""},
    {"Wasserstein", "wasserstein", ""}, {"MultiLabel", "multi_label", ""},
    {"FMeasure", "f_measure", "reduction=mean"}, {"MixtureDensity", "mixture_density", ""},
};
// clang-format on

typedef struct {
    frl_dl4j_object object;
    const char *ours, *options; // NULL if we have none.
} loss;

static loss read_loss(const frl_dl4j_call *call) {
    json_t *given = frl_dl4j_get(call, "lossFn");
    loss read = {given ? frl_dl4j_object_of(given)
                       : (frl_dl4j_object){frl_text_of(frl_dl4j_get(call, "lossFunction"))}};
    frl_dl4j_object bare = read.object;
    if (strstr(bare.name, "Loss") == bare.name) bare.name += strlen("Loss");
    for (size_t i = 0; i < FRL_COUNT(losses) && !frl_has_builder(call->to, read.object.name); i++) {
        if (!frl_dl4j_is(bare, losses[i].names)) continue;
        read.ours = losses[i].ours;
        read.options = losses[i].options;
    }
    return read;
}

// An array is a list of numbers or, in some releases, an object that holds one.
static json_t *numbers_of(json_t *array) {
    if (!json_is_object(array)) return array;
    if (frl_is(frl_text_of(frl_member(array, "orderingField")), "f")) return NULL;
    return frl_member(array, frl_member(array, "data") ? "data" : "dataBuffer");
}

static void give_loss(frl_dl4j_call *call, const loss *read) {
    frl_translation *to = call->to;
    json_t *fields = read->object.fields, *weights = frl_dl4j_field(fields, "weights");
    frl_give(to, "loss=%s, reduction=sum_positions", read->ours);
    frl_give(to, "%s", read->options);
    if (json_array_size(numbers_of(weights)) > 0 && json_array_size(numbers_of(weights)) <= 128) {
        frl_give_json(to, "weights", numbers_of(weights));
    } else if (weights) {
        frl_lack_in_training(to, "weights of the loss in this form, or over 128 of them");
    }
    frl_give_json(to, "beta", frl_dl4j_field(fields, "beta"));
    frl_give_json(to, "components", frl_dl4j_field(fields, "nmixtures"));
    frl_give_json(to, "components", frl_dl4j_field(fields, "mMixtures"));
    if (frl_is(read->ours, "f_measure")) frl_lack_in_training(to, "DL4J's scaling of LossFMeasure");
}

// Ours work from the logits. These take the probabilities that any activation gives.
static frl_flow add_formula(frl_dl4j_call *call, const loss *read, frl_flow x) {
    bool is_binary = frl_is(read->ours, "binary_cross_entropy");
    if (frl_dl4j_field(read->object.fields, "weights"))
        frl_lack_in_training(call->to, "weights of %s after that activation", read->object.name);
    frl_give(call->to, "reduction=sum_positions, labels=%s",
             is_binary || frl_shape_channels(&x.shape) == 1 ? "binary" : "classes");
    return frl_translate_program(
        call->to, "loss", &x, 1,
        "p = input()\nt = labels(p)\n%sl = sum(l, axes=-1)\nset_loss(l)\noutput(p)\n",
        is_binary
            ? "q = clip(p, lowest=1e-5, highest=0.99999)\no = number(value=1)\nr = subtract(o, q)\n"
              "r = divide(q, r)\nr = log(r)\nl = binary_cross_entropy(r, t)\n"
            : "q = clip(p, lowest=1e-37)\nq = log(q)\nq = multiply(q, t)\nl = negate(q)\n");
}

static bool is_built_in(const loss *read, const char *activation, int64_t channels) {
    if (!read->ours || (channels == 1 && frl_is(activation, "softmax"))) return false;
    if (frl_is(read->ours, "binary_cross_entropy")) return frl_is(activation, "sigmoid");
    return !frl_is(read->ours, "cross_entropy") || frl_is(activation, "softmax");
}

// With a type in its rule, it has a dense layer of its own.
static frl_flow output(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    json_t *activation = frl_dl4j_activation_of(call);
    const char *plain = frl_dl4j_plain_activation(activation);
    loss read = read_loss(call);
    frl_flow x = call->rule->type ? frl_dl4j_input(call)
                 : call->rule->rank
                     ? frl_turn(to, call->in[0], !frl_dl4j_is_channels_last(call->object.fields))
                     : call->in[0];
    int64_t channels =
        call->rule->type ? frl_dl4j_size(call, "nout") : frl_shape_channels(&x.shape);
    bool has_loss = call->vertex->is_output && !x.steps;
    if (has_loss && plain && is_built_in(&read, plain, channels) &&
        !frl_is(read.ours, "mixture_density")) {
        give_loss(call, &read);
        frl_dl4j_give(call, call->rule->options);
        frl_flow y =
            frl_translate(to, call->rule->type ? "output" : "loss", x, "activation=%s", plain);
        frl_dl4j_take(call, "", call->rule->pieces);
        return y;
    }
    frl_flow y =
        call->rule->type ? frl_dl4j_add_activated(call, x) : frl_dl4j_activate(call, activation, x);
    if (!has_loss) return y;
    if (is_built_in(&read, "", channels)) {
        give_loss(call, &read);
        return frl_translate(to, "loss", y, "activation=identity");
    }
    if (read.ours) return add_formula(call, &read, y);
    if (frl_has_builder(to, read.object.name) && !frl_has_loss_builder(to, read.object.name))
        frl_refuse(to, "the builder for %s is of a loss, so add it with the option 'labels'",
                   read.object.name);
    frl_give(to, "reduction=sum_positions");
    call->in[0] = y;
    return frl_dl4j_apply_builder(call, "loss", read.object);
}

static frl_flow center_loss(frl_dl4j_call *call) {
    const char *activation = frl_dl4j_plain_activation(frl_dl4j_activation_of(call));
    loss read = read_loss(call);
    if (!activation || !frl_is(activation, "softmax") || !read.ours ||
        !frl_is(read.ours, "cross_entropy"))
        frl_lack(call->to, "CenterLossOutputLayer with other than a softmax and its cross-entropy");
    frl_flow x = frl_dl4j_input(call);
    frl_give(call->to, "divide_by_batch=true");
    return frl_dl4j_add(call, x);
}

static frl_flow one_class(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    const char *activation = frl_dl4j_plain_activation(frl_dl4j_activation_of(call));
    if (!activation) frl_lack(call->to, "that activation in OCNNOutputLayer");
    frl_give(call->to, "r=0, activation=%s", activation ? activation : "");
    return frl_dl4j_add(call, x);
}

static frl_flow yolo(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    json_t *priors = numbers_of(frl_dl4j_get(call, "boundingBoxes"));
    if (!json_is_array(priors)) frl_lack(call->to, "that form of \"boundingBoxes\"");
    if (!frl_dl4j_is(frl_dl4j_object_of(frl_dl4j_get(call, "lossPositionScale")), "LossL2 L2") ||
        !frl_dl4j_is(frl_dl4j_object_of(frl_dl4j_get(call, "lossClassPredictions")), "LossL2 L2"))
        frl_lack_in_training(call->to, "Yolo2OutputLayer with losses other than LossL2");
    frl_give_json(call->to, "priors", priors);
    return frl_dl4j_add(call, x);
}

// clang-format off
#define DENSE "dense", "units=nout, bias=hasBias", "weight:10 bias"

const frl_dl4j_rule frl_dl4j_output_rules[] = {
    {"OutputLayer output", output, DENSE, 2, .drops_input = true},
    {"RnnOutputLayer rnnoutput", output, DENSE, 3, .drops_input = true},
    {"LossLayer loss", output},
    {"RnnLossLayer", output, .rank = 3},
    {"CnnLossLayer", output, .rank = 4},
    {"Cnn3DLossLayer", output, .rank = 5},
    {"CenterLossOutputLayer", center_loss, "center_loss_output",
     "units=nout, alpha=alpha, lambda=lambda", "weight:10 bias centers", 2, .drops_input = true},
    {"OCNNOutputLayer", one_class, "one_class_output",
     "hidden=hiddenSize, nu=nu, window=windowSize", "weight hidden_weight:10 r_shift", 2},
    {"Yolo2OutputLayer", yolo, "yolo2_output",
     "lambda_coord=lambdaCoord, lambda_no_object=lambdaNoObj", NULL, 4},
    {0},
};
// clang-format on
