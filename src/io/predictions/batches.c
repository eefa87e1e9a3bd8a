#include "io/predictions/batches.h"

#include <math.h>

enum { BATCH = 256 };

ferrule_status frl_batches_init(frl_batches *batches, const ferrule_model *model,
                                const ferrule_data *data) {
    const frl_ports *ports = &model->ports;
    *batches = (frl_batches){model};
    ferrule_status status = frl_model_check_complete(model);
    if (status) return status;
    batches->outputs = ports->items + ports->input_count;
    batches->output_count = ports->count - ports->input_count;
    if (ferrule_data_count(data) == 0)
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples"), data);
    status = frl_feed_init(&batches->feed, data, ports, FRL_FOR_PREDICTION);
    if (status) return status;
    batches->size = frl_feed_batch_within_reason(&batches->feed, BATCH);
    status =
        ferrule_predictor_new(&batches->predictor, model, "batch=%lld", (long long)batches->size);
    if (!status && batches->predictor->plain.carries.rows)
        batches->size = batches->predictor->plain.carries.rows;
    return status;
}

void frl_batches_free(frl_batches *batches) {
    ferrule_predictor_free(batches->predictor);
    frl_feed_free(&batches->feed);
}

const frl_tensor *frl_batches_output(const frl_batches *batches, int64_t output) {
    return frl_predictor_output(batches->predictor, batches->model->ports.input_count + output);
}

static const frl_tensor *mask_of(const frl_batches *batches, int64_t output) {
    return frl_predictor_output_mask(batches->predictor,
                                     batches->model->ports.input_count + output);
}

bool frl_batches_has_steps(const frl_batches *batches, int64_t output) {
    const frl_port *port = &batches->outputs[output];
    const frl_tensor *mask = mask_of(batches, output);
    return port->shape.rank == 2 && (frl_port_varies(port) || (mask && mask->shape.rank == 2) ||
                                     batches->feed.data->source->stretches.count);
}

bool frl_batches_is_real(const frl_batches *batches, int64_t output, int64_t index) {
    const frl_tensor *mask = mask_of(batches, output),
                     *values = frl_batches_output(batches, output);
    return !mask || frl_get(mask, index / (frl_tensor_count(values) / frl_tensor_count(mask))) != 0;
}

double frl_batches_value(const frl_batches *batches, int64_t output, int64_t index) {
    if (!frl_batches_is_real(batches, output, index)) return 0;
    return frl_port_decode(&batches->outputs[output], frl_batches_output(batches, output), index);
}

static ferrule_status check_finite(const frl_batches *batches, int64_t output) {
    const frl_tensor *values = frl_batches_output(batches, output);
    int64_t count = frl_tensor_count(values), index = 0;
    while (index < count && isfinite(frl_batches_value(batches, output, index))) index++;
    if (index == count) return FERRULE_OK;
    const ferrule_data *data = batches->feed.data;
    int64_t row = batches->rows[index / frl_divide_up(count, batches->count)];
    bool is_table = data->source->is_table;
    frl_error_set("%s %lld: the output of layer '%s' is not finite; look there for a value far "
                  "outside those that the model was trained on",
                  is_table ? "line" : "index",
                  (long long)(is_table ? frl_feed_line(&batches->feed, row) : row),
                  batches->outputs[output].name);
    return frl_fail_in_data(FERRULE_E_NUMERIC, data);
}

// Rows that are not examples mean something only for one whole batch, and have no line in a CSV.
static ferrule_status check_rows(const frl_batches *batches, int64_t output) {
    int64_t rows = frl_batches_output(batches, output)->shape.sizes[0];
    if (rows == batches->count ||
        (batches->takes_any_rows && batches->count == batches->feed.rows.count))
        return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE,
                    "layer '%s' gives %lld rows for %lld examples; save them as .npz, for at most "
                    "%lld examples at a time",
                    batches->outputs[output].name, (long long)rows, (long long)batches->count,
                    (long long)BATCH);
}

ferrule_status frl_batches_next(frl_batches *batches) {
    batches->first += batches->count;
    batches->count = frl_min(batches->size, batches->feed.rows.count - batches->first);
    if (!batches->count) return FERRULE_OK;
    batches->rows =
        frl_feed_pick(&batches->feed, &batches->feed.rows, batches->first, batches->count);
    if (!batches->rows) return FERRULE_E_MEMORY;
    ferrule_status status =
        frl_predictor_run_rows(batches->predictor, &batches->feed, batches->rows, batches->count);
    for (int64_t i = 0; i < batches->output_count && !status; i++) {
        status = check_rows(batches, i);
        if (!status) status = check_finite(batches, i);
    }
    return status;
}
