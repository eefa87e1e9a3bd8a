// The outputs of the latest prediction, in the caller's units and form.
#include "model/predictor.h"

typedef struct {
    const frl_port *port;
    const frl_tensor *values, *mask;
    ferrule_shape shape; // As the caller sees it, but with channels last.
    bool is_packed;
} output_view;

const frl_tensor *frl_predictor_output(const ferrule_predictor *predictor, int64_t port) {
    return frl_plan_tensor(&predictor->network->plan, predictor->network->terminals[port].value);
}

const frl_tensor *frl_predictor_output_mask(const ferrule_predictor *predictor, int64_t port) {
    frl_value mask = predictor->network->terminals[port].mask;
    return mask ? frl_plan_tensor(&predictor->network->plan, mask) : NULL;
}

// A position is a row of channels.
static bool is_real(const output_view *output, int64_t position) {
    const frl_tensor *mask = output->mask;
    return !mask ||
           frl_get(mask, position / (frl_tensor_rows(output->values) / frl_tensor_count(mask))) !=
               0;
}

// Whether the caller sees a step, counted over the whole batch. Packing leaves the padding out.
static bool shows_step(const output_view *output, int64_t step) {
    int64_t cells = frl_shape_product(&output->mask->shape, 2, output->mask->shape.rank);
    for (int64_t i = step * cells; i < (step + 1) * cells; i++)
        if (frl_get(output->mask, i) != 0) return true;
    return false;
}

// The first position that the caller sees, from `position` on.
static int64_t next_shown(const output_view *output, int64_t position) {
    if (!output->is_packed) return position;
    const ferrule_shape *shape = &output->values->shape;
    int64_t size = frl_shape_product(shape, 2, shape->rank - 1), end = frl_shape_rows(shape);
    while (position < end && position % size == 0 && !shows_step(output, position / size))
        position += size;
    return position;
}

static output_view view_of(const ferrule_predictor *predictor, int64_t index) {
    output_view output = {&predictor->ports.items[index], frl_predictor_output(predictor, index),
                          frl_predictor_output_mask(predictor, index)};
    const ferrule_shape *padded = &output.values->shape;
    output.shape = *padded;
    output.is_packed = predictor->is_packed && output.mask && output.mask->shape.rank >= 2;
    bool is_one_step = predictor->is_one_step && predictor->network->terminals[index].is_sequence;
    if (!output.is_packed && !is_one_step) return output;
    output.shape = frl_shape_example(padded);
    output.shape.sizes[0] = 0;
    for (int64_t step = 0; step < padded->sizes[0] * padded->sizes[1]; step++)
        output.shape.sizes[0] += !output.is_packed || shows_step(&output, step);
    return output;
}

static ferrule_status find_output(output_view *out, const ferrule_predictor *predictor,
                                  const char *name) {
    if (!predictor->has_outputs)
        return frl_fail(FERRULE_E_USAGE, "there is no output until a prediction has succeeded");
    int64_t index = 0;
    ferrule_status status = frl_model_find_port(&index, predictor->model, name, false);
    if (!status) *out = view_of(predictor, index);
    return status;
}

static ferrule_shape outer_shape(const output_view *output) {
    ferrule_shape example = frl_shape_example(&output->shape);
    if (output->port->channels_first) example = frl_shape_channels_first(&example);
    return frl_shape_batched(output->shape.sizes[0], &example);
}

static ferrule_status check_count(const output_view *output, bool of_positions, size_t count) {
    ferrule_shape shape = outer_shape(output);
    int64_t needed =
        frl_shape_count(&shape) / (of_positions ? frl_tensor_channels(output->values) : 1);
    if (count == (size_t)needed) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "output '%s' has shape %s, which is %lld %s, not %zu",
                    output->port->name, frl_shape_text(&shape).chars, (long long)needed,
                    of_positions ? "positions" : "values", count);
}

ferrule_status frl_predictor_check_room(const ferrule_predictor *predictor, size_t count) {
    int64_t index = 0;
    ferrule_status status = frl_model_find_port(&index, predictor->model, NULL, false);
    if (status) return status;
    output_view output = view_of(predictor, index);
    return check_count(&output, false, count);
}

ferrule_status frl_predictor_check_output_type(ferrule_dtype dtype) {
    if (frl_dtype_is_real(dtype)) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, "an output is copied as a floating-point type");
}

