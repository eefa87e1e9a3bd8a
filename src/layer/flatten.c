#include "layer/mask.h"

static const frl_field fields[] = {{0}};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_refuse_stepping(site, inputs[0], "it joins all the steps");
    frl_value x = frl_select(site->graph, inputs[0], site->mask, 0);
    site->mask = frl_example_mask(site, site->mask);
    return frl_reshape(site->graph, x, FERRULE_SHAPE(0, FERRULE_FREE));
}

const frl_layer_type frl_layer_flatten = {
    .name = "flatten",
    .summary = "Makes each example one vector, channels varying fastest. Padding becomes zeros.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = fields,
    .build = build,
};
