#include "layer/layer.h"

static const frl_field fields[] = {{0}};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    return frl_reshape(site->graph, inputs[0], FERRULE_SHAPE(0, FERRULE_FREE));
}

const frl_layer_type frl_layer_flatten = {
    .name = "flatten",
    .summary = "Makes each example one vector, channels varying fastest.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = fields,
    .build = build,
};