ferrule_status ferrule_predictor_output_shape(ferrule_shape *out,
                                              const ferrule_predictor *predictor,
                                              const char *name) {
    if (!out || !predictor) return frl_fail_null();
    output_view output;
    ferrule_status status = find_output(&output, predictor, name);
    if (!status) *out = outer_shape(&output);
    return status;
}

ferrule_status ferrule_predictor_get_output(void *values, const ferrule_predictor *predictor,
                                            const char *name, ferrule_dtype dtype, size_t count) {
    if (!values || !predictor) return frl_fail_null();
    output_view output;
    ferrule_status status = find_output(&output, predictor, name);
    if (status) return status;
    status = frl_predictor_check_output_type(dtype);
    if (!status) status = check_count(&output, false, count);
    if (status) return status;
    int64_t channels = frl_tensor_channels(output.values);
    int64_t plane = output.port->channels_first
                        ? frl_shape_product(&output.shape, 1, output.shape.rank - 1)
                        : 1;
    for (int64_t shown = 0, position = 0; shown * channels < (int64_t)count; shown++, position++) {
        position = next_shown(&output, position);
        int64_t first = shown / plane * plane * channels + shown % plane;
        bool real = is_real(&output, position);
        for (int64_t i = 0; i < channels; i++)
            frl_element_set(
                dtype, values, first + i * plane,
                real ? frl_port_decode(output.port, output.values, position * channels + i) : 0);
    }
    return FERRULE_OK;
}

ferrule_status ferrule_predictor_get_mask(uint8_t *mask, const ferrule_predictor *predictor,
                                          const char *name, size_t count) {
    if (!mask || !predictor) return frl_fail_null();
    output_view output;
    ferrule_status status = find_output(&output, predictor, name);
    if (status) return status;
    status = check_count(&output, true, count);
    for (int64_t shown = 0, position = 0; shown < (int64_t)count && !status; shown++, position++) {
        position = next_shown(&output, position);
        mask[shown] = is_real(&output, position);
    }
    return status;
}

ferrule_status ferrule_predictor_get_starts(int64_t *starts, const ferrule_predictor *predictor,
                                            const char *name, size_t count) {
    if (!starts || !predictor) return frl_fail_null();
    output_view output;
    ferrule_status status = find_output(&output, predictor, name);
    if (status) return status;
    if (!output.is_packed)
        return frl_fail(FERRULE_E_USAGE,
                        "output '%s' is not packed, because it does not follow the steps of a "
                        "packed input",
                        output.port->name);
    int64_t rows = output.values->shape.sizes[0], steps = output.values->shape.sizes[1];
    if (count != (size_t)rows)
        return frl_fail(FERRULE_E_SHAPE, "output '%s' has %lld sequences, not %zu",
                        output.port->name, (long long)rows, count);
    starts[0] = 0;
    for (int64_t row = 0; row < rows; row++) {
        starts[row + 1] = starts[row];
        for (int64_t step = 0; step < steps; step++)
            starts[row + 1] += shows_step(&output, row * steps + step);
    }
    return FERRULE_OK;
}

int64_t ferrule_predictor_class(const ferrule_predictor *predictor, const char *name,
                                int64_t example) {
    output_view output;
    if (!predictor || find_output(&output, predictor, name)) return -1;
    frl_port shown = *output.port;
    shown.shape = frl_shape_example(&output.shape);
    if (!frl_port_gives_one_class(&shown) || example < 0 || example >= output.shape.sizes[0])
        return -1;
    int64_t position = output.is_packed ? next_shown(&output, 0) : example;
    for (int64_t i = 0; i < example && output.is_packed; i++)
        position = next_shown(&output, position + 1);
    const frl_tensor *values = output.values;
    int64_t width = frl_tensor_channels(values);
    const void *scores = frl_element(values->dtype, values->data, position * width);
    if (!is_real(&output, position) || frl_find_non_finite(values->dtype, scores, width) >= 0)
        return -1;
    return frl_port_decide(output.port, values, position);
}

const char *ferrule_model_class_name(const ferrule_model *model, const char *output,
                                     int64_t index) {
    int64_t port = 0;
    if (!model || frl_model_find_port(&port, model, output, false)) return NULL;
    return frl_port_class_name(&model->ports.items[port], index);
}
