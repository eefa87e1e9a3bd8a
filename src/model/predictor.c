#include "model/predictor.h"

struct ferrule_predictor {
    const ferrule_model *model;
    frl_weights *weights;
    void *regions[FRL_MAX_REGIONS];
    frl_network network;
    frl_tensor *pending; // The caller's inputs for the next run, shaped as the network takes them.
    int64_t *positions;  // Of a record's columns.
    bool ports_refitted; // As the model was when the predictor was made.
    bool has_outputs;
};

typedef struct {
    int64_t batch;
} predictor_options;

static const frl_field fields[] = {
    {FRL_FIELD(predictor_options, batch), FRL_POSITIVE, "1",
     "The number of examples to prepare for."},
    {0},
};

static bool has_free_axes(const ferrule_model *model) {
    for (int64_t i = 0; i < model->ports.input_count; i++)
        if (frl_shape_count(&model->ports.items[i].shape) == FERRULE_FREE) return true;
    return false;
}

static ferrule_status prepare(ferrule_predictor *predictor, const predictor_options *options) {
    const ferrule_model *model = predictor->model;
    predictor->ports_refitted = model->ports_refitted;
    predictor->weights = frl_weights_retain(model->weights);
    frl_model_regions(predictor->regions, model, predictor->weights->values);
    predictor->pending = frl_allocate(model->context, model->ports.input_count, sizeof(frl_tensor));
    predictor->positions =
        frl_allocate(model->context, model->ports.items[0].encoder.count, sizeof(int64_t));
    if (!predictor->pending || !predictor->positions) return FERRULE_E_MEMORY;
    ferrule_status status = frl_network_build(&predictor->network, &model->description,
                                              &model->parameters, &(frl_build_options){0});
    if (!status) status = frl_network_plan_outputs(&predictor->network);
    if (status || has_free_axes(model)) return status;
    frl_network_resize(&predictor->network, NULL, options->batch);
    return frl_network_bind(&predictor->network, predictor->regions);
}

