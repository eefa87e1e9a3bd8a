#include "layer/slide.h"

typedef struct {
    frl_window_config window;
    bool count_padding;
} pool_config;

// clang-format off
#define WINDOW_FIELDS \
    {FRL_NAMED_FIELD("size", pool_config, window.size), FRL_PER_AXIS, "2", "Size of the window."}, \
    {FRL_NAMED_FIELD("stride", pool_config, window.stride), FRL_PER_AXIS, FRL_AUTO, \
     "Step between windows; `auto` is their size."}, \
    FRL_PADDING_FIELDS(pool_config)
// clang-format on

static const frl_field maximum_fields[] = {WINDOW_FIELDS, {0}};

static const frl_field mean_fields[] = {
    WINDOW_FIELDS,
    {FRL_FIELD(pool_config, count_padding), FRL_BOOLEAN, "false",
     "Whether padding counts in the divisor, as it does in PyTorch."},
    {0},
};

static frl_value mean_of_real(frl_site *site, const frl_slide *slide) {
    frl_graph *graph = site->graph;
    frl_pool_attributes sum = {slide->window, FRL_SUM};
    ferrule_shape cells = {slide->window.axes + 2};
    cells.sizes[cells.rank - 1] = 1;
    frl_value real = frl_mask_widen(site, slide->real, slide->x, cells.rank - 1);
    return frl_binary(graph, FRL_RATIO, frl_pool_window(graph, &sum, slide->x),
                      frl_pool_window(graph, &sum, frl_reshape(graph, real, cells)));
}

static frl_value pool(frl_site *site, const pool_config *config, frl_reduction reduction, int axes,
                      frl_value x) {
    frl_graph *graph = site->graph;
    frl_slide slide = frl_slide_begin(site, &config->window, axes, x, false);
    frl_pool_attributes attributes = {slide.window, reduction, config->count_padding};
    if (!slide.real) return frl_pool_window(graph, &attributes, x);
    if (reduction == FRL_MEAN)
        return frl_slide_end(site, &slide,
                             config->count_padding ? frl_pool_window(graph, &attributes, slide.x)
                                                   : mean_of_real(site, &slide));
    frl_value cleared = frl_select(graph, slide.x, slide.real, frl_lowest(site));
    frl_value y = frl_slide_end(site, &slide, frl_pool_window(graph, &attributes, cleared));
    return frl_select(graph, y, site->mask, 0);
}

static frl_value build_maximum_1d(frl_site *site, const void *config, const frl_value *inputs) {
    return pool(site, config, FRL_MAXIMUM, 1, inputs[0]);
}

static frl_value build_mean_1d(frl_site *site, const void *config, const frl_value *inputs) {
    return pool(site, config, FRL_MEAN, 1, inputs[0]);
}

static frl_value build_maximum_2d(frl_site *site, const void *config, const frl_value *inputs) {
    return pool(site, config, FRL_MAXIMUM, 2, inputs[0]);
}

static frl_value build_mean_2d(frl_site *site, const void *config, const frl_value *inputs) {
    return pool(site, config, FRL_MEAN, 2, inputs[0]);
}

const frl_layer_type frl_layer_max_pool1d = {
    .name = "max_pool1d",
    .summary = "The maximum of each window over [time, channels]. Padding never wins.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(pool_config),
    .fields = maximum_fields,
    .build = build_maximum_1d,
};

const frl_layer_type frl_layer_avg_pool1d = {
    .name = "avg_pool1d",
    .summary = "The mean of each window over [time, channels].",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(pool_config),
    .fields = mean_fields,
    .build = build_mean_1d,
};

const frl_layer_type frl_layer_max_pool2d = {
    .name = "max_pool2d",
    .summary = "The maximum of each window over [height, width, channels]. Padding never wins.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(pool_config),
    .fields = maximum_fields,
    .build = build_maximum_2d,
};

const frl_layer_type frl_layer_avg_pool2d = {
    .name = "avg_pool2d",
    .summary = "The mean of each window over [height, width, channels].",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(pool_config),
    .fields = mean_fields,
    .build = build_mean_2d,
};
