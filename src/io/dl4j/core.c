// Dense layers, embeddings, normalisations, autoencoders, capsules and the frozen wrappers.
#include "io/dl4j/call.h"

#include "base/number.h"

static frl_flow plain(frl_dl4j_call *call) {
    return frl_dl4j_add(call, frl_dl4j_input(call));
}

static frl_flow activated(frl_dl4j_call *call) {
    return frl_dl4j_add_activated(call, frl_dl4j_input(call));
}

static frl_flow dense(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    if (json_is_true(frl_dl4j_get(call, "hasLayerNorm")))
        frl_give(call->to, "layer_norm=true, epsilon=0");
    return frl_dl4j_add_activated(call, x);
}

static frl_flow activation(frl_dl4j_call *call) {
    return frl_dl4j_activate(call, frl_dl4j_activation_of(call), call->in[0]);
}

static frl_flow dropout(frl_dl4j_call *call) {
    frl_dl4j_noise noise = frl_dl4j_dropout_of(call);
    return frl_translate(call->to, noise.type, call->in[0], "%s=%g",
                         frl_is(noise.kind, "additive") ? "deviation" : "rate", noise.level);
}

static frl_flow embedding(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_flow x = call->in[0], y = frl_dl4j_add(call, x);
    if (frl_flag_or(frl_dl4j_get(call, "hasBias"), true)) {
        y = frl_translate_program(
            to, "bias", &y, 1,
            "x = input()\nb = weight(name=bias, shape=%lld, initializer=zeros)\n"
            "y = add(x, b)\noutput(y)\n",
            frl_dl4j_size(call, "nout"));
        frl_dl4j_take(call, "", "bias");
    }
    const char *plain_name = frl_dl4j_plain_activation(frl_dl4j_activation_of(call));
    if (!plain_name || !frl_is(plain_name, "identity"))
        y = frl_dl4j_activate(call, frl_dl4j_activation_of(call), y);
    // Its indices are [batch, 1], [batch, time] or [batch, 1, time].
    json_t *width = json_integer(frl_dl4j_size(call, "nout"));
    if (x.shape.rank == 3)
        y = frl_adapt_by(to, "reshape", y, "shape", json_pack("[iO]", -1, width));
    json_decref(width);
    if (!strstr(call->object.name, "Sequence"))
        return x.shape.rank == 3 ? frl_enter_steps(to, y) : frl_adapt(to, "flatten", y);
    y.is_turned = !frl_dl4j_is_channels_last(call->object.fields);
    return y;
}

static bool lists(json_t *names, const char *name) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (frl_is(frl_text_of(json_array_get(names, i)), name)) return true;
    return false;
}

// It has an activation, which DL4J does not apply.
static frl_flow batch_norm(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_flow x = frl_dl4j_input(call);
    bool is_locked = json_is_true(frl_dl4j_get(call, "lockGammaBeta"));
    if (is_locked) frl_give(to, "scale=false, center=false");
    if (json_is_false(frl_dl4j_get(call, "minibatch")))
        frl_lack_in_training(to, "BatchNormalization with minibatch=false");
    frl_flow y = frl_dl4j_add(call, x);
    json_t *variables = frl_member(call->vertex->conf, "variables");
    frl_dl4j_piece *spread = frl_dl4j_latest(call);
    if (spread)
        spread->is_log_deviation = json_array_size(variables)
                                       ? !lists(variables, "var")
                                       : json_is_true(frl_dl4j_get(call, "useLogStd"));
    double gamma = frl_number_or(frl_dl4j_get(call, "gamma"), 1),
           beta = frl_number_or(frl_dl4j_get(call, "beta"), 0);
    if (!is_locked || (gamma == 1 && beta == 0)) return y;
    return frl_translate(to, "slope_intercept", y, "slope=%g, intercept=%g", gamma, beta);
}

