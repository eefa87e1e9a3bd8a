// Goes through the ops that the outputs need, and saves the file.
#include "io/onnx/export/writer.h"

#include "base/file.h"
#include "io/onnx/onnx.h"
#include "op/foreign.h"

static const onnx_rule *const tables[] = {frl_onnx_element_rules, frl_onnx_layout_rules,
                                          frl_onnx_window_rules, frl_onnx_step_rules,
                                          frl_onnx_cell_rules};

void frl_onnx_cannot_write(onnx_writer *writer, const char *what) {
    const frl_entry *layer = &writer->model->description.entries[frl_max(writer->node->layer, 0)];
    frl_import_lack(writer->lacks, frl_onnx_print(&writer->pool, "layer '%s'", layer->name), "%s",
                    what);
    frl_onnx_stop(&writer->pool, FERRULE_E_FORMAT);
}

// An operand that gives only its shape is needed where that varies. A transposed convolution's
// rule works its own out.
static bool needs(const frl_graph *graph, const frl_node *node, int index) {
    ferrule_shape shape = frl_shape_of(graph, node->inputs[index]);
    if (index == 1 && frl_onnx_skips_map(graph, node)) return false;
    return frl_node_reads(node, index) || (frl_shape_count(&shape) == FERRULE_FREE &&
                                           node->op != &frl_op_convolution_input_gradient);
}

static bool is_needed(const onnx_writer *writer, const frl_node *node) {
    for (int i = 0; i < node->op->outputs; i++)
        if (writer->values[node->outputs[i]].readers) return true;
    return false;
}

static void count_readers(onnx_writer *writer) {
    const frl_graph *graph = writer->graph;
    for (int64_t i = writer->network->input_count; i < writer->network->terminal_count; i++)
        writer->values[writer->network->terminals[i].value].readers++;
    for (int64_t i = graph->node_count - 1; i >= 0; i--)
        for (int j = 0; j < FRL_MAX_INPUTS && is_needed(writer, &graph->nodes[i]); j++)
            writer->values[graph->nodes[i].inputs[j]].readers += needs(graph, &graph->nodes[i], j);
}

static void write_node(void *user) {
    onnx_writer *writer = user;
    const frl_node *node = writer->node;
    frl_strided values;
    if (frl_onnx_find_stored(&values, writer, node->outputs[0])) return; // Its readers write it.
    for (size_t i = 0; i < FRL_COUNT(tables); i++) {
        for (const onnx_rule *rule = tables[i]; rule->op; rule++) {
            if (rule->op != node->op) continue;
            rule->write(writer, node);
            return;
        }
    }
    frl_onnx_cannot_write(writer,
                          node->op == &frl_op_foreign
                              ? "an op with kernels of its own"
                              : frl_onnx_print(&writer->pool, "the op '%s'", node->op->name));
}

static void write_graph(onnx_writer *writer) {
    const frl_network *network = writer->network;
    writer->values =
        frl_onnx_allocate(&writer->pool, writer->graph->value_count, sizeof *writer->values);
    writer->is_named =
        frl_onnx_allocate(&writer->pool, writer->model->parameters.count, sizeof(bool));
    writer->out = frl_onnx_message(&writer->pool, &frl_proto__graph__descriptor);
    writer->out->name = (char *)"ferrule";
    count_readers(writer);
    for (int64_t i = 0; i < network->input_count; i++) frl_onnx_write_input(writer, i);
    for (int64_t i = 0; i < writer->graph->node_count; i++) {
        writer->node = &writer->graph->nodes[i];
        ferrule_status status = is_needed(writer, writer->node)
                                    ? frl_onnx_try(&writer->pool, write_node, writer)
                                    : FERRULE_OK;
        if (status != FERRULE_E_FORMAT) frl_onnx_require(&writer->pool, status);
    }
    writer->node = NULL;
    ferrule_status status = frl_import_check(writer->lacks);
    if (status) frl_onnx_stop(&writer->pool, frl_fail_in(status, "cannot write the model as ONNX"));
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        frl_onnx_write_output(writer, i);
}

typedef struct {
    ProtobufCBuffer buffer; // First, so that it leads back here.
    frl_output output;
} sink;

static void append(ProtobufCBuffer *buffer, size_t size_bytes, const uint8_t *bytes) {
    frl_output_write(&((sink *)buffer)->output, bytes, size_bytes);
}

typedef struct {
    onnx_writer writer;
    const char *path;
} job;

static void write_file(void *user) {
    job *work = user;
    onnx_writer *writer = &work->writer;
    write_graph(writer);
    proto_opset opset = FRL_PROTO__OPSET__INIT, *opsets[] = {&opset};
    proto_model model = FRL_PROTO__MODEL__INIT;
    opset.has_version = model.has_ir_version = true;
    opset.version = ONNX_WRITTEN_OPSET;
    model.ir_version = ONNX_WRITTEN_IR_VERSION;
    model.producer_name = (char *)"ferrule";
    model.producer_version = (char *)ferrule_version();
    model.graph = writer->out;
    model.opset_import = opsets;
    model.n_opset_import = 1;
    frl_onnx_write_metadata(writer, &model);
    if (frl_proto__model__get_packed_size(&model) > INT32_MAX)
        frl_onnx_stop(
            &writer->pool,
            frl_fail(
                FERRULE_E_FORMAT,
                "cannot write the model as ONNX: it is over the 2 GiB that one file can hold"));
    sink file = {{append}};
    frl_onnx_require(&writer->pool, frl_output_open(&file.output, work->path));
    frl_proto__model__pack_to_buffer(&model, &file.buffer);
    frl_onnx_require(&writer->pool, frl_output_commit(&file.output));
}

static ferrule_status check_finite(const ferrule_model *model, const frl_weights *weights) {
    const char *name = frl_model_find_non_finite(model, weights->values);
    return name ? frl_fail(FERRULE_E_NUMERIC,
                           "the model is not saved, because '%s' holds NaN or infinity", name)
                : FERRULE_OK;
}

static ferrule_status warn_of_state(const ferrule_model *model) {
    frl_network network;
    ferrule_status status = frl_network_build(&network, &model->description, &model->parameters,
                                              &(frl_build_options){.pieces = FRL_KEPT});
    if (!status && network.carries.rows)
        frl_log(model->context, FERRULE_LOG_WARNING,
                "an ONNX file keeps no state, so there the 'stateful' layers start each batch "
                "afresh; give it whole sequences");
    frl_network_free(&network);
    return status;
}

ferrule_status frl_onnx_write(const ferrule_model *model, const char *path) {
    const ferrule_context *context = model->context;
    frl_weights *weights = NULL;
    frl_network network = {0};
    frl_import lacks = {context, .lacks.text.context = context, .places.text.context = context};
    ferrule_status status = frl_model_check_complete(model);
    if (!status) status = frl_model_served_weights(&weights, model);
    if (!status) status = check_finite(model, weights);
    if (!status) status = warn_of_state(model);
    if (!status)
        status = frl_network_build(&network, &model->description, &model->parameters,
                                   &(frl_build_options){0});
    if (!status) {
        job work = {{{context},
                     model,
                     &network,
                     &network.graph,
                     weights->values,
                     &lacks,
                     .text.context = context},
                    path};
        status = frl_onnx_try(&work.writer.pool, write_file, &work);
        frl_text_free(&work.writer.text);
        frl_onnx_pool_free(&work.writer.pool);
    }
    frl_import_free(&lacks);
    frl_network_free(&network);
    frl_weights_release(weights, context);
    return status;
}
