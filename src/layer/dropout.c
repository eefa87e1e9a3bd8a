#include "layer/mask.h"

#include "base/random.h"

typedef struct {
    double rate;
} dropout_config;

static const frl_field fields[] = {
    {FRL_FIELD(dropout_config, rate), FRL_FRACTION, NULL, "The chance that a value is dropped."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const dropout_config *dropout = config;
    if (dropout->rate == 0) return inputs[0];
    // A view, not the input itself: a loss looks at the op before it, and must find no softmax or
    // sigmoid there that training would not.
    if (!site->training) return frl_reshape_like(site->graph, inputs[0], inputs[0]);
    frl_dropout_attributes attributes = {dropout->rate, frl_random_key(0, site->name)};
    bool has_steps = frl_mask_rank(site, site->mask) == 2;
    frl_value x = has_steps ? frl_fill(site->graph, inputs[0], 1) : inputs[0];
    frl_value y =
        frl_apply(site->graph, &frl_op_dropout, FRL_OPERANDS(x, site->clock), &attributes);
    return has_steps ? frl_multiply(site->graph, inputs[0], frl_draws_by_rank(site, y)) : y;
}

const frl_layer_type frl_layer_dropout = {
    .name = "dropout",
    .summary = "In training, zeroes values at random and divides the rest by 1 - rate.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(dropout_config),
    .fields = fields,
    .build = build,
};