// Its slopes are stored with DL4J's first axis fastest.
static frl_flow prelu(frl_dl4j_call *call) {
    static const char *const pieces[] = {"alpha",    "alpha",     "alpha",
                                         "alpha:10", "alpha:210", "alpha:3210"};
    frl_translation *to = call->to;
    json_t *sizes = frl_dl4j_get(call, "inputShape");
    frl_flow x = frl_turn(to, call->in[0], false);
    if (x.shape.rank > 5 || (x.shape.rank && json_array_size(sizes) + 1 != (size_t)x.shape.rank)) {
        frl_refuse(to, "its \"inputShape\" is not that of its input");
        return x;
    }
    if (frl_shape_product(&x.shape, 1, x.shape.rank) == FERRULE_FREE)
        x = frl_adapt_by(to, "reshape", x, "shape", json_incref(sizes));
    json_t *shared = frl_dl4j_get(call, "sharedAxes");
    if (json_array_size(shared)) frl_give_json(to, "shared_axes", shared);
    frl_flow y = frl_translate(to, "prelu", x, NULL);
    frl_dl4j_take(call, "", pieces[x.shape.rank]);
    return frl_turn(to, y, call->in->is_turned);
}

// DL4J cuts its capsules from values that have their channels first, so ours will not do.
static frl_flow primary_capsules(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    long long size = frl_dl4j_size(call, "capsuleDimensions"),
              count = frl_dl4j_size(call, "capsules");
    frl_flow x = frl_dl4j_input(call);
    if (frl_is(frl_text_of(frl_dl4j_get(call, "convolutionMode")), "Same")) {
        frl_give(to, "padding=same");
    } else {
        frl_dl4j_give(call, "padding=padding");
    }
    frl_give(to, "filters=%lld", size * frl_dl4j_size(call, "channels"));
    x = frl_dl4j_add(call, x);
    if (json_is_true(frl_dl4j_get(call, "useRelu")))
        x = frl_translate(to, "activation", x, "activation=relu, alpha=%g",
                          frl_number_or(frl_dl4j_get(call, "leak"), 0));
    x = frl_turn(to, x, false);
    call->vertex->scale = (frl_dl4j_scale){0};
    return frl_translate_program(
        to, "squash", &x, 1,
        "x = input()\nx = reshape(x, shape=[0, %lld, %lld])\nn = square(x)\nn = sum(n, axes=-1, "
        "keep=true)\n"
        "o = number(value=1)\na = add(n, o)\ne = number(value=1e-5)\nb = add(n, e)\nb = sqrt(b)\n"
        "d = multiply(a, b)\nf = divide(n, d)\ny = multiply(x, f)\noutput(y)\n",
        count > 0 ? count : -1, size);
}

static frl_flow capsules(frl_dl4j_call *call) {
    return frl_dl4j_add(call, frl_turn(call->to, call->in[0], false));
}

static frl_flow frozen(frl_dl4j_call *call) {
    call->is_frozen = true;
    call->stops_gradient |= frl_dl4j_is(call->object, "FrozenLayer");
    return frl_dl4j_apply(call, frl_dl4j_wrapped(call->object));
}

// clang-format off
const frl_dl4j_rule frl_dl4j_core_rules[] = {
    {"DenseLayer dense", dense, "dense", "units=nout, bias=hasBias", "weight:10 bias gain", 2,
     .drops_input = true},
    {"ElementWiseMultiplicationLayer ElementWiseMult", activated, "scale_features", NULL,
     "weight bias", 2, .drops_input = true},
    {"ActivationLayer activation", activation, .keeps_channels = true, .drops_input = true},
    {"DropoutLayer dropout", dropout, .keeps_channels = true},
    {"EmbeddingLayer embedding EmbeddingSequenceLayer", embedding, "embedding",
     "vocabulary=nin, units=nout", "weight:10"},
    {"BatchNormalization batchNormalization", batch_norm, "batch_norm",
     "momentum=decay, epsilon=eps", "gamma beta mean variance", .keeps_channels = true},
    {"LocalResponseNormalization localResponseNormalization", plain, "lrn",
     "size=n, k=k, alpha=alpha, beta=beta", NULL, 4, true},
    {"PReLULayer", prelu, .keeps_channels = true, .drops_input = true},
    {"MaskLayer", plain, "mask", .keeps_channels = true},
    {"PrimaryCapsules", primary_capsules, "conv2d",
     "kernel=kernelSize, stride=stride, dilation=dilation, bias=hasBias", "weight bias", 4},
    {"CapsuleLayer", capsules, "capsule",
     "capsules=capsules, dimensions=capsuleDimensions, routings=routings, bias=hasBias",
     "weight:021 bias"},
    {"CapsuleStrengthLayer", capsules, "capsule_strength"},
    {"FrozenLayer FrozenLayerWithBackprop FrozenVertex", frozen},
    {0},
};
// clang-format on
