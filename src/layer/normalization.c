#include "layer/axes.h"

typedef struct {
    frl_axis_list axes;
    bool inverse;
} normalization_config;

static const frl_field fields[] = {
    {FRL_FIELD(normalization_config, axes), FRL_AXES, FRL_AUTO,
     "The axes along which the two tensors vary: 1 is the first after the batch, and -1 the last. "
     "With `auto`, each is one number."},
    {FRL_FIELD(normalization_config, inverse), FRL_BOOLEAN, "false",
     "Whether to multiply by `deviation` and add `mean` instead."},
    {0},
};

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const normalization_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    ferrule_shape input = frl_shape_of(graph, x), shape = {0};
    unsigned axes = frl_axes_of(site, x, "axes", &config->axes, 0, 0);
    if (graph->status) return FRL_NONE;
    for (int axis = 1; axis < input.rank; axis++)
        if (axes >> axis & 1 || shape.rank || axis == input.rank - 1)
            shape.sizes[shape.rank++] = axes >> axis & 1 ? input.sizes[axis] : 1;
    if (frl_shape_count(&shape) == FERRULE_FREE)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "'axes' names an axis of %s that varies; give that a size",
                              frl_shape_text(&input).chars);
    frl_value mean = frl_statistic(site, "mean", shape, FRL_ZEROS);
    frl_value deviation = frl_statistic(site, "deviation", shape, FRL_ONES);
    if (config->inverse) return frl_add(graph, frl_multiply(graph, x, deviation), mean);
    return frl_binary(graph, FRL_DIVIDE, frl_subtract(graph, x, mean), deviation);
}

// clang-format off
FRL_DEFINE_LAYER(normalization, normalization_config, fields, build, 0,
    "Subtracts `mean` and divides by `deviation`, two tensors that training does not change.");
// clang-format on
