// Dense layers, activations, normalisations, noise and changes of shape.
#include "io/keras/call.h"

static frl_flow each_value(frl_keras_call *call) {
    return frl_keras_add(call, call->in->flow);
}

static frl_flow identity(frl_keras_call *call) {
    return frl_translate(call->to, "activation", call->in->flow, "activation=identity");
}

// An output of the model takes its loss too, if it can, and so keeps its name.
static frl_flow try_head(frl_keras_call *call, const char *type, int64_t channels) {
    const char *activation = frl_keras_activation(call, frl_member(call->unread, "activation"));
    if (!call->output || !activation || call->in->flow.is_turned) return (frl_flow){0};
    frl_flow x = frl_keras_masked(call->to, call->in);
    if (!frl_keras_give_loss(call->keras, call->output, call->out, channels)) return (frl_flow){0};
    frl_keras_take(call, "activation");
    frl_keras_give(call, call->rule->options);
    frl_flow y = frl_translate(call->to, type, x, "activation=%s", activation);
    y.is_masked = false;
    return y;
}

static frl_flow dense(frl_keras_call *call) {
    call->in->flow = frl_turn(call->to, call->in->flow, false);
    frl_flow head = try_head(call, "output", frl_integer_or(frl_member(call->unread, "units"), 0));
    return head.entry ? head : frl_keras_add_activated(call, call->in->flow);
}

static frl_flow activation(frl_keras_call *call) {
    frl_flow head = call->in->squashing
                        ? (frl_flow){0}
                        : try_head(call, "loss", frl_shape_channels(&call->in->flow.shape));
    if (head.entry) return head;
    return frl_keras_activate(call, frl_keras_take(call, "activation"), call->in->flow);
}

static frl_flow leaky_relu(frl_keras_call *call) {
    frl_give(call->to, "activation=leaky_relu, alpha=0.3");
    return each_value(call);
}

static frl_flow elu(frl_keras_call *call) {
    double alpha = frl_number_or(frl_keras_take(call, "alpha"), 1);
    if (alpha != 1) frl_give(call->to, "alpha=%g", alpha);
    return frl_translate(call->to, "activation", call->in->flow, "activation=elu");
}

// The plain forms take the fused kernels.
static frl_flow relu(frl_keras_call *call) {
    double slope = frl_number_or(frl_keras_take(call, "negative_slope"), 0);
    double threshold = frl_number_or(frl_keras_take(call, "threshold"), 0);
    json_t *most = frl_keras_take(call, "max_value");
    bool is_plain = slope == 0 && threshold == 0, is_six = is_plain && frl_number_or(most, 0) == 6;
    if (!is_plain) frl_give(call->to, "alpha=%g, threshold=%g", slope, threshold);
    if (!is_six && !frl_is(frl_text_of(most), "Infinity"))
        frl_give_json(call->to, "max_value", most);
    return frl_translate(call->to, "activation", call->in->flow, "activation=%s",
                         is_six ? "relu6" : "relu");
}

static frl_flow thresholded_relu(frl_keras_call *call) {
    frl_give(call->to, "activation=thresholded_relu");
    return each_value(call);
}

// The option "axis", which may be a list of one.
static int64_t take_axis(frl_keras_call *call) {
    json_t *axis = frl_keras_take(call, "axis");
    if (json_array_size(axis) > 1) frl_lack(call->to, "%s over several axes", call->class_name);
    return frl_integer_or(json_is_array(axis) ? json_array_get(axis, 0) : axis, -1);
}

static frl_flow swap_with_last(frl_translation *to, frl_flow flow, int axis) {
    int last = flow.shape.rank - 1;
    json_t *order = json_array();
    for (int i = 1; i <= last; i++)
        frl_json_append(&order, json_integer(i == axis ? last : i == last ? axis : i));
    return frl_adapt_by(to, "permute", frl_unmask(to, flow), "axes", order);
}

// For a layer of ours that works along the last axis. `options` go with the rule's.
static frl_flow along_axis(frl_keras_call *call, frl_flow x, const char *options) {
    frl_translation *to = call->to;
    int64_t given = take_axis(call);
    x = frl_turn(to, x, given == 1);
    int axis = frl_flow_axis(&x, given);
    if (!axis) frl_refuse(to, "its axis %lld is not one of its input's", (long long)given);
    bool swaps = axis && axis != x.shape.rank - 1;
    if (swaps) x = swap_with_last(to, x, axis);
    frl_give(to, "%s", options);
    x = frl_keras_add(call, x);
    return swaps ? swap_with_last(to, x, axis) : x;
}

static frl_flow softmax(frl_keras_call *call) {
    if (call->in->mask.exists && !call->keras->source.is_standalone)
        frl_lack(call->to, "a Softmax layer with a mask");
    frl_flow y = along_axis(call, call->in->flow, "activation=softmax");
    if (y.entry == call->to->chief && !y.is_turned) call->out->squashing = FRL_SOFTMAX;
    return y;
}