ferrule_status ferrule_predictor_new(ferrule_predictor **out, const ferrule_model *model,
                                     const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    predictor_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(model->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = frl_model_check_complete(model);
    if (status) return status;
    ferrule_predictor *predictor = frl_allocate(model->context, 1, sizeof *predictor);
    if (!predictor) return FERRULE_E_MEMORY;
    predictor->model = model;
    status = prepare(predictor, &chosen);
    if (status) {
        ferrule_predictor_free(predictor);
        return status;
    }
    *out = predictor;
    return FERRULE_OK;
}

void ferrule_predictor_free(ferrule_predictor *predictor) {
    if (!predictor) return;
    const ferrule_context *context = predictor->model->context;
    frl_network_free(&predictor->network);
    frl_weights_release(predictor->weights, context);
    frl_release(context, predictor->pending);
    frl_release(context, predictor->positions);
    frl_release(context, predictor);
}

static ferrule_status begin(ferrule_predictor *predictor) {
    predictor->has_outputs = false;
    if (predictor->ports_refitted == predictor->model->ports_refitted) return FERRULE_OK;
    return frl_fail(
        FERRULE_E_USAGE,
        "the predictor was made before the model's preprocessing was fitted; make a new one");
}

static ferrule_status finish(ferrule_predictor *predictor, ferrule_status status) {
    if (!status) frl_plan_run(&predictor->network.plan, 0, predictor->network.plan.step_count);
    predictor->has_outputs = !status;
    return status;
}

const frl_tensor *frl_predictor_output(const ferrule_predictor *predictor, int64_t port) {
    return frl_plan_tensor(&predictor->network.plan, predictor->network.terminals[port].value);
}

ferrule_status frl_predictor_run_rows(ferrule_predictor *predictor, const frl_feed *feed,
                                      const int64_t *rows, int64_t count) {
    ferrule_status status = begin(predictor);
    if (!status)
        status = frl_network_load(&predictor->network, predictor->regions, feed, rows, count);
    return finish(predictor, status);
}

ferrule_status ferrule_predictor_set_input(ferrule_predictor *predictor, const char *name,
                                           ferrule_dtype dtype, ferrule_shape shape,
                                           const void *values) {
    if (!predictor || !values) return frl_fail_null();
    int64_t port = 0;
    ferrule_status status = frl_model_find_port(&port, predictor->model, name, true);
    if (!status) status = frl_shape_check(&shape, false);
    if (status) return status;
    if (!frl_dtype_is_valid(dtype) || shape.rank == 0)
        return frl_fail(FERRULE_E_USAGE,
                        "an input needs an element type, and a first axis that counts examples");
    ferrule_shape given = frl_shape_example(&shape), example;
    status = frl_port_accept(&example, &predictor->model->ports.items[port], &given);
    if (!status)
        predictor->pending[port] =
            (frl_tensor){dtype, frl_shape_batched(shape.sizes[0], &example), (void *)values};
    return status;
}

static ferrule_status size_for_pending(ferrule_predictor *predictor) {
    const frl_ports *ports = &predictor->model->ports;
    const frl_tensor *pending = predictor->pending;
    for (int64_t i = 0; i < ports->input_count; i++) {
        if (!pending[i].data)
            return frl_fail(FERRULE_E_USAGE, "input '%s' has not been set for this run",
                            ports->items[i].name);
        if (pending[i].shape.sizes[0] != pending[0].shape.sizes[0])
            return frl_fail(FERRULE_E_SHAPE, "input '%s' has %lld examples, but '%s' has %lld",
                            ports->items[i].name, (long long)pending[i].shape.sizes[0],
                            ports->items[0].name, (long long)pending[0].shape.sizes[0]);
        frl_plan_set_shape(&predictor->network.plan, predictor->network.terminals[i].value,
                           &pending[i].shape);
    }
    return frl_network_bind(&predictor->network, predictor->regions);
}

ferrule_status ferrule_predictor_run(ferrule_predictor *predictor) {
    if (!predictor) return frl_fail_null();
    const frl_ports *ports = &predictor->model->ports;
    ferrule_status status = begin(predictor);
    if (!status) status = size_for_pending(predictor);
    for (int64_t i = 0; i < ports->input_count; i++) {
        frl_tensor *given = &predictor->pending[i];
        const frl_tensor *input =
            frl_plan_tensor(&predictor->network.plan, predictor->network.terminals[i].value);
        if (!status)
            frl_port_encode(&ports->items[i], input, 0, given->dtype, given->data,
                            frl_tensor_count(given));
        given->data = NULL;
    }
    return finish(predictor, status);
}

ferrule_status ferrule_predict(ferrule_predictor *predictor, float *output, size_t output_count,
                               const float *input, size_t input_count) {
    if (!predictor || !output || !input) return frl_fail_null();
    const frl_port *port = &predictor->model->ports.items[0];
    int64_t size = frl_shape_count(&port->shape);
    ferrule_shape unused;
    ferrule_status status = begin(predictor);
    if (status) return status;
    status = size == FERRULE_FREE
                 ? frl_fail(FERRULE_E_USAGE,
                            "the shape of input '%s' varies; use ferrule_predictor_set_input",
                            port->name)
                 : frl_port_accept(&unused, port, &port->shape);
    if (status) return status;
    if (input_count == 0 || input_count % (size_t)size)
        return frl_fail(FERRULE_E_SHAPE,
                        "input '%s' has shape %s, so it needs a multiple of %lld values, not %zu",
                        port->name, frl_shape_text(&port->shape).chars, (long long)size,
                        input_count);
    ferrule_shape shape = frl_shape_batched((int64_t)(input_count / (size_t)size), &port->shape);
    status = ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32, shape, input);
    if (!status) status = ferrule_predictor_run(predictor);
    return status ? status
                  : ferrule_predictor_get_output(output, predictor, NULL, FERRULE_FLOAT32,
                                                 output_count);
}

