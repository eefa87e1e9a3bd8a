// The public calls that write predictions.
#include "io/predictions/batches.h"

#include "data/unseen.h"
#include "io/format.h"

#include <ferrule/io.h>

#include <string.h>

typedef struct {
    const ferrule_model *model;
    FILE *stream;
    frl_unseen *unseen;
    int64_t examples;
} writer;

static ferrule_status write_rows(writer *out, const ferrule_data *data) {
    frl_batches batches;
    ferrule_status status = frl_batches_init(&batches, out->model, data);
    batches.has_header = out->examples > 0;
    if (!status) status = frl_write_csv(NULL, out->stream, &batches);
    if (!status) out->examples += ferrule_data_count(data);
    frl_batches_free(&batches);
    return status;
}

ferrule_status ferrule_predictions_write(const ferrule_model *model, const ferrule_data *data,
                                         FILE *stream) {
    if (!model || !data || !stream) return frl_fail_null();
    return write_rows(&(writer){model, stream}, data);
}

static ferrule_status write_piece(void *user, ferrule_data *piece) {
    writer *out = user;
    piece->source->unseen = out->unseen;
    return out->examples && !ferrule_data_count(piece) ? FERRULE_OK : write_rows(out, piece);
}

ferrule_status ferrule_predictions_stream(int64_t *examples, const ferrule_model *model,
                                          const char *path, FILE *stream, const char *options,
                                          ...) {
    if (examples) *examples = 0;
    if (!model || !path || !stream) return frl_fail_null();
    const frl_ports *ports = &model->ports;
    writer out = {model, stream, frl_unseen_new(model->context, ports)};
    if (!out.unseen) return FERRULE_E_MEMORY;
    ferrule_data *last = NULL;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_data_open_in_pieces(&last, model, path, write_piece, &out, options, arguments);
    va_end(arguments);
    if (!status) status = write_piece(&out, last);
    for (int64_t i = 0; i < ports->input_count && !status; i++)
        frl_unseen_log(frl_unseen_of(out.unseen, ports, i), &ports->items[i], model->context);
    if (examples) *examples = out.examples;
    ferrule_data_free(last);
    frl_release(model->context, out.unseen);
    return status;
}

static ferrule_status save(frl_batches *batches, const char *path) {
    frl_output file;
    ferrule_status status = frl_output_open(&file, path);
    if (status) return status;
    const char *dot = strrchr(path, '.');
    status = dot && frl_loosely_equal(dot, strlen(dot), ".npz", 4)
                 ? frl_write_npz(&file, batches)
                 : frl_write_csv(&file, NULL, batches);
    if (!status) return frl_output_commit(&file);
    frl_output_abandon(&file);
    return status;
}

ferrule_status ferrule_predictions_save(const ferrule_model *model, const ferrule_data *data,
                                        const char *path) {
    if (!model || !data || !path) return frl_fail_null();
    frl_batches batches;
    ferrule_status status = frl_batches_init(&batches, model, data);
    if (!status) status = save(&batches, path);
    frl_batches_free(&batches);
    return status;
}