static frl_flow batch_norm(frl_keras_call *call) {
    const frl_keras_source *source = &call->keras->source;
    frl_keras_take(call, "renorm_momentum");
    frl_keras_take(call, "synchronized");
    if (call->never_trains && !call->layer->is_frozen)
        frl_lack_in_training(call->to, "a trainable BatchNormalization called with training=False");
    // Keras 3 takes the statistics of each step apart.
    if (call->in->flow.steps && source->major >= 3 && !call->layer->is_frozen)
        frl_lack_in_training(call->to, "a trainable BatchNormalization within TimeDistributed");
    frl_flow x = frl_keras_is_from(source, 2, 12) ? frl_keras_masked(call->to, call->in)
                                                  : frl_unmask(call->to, call->in->flow);
    // TensorFlow's fused kernel for images corrects the variance.
    return along_axis(call, x, source->major == 2 && x.shape.rank == 4 ? "unbiased=true" : "");
}

static frl_flow layer_norm(frl_keras_call *call) {
    frl_translation *to = call->to;
    json_t *axes = frl_member(call->unread, "axis");
    int count = (int)frl_min((int64_t)json_array_size(axes), FERRULE_MAX_RANK);
    if (count < 2) return along_axis(call, call->in->flow, "");
    frl_flow x = frl_turn(to, frl_unmask(to, call->in->flow), false);
    int kept = x.shape.rank - count;
    json_t *joined = json_array(), *apart = json_array();
    for (int axis = 1; axis < x.shape.rank; axis++) {
        bool is_listed =
            axis >= kept &&
            frl_flow_axis(&x, frl_integer_or(json_array_get(axes, (size_t)(axis - kept)), 0)) ==
                axis;
        if (axis >= kept && !is_listed)
            frl_lack(to, "LayerNormalization over axes that are not the last");
        if (axis <= kept) frl_json_append(&joined, json_integer(axis < kept ? 0 : -1));
        frl_json_append(&apart, json_integer(axis < kept ? 0 : x.shape.sizes[axis]));
    }
    frl_keras_take(call, "axis");
    x = frl_keras_add(call, frl_adapt_by(to, "reshape", x, "shape", joined));
    return frl_adapt_by(to, "reshape", x, "shape", apart);
}

static frl_flow group_norm(frl_keras_call *call) {
    int64_t groups = frl_integer_or(frl_keras_take(call, "groups"), 32), axis = take_axis(call);
    frl_flow x = frl_turn(call->to, call->in->flow, axis == 1);
    if (x.shape.rank && frl_flow_axis(&x, axis) != x.shape.rank - 1)
        frl_lack(call->to, "GroupNormalization along an axis of positions");
    if (call->in->mask.exists && call->keras->source.major == 2)
        frl_lack(call->to, "GroupNormalization with a mask");
    frl_give(call->to, "groups=%lld",
             (long long)(groups == -1 ? frl_shape_channels(&x.shape) : groups));
    return frl_keras_add(call, x);
}

static frl_flow unit_norm(frl_keras_call *call) {
    frl_give(call->to, "axes=-1, epsilon=%g", call->keras->source.major == 2 ? 1e-6 : 1e-12);
    return frl_keras_plain(call);
}

static frl_flow rms_norm(frl_keras_call *call) {
    frl_flow x = frl_turn(call->to, call->in->flow, false);
    if (frl_flow_axis(&x, take_axis(call)) != x.shape.rank - 1 && x.shape.rank)
        frl_lack(call->to, "RMSNormalization along an axis other than the last");
    return frl_translate_program(
        call->to, "rms_norm", &x, 1,
        "x = input()\ns = square(x)\nm = mean(s, axes=-1, keep=true)\ne = number(value=%g)\n"
        "v = add(m, e)\nr = pow(v, exponent=-0.5)\nn = multiply(x, r)\n"
        "g = weight(name=gamma, shape=%lld, initializer=ones)\ny = multiply(n, g)\noutput(y)\n",
        frl_number_or(frl_keras_take(call, "epsilon"), 1e-6),
        (long long)frl_shape_channels(&x.shape));
}

static frl_flow normalization(frl_keras_call *call) {
    call->to->description.options.raw_bytes = true;
    frl_keras_layer *layer = call->layer;
    json_t *axes = frl_keras_take(call, "axis");
    layer->given[0] = frl_keras_take(call, "mean");
    layer->given[1] = frl_keras_take(call, "variance");
    layer->holds_variance = true;
    if (!json_is_array(axes) || json_array_size(axes)) frl_give_json(call->to, "axes", axes);
    return frl_keras_plain(call);
}

