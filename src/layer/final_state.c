#include "layer/mask.h"

enum { BOTH = -1 };

typedef struct {
    int state, direction;
} final_state_config;

static const frl_choice states[] = {{"hidden", 0}, {"cell", 1}, {0}};
static const frl_choice directions[] = {{"both", BOTH}, {"forward", 0}, {"backward", 1}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(final_state_config, state), FRL_CHOICE(states), "hidden",
     "Only an LSTM has a `cell`."},
    {FRL_FIELD(final_state_config, direction), FRL_CHOICE(directions), "both",
     "For `bidirectional`: one half's state, or both side by side."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    (void)inputs;
    const final_state_config *final = config;
    const frl_result *source = &site->sources[0];
    frl_value halves[] = {source->states[0][final->state], source->states[1][final->state]};
    if (!halves[0])
        return frl_graph_fail(
            site->graph, FERRULE_E_OPTION, "its input has no %s state; name %s in \"inputs\"",
            states[final->state].name, final->state ? "an lstm" : "a recurrent layer");
    if (final->direction != BOTH && !halves[1])
        return frl_graph_fail(site->graph, FERRULE_E_OPTION,
                              "'direction' is for a bidirectional layer; leave it out");
    site->mask = frl_example_mask(site, site->mask);
    if (final->direction != BOTH) return halves[final->direction];
    return halves[1] ? frl_concat(site->graph, halves, 2, 1) : halves[0];
}

const frl_layer_type frl_layer_final_state = {
    .name = "final_state",
    .summary = "The state in which its input, a recurrent layer, ended.",
    .least_inputs = 1,
    .most_inputs = 1,
    .config_size = sizeof(final_state_config),
    .fields = fields,
    .build = build,
};
