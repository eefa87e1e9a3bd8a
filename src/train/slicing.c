#include "train/slicing.h"

#include "layer/expression/layer.h"

// A user's layer may reach across the batch by many ways, so is taken to.
const frl_entry *frl_find_mixing_layer(const frl_network *network) {
    const frl_entry *entries = network->description->entries;
    const frl_graph *graph = &network->graph;
    for (const frl_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->layer >= 0 && (node->op == &frl_op_moments || node->op == &frl_op_track ||
                                 frl_is_expression(entries[node->layer].type)))
            return &entries[node->layer];
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.mean &&
            network->terminals[i].objective.loss == FRL_F_MEASURE)
            return &entries[network->terminals[i].entry];
    return NULL;
}

// A slice has one weight in the mean, but each masked loss would need its own.
static bool has_unequal_weights(const frl_network *network) {
    int losses = network->inner_loss != FRL_NONE;
    bool is_masked = false;
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        const frl_objective *objective = &network->terminals[i].objective;
        losses += objective->mean != FRL_NONE;
        is_masked |= objective->mean && objective->counted;
    }
    for (int64_t i = 0; i < network->description->count && network->inner_loss; i++)
        if (network->results[i].mask) return true;
    return is_masked && losses > 1;
}

const char *frl_slicing_obstacle(const frl_program *program) {
    if (!program->options.occasion.has_epochs) return "the batches are the caller's";
    if (program->settings->truncate) return "'truncate' updates after each piece";
    if (frl_find_mixing_layer(&program->network)) return "a layer may look at the whole of it";
    if (has_unequal_weights(&program->network)) return "its losses count different positions";
    return NULL;
}
