// Convolutions. A type's variant is its number of axes.
#include "layer/slide.h"

typedef struct {
    int64_t filters, groups, multiplier;
    frl_window_config window;
    frl_linear_config linear;
} convolution_config;

// clang-format off
#define FILTERS_FIELD \
    {FRL_FIELD(convolution_config, filters), FRL_POSITIVE, NULL, "Channels of the output."}
#define MULTIPLIER_FIELD \
    {FRL_FIELD(convolution_config, multiplier), FRL_POSITIVE, "1", \
     "Filters for each channel. Those of one channel lie side by side."}
#define WINDOW_FIELDS FRL_KERNEL_FIELDS(convolution_config), FRL_PADDING_FIELDS(convolution_config)
// clang-format on

static const frl_field fields[] = {
    FILTERS_FIELD,
    WINDOW_FIELDS,
    FRL_GROUPS_FIELD(convolution_config),
    FRL_LINEAR_FIELDS(convolution_config),
    {0},
};
static const frl_field depthwise_fields[] = {
    MULTIPLIER_FIELD, WINDOW_FIELDS, FRL_LINEAR_FIELDS(convolution_config), {0}};
static const frl_field separable_fields[] = {
    FILTERS_FIELD, MULTIPLIER_FIELD, WINDOW_FIELDS, FRL_LINEAR_FIELDS(convolution_config), {0}};

// With a copy of a channel for each of its filters, the back end has one filter to a channel.
static frl_value filter_each(frl_site *site, const frl_slide *slide, int64_t multiplier,
                             frl_value weight) {
    frl_graph *graph = site->graph;
    frl_value x = slide->x;
    if (multiplier > 1)
        x = frl_apply(graph, &frl_op_upsample, FRL_OPERANDS(x),
                      &(frl_upsample_attributes){slide->window.axes + 1, multiplier});
    int64_t filters = frl_channels(site, x);
    weight = frl_reshape(graph, weight, frl_kernel_shape(&slide->window, 1, filters));
    return frl_convolution(graph, &(frl_convolution_attributes){slide->window, filters}, x, weight);
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const convolution_config *config = opaque;
    frl_slide slide = frl_slide_begin(site, &config->window, site->variant, inputs[0], true);
    int64_t channels = frl_channels(site, inputs[0]), groups = config->groups;
    if (!frl_check_groups(site, groups, channels, config->filters)) return FRL_NONE;
    frl_value weight = frl_weight(
        site, "weight", frl_kernel_shape(&slide.window, channels / groups, config->filters),
        config->linear.initializer);
    frl_value product =
        groups > 1 && groups == channels
            ? filter_each(site, &slide, config->filters / groups, weight)
            : frl_convolution(site->graph, &(frl_convolution_attributes){slide.window, groups},
                              slide.x, weight);
    return frl_slide_end(site, &slide, frl_finish_linear(site, &config->linear, product));
}

// With `filters`, it is separable.
static frl_value build_depthwise(frl_site *site, const void *opaque, const frl_value *inputs) {
    const convolution_config *config = opaque;
    frl_slide slide = frl_slide_begin(site, &config->window, site->variant, inputs[0], true);
    ferrule_shape shape =
        frl_kernel_shape(&slide.window, frl_channels(site, inputs[0]), config->multiplier);
    frl_value weight = frl_weight(site, config->filters ? "depthwise_weight" : "weight", shape,
                                  config->linear.initializer);
    frl_value y = filter_each(site, &slide, config->multiplier, weight);
    y = config->filters ? frl_dense(site, &config->linear, config->filters, y)
                        : frl_finish_linear(site, &config->linear, y);
    return frl_slide_end(site, &slide, y);
}

// clang-format off
FRL_DEFINE_LAYER(conv1d, convolution_config, fields, build, 1,
    "Cross-correlates [time, channels] with `weight` [kernel, channels / groups, filters] and adds "
    "`bias`.");
FRL_DEFINE_LAYER(conv2d, convolution_config, fields, build, 2,
    "Cross-correlates [height, width, channels] with `weight` [kernel height, kernel width, "
    "channels / groups, filters] and adds `bias`.");
FRL_DEFINE_LAYER(conv3d, convolution_config, fields, build, 3,
    "As `conv2d`, over [depth, height, width, channels].");
FRL_DEFINE_LAYER(depthwise_conv1d, convolution_config, depthwise_fields, build_depthwise, 1,
    "As `depthwise_conv2d`, over [time, channels].");
FRL_DEFINE_LAYER(depthwise_conv2d, convolution_config, depthwise_fields, build_depthwise, 2,
    "Filters each channel of [height, width, channels] alone, with `weight` [kernel height, kernel "
    "width, channels, multiplier], and adds `bias`.");
FRL_DEFINE_LAYER(separable_conv1d, convolution_config, separable_fields, build_depthwise, 1,
    "As `separable_conv2d`, over [time, channels].");
FRL_DEFINE_LAYER(separable_conv2d, convolution_config, separable_fields, build_depthwise, 2,
    "A depthwise convolution with `depthwise_weight` and no bias, then a dense layer with `weight` "
    "[channels * multiplier, filters] and `bias`.");
// clang-format on
