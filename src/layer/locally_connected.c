// A type's variant is its number of axes.
#include "layer/slide.h"

#include "op/math.h"

typedef struct {
    int64_t filters;
    frl_window_config window;
    bool shared_bias;
    frl_linear_config linear;
} local_config;

static const frl_field fields[] = {
    {FRL_FIELD(local_config, filters), FRL_POSITIVE, NULL, "Channels of the output."},
    FRL_KERNEL_FIELDS(local_config),
    FRL_PADDING_FIELDS(local_config),
    {FRL_FIELD(local_config, shared_bias), FRL_BOOLEAN, "true",
     "Whether all positions have one bias, as in DL4J, or each its own, as in Keras 2."},
    FRL_LINEAR_FIELDS(local_config),
    {0},
};

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const local_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_refuse_stepping(site, inputs[0], "each position has weights of its own");
    frl_slide slide = frl_slide_begin(site, &config->window, site->variant, inputs[0], true);
    frl_value patches = frl_apply(graph, &frl_op_patches, FRL_OPERANDS(slide.x), &slide.window);
    ferrule_shape shape = frl_shape_of(graph, patches);
    int64_t positions = frl_shape_product(&shape, 1, shape.rank - 1),
            width = frl_channels(site, patches);
    if (positions == FERRULE_FREE)
        return frl_graph_fail(
            graph, FERRULE_E_SHAPE,
            "each position has weights of its own, so give its input a fixed size");
    if (graph->status) return FRL_NONE;
    frl_value weight = frl_weight(site, "weight", FERRULE_SHAPE(positions, width, config->filters),
                                  config->linear.initializer);
    frl_value by_position =
        frl_move_axis(graph, frl_reshape(graph, patches, FERRULE_SHAPE(0, positions, width)), 0, 1);
    frl_value y = frl_apply(graph, &frl_op_batched_matmul, FRL_OPERANDS(by_position, weight),
                            &(frl_product_form){FRL_PRODUCT});
    shape.sizes[0] = 0;
    shape.sizes[shape.rank - 1] = config->filters;
    y = frl_reshape(graph, frl_move_axis(graph, y, 0, 1), shape);
    return frl_slide_end(
        site, &slide,
        (config->shared_bias ? frl_finish_linear : frl_finish_unshared)(site, &config->linear, y));
}

// clang-format off
FRL_DEFINE_LAYER(locally_connected1d, local_config, fields, build, 1,
    "As `conv1d`, with filters of its own for each position: `weight` [positions, kernel * "
    "channels, filters].");
FRL_DEFINE_LAYER(locally_connected2d, local_config, fields, build, 2,
    "As `conv2d`, with filters of its own for each position: `weight` [positions, kernel height * "
    "kernel width * channels, filters].");
// clang-format on
