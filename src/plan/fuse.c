// Each rewrite turns a consumer into a copy of its producer that does the work of both, and stops
// the producer. Nodes keep their places and values their numbers, so order needs no repair.
#include "plan/fuse.h"

#include "op/ops.h"

#include <string.h>

// Also counts the readers of each value, where being kept counts as one.
static void prune(frl_graph *graph, int32_t *readers) {
    for (int64_t value = 0; value < graph->value_count; value++)
        readers[value] = graph->values[value].kept;
    for (int64_t index = graph->node_count - 1; index >= 0; index--) {
        frl_node *node = &graph->nodes[index];
        node->runs = node->op->mutates != 0;
        for (int i = 0; i < node->op->outputs; i++) node->runs |= readers[node->outputs[i]] > 0;
        for (int i = 0; i < FRL_MAX_INPUTS && node->runs; i++)
            readers[node->inputs[i]] += frl_node_reads(node, i);
    }
}

typedef struct {
    frl_graph *graph;
    const int32_t *readers;
} pass;

// The producer of `value`, if the node at hand is its only reader.
static frl_node *sole_source(const pass *fusion, frl_value value) {
    return fusion->readers[value] == 1 ? frl_producer(fusion->graph, value) : NULL;
}

static bool is_relu(const frl_node *node, const frl_op *op) {
    return node->op == op && *(const frl_activation *)node->attributes == FRL_RELU;
}

// The tail runs in a fixed order, so a stage can join only if no later one is there yet.
static frl_node *tail_source(const pass *fusion, frl_value value, int slot) {
    frl_node *source = sole_source(fusion, value);
    if (!source || !source->op->takes_tail || source->relu) return NULL;
    for (; slot < FRL_MAX_INPUTS; slot++)
        if (source->inputs[slot]) return NULL;
    return source;
}

static void absorb(frl_node *consumer, frl_node *source) {
    frl_value output = consumer->outputs[0];
    *consumer = *source;
    consumer->outputs[0] = output;
    source->runs = false;
}

static bool join_tail(const pass *fusion, frl_node *node, frl_value value, int slot,
                      frl_value operand) {
    frl_node *source = tail_source(fusion, value, slot);
    if (!source) return false;
    absorb(node, source);
    node->inputs[slot] = operand;
    return true;
}

static bool fuse_addend(const pass *fusion, frl_node *node, frl_value value, frl_value addend) {
    ferrule_shape shape = frl_shape_of(fusion->graph, value);
    ferrule_shape other = frl_shape_of(fusion->graph, addend);
    if (frl_shape_equal(&shape, &other))
        return join_tail(fusion, node, value, FRL_TAIL_RESIDUAL, addend);
    return shape.rank > 1 && other.rank == 1 && other.sizes[0] != FERRULE_FREE &&
           other.sizes[0] == frl_shape_channels(&shape) &&
           join_tail(fusion, node, value, FRL_TAIL_BIAS, addend);
}

// With fixed statistics, as in prediction. With x's own, they are a second reader of it.
static void fuse_normalize(const pass *fusion, frl_node *node) {
    const frl_node normalize = *node;
    frl_node *source = tail_source(fusion, node->inputs[0], FRL_TAIL_MEAN);
    if (!source || source->op == &frl_op_normalize) return;
    absorb(node, source);
    memcpy(node->inputs + FRL_TAIL_MEAN, normalize.inputs + 1, 4 * sizeof(frl_value));
    node->epsilon = ((const frl_normalize_attributes *)normalize.attributes)->epsilon;
}

// Only a window's maximum gets a gradient, so the relu need only be asked about that.
static void fuse_pooled_relu(const pass *fusion, frl_node *node) {
    frl_node *source = sole_source(fusion, node->inputs[0]);
    if (!source || source->op != &frl_op_max_pool_gradient || source->inputs[0] != node->inputs[1])
        return;
    absorb(node, source);
    ((frl_pool_attributes *)node->attributes)->follows_relu = true;
}

static void fuse_update(const pass *fusion, frl_node *node) {
    frl_node *source = tail_source(fusion, node->inputs[FRL_UPDATE_GRADIENT], FRL_TAIL_BIAS);
    if (!source || source->op != &frl_op_matmul ||
        *(const frl_product_form *)source->attributes != FRL_PRODUCT_TRANSPOSED_A)
        return;
    // A stored operand might be updated while the product still needs it.
    for (int i = 0; i < 2; i++) {
        frl_value operand = source->inputs[i];
        for (const frl_node *view;
             (view = frl_producer(fusion->graph, operand)) && view->op->is_view;)
            operand = view->inputs[0];
        if (fusion->graph->values[operand].region != FRL_ARENA) return;
    }
    node->op = &frl_op_product_update;
    memcpy(node->inputs + FRL_UPDATE_GRADIENT, source->inputs, 2 * sizeof(frl_value));
    source->runs = false;
}

static void fuse_node(const pass *fusion, frl_node *node) {
    frl_value first = node->inputs[0], second = node->inputs[1];
    if (node->op == &frl_op_binary) {
        if (((const frl_binary_attributes *)node->attributes)->function == FRL_ADD &&
            !fuse_addend(fusion, node, first, second))
            fuse_addend(fusion, node, second, first);
    } else if (is_relu(node, &frl_op_activate)) {
        if (join_tail(fusion, node, first, FRL_TAIL_GATE, FRL_NONE)) node->relu = true;
    } else if (is_relu(node, &frl_op_activate_gradient)) {
        if (!join_tail(fusion, node, first, FRL_TAIL_GATE, second)) fuse_pooled_relu(fusion, node);
    } else if (node->op == &frl_op_normalize) {
        fuse_normalize(fusion, node);
    } else if (node->op == &frl_op_update) {
        fuse_update(fusion, node);
    }
}

static ferrule_status rewrite(frl_graph *graph, bool fuses) {
    int32_t *readers = frl_allocate(graph->context, graph->value_count, sizeof *readers);
    if (!readers) return FERRULE_E_MEMORY;
    prune(graph, readers);
    for (int64_t i = 0; i < graph->node_count && fuses; i++)
        if (graph->nodes[i].runs) fuse_node(&(pass){graph, readers}, &graph->nodes[i]);
    frl_release(graph->context, readers);
    return FERRULE_OK;
}

ferrule_status frl_prune(frl_graph *graph) {
    return rewrite(graph, false);
}

ferrule_status frl_fuse(frl_graph *graph) {
    return rewrite(graph, true);
}

ferrule_status frl_finish_graph(frl_graph *graph) {
    return rewrite(graph, frl_context_or_default(graph->context)->backend != FRL_BACKEND_REFERENCE);
}