static frl_flow rescaling(frl_keras_call *call) {
    call->to->description.options.raw_bytes = true;
    json_t *scale = frl_member(call->unread, "scale"), *offset = frl_member(call->unread, "offset");
    if (!json_is_array(scale) && !json_is_array(offset)) return each_value(call);
    call->layer->given[0] = frl_keras_take(call, "offset");
    call->layer->given[1] = frl_keras_take(call, "scale");
    if (!offset || call->in->flow.is_turned || json_is_array(json_array_get(scale, 0)) ||
        json_is_array(json_array_get(offset, 0)))
        frl_lack(call->to, "Rescaling along an axis other than the last");
    return frl_translate(call->to, "normalization", call->in->flow, "axes=-1, inverse=true");
}

static frl_flow noise(frl_keras_call *call) {
    if (frl_keras_take(call, "noise_shape") && !strstr(call->class_name, "Spatial"))
        frl_lack_in_training(call->to, "the option 'noise_shape' of %s", call->class_name);
    bool is_first = frl_is(frl_text_of(frl_keras_take(call, "data_format")), "channels_first");
    if (strstr(call->class_name, "Spatial"))
        call->in->flow = frl_turn(call->to, call->in->flow, is_first);
    if (!call->never_trains) return each_value(call);
    json_object_clear(call->unread);
    return identity(call);
}

static frl_flow only_in_training(frl_keras_call *call) {
    if (!call->never_trains) frl_lack_in_training(call->to, "the layer %s", call->class_name);
    json_object_clear(call->unread);
    return identity(call);
}

static frl_flow flatten(frl_keras_call *call) {
    bool is_first = frl_is(frl_text_of(frl_keras_take(call, "data_format")), "channels_first");
    return frl_keras_add(call, frl_turn(call->to, call->in->flow, is_first));
}

// clang-format off
const frl_keras_rule frl_keras_core_rules[] = {
    {"Dense", dense, "dense", "units=units, bias=use_bias", FRL_PASSES_MASK},
    {"Activation", activation, NULL, NULL, FRL_PASSES_MASK},
    {"Identity", identity, NULL, NULL, FRL_PASSES_MASK},
    {"LeakyReLU", leaky_relu, "activation", "alpha=alpha, alpha=negative_slope", FRL_PASSES_MASK},
    {"ELU", elu, NULL, NULL, FRL_PASSES_MASK},
    {"ReLU", relu, NULL, NULL, FRL_PASSES_MASK},
    {"ThresholdedReLU", thresholded_relu, "activation", "threshold=theta", FRL_PASSES_MASK},
    {"PReLU", frl_keras_plain, "prelu", "shared_axes=shared_axes", FRL_PASSES_MASK},
    {"Softmax", softmax, "activation", NULL, FRL_PASSES_MASK},

    {"BatchNormalization BatchNormalizationV1 BatchNormalizationV2 SyncBatchNormalization",
     batch_norm, "batch_norm", "momentum=momentum, epsilon=epsilon, center=center, scale=scale",
     FRL_PASSES_MASK},
    {"LayerNormalization", layer_norm, "layer_norm", "epsilon=epsilon, center=center, scale=scale",
     FRL_PASSES_MASK},
    {"GroupNormalization", group_norm, "group_norm", "epsilon=epsilon, center=center, scale=scale",
     FRL_BYPASSES_MASK},
    {"UnitNormalization", unit_norm, "l2_normalize", "axes=axis", FRL_BYPASSES_MASK},
    {"RMSNormalization", rms_norm},
    {"Normalization", normalization, "normalization", "inverse=invert", FRL_PASSES_MASK},
    {"Rescaling", rescaling, "slope_intercept", "slope=scale, intercept=offset", FRL_PASSES_MASK},

    {"Dropout", noise, "dropout", "rate=rate", FRL_PASSES_MASK},
    {"SpatialDropout1D SpatialDropout2D SpatialDropout3D", noise, "spatial_dropout", "rate=rate",
     FRL_PASSES_MASK},
    {"AlphaDropout", noise, "alpha_dropout", "rate=rate", FRL_PASSES_MASK},
    {"GaussianDropout", noise, "gaussian_dropout", "rate=rate", FRL_PASSES_MASK},
    {"GaussianNoise", noise, "gaussian_noise", "deviation=stddev", FRL_PASSES_MASK},
    {"ActivityRegularization", only_in_training, NULL, NULL, FRL_PASSES_MASK},
    {"RandomFlip RandomRotation RandomZoom RandomTranslation RandomContrast RandomBrightness "
     "RandomShear RandomHue RandomSaturation RandomSharpness RandomGrayscale RandomColorJitter "
     "RandomErasing RandomInvert RandomGaussianBlur RandomPerspective RandAugment",
     only_in_training},

    {"Flatten", flatten, "flatten"},
    {"Reshape", frl_keras_plain, "reshape", "shape=target_shape"},
    {"Permute", frl_keras_plain, "permute", "axes=dims"},
    {"RepeatVector", frl_keras_plain, "repeat_vector", "count=n"},
    {0},
};
// clang-format on
