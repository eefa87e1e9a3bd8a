#include "layer/slide.h"

typedef struct {
    int64_t filters, groups;
    frl_window_config window;
    frl_linear_config linear;
} convolution_config;

static const frl_field fields[] = {
    {FRL_FIELD(convolution_config, filters), FRL_POSITIVE, NULL, "Channels of the output."},
    {FRL_NAMED_FIELD("kernel", convolution_config, window.size), FRL_PER_AXIS, NULL,
     "Size of the window."},
    {FRL_NAMED_FIELD("stride", convolution_config, window.stride), FRL_PER_AXIS, "1",
     "Step between windows."},
    {FRL_NAMED_FIELD("dilation", convolution_config, window.dilation), FRL_PER_AXIS, "1",
     "Step between the cells of a window."},
    FRL_PADDING_FIELDS(convolution_config),
    {FRL_FIELD(convolution_config, groups), FRL_POSITIVE, "1",
     "Splits the channels and the filters into this many separate convolutions."},
    FRL_LINEAR_FIELDS(convolution_config),
    {0},
};

static frl_value convolve(frl_site *site, const convolution_config *config, int axes, frl_value x) {
    frl_slide slide = frl_slide_begin(site, &config->window, axes, x, true);
    frl_convolution_attributes attributes = {slide.window, config->groups};
    int64_t channels = frl_channels(site, x);
    if (channels % config->groups || config->filters % config->groups)
        return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                              "'groups' is %lld, but must divide both the %lld input channels and "
                              "the %lld filters",
                              (long long)config->groups, (long long)channels,
                              (long long)config->filters);
    ferrule_shape shape = {.rank = axes + 2};
    for (int axis = 0; axis < axes; axis++) shape.sizes[axis] = attributes.window.size[axis];
    shape.sizes[axes] = channels / config->groups;
    shape.sizes[axes + 1] = config->filters;
    frl_value weight = frl_weight(site, "weight", shape, config->linear.initializer);
    frl_value product = frl_convolution(site->graph, &attributes, slide.x, weight);
    return frl_slide_end(site, &slide, frl_finish_linear(site, &config->linear, product));
}

static frl_value build_1d(frl_site *site, const void *config, const frl_value *inputs) {
    return convolve(site, config, 1, inputs[0]);
}

static frl_value build_2d(frl_site *site, const void *config, const frl_value *inputs) {
    return convolve(site, config, 2, inputs[0]);
}

const frl_layer_type frl_layer_conv1d = {
    .name = "conv1d",
    .summary = "Cross-correlates [time, channels] with `weight` [kernel, channels / groups, "
               "filters] and adds `bias`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(convolution_config),
    .fields = fields,
    .build = build_1d,
};

const frl_layer_type frl_layer_conv2d = {
    .name = "conv2d",
    .summary = "Cross-correlates [height, width, channels] with `weight` [kernel height, kernel "
               "width, channels / groups, filters] and adds `bias`.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(convolution_config),
    .fields = fields,
    .build = build_2d,
};
