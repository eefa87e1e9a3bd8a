#include "layer/mask.h"

typedef struct {
    frl_reduction mode;
} global_pool_config;

static const frl_choice modes[] = {
    {"avg", FRL_MEAN},     {"max", FRL_MAXIMUM}, {"sum", FRL_SUM},
    {"average", FRL_MEAN}, {"mean", FRL_MEAN},   {0},
};

static const frl_field fields[] = {
    {FRL_FIELD(global_pool_config, mode), FRL_CHOICE(modes), "avg", "How positions are combined."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const global_pool_config *pool = config;
    ferrule_shape shape = frl_shape_of(site->graph, inputs[0]);
    if (shape.rank < 3)
        return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                              "needs an input of shape [batch, positions..., channels], but got %s",
                              frl_shape_text(&shape).chars);
    frl_refuse_stepping(site, inputs[0], "it pools over all the steps");
    frl_value mask = site->mask;
    site->mask = frl_example_mask(site, mask);
    return frl_reduce_real(site, pool->mode, inputs[0], mask, 1, shape.rank - 1);
}

const frl_layer_type frl_layer_global_pool = {
    .name = "global_pool",
    .summary = "Reduces all real positions in time or space to one value for each channel.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(global_pool_config),
    .fields = fields,
    .build = build,
};
