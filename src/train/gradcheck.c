// Checks a model's derivatives against central differences. Each check moves a whole tensor along
// a random direction, so two forward passes cover every element of it.
#include "model/model.h"

#include "base/random.h"
#include "plan/reverse.h"

#include <ferrule/train.h>

#include <math.h>
#include <string.h>

typedef struct {
    int64_t batch, samples, seed;
} check_options;

static const frl_field fields[] = {
    {FRL_FIELD(check_options, batch), FRL_POSITIVE, "3", "Examples."},
    {FRL_FIELD(check_options, samples), FRL_POSITIVE, "2", "Directions for each tensor."},
    {FRL_FIELD(check_options, seed), FRL_SEED, "0", "Seeds the examples and the directions."},
    {0},
};

typedef struct {
    const ferrule_model *model;
    check_options options;
    frl_description description; // The model's, in float64.
    frl_network network;
    double *weights, *saved;
    frl_value *sources, *gradients; // The inputs, then the parameters.
    int64_t source_count;
} checker;

static const frl_tensor *tensor_of(const checker *check, frl_value value) {
    return frl_plan_tensor(&check->network.plan, value);
}

// An output with no loss is given one, so that the layers before it are checked too.
static void add_stand_in_losses(frl_network *network) {
    frl_graph *graph = &network->graph;
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        if (network->terminals[i].objective.losses) continue;
        frl_value bent = frl_activate(graph, FRL_SOFTPLUS, network->terminals[i].value);
        frl_value mean = frl_reduce(graph, FRL_MEAN, bent, 0, frl_shape_of(graph, bent).rank);
        network->loss = network->loss ? frl_add(graph, network->loss, mean) : mean;
    }
}

static ferrule_status build(checker *check) {
    const ferrule_model *model = check->model;
    frl_network *network = &check->network;
    frl_graph *graph = &network->graph;
    ferrule_status status = frl_description_copy(&check->description, &model->description);
    check->description.options.dtype = FERRULE_FLOAT64;
    if (!status)
        status = frl_network_build(network, &check->description, &model->parameters,
                                   &(frl_build_options){.training = true, .wants_loss = true});
    if (status) return status;
    add_stand_in_losses(network);
    int64_t most = network->input_count + model->parameters.count;
    check->sources = frl_allocate(model->context, 2 * most, sizeof(frl_value));
    if (!check->sources) return FERRULE_E_MEMORY;
    check->gradients = check->sources + most;
    for (int64_t i = 0; i < network->input_count; i++)
        check->sources[check->source_count++] = network->terminals[i].value;
    for (frl_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].region == FRL_REGION_PARAMETERS)
            check->sources[check->source_count++] = value;
    status = frl_differentiate(check->gradients, graph, network->loss, check->sources,
                               check->source_count);
    if (status) return status;
    frl_keep(graph, network->loss);
    for (int64_t i = 0; i < check->source_count; i++) frl_keep(graph, check->gradients[i]);
    return frl_network_plan(network);
}

static void draw_examples(const checker *check) {
    const frl_network *network = &check->network;
    for (int64_t i = 0; i < network->terminal_count; i++) {
        if (!frl_network_fed(network, i)) continue;
        const frl_port *port = &check->model->ports.items[i];
        const frl_tensor *tensor = tensor_of(check, frl_network_fed(network, i));
        uint64_t key = frl_random_key(check->options.seed, port->name);
        double classes = (double)frl_shape_channels(&port->shape);
        for (int64_t j = 0, count = frl_tensor_count(tensor); j < count; j++) {
            double uniform = frl_random_uniform(key, (uint64_t)j);
            frl_set(tensor, j,
                    port->kind == FRL_PORT_CLASSES  ? floor(uniform * classes)
                    : port->kind == FRL_PORT_BINARY ? uniform
                                                    : frl_random_normal(key, (uint64_t)j));
        }
    }
    frl_network_set_clock(network, check->options.seed, 0);
}

static ferrule_status load(checker *check) {
    const ferrule_model *model = check->model;
    const frl_parameters *table = &model->parameters;
    check->weights =
        frl_allocate_raw(model->context, frl_parameters_elements(table), sizeof(double));
    if (!check->weights) return FERRULE_E_MEMORY;
    frl_convert(FERRULE_FLOAT64, check->weights, frl_model_dtype(model), model->weights->values,
                frl_parameters_elements(table));
    // Fresh biases are zero, which puts some units exactly on the corner of a relu.
    uint64_t key = frl_random_key(check->options.seed, "nudge");
    for (int64_t i = 0; i < table->trainable_elements; i++)
        check->weights[i] += 0.01 * frl_random_normal(key, (uint64_t)i);
    void *regions[FRL_MAX_REGIONS] = {[FRL_REGION_PARAMETERS] = check->weights,
                                      [FRL_REGION_STATISTICS] =
                                          check->weights + table->trainable_elements};
    frl_network_resize(&check->network, NULL, check->options.batch);
    ferrule_status status = frl_network_bind(&check->network, regions);
    if (status) return status;
    draw_examples(check);
    int64_t largest = 0;
    for (int64_t i = 0; i < check->source_count; i++)
        largest = frl_max(largest, frl_tensor_count(tensor_of(check, check->sources[i])));
    check->saved = frl_allocate_raw(model->context, largest, sizeof(double));
    return check->saved ? FERRULE_OK : FERRULE_E_MEMORY;
}

