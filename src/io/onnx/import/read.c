// Reads a file, and goes through its graph until it has found how that treats a batch.
#include "io/onnx/import/node.h"
#include "io/onnx/onnx.h"

static bool is_standard(const char *domain) {
    return !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

static void read_header(onnx_reader *reader) {
    frl_import *import = reader->import;
    const frl_text *file = &import->input->bytes;
    const proto_model *model = frl_onnx_unpack(&reader->pool, &frl_proto__model__descriptor,
                                               file->chars, (size_t)file->length);
    for (size_t i = 0; model && i < model->n_opset_import; i++)
        if (is_standard(model->opset_import[i]->domain))
            reader->opset = model->opset_import[i]->version;
    if (!model || !model->graph || !model->n_opset_import)
        frl_onnx_stop(&reader->pool,
                      frl_fail(FERRULE_E_FORMAT,
                               "this ONNX file is cut off or damaged; fetch or export it again"));
    reader->model = model;
    if (reader->opset && (reader->opset < ONNX_FIRST_OPSET || reader->opset > ONNX_LAST_OPSET))
        frl_import_lack(import, NULL, "opset %lld, which is not from %d to %d",
                        (long long)reader->opset, ONNX_FIRST_OPSET, ONNX_LAST_OPSET);
    if (model->graph->n_sparse_initializer) frl_import_lack(import, NULL, "sparse initializers");
    frl_onnx_require(&reader->pool, frl_import_check(import));
}

typedef struct {
    onnx_reader *reader;
    size_t index;
} initializing;

static void read_initializer(void *user) {
    const initializing *job = user;
    onnx_reader *reader = job->reader;
    const onnx_tensor *x =
        frl_onnx_initializer(reader, reader->model->graph->initializer[job->index]);
    reader->has_weights |= x->training == ONNX_LEARNS;
    reader->initializers[job->index] = x;
}

static void attempt(void *user) {
    onnx_reader *reader = user;
    const proto_graph *graph = reader->model->graph;
    reader->now = (struct onnx_attempt){0};
    frl_onnx_count_uses(reader, graph);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        if (!reader->initializers[i])
            frl_onnx_step(reader, read_initializer, &(initializing){reader, i});
        frl_onnx_define(reader, graph->initializer[i]->name, reader->initializers[i]);
    }
    frl_onnx_add_inputs(reader);
    frl_onnx_run_nodes(reader, graph);
    frl_onnx_add_outputs(reader);
}

static void translate(onnx_reader *reader) {
    reader->initializers = frl_onnx_allocate(
        &reader->pool, (int64_t)reader->model->graph->n_initializer, sizeof(const onnx_tensor *));
    frl_onnx_survey_inputs(reader);
    for (ferrule_status status; (status = frl_onnx_try(&reader->pool, attempt, reader));) {
        if (reader->cause == ONNX_MIXES_EXAMPLES) {
            reader->batching = ONNX_NO_BATCH;
            reader->pin_count = 0;
        } else if (reader->cause != ONNX_PINNED_A_SIZE) {
            frl_onnx_stop(&reader->pool, status);
        }
        reader->cause = ONNX_FAILED;
    }
    for (size_t i = 0; i < reader->now.lack_count; i++)
        frl_import_lack(reader->import, reader->now.lacks[i].place, "%s",
                        reader->now.lacks[i].what);
    frl_onnx_require(&reader->pool, frl_import_check(reader->import));
}

static void tell_differences(const onnx_reader *reader) {
    const ferrule_context *context = reader->import->context;
    for (size_t i = 0; i < reader->pin_count; i++)
        if (!reader->pins[i].other)
            frl_log(context, FERRULE_LOG_NOTE,
                    "the axis '%s' is declared free, but the graph needs its size to be %.0f",
                    reader->pins[i].name, reader->pins[i].size);
    if (reader->batching == ONNX_NO_BATCH)
        frl_log(context, FERRULE_LOG_WARNING,
                "the inputs' first axis does not count separate examples%s%s, so each whole input "
                "is one example; give every array a new first axis",
                reader->mixer ? ", to judge by " : "", reader->mixer ? reader->mixer : "");
    if (reader->now.moved)
        frl_log(context, FERRULE_LOG_WARNING,
                "output '%s' has its examples first here, unlike in the file", reader->now.moved);
    if (reader->now.untied)
        frl_log(context, FERRULE_LOG_WARNING,
                "several nodes share '%s', but each will train a copy of its own",
                reader->now.untied);
}

static void read_all(void *user) {
    onnx_reader *reader = user;
    read_header(reader);
    translate(reader);
    frl_onnx_make_model(reader);
    tell_differences(reader);
}

ferrule_status frl_onnx_read(frl_import *import) {
    onnx_reader reader = {import,
                          {import->context},
                          .description = frl_description_empty(import->context),
                          .text.context = import->context};
    ferrule_status status = frl_onnx_try(&reader.pool, read_all, &reader);
    frl_description_free(&reader.description);
    frl_text_free(&reader.text);
    frl_onnx_pool_free(&reader.pool);
    return status;
}
