// The caller's inputs and masks: checked when they are set, and encoded when the predictor runs.
#include "model/predictor.h"

// An input is unset from here until all is accepted, so no run goes ahead without its mask.
static ferrule_status take_input(frl_given *taken, int64_t *index, ferrule_predictor *predictor,
                                 const char *name) {
    ferrule_status status = frl_model_find_port(index, predictor->model, name, true);
    if (status) return status;
    *taken = predictor->pending[*index];
    predictor->pending[*index] = (frl_given){0};
    return FERRULE_OK;
}

static ferrule_status check_array(ferrule_dtype dtype, const ferrule_shape *shape) {
    ferrule_status status = frl_shape_check(shape, false);
    if (status || (frl_dtype_is_valid(dtype) && shape->rank > 0)) return status;
    return frl_fail(FERRULE_E_USAGE,
                    "an input needs an element type, and a first axis that counts examples");
}

// The shape of a sequence of frames, in the data's layout.
static ferrule_shape with_steps(const frl_port *port, const ferrule_shape *frame, int64_t steps) {
    ferrule_shape shape = frl_shape_batched(steps, frame);
    if (!port->channels_first || shape.rank < 2 || shape.rank != port->shape.rank) return shape;
    shape.sizes[0] = frame->sizes[0];
    shape.sizes[1] = steps;
    return shape;
}

static ferrule_status accept_values(frl_given *given, const ferrule_predictor *predictor,
                                    int64_t index, const frl_tensor *examples) {
    const frl_port *port = &predictor->ports.items[index];
    frl_port loosened = *port;
    if (frl_predictor_steps(predictor, index)) loosened.shape.sizes[0] = FERRULE_FREE;
    ferrule_shape shape;
    ferrule_status status = frl_port_accept(&shape, &loosened, &examples->shape);
    if (status) return status;
    given->example = frl_example_of(port, examples->dtype, &shape);
    given->example.values = examples->data;
    return FERRULE_OK;
}

ferrule_status ferrule_predictor_set_input(ferrule_predictor *predictor, const char *name,
                                           ferrule_dtype dtype, ferrule_shape shape,
                                           const void *values) {
    if (!predictor || !values) return frl_fail_null();
    int64_t index = 0;
    ferrule_status status = take_input(&(frl_given){0}, &index, predictor, name);
    if (!status) status = check_array(dtype, &shape);
    if (status) return status;
    const frl_port *port = &predictor->ports.items[index];
    frl_given given = {.count = shape.sizes[0]};
    frl_tensor examples = {dtype, frl_shape_example(&shape), (void *)values};
    given.is_one_step = frl_predictor_steps(predictor, index) && shape.rank <= port->shape.rank;
    if (given.is_one_step) examples.shape = with_steps(port, &examples.shape, 1);
    status = accept_values(&given, predictor, index, &examples);
    if (!status) predictor->pending[index] = given;
    return status;
}

static ferrule_status find_longest(int64_t *longest, const frl_port *port, const int64_t *starts,
                                   size_t count, int64_t total) {
    bool rises = count > 0 && starts[0] == 0 && starts[count] == total;
    for (size_t i = 0; i < count && rises; i++) {
        rises = starts[i] <= starts[i + 1];
        if (rises) *longest = frl_max(*longest, starts[i + 1] - starts[i]);
    }
    if (rises) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE,
                    "input '%s' has %lld steps, so its offsets must go from 0 to that and never "
                    "fall; give one more of them than there are sequences",
                    port->name, (long long)total);
}

static ferrule_status make_ragged(frl_example *example, int64_t steps) {
    example->is_ragged = true;
    if (frl_example_positions(example) > 0 && example->length == steps) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "input '%s' has no such axis of steps", example->port->name);
}

ferrule_status ferrule_predictor_set_packed_input(ferrule_predictor *predictor, const char *name,
                                                  ferrule_dtype dtype, ferrule_shape shape,
                                                  const void *values, const int64_t *starts,
                                                  size_t count) {
    if (!predictor || !values || !starts) return frl_fail_null();
    int64_t index = 0;
    ferrule_status status = take_input(&(frl_given){0}, &index, predictor, name);
    if (!status) status = check_array(dtype, &shape);
    if (status) return status;
    const frl_port *port = &predictor->ports.items[index];
    int64_t longest = frl_predictor_steps(predictor, index) ? 1 : frl_max(port->shape.sizes[0], 1);
    status = find_longest(&longest, port, starts, count, shape.sizes[0]);
    frl_given given = {.count = (int64_t)count, .starts = starts};
    ferrule_shape frame = frl_shape_example(&shape);
    frl_tensor examples = {dtype, with_steps(port, &frame, longest), (void *)values};
    if (!status) status = accept_values(&given, predictor, index, &examples);
    if (!status) status = make_ragged(&given.example, longest);
    given.example.plane /= longest; // Each frame is turned alone.
    if (!status) predictor->pending[index] = given;
    return status;
}

static ferrule_status take_for_masking(frl_given *given, int64_t *index,
                                       ferrule_predictor *predictor, const char *name) {
    ferrule_status status = take_input(given, index, predictor, name);
    if (status || (given->example.values && !given->starts)) return status;
    return frl_fail(FERRULE_E_USAGE, "input '%s' %s", predictor->ports.items[*index].name,
                    given->starts ? "is packed, so it has no padding to mask"
                                  : "has not been set for this run; set it before its mask");
}