// An element of a direction of length 1.
static double direction(uint64_t key, int64_t index, int64_t count) {
    return (frl_random_bits(key, (uint64_t)index) & 1 ? 1 : -1) / sqrt((double)count);
}

static double loss_after_step(checker *check, const frl_tensor *tensor, uint64_t key, double step) {
    int64_t count = frl_tensor_count(tensor);
    double *values = tensor->data;
    memcpy(check->saved, values, (size_t)count * sizeof(double));
    for (int64_t i = 0; i < count; i++) values[i] += step * direction(key, i, count);
    frl_plan_run(&check->network.plan, 0, check->network.plan.commit_step);
    memcpy(values, check->saved, (size_t)count * sizeof(double));
    return frl_get(tensor_of(check, check->network.loss), 0);
}

static double relative_error(checker *check, const frl_tensor *tensor, uint64_t key,
                             double analytic) {
    // A step that crosses a corner gives a false alarm, which a smaller one does not. No step can
    // make a wrong derivative agree.
    static const double steps[] = {1e-5, 1e-6, 1e-7, 1e-8};
    double least = INFINITY;
    for (size_t i = 0; i < FRL_COUNT(steps) && least > 1e-7; i++) {
        double above = loss_after_step(check, tensor, key, steps[i]),
               below = loss_after_step(check, tensor, key, -steps[i]);
        double numeric = (above - below) / (2 * steps[i]);
        // Below the floor, the difference is mostly the rounding of the loss.
        double scale = fmax(fabs(analytic) + fabs(numeric), 1e-3 * fmax(fabs(above), 1));
        least = fmin(least, fabs(analytic - numeric) / scale);
    }
    return least;
}

static uint64_t direction_key(const checker *check, int64_t source, int64_t sample) {
    uint64_t key = frl_random_key(check->options.seed, "direction");
    return frl_random_bits(frl_random_bits(key, (uint64_t)source), (uint64_t)sample);
}

// `slopes` has room for each source's samples. They are all taken first, since later forward passes
// may reuse the gradients' memory.
static json_t *compare(checker *check, double *slopes) {
    int64_t samples = check->options.samples;
    for (int64_t i = 0; i < check->source_count * samples; i++) {
        const frl_tensor *gradient = tensor_of(check, check->gradients[i / samples]);
        uint64_t key = direction_key(check, i / samples, i % samples);
        for (int64_t j = 0, count = frl_tensor_count(gradient); j < count; j++)
            slopes[i] += frl_get(gradient, j) * direction(key, j, count);
    }
    json_t *tensors = json_array();
    const frl_parameter *parameter = check->model->parameters.items;
    double worst = 0;
    for (int64_t source = 0; source < check->source_count; source++) {
        bool is_input = source < check->network.input_count;
        while (!is_input && !parameter->trainable) parameter++;
        const char *name = is_input ? check->model->ports.items[source].name : (parameter++)->name;
        double error = 0;
        for (int64_t sample = 0; sample < samples; sample++)
            error = fmax(error, relative_error(check, tensor_of(check, check->sources[source]),
                                               direction_key(check, source, sample),
                                               slopes[source * samples + sample]));
        error = fmin(error, 1); // Which is also what a derivative that is not finite counts as.
        worst = fmax(worst, error);
        frl_json_append(&tensors, json_pack("{ss sf sI}", "name", name, "max_relative_error", error,
                                            "checked", (json_int_t)samples));
    }
    return json_pack("{sf sI so}", "max_relative_error", worst, "checked",
                     (json_int_t)check->source_count * samples, "tensors", tensors);
}

static ferrule_status run(ferrule_report **out, checker *check) {
    frl_plan *plan = &check->network.plan;
    frl_plan_run(plan, 0, plan->step_count);
    if (!isfinite(frl_get(tensor_of(check, check->network.loss), 0)))
        return frl_network_explain_fault(&check->network);
    double *slopes = frl_allocate(check->model->context,
                                  check->source_count * check->options.samples, sizeof *slopes);
    ferrule_status status = slopes
                                ? frl_report_new(out, check->model->context, compare(check, slopes))
                                : FERRULE_E_MEMORY;
    frl_release(check->model->context, slopes);
    return status;
}

ferrule_status ferrule_model_check_gradients(ferrule_report **out, const ferrule_model *model,
                                             const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    checker check = {.model = model, .description = frl_description_empty(model->context)};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(
        model->context, &(frl_settings){fields, &check.options}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = frl_model_check_complete(model);
    if (!status) status = build(&check);
    if (!status) status = load(&check);
    if (!status) status = run(out, &check);
    frl_network_free(&check.network);
    frl_description_free(&check.description);
    frl_release(model->context, check.sources);
    frl_release(model->context, check.weights);
    frl_release(model->context, check.saved);
    return status;
}
