// Convolutions, pooling, and the layers that change the size of an image or a sequence.
#include "io/keras/call.h"

static frl_flow channels_last(frl_keras_call *call) {
    bool is_first = frl_is(frl_text_of(frl_keras_take(call, "data_format")), "channels_first");
    return frl_turn(call->to, call->in->flow, is_first);
}

static frl_flow window(frl_keras_call *call) {
    return frl_keras_add(call, channels_last(call));
}

static frl_flow convolution(frl_keras_call *call) {
    return frl_keras_add_activated(call, channels_last(call));
}

// Keras 2 lists the options of the class that these derive from.
static frl_flow derived_convolution(frl_keras_call *call) {
    if (frl_integer_or(frl_keras_take(call, "groups"), 1) != 1)
        frl_lack(call->to, "the option 'groups' of %s", call->class_name);
    return convolution(call);
}

static int64_t on_axis(const json_t *sizes, size_t axis, int64_t fallback) {
    return frl_integer_or(json_is_array(sizes) ? json_array_get(sizes, axis) : sizes, fallback);
}

// Given an output padding, `same` cuts half of the kernel's reach from each end.
static frl_flow transposed(frl_keras_call *call) {
    json_t *padding = frl_keras_take(call, "padding"),
           *extra = frl_keras_take(call, "output_padding");
    json_t *kernel = frl_member(call->unread, "kernel_size");
    frl_give_json(call->to, "output_padding", extra);
    if (!extra || !frl_is(frl_text_of(padding), "same")) {
        frl_give_json(call->to, "padding", padding);
        return derived_convolution(call);
    }
    json_t *cuts = json_array(), *extras = json_array();
    for (size_t axis = 0; axis < json_array_size(kernel); axis++) {
        int64_t dilation = on_axis(frl_member(call->unread, "dilation_rate"), axis, 1);
        int64_t reach = (on_axis(kernel, axis, 1) - 1) * dilation + 1;
        int64_t total = 2 * (reach / 2) - on_axis(extra, axis, 0), before = frl_max(total, 0) / 2;
        frl_json_append(
            &cuts, json_pack("[II]", (json_int_t)before, (json_int_t)frl_max(total - before, 0)));
        frl_json_append(&extras, json_integer(frl_max(-total, 0)));
    }
    frl_give_list(call->to, "padding", cuts);
    frl_give_list(call->to, "output_padding", extras);
    return derived_convolution(call);
}

static frl_flow locally_connected(frl_keras_call *call) {
    if (frl_integer_or(frl_keras_take(call, "implementation"), 1) != 1 ||
        frl_is(frl_text_of(frl_member(call->unread, "data_format")), "channels_first"))
        frl_lack(call->to, "%s with channels first, or an 'implementation' above 1",
                 call->class_name);
    frl_give(call->to, "shared_bias=false");
    return convolution(call);
}

// Of these, only the mean over time heeds a mask, which it did not before Keras 2.2.
static frl_flow global_pool(frl_keras_call *call) {
    bool is_mean = strstr(call->class_name, "Av");
    bool heeds_mask = is_mean && strstr(call->class_name, "1D") && call->in->mask.exists;
    call->in->flow =
        heeds_mask ? frl_keras_masked(call->to, call->in) : frl_unmask(call->to, call->in->flow);
    frl_flow x = channels_last(call);
    if (heeds_mask && x.is_turned) frl_lack(call->to, "a mask with channels first");
    frl_give(call->to, "mode=%s", is_mean ? "avg" : "max");
    frl_flow y = frl_keras_add(call, x);
    y.is_masked &= y.steps != 0;
    return frl_unmask(call->to, y);
}

static frl_flow upsample(frl_keras_call *call) {
    const char *interpolation = frl_text_of(frl_keras_take(call, "interpolation"));
    bool is_linear = frl_is(interpolation, "bilinear");
    // TensorFlow 1 did not take the cells' centres.
    if (is_linear
            ? call->keras->source.is_standalone || !frl_keras_is_from(&call->keras->source, 2, 3)
            : *interpolation && !frl_is(interpolation, "nearest"))
        frl_lack(call->to, "the interpolation '%.20s' of Keras %s", interpolation,
                 call->keras->source.version);
    frl_give(call->to, "interpolation=%s", is_linear ? "linear" : "nearest");
    return window(call);
}

static frl_flow center_crop(frl_keras_call *call) {
    frl_flow x = channels_last(call);
    long long height = x.shape.sizes[1] - frl_integer_or(frl_keras_take(call, "height"), 0);
    long long width = x.shape.sizes[2] - frl_integer_or(frl_keras_take(call, "width"), 0);
    bool resizes = frl_is(call->class_name, "Resizing");
    if (x.shape.rank && (height < 0 || width < 0 || (resizes && height + width > 0)))
        frl_lack(call->to, "%s that resamples its images", call->class_name);
    if (resizes) json_object_clear(call->unread);
    return frl_translate(call->to, "crop2d", x, "cropping=[[%lld, %lld], [%lld, %lld]]", height / 2,
                         height - height / 2, width / 2, width - width / 2);
}

// clang-format off
#define KERNEL "kernel=kernel_size, stride=strides, dilation=dilation_rate, bias=use_bias"
#define POOL "size=pool_size, stride=strides, padding=padding"

const frl_keras_rule frl_keras_window_rules[] = {
    {"Conv1D Conv2D Conv3D", convolution, "conv#d",
     KERNEL ", filters=filters, padding=padding, groups=groups"},
    {"Conv1DTranspose Conv2DTranspose Conv3DTranspose", transposed, "conv_transpose#d",
     KERNEL ", filters=filters"},
    {"DepthwiseConv1D DepthwiseConv2D", derived_convolution, "depthwise_conv#d",
     KERNEL ", padding=padding, multiplier=depth_multiplier"},
    {"SeparableConv1D SeparableConv2D", derived_convolution, "separable_conv#d",
     KERNEL ", filters=filters, padding=padding, multiplier=depth_multiplier"},
    {"LocallyConnected1D LocallyConnected2D", locally_connected, "locally_connected#d",
     KERNEL ", filters=filters, padding=padding"},
    {"MaxPooling1D MaxPooling2D MaxPooling3D", window, "max_pool#d", POOL},
    {"AveragePooling1D AveragePooling2D AveragePooling3D", window, "avg_pool#d", POOL},
    {"GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D GlobalAveragePooling1D "
     "GlobalAveragePooling2D GlobalAveragePooling3D", global_pool, "global_pool",
     "keep_axes=keepdims", FRL_HANDLES_MASK},
    {"ZeroPadding1D ZeroPadding2D ZeroPadding3D", window, "pad#d", "padding=padding"},
    {"Cropping1D Cropping2D Cropping3D", window, "crop#d", "cropping=cropping"},
    {"UpSampling1D UpSampling2D UpSampling3D", upsample, "upsample#d", "size=size"},
    {"CenterCrop Resizing", center_crop},
    {0},
};
// clang-format on
