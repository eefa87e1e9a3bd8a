// Convolutions, pooling, and the layers that change the size of an image or a sequence.
#include "io/dl4j/call.h"

#include "base/number.h"

static int axes_of(const frl_dl4j_call *call) {
    return call->rule->rank - 2;
}

// A layer over time has a second number in each list, which it does not use.
static int64_t on_axis(const frl_dl4j_call *call, const char *name, int axis, int64_t fallback) {
    json_t *sizes = frl_dl4j_get(call, name);
    return frl_integer_or(json_is_array(sizes) ? json_array_get(sizes, (size_t)axis) : sizes,
                          fallback);
}

static void give_sizes(const frl_dl4j_call *call, const char *option, const char *name) {
    json_t *sizes = json_array();
    for (int axis = 0; axis < axes_of(call); axis++)
        frl_json_append(&sizes, json_integer(on_axis(call, name, axis, 1)));
    frl_give_list(call->to, option, sizes);
}

// The layer's size is floor((its input's + offset) / stride).
static void rescale(const frl_dl4j_call *call, int axis, int64_t offset, int64_t stride) {
    frl_dl4j_scale *scale = &call->vertex->scale;
    bool is_sound =
        scale->strides[0] && stride > 0 && stride < 1000 && scale->strides[axis] < 100000;
    if (!is_sound || offset < -100000 || offset > 100000) {
        *scale = (frl_dl4j_scale){0};
        return;
    }
    scale->offsets[axis] += offset * scale->strides[axis];
    scale->strides[axis] *= stride;
}

static void give_window(const frl_dl4j_call *call, const char *size_option) {
    frl_translation *to = call->to;
    const char *kernel = frl_dl4j_get(call, "kernel") ? "kernel" : "kernelSize";
    json_t *given = frl_dl4j_get(call, "convolutionMode"), *pairs = json_array();
    const char *mode = frl_text_of(given ? given : frl_dl4j_get(call, "cm"));
    bool is_same = frl_is_among(mode, "Same Causal");
    for (int axis = 0; axis < axes_of(call); axis++) {
        int64_t padding = on_axis(call, "padding", axis, 0),
                stride = on_axis(call, "stride", axis, 1);
        int64_t reach =
            (on_axis(call, kernel, axis, 1) - 1) * on_axis(call, "dilation", axis, 1) + 1;
        frl_json_append(&pairs, json_pack("[II]", (json_int_t)padding, (json_int_t)padding));
        rescale(call, axis, is_same ? stride - 1 : 2 * padding - reach + stride, stride);
    }
    give_sizes(call, size_option, kernel);
    give_sizes(call, "stride", "stride");
    give_sizes(call, "dilation", "dilation");
    frl_give_list(to, "padding", pairs);
    if (is_same) frl_give(to, "padding=%s", frl_is(mode, "Same") ? "same" : "causal");
    if (*mode && !is_same && !frl_is_among(mode, "Truncate Strict"))
        frl_lack(to, "the convolution mode %.30s", mode);
    if (strstr(call->object.name, "Deconv")) return;
    frl_give(to, "masking=pooled, strict=%s", frl_is(mode, "Strict") ? "true" : "false");
}

static frl_flow convolution(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    give_window(call, "kernel");
    return frl_dl4j_add_activated(call, x);
}

// Releases from 1.0.0-M1 on read the same weights in another order, and mark their files no way.
// Those up to beta6 lack the field "rnnDataFormat", and those from M2.1 have a flat array of one
// axis.
static frl_flow convolution_in_time(frl_dl4j_call *call) {
    const frl_dl4j *network = call->network;
    frl_flow y = convolution(call);
    frl_dl4j_piece *weight = frl_dl4j_latest(call);
    if (!weight || !network->parameters.data || !frl_dl4j_get(call, "rnnDataFormat")) return y;
    int release = (int)call->to->import->options.dl4j_release;
    if (!release && network->parameters.shape.rank == 1) release = FRL_RELEASE_MILESTONE;
    if (!release)
        frl_refuse(call->to, "the order of its weights depends on the release of DL4J, which the "
                             "file does not tell; set the option 'dl4j_release' to beta for "
                             "1.0.0-beta7, or to milestone for 1.0.0-M1 and later");
    for (int axis = 0; axis < 3 && release == FRL_RELEASE_MILESTONE; axis++)
        weight->strides[axis] = frl_shape_product(&weight->shape, axis + 1, 3);
    return y;
}