ferrule_status ferrule_predictor_set_mask(ferrule_predictor *predictor, const char *name,
                                          ferrule_dtype dtype, ferrule_shape shape,
                                          const void *values) {
    if (!predictor || !values) return frl_fail_null();
    frl_given given;
    int64_t index = 0;
    ferrule_status status = take_for_masking(&given, &index, predictor, name);
    if (!status) status = check_array(dtype, &shape);
    if (status) return status;
    const frl_port *port = given.example.port;
    ferrule_shape each = frl_shape_example(&shape);
    if (given.is_one_step && each.rank > 0) each = with_steps(port, &each, 1);
    status = shape.sizes[0] == given.count || shape.sizes[0] == 1
                 ? frl_example_expect_mask(&given.example, dtype, &each)
                 : frl_fail(FERRULE_E_SHAPE, "it has %lld examples, but the input has %lld",
                            (long long)shape.sizes[0], (long long)given.count);
    if (status) return frl_fail_in(status, "the mask of input '%s'", port->name);
    given.mask = (frl_tensor){dtype, shape, (void *)values};
    predictor->pending[index] = given;
    return FERRULE_OK;
}

ferrule_status ferrule_predictor_set_lengths(ferrule_predictor *predictor, const char *name,
                                             const int64_t *lengths, size_t count) {
    if (!predictor || !lengths) return frl_fail_null();
    frl_given given;
    int64_t index = 0;
    ferrule_status status = take_for_masking(&given, &index, predictor, name);
    if (!status) status = make_ragged(&given.example, given.example.length);
    if (status) return status;
    if (count != (size_t)given.count)
        return frl_fail(FERRULE_E_SHAPE, "input '%s' has %lld examples, but %zu lengths",
                        given.example.port->name, (long long)given.count, count);
    given.lengths = lengths;
    predictor->pending[index] = given;
    return FERRULE_OK;
}

ferrule_status ferrule_predict(ferrule_predictor *predictor, float *output, size_t output_count,
                               const float *input, size_t input_count) {
    if (!predictor || !output || !input) return frl_fail_null();
    const frl_port *port = &predictor->ports.items[0];
    ferrule_shape whole = frl_port_outer_shape(port, &port->shape);
    ferrule_shape example =
        frl_predictor_steps(predictor, 0) ? frl_shape_example(&port->shape) : port->shape;
    if (port->channels_first) example = frl_shape_channels_first(&example);
    int64_t size = frl_shape_count(&example);
    ferrule_status status = frl_predictor_begin(predictor);
    if (status) return status;
    status = size == FERRULE_FREE
                 ? frl_fail(FERRULE_E_USAGE,
                            "the shape of input '%s' varies; use ferrule_predictor_set_input",
                            port->name)
                 : frl_port_accept(&(ferrule_shape){0}, port, &whole);
    if (status) return status;
    if (input_count == 0 || input_count % (size_t)size)
        return frl_fail(FERRULE_E_SHAPE,
                        "input '%s' has shape %s, so it needs a multiple of %lld values, not %zu",
                        port->name, frl_shape_text(&example).chars, (long long)size, input_count);
    ferrule_shape shape = frl_shape_batched((int64_t)(input_count / (size_t)size), &example);
    status = ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32, shape, input);
    return status ? status : frl_predictor_run_into(output, predictor, output_count);
}

static ferrule_status check_marks(const frl_tensor *mask) {
    for (int64_t i = 0, count = mask->data ? frl_tensor_count(mask) : 0; i < count; i++)
        if (frl_get(mask, i) != 0 && frl_get(mask, i) != 1)
            return frl_fail(FERRULE_E_DATA, "its mask holds %g; use 1 for real and 0 for padding",
                            frl_get(mask, i));
    return FERRULE_OK;
}

static ferrule_status find_example(frl_example *example, const frl_given *given, int64_t row) {
    const frl_tensor *mask = &given->mask;
    int64_t steps = given->example.length, first = given->starts ? given->starts[row] : row * steps;
    example->values =
        frl_element(example->dtype, given->example.values,
                    first * frl_shape_product(&example->shape, 1, example->shape.rank));
    if (given->starts) example->length = given->starts[row + 1] - first;
    if (given->lengths) example->length = given->lengths[row];
    if (mask->data)
        example->mask.values =
            frl_element(mask->dtype, mask->data,
                        row % mask->shape.sizes[0] * frl_tensor_count(mask) / mask->shape.sizes[0]);
    if (example->length < 0 || example->length > steps)
        return frl_fail(FERRULE_E_DATA, "it has the length %lld; give 0 to %lld",
                        (long long)example->length, (long long)steps);
    bool is_bounded = example->as_indices || example->port->takes_integers;
    return is_bounded ? frl_example_check(example) : FERRULE_OK;
}

ferrule_status frl_predictor_write_input(const ferrule_predictor *predictor, int64_t index) {
    const frl_given *given = &predictor->pending[index];
    const frl_plan *plan = &predictor->network->plan;
    const frl_terminal *terminal = &predictor->network->terminals[index];
    frl_example example = given->example;
    ferrule_status status = check_marks(&given->mask);
    if (status) return frl_fail_in(status, "input '%s'", example.port->name);
    for (int64_t row = 0; row < given->count; row++) {
        status = find_example(&example, given, row);
        if (status)
            return frl_fail_in(status, "input '%s', example %lld", example.port->name,
                               (long long)row);
        frl_example_write(&example, frl_plan_tensor(plan, terminal->value),
                          terminal->mask ? frl_plan_tensor(plan, terminal->mask) : NULL, row, 0);
    }
    return FERRULE_OK;
}
