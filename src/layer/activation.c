#include "layer/layer.h"

typedef struct {
    frl_activation activation;
} activation_config;

static const frl_field fields[] = {
    {FRL_FIELD(activation_config, activation), FRL_CHOICE(frl_activations), NULL,
     "`leaky_relu` has slope 0.2, `gelu` is the exact form, `hard_sigmoid` has slope 1/6, and "
     "`softmax` takes the last axis."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    return frl_activate(site->graph, ((const activation_config *)config)->activation, inputs[0]);
}

const frl_layer_type frl_layer_activation = {
    .name = "activation",
    .summary = "Applies a function with no weights.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(activation_config),
    .fields = fields,
    .build = build,
};