static frl_flow deconvolution(frl_dl4j_call *call) {
    frl_flow y = convolution(call);
    call->vertex->scale = (frl_dl4j_scale){0};
    return y;
}

// Within a position, DL4J has the channels before the kernel's cells.
static frl_flow locally_connected(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_flow x = frl_dl4j_input(call);
    if (on_axis(call, "dilation", 0, 1) != 1) frl_lack(to, "LocallyConnected1D with a dilation");
    if (x.shape.sizes[1] == FERRULE_FREE)
        x = frl_adapt_by(
            to, "reshape", x, "shape",
            json_pack("[II]", frl_dl4j_size(call, "inputSize"), frl_dl4j_size(call, "nin")));
    give_window(call, "kernel");
    int64_t first = call->network->piece_count, channels = frl_shape_channels(&x.shape);
    frl_flow y = frl_dl4j_add_activated(call, x);
    if (!frl_dl4j_latest(call)) return y;
    frl_dl4j_piece *weight = &call->network->pieces[first];
    int64_t cells = weight->shape.sizes[1] / channels, filters = weight->shape.sizes[2];
    weight->shape = FERRULE_SHAPE(weight->shape.sizes[0], cells, channels, filters);
    memcpy(weight->strides + 1, (int64_t[]){filters, cells * filters, 1}, 3 * sizeof(int64_t));
    return y;
}

// Our name for the layer's kind of pooling.
static const char *pooling_of(const frl_dl4j_call *call) {
    static const char *const names[][2] = {
        {"MAX", "max"}, {"AVG", "avg"}, {"SUM", "sum"}, {"PNORM", "pnorm"}};
    const char *kind = frl_text_of(frl_dl4j_get(call, "poolingType"));
    for (size_t i = 0; i < FRL_COUNT(names); i++)
        if (frl_is(kind, names[i][0])) return names[i][1];
    frl_lack(call->to, "the pooling type '%.30s'", kind);
    return "max";
}

// Before there was a field for it, padding counted in a mean.
static frl_flow pool(frl_dl4j_call *call) {
    frl_translation *to = call->to;
    frl_flow x = frl_dl4j_input(call);
    const char *kind = pooling_of(call);
    give_window(call, "size");
    if (frl_is(kind, "pnorm")) frl_dl4j_give(call, "p=pnorm, epsilon=eps");
    if (frl_is(kind, "avg") &&
        frl_flag_or(frl_dl4j_get(call, "avgPoolIncludePadInDivisor"), axes_of(call) < 3))
        frl_give(to, "count_padding=true");
    char type[FRL_NAME_SIZE];
    frl_format(type, sizeof type, "%s_pool%dd", kind, axes_of(call));
    return frl_translate(to, type, x, NULL);
}

static frl_flow global_pool(frl_dl4j_call *call) {
    json_t *given = frl_dl4j_get(call, "poolingDimensions"), *axes = json_array();
    frl_flow x = call->in[0];
    if (!given && !x.is_turned && call->to->description.options.layout == FRL_CHANNELS_FIRST)
        x = frl_turn(call->to, x, true);
    for (size_t i = 0; i < json_array_size(given); i++)
        frl_json_append(
            &axes, json_integer(frl_flow_axis(&x, frl_integer_or(json_array_get(given, i), 0))));
    if (given) frl_give_json(call->to, "axes", frl_checked(call->to, axes));
    json_decref(axes);
    if (frl_is(pooling_of(call), "pnorm")) frl_dl4j_give(call, "p=pnorm");
    call->vertex->scale = (frl_dl4j_scale){0};
    return frl_translate(call->to, "global_pool", x, "mode=%s, keep_axes=%s", pooling_of(call),
                         frl_flag_or(frl_dl4j_get(call, "collapseDimensions"), true) ? "false"
                                                                                     : "true");
}

