// Pooling over windows. A type's variant is its number of axes.
#include "layer/axes.h"
#include "layer/slide.h"

typedef struct {
    frl_window_config window;
    bool count_padding;
    double p, epsilon;
} pool_config;

// clang-format off
#define WINDOW_FIELDS \
    {FRL_NAMED_FIELD("size", pool_config, window.size), FRL_PER_AXIS, "2", "Size of the window."}, \
    {FRL_NAMED_FIELD("stride", pool_config, window.stride), FRL_PER_AXIS, FRL_AUTO, \
     "Step between windows; `auto` is their size."}, \
    FRL_DILATION_FIELD(pool_config), \
    FRL_PADDING_FIELDS(pool_config)
// clang-format on

static const frl_field fields[] = {WINDOW_FIELDS, {0}};

static const frl_field mean_fields[] = {
    WINDOW_FIELDS,
    {FRL_FIELD(pool_config, count_padding), FRL_BOOLEAN, "false",
     "Whether padding counts in the divisor, as it does in PyTorch."},
    {0},
};

static const frl_field norm_fields[] = {
    WINDOW_FIELDS,
    {FRL_FIELD(pool_config, p), FRL_REAL(1, 100), "2", "The power."},
    {FRL_FIELD(pool_config, epsilon), FRL_REAL(0, 1), "1e-8", "The least that a norm can be."},
    {0},
};

static frl_slide begin(frl_site *site, const pool_config *config, frl_value x) {
    return frl_slide_begin(site, &config->window, site->variant, x, false);
}

static frl_value sum(frl_site *site, const frl_slide *slide, frl_value x) {
    return frl_pool_window(site->graph, &(frl_pool_attributes){slide->window, FRL_SUM}, x);
}

static frl_value build_sum(frl_site *site, const void *config, const frl_value *inputs) {
    frl_slide slide = begin(site, config, inputs[0]);
    return frl_slide_end(site, &slide, sum(site, &slide, slide.x));
}

static frl_value build_norm(frl_site *site, const void *opaque, const frl_value *inputs) {
    const pool_config *config = opaque;
    frl_slide slide = begin(site, config, inputs[0]);
    frl_value powers = sum(site, &slide, frl_pth_powers(site->graph, slide.x, config->p));
    return frl_slide_end(site, &slide, frl_pth_root(site, powers, config->p, config->epsilon));
}

static frl_value build_mean(frl_site *site, const void *opaque, const frl_value *inputs) {
    const pool_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_slide slide = begin(site, config, inputs[0]);
    frl_pool_attributes mean = {slide.window, FRL_MEAN, config->count_padding};
    if (!slide.real || config->count_padding)
        return frl_slide_end(site, &slide, frl_pool_window(graph, &mean, slide.x));
    int rank = slide.window.axes + 1;
    frl_value real = frl_insert_axis(graph, frl_mask_widen(site, slide.real, slide.x, rank), rank);
    frl_value counts = sum(site, &slide, real);
    return frl_slide_end(site, &slide,
                         frl_binary(graph, FRL_RATIO, sum(site, &slide, slide.x), counts));
}

static frl_value build_maximum(frl_site *site, const void *config, const frl_value *inputs) {
    frl_graph *graph = site->graph;
    frl_slide slide = begin(site, config, inputs[0]);
    frl_value cleared = frl_select(graph, slide.x, slide.real, frl_lowest(site));
    frl_value y = frl_slide_end(
        site, &slide,
        frl_pool_window(graph, &(frl_pool_attributes){slide.window, FRL_MAXIMUM}, cleared));
    return slide.real ? frl_select(graph, y, site->mask, 0) : y;
}

// clang-format off
#define DEFINE_POOLS(name, fields, build, what) \
    FRL_DEFINE_LAYER(name##_pool1d, pool_config, fields, build, 1, \
                     what " of each window over [time, channels]."); \
    FRL_DEFINE_LAYER(name##_pool2d, pool_config, fields, build, 2, \
                     what " of each window over [height, width, channels]."); \
    FRL_DEFINE_LAYER(name##_pool3d, pool_config, fields, build, 3, \
                     what " of each window over [depth, height, width, channels].")

DEFINE_POOLS(max, fields, build_maximum, "The maximum, padding aside,");
DEFINE_POOLS(avg, mean_fields, build_mean, "The mean");
DEFINE_POOLS(sum, fields, build_sum, "The sum");
DEFINE_POOLS(pnorm, norm_fields, build_norm, "The p-norm");
// clang-format on
