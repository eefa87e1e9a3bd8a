#include "layer/mask.h"

#include <string.h>

typedef enum { CONCAT, ADD, MULTIPLY, AVERAGE } merge_mode;

typedef struct {
    frl_wrapped layer;
    merge_mode merge;
} bidirectional_config;

static const frl_choice merges[] = {{"concat", CONCAT},   {"add", ADD}, {"multiply", MULTIPLY},
                                    {"average", AVERAGE}, {"sum", ADD}, {"mul", MULTIPLY},
                                    {"ave", AVERAGE},     {0}};

static const frl_field fields[] = {
    {FRL_FIELD(bidirectional_config, layer), FRL_LAYER_TYPE, NULL,
     "`lstm`, `gru` or `simple_rnn`. Its options stand beside this one, or with it in an object."},
    {FRL_FIELD(bidirectional_config, merge), FRL_CHOICE(merges), "concat",
     "How the two outputs become one. `concat` puts the forward one first."},
    {0},
};

static frl_value merge(frl_graph *graph, merge_mode mode, const frl_value outputs[2]) {
    if (mode == CONCAT)
        return frl_concat(graph, outputs, 2, frl_shape_of(graph, outputs[0]).rank - 1);
    if (mode == MULTIPLY) return frl_binary(graph, FRL_MULTIPLY, outputs[0], outputs[1]);
    frl_value sum = frl_add(graph, outputs[0], outputs[1]);
    return mode == AVERAGE ? frl_affine(graph, sum, 0.5, 0) : sum;
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    const bidirectional_config *both = config;
    const frl_layer_type *type = both->layer.type;
    if (!type->is_recurrent)
        return frl_graph_fail(site->graph, FERRULE_E_OPTION,
                              "'layer' must be lstm, gru or simple_rnn, not %s", type->name);
    int states = (site->input_count - 1) / 2;
    if (site->input_count % 2 == 0 || 1 + states > type->most_inputs)
        return frl_graph_fail(site->graph, FERRULE_E_OPTION,
                              "it has %d initial states; give the forward layer's and then as many "
                              "for the backward one, at most %d each",
                              site->input_count - 1, type->most_inputs - 1);
    frl_refuse_stepping(site, inputs[0], "one half starts from the last step");
    frl_value outputs[2];
    frl_site half;
    for (int way = 0; way < 2; way++) {
        frl_value own[3] = {inputs[0]};
        for (int i = 0; i < states; i++) own[1 + i] = inputs[1 + way * states + i];
        half = *site;
        half.input_count = 1 + states;
        half.prefix = way ? "backward_" : "forward_";
        half.runs_backward = way;
        outputs[way] = type->build(&half, frl_wrapped_config(config, sizeof *both), own);
        memcpy(site->states[way], half.states[0], sizeof site->states[way]);
    }
    site->mask = half.mask;
    return merge(site->graph, both->merge, outputs);
}

const frl_layer_type frl_layer_bidirectional = {
    .name = "bidirectional",
    .summary = "Two copies of a recurrent layer, the second reversed, whose tensors' names start "
               "with `forward_` and `backward_`. Without `return_sequences`, it gives both final "
               "states. Further inputs are the initial states of one and then of the other.",
    .least_inputs = 1,
    .most_inputs = 5,
    .config_size = sizeof(bidirectional_config),
    .fields = fields,
    .build = build,
    .wraps = true,
};