// The amounts are the two ends of each axis, or one for both.
static frl_flow border(frl_dl4j_call *call) {
    const char *name = call->rule->options;
    frl_flow x = frl_dl4j_input(call);
    int step = json_array_size(frl_dl4j_get(call, name)) > (size_t)axes_of(call) ? 2 : 1;
    json_t *pairs = json_array();
    for (int axis = 0; axis < axes_of(call); axis++) {
        json_int_t before = on_axis(call, name, axis * step, 0),
                   after = on_axis(call, name, axis * step + step - 1, 0);
        frl_json_append(&pairs, json_pack("[II]", before, after));
        rescale(call, axis, frl_is(name, "padding") ? before + after : -before - after, 1);
    }
    frl_give_list(call->to, name, pairs);
    return frl_translate(call->to, call->rule->type, x, NULL);
}

static frl_flow rearrange(frl_dl4j_call *call) {
    frl_flow x = frl_dl4j_input(call);
    if (strstr(call->object.name, "Upsampling")) give_sizes(call, "size", "size");
    call->vertex->scale = (frl_dl4j_scale){0};
    return frl_dl4j_add(call, x);
}

// clang-format off
#define FILTERS "filters=nout, bias=hasBias"

const frl_dl4j_rule frl_dl4j_window_rules[] = {
    {"Convolution1DLayer convolution1d Convolution1D", convolution_in_time, "conv1d", FILTERS,
     "bias weight:210", 3, .drops_input = true},
    {"ConvolutionLayer convolution Convolution2D", convolution, "conv2d", FILTERS,
     "bias weight:3201", 4, .drops_input = true},
    {"Convolution3D", convolution, "conv3d", FILTERS, "bias weight:43012", 5, .drops_input = true},
    {"DepthwiseConvolution2D", convolution, "depthwise_conv2d",
     "multiplier=depthMultiplier, bias=hasBias", "bias weight", 4, .drops_input = true},
    {"SeparableConvolution2D", convolution, "separable_conv2d",
     FILTERS ", multiplier=depthMultiplier", "bias depthwise_weight:3201 weight:10", 4,
     .drops_input = true},
    {"Deconvolution2D", deconvolution, "conv_transpose2d", FILTERS, "bias weight:3201", 4,
     .drops_input = true},
    {"Deconvolution3D", deconvolution, "conv_transpose3d", FILTERS, "bias weight", 5,
     .drops_input = true},
    {"LocallyConnected1D", locally_connected, "locally_connected1d", FILTERS, "weight bias", 3},
    {"Subsampling1DLayer subsampling1d Pooling1D", pool, NULL, NULL, NULL, 3, true, true},
    {"SubsamplingLayer subsampling Pooling2D", pool, NULL, NULL, NULL, 4, true, true},
    {"Subsampling3DLayer", pool, NULL, NULL, NULL, 5, true, true},
    {"GlobalPoolingLayer GlobalPooling", global_pool},
    {"ZeroPadding1DLayer zeroPadding1d", border, "pad1d", "padding", NULL, 3, true},
    {"ZeroPaddingLayer zeroPadding", border, "pad2d", "padding", NULL, 4, true},
    {"ZeroPadding3DLayer", border, "pad3d", "padding", NULL, 5, true},
    {"Cropping1D", border, "crop1d", "cropping", NULL, 3, true},
    {"Cropping2D", border, "crop2d", "cropping", NULL, 4, true},
    {"Cropping3D", border, "crop3d", "cropping", NULL, 5, true},
    {"Upsampling1D", rearrange, "upsample1d", NULL, NULL, 3, true},
    {"Upsampling2D", rearrange, "upsample2d", NULL, NULL, 4, true, true},
    {"Upsampling3D", rearrange, "upsample3d", NULL, NULL, 5, true, true},
    {"SpaceToDepthLayer", rearrange, "space_to_depth", "size=blockSize", NULL, 4},
    {"SpaceToBatchLayer", rearrange, "space_to_batch", "size=blocks, padding=padding", NULL, 4,
     true},
    {0},
};
// clang-format on