ferrule_status ferrule_predict_record(ferrule_predictor *predictor, const char *const *names,
                                      const char *const *cells, size_t count) {
    if (!predictor || !cells) return frl_fail_null();
    const frl_encoder *encoder = &predictor->model->ports.items[0].encoder;
    frl_network *network = &predictor->network;
    ferrule_status status = begin(predictor);
    if (!status && !encoder->table_width)
        status = frl_fail(FERRULE_E_USAGE, "the model was not trained on a table; give it arrays");
    if (!status)
        status =
            frl_encoder_locate(predictor->positions, encoder, &(frl_header){names, (int64_t)count});
    if (status) return status;
    frl_network_resize(network, NULL, 1);
    status = frl_network_bind(network, predictor->regions);
    for (int64_t i = 0, index = 0; i < encoder->count && !status; i++) {
        const frl_column *column = &encoder->columns[i];
        frl_cell cell = frl_cell_parse(cells[predictor->positions[i]]);
        status = frl_column_check(column, &cell);
        if (status) return frl_fail_in(status, "column '%s'", column->name);
        index = frl_column_encode(
            column, &cell, frl_plan_tensor(&network->plan, network->terminals[0].value), index);
    }
    return finish(predictor, status);
}

static ferrule_status find_output(int64_t *port, const ferrule_predictor *predictor,
                                  const char *name) {
    if (!predictor->has_outputs)
        return frl_fail(FERRULE_E_USAGE, "there is no output until a prediction has succeeded");
    return frl_model_find_port(port, predictor->model, name, false);
}

ferrule_status ferrule_predictor_output_shape(ferrule_shape *out,
                                              const ferrule_predictor *predictor,
                                              const char *name) {
    if (!out || !predictor) return frl_fail_null();
    int64_t port = 0;
    ferrule_status status = find_output(&port, predictor, name);
    if (!status) *out = frl_predictor_output(predictor, port)->shape;
    return status;
}

ferrule_status ferrule_predictor_get_output(void *values, const ferrule_predictor *predictor,
                                            const char *name, ferrule_dtype dtype, size_t count) {
    if (!values || !predictor) return frl_fail_null();
    int64_t index = 0;
    ferrule_status status = find_output(&index, predictor, name);
    if (status) return status;
    const frl_port *port = &predictor->model->ports.items[index];
    const frl_tensor *output = frl_predictor_output(predictor, index);
    if (!frl_dtype_is_real(dtype))
        return frl_fail(FERRULE_E_USAGE, "an output is copied as float32 or float64");
    if (count != (size_t)frl_tensor_count(output))
        return frl_fail(FERRULE_E_SHAPE, "output '%s' has shape %s, which is %lld values, not %zu",
                        port->name, frl_shape_text(&output->shape).chars,
                        (long long)frl_tensor_count(output), count);
    for (int64_t i = 0; i < (int64_t)count; i++)
        frl_element_set(dtype, values, i, frl_port_decode(port, output, i));
    return FERRULE_OK;
}

int64_t ferrule_predictor_class(const ferrule_predictor *predictor, const char *name,
                                int64_t example) {
    int64_t index = 0;
    if (!predictor || find_output(&index, predictor, name)) return -1;
    const frl_port *port = &predictor->model->ports.items[index];
    const frl_tensor *output = frl_predictor_output(predictor, index);
    if (!frl_port_gives_one_class(port) || example < 0 || example >= output->shape.sizes[0])
        return -1;
    int64_t width = frl_shape_channels(&output->shape);
    if (frl_find_non_finite(output->dtype,
                            frl_element(output->dtype, output->data, example * width), width) >= 0)
        return -1;
    return frl_port_decide(port, output, example);
}

const char *ferrule_model_class_name(const ferrule_model *model, const char *output,
                                     int64_t index) {
    int64_t port = 0;
    if (!model || frl_model_find_port(&port, model, output, false)) return NULL;
    return frl_port_class_name(&model->ports.items[port], index);
}
