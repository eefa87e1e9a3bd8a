#include "plan/reverse.h"

#include "op/ops.h"

// Kept for each value of the forward graph.
typedef struct {
    bool varies; // With one of the sources.
    frl_value gradient;
} adjoint;

static bool passes_gradient(const frl_node *node, int operand, const adjoint *adjoints) {
    return frl_node_reads(node, operand) && !(node->op->constant & FRL_OPERAND(operand)) &&
           adjoints[node->inputs[operand]].varies;
}

static void mark_varying(adjoint *adjoints, const frl_graph *graph) {
    for (const frl_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool varies = false;
        for (int i = 0; i < FRL_MAX_INPUTS; i++) varies |= passes_gradient(node, i, adjoints);
        for (int i = 0; i < node->op->outputs; i++) adjoints[node->outputs[i]].varies |= varies;
    }
}

static void derive_node(frl_graph *graph, adjoint *adjoints, int64_t index) {
    frl_derivation derivation = {.node = graph->nodes[index]};
    const frl_node *node = &derivation.node;
    bool reached = false, wanted = false;
    for (int i = 0; i < node->op->outputs; i++) {
        derivation.output_gradients[i] = adjoints[node->outputs[i]].gradient;
        reached |= derivation.output_gradients[i] != FRL_NONE;
    }
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        derivation.wanted[i] = passes_gradient(node, i, adjoints);
        wanted |= derivation.wanted[i];
    }
    if (!reached || !wanted) return;
    if (!node->op->derive) {
        frl_graph_fail(graph, FERRULE_E_USAGE, "the op '%s' has no derivative", node->op->name);
        return;
    }
    graph->layer = node->layer;
    node->op->derive(graph, &derivation);
    for (int i = 0; i < FRL_MAX_INPUTS; i++) {
        if (!derivation.wanted[i]) continue;
        frl_value *sum = &adjoints[node->inputs[i]].gradient;
        *sum = *sum ? frl_add(graph, derivation.gradients[i], *sum) : derivation.gradients[i];
    }
}

ferrule_status frl_propagate(frl_value *gradients, frl_graph *graph, const frl_seed *seeds,
                             int64_t seed_count, const frl_value *sources, int64_t count) {
    if (graph->status) return graph->status;
    adjoint *adjoints = frl_allocate(graph->context, graph->value_count, sizeof *adjoints);
    if (!adjoints) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < count; i++) adjoints[sources[i]].varies = sources[i] != FRL_NONE;
    mark_varying(adjoints, graph);
    int64_t forward_nodes = graph->node_count;
    for (const frl_seed *seed = seeds; seed < seeds + seed_count; seed++) {
        frl_value *sum = &adjoints[seed->result].gradient;
        frl_value error = seed->error ? seed->error : frl_fill(graph, seed->result, 1);
        *sum = *sum ? frl_add(graph, error, *sum) : error;
    }
    for (int64_t i = forward_nodes - 1; i >= 0 && !graph->status; i--)
        derive_node(graph, adjoints, i);
    graph->layer = -1;
    for (int64_t i = 0; i < count; i++) gradients[i] = adjoints[sources[i]].gradient;
    frl_release(graph->context, adjoints);
    return graph->status;
}

ferrule_status frl_differentiate(frl_value *gradients, frl_graph *graph, frl_value result,
                                 const frl_value *sources, int64_t count) {
    ferrule_status status = frl_propagate(gradients, graph, &(frl_seed){result}, 1, sources, count);
    for (int64_t i = 0; i < count && !status; i++)
        if (!gradients[i]) gradients[i] = frl_fill(graph, sources[i], 0);
    return status ? status : graph->status;
}
