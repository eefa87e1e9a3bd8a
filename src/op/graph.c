#include "op/graph.h"

#include <assert.h>
#include <string.h>

static frl_value add_value(frl_graph *graph, frl_value_record record) {
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &graph->values, &graph->value_capacity,
                                    graph->value_count + 1, sizeof record);
    if (graph->status) return FRL_NONE;
    graph->values[graph->value_count] = record;
    return (frl_value)graph->value_count++;
}

ferrule_status frl_graph_init(frl_graph *graph, const ferrule_context *context) {
    *graph = (frl_graph){.context = context, .layer = -1};
    add_value(graph, (frl_value_record){.producer = -1}); // Stands for FRL_NONE.
    return graph->status;
}

struct frl_graph_block {
    struct frl_graph_block *next;
    double contents[];
};

void *frl_graph_allocate(frl_graph *graph, int64_t size_bytes) {
    if (graph->status) return NULL;
    struct frl_graph_block *block =
        frl_allocate(graph->context, size_bytes + (int64_t)sizeof *block, 1);
    if (!block) {
        graph->status = FERRULE_E_MEMORY;
        return NULL;
    }
    block->next = graph->blocks;
    graph->blocks = block;
    return block->contents;
}

ferrule_status frl_graph_copy(frl_graph *out, const frl_graph *graph) {
    *out = *graph;
    out->blocks = NULL;
    out->node_capacity = graph->node_count;
    out->value_capacity = graph->value_count;
    out->nodes = frl_allocate_raw(graph->context, graph->node_count, sizeof *out->nodes);
    out->values = frl_allocate_raw(graph->context, graph->value_count, sizeof *out->values);
    if (!out->nodes || !out->values) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < graph->node_count; i++) out->nodes[i] = graph->nodes[i];
    for (int64_t i = 0; i < graph->value_count; i++) out->values[i] = graph->values[i];
    return FERRULE_OK;
}

void frl_graph_free(frl_graph *graph) {
    while (graph->blocks) {
        struct frl_graph_block *first = graph->blocks;
        graph->blocks = first->next;
        frl_release(graph->context, first);
    }
    frl_release(graph->context, graph->nodes);
    frl_release(graph->context, graph->values);
    *graph = (frl_graph){0};
}

frl_value frl_graph_fail(frl_graph *graph, ferrule_status status, const char *format, ...) {
    if (graph->status) return FRL_NONE;
    char message[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(message, format, arguments);
    va_end(arguments);
    graph->status = frl_fail(status, "%s", message);
    return FRL_NONE;
}

frl_value frl_fed(frl_graph *graph, ferrule_dtype dtype, ferrule_shape shape) {
    return frl_stored(graph, dtype, shape, FRL_ARENA, 0);
}

frl_value frl_stored(frl_graph *graph, ferrule_dtype dtype, ferrule_shape shape, int region,
                     int64_t offset_bytes) {
    if (!graph->status) graph->status = frl_shape_check(&shape, region == FRL_ARENA);
    return add_value(graph,
                     (frl_value_record){{dtype, shape, NULL}, -1, region, offset_bytes, false});
}

ferrule_status frl_node_infer(frl_graph *graph, const frl_node *node) {
    const frl_tensor *in[FRL_MAX_INPUTS];
    frl_tensor out[FRL_MAX_OUTPUTS];
    for (int i = 0; i < FRL_MAX_INPUTS; i++)
        in[i] = node->inputs[i] ? &graph->values[node->inputs[i]].tensor : NULL;
    for (int i = 0; i < node->op->outputs; i++) out[i] = graph->values[node->inputs[0]].tensor;
    ferrule_status status =
        node->op->infer ? node->op->infer(out, in, node->attributes) : FERRULE_OK;
    for (int i = 0; i < node->op->outputs && !status; i++) {
        status = frl_shape_check(&out[i].shape, true);
        frl_tensor *tensor = &graph->values[node->outputs[i]].tensor;
        tensor->dtype = out[i].dtype;
        tensor->shape = out[i].shape;
    }
    return status;
}

frl_value frl_apply(frl_graph *graph, const frl_op *op, const frl_value inputs[FRL_MAX_INPUTS],
                    const void *attributes) {
    assert(op->attributes_size <= FRL_ATTRIBUTES_SIZE && (graph->status || inputs[0]));
    if (graph->node_count >= FRL_MOST_NODES)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "a model can have at most %d ops, its derivatives included; make it "
                              "of fewer or simpler layers",
                              FRL_MOST_NODES);
    frl_node node = {.op = op, .runs = true, .layer = graph->layer};
    memcpy(node.inputs, inputs, sizeof node.inputs);
    if (attributes) memcpy(node.attributes, attributes, op->attributes_size);
    for (int i = 0; i < op->outputs; i++)
        node.outputs[i] =
            add_value(graph, (frl_value_record){.producer = (int32_t)graph->node_count});
    if (!graph->status) graph->status = frl_node_infer(graph, &node);
    if (!graph->status)
        graph->status = frl_reserve(graph->context, &graph->nodes, &graph->node_capacity,
                                    graph->node_count + 1, sizeof node);
    if (graph->status) return FRL_NONE;
    graph->nodes[graph->node_count++] = node;
    return node.outputs[0];
}

void frl_keep(frl_graph *graph, frl_value value) {
    if (!value) return;
    graph->values[value].kept = true;
    graph->values[value].is_shown = false;
}

void frl_keep_to_show(frl_graph *graph, frl_value value) {
    if (value && !graph->values[value].kept)
        graph->values[value].kept = graph->values[value].is_shown = true;
}
