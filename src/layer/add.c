#include "layer/mask.h"

static const frl_field fields[] = {{0}};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    for (int i = 1; i < site->input_count; i++) {
        // Broadcasting lines axes up from the right, which here would misplace the batch.
        ferrule_shape left = frl_shape_of(site->graph, inputs[0]),
                      right = frl_shape_of(site->graph, inputs[i]);
        if (left.rank != right.rank)
            return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                                  "the shapes %s and %s do not match; give them the same axes",
                                  frl_shape_text(&left).chars, frl_shape_text(&right).chars);
    }
    frl_value terms[FRL_MOST_LAYER_INPUTS];
    frl_merge_masks(terms, site, inputs);
    frl_value sum = terms[0];
    for (int i = 1; i < site->input_count; i++) sum = frl_add(site->graph, sum, terms[i]);
    return sum;
}

const frl_layer_type frl_layer_add = {
    .name = "add",
    .summary = "The sum of its inputs. An axis of size 1 is repeated to match.",
    .least_inputs = 2,
    .most_inputs = FRL_MOST_LAYER_INPUTS,
    .fields = fields,
    .build = build,
};
