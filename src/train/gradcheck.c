// Checks a model's derivatives against central differences. Each check moves a whole tensor along
// a random direction, so two forward passes cover every element of it.
#include "base/random.h"
#include "model/sample.h"
#include "plan/reverse.h"
#include "train/gradcheck_examples.h"

#include <ferrule/train.h>

#include <math.h>
#include <string.h>

typedef struct {
    int64_t batch, length, samples, seed;
    bool masks;
} check_options;

static const frl_field fields[] = {
    {FRL_FIELD(check_options, batch), FRL_POSITIVE, "3", "Examples."},
    {FRL_FIELD(check_options, length), FRL_POSITIVE, FRL_AUTO, "The size of axes that vary."},
    {FRL_FIELD(check_options, masks), FRL_BOOLEAN, "true", "Whether to check with padding too."},
    {FRL_FIELD(check_options, samples), FRL_POSITIVE, "2", "Directions for each tensor."},
    {FRL_FIELD(check_options, seed), FRL_SEED, "0", "Seeds the examples and the directions."},
    {0},
};

// An input that is not indices, or a parameter.
typedef struct {
    const char *name;
    double error; // The worst so far.
} checked_tensor;

typedef struct {
    const ferrule_model *model;
    check_options options;
    frl_description description; // The model's, in float64.
    double *weights;
    checked_tensor *tensors;
    int64_t source_count, passes;

    // Of the pass in hand.
    int *mask_ranks;
    frl_network network;
    frl_value *sources, *gradients;
    double *slopes; // Along each direction of each source.
    double *saved;
    ferrule_status status; // Of the nudged runs.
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

static void add_source(checker *check, frl_value value, const char *name) {
    check->tensors[check->source_count].name = name;
    check->sources[check->source_count++] = value;
}

static void find_sources(checker *check) {
    const frl_network *network = &check->network;
    const frl_port *ports = check->model->ports.items;
    const frl_parameter *parameter = check->model->parameters.items;
    check->source_count = 0;
    for (int64_t i = 0; i < network->input_count; i++)
        if (!ports[i].index_limit) add_source(check, network->terminals[i].value, ports[i].name);
    for (frl_value value = 1; value < network->graph.value_count; value++) {
        if (network->graph.values[value].region != FRL_REGION_PARAMETERS) continue;
        while (!parameter->trainable) parameter++;
        add_source(check, value, (parameter++)->name);
    }
}

static ferrule_status build(checker *check) {
    frl_network *network = &check->network;
    frl_graph *graph = &network->graph;
    ferrule_status status =
        frl_network_build(network, &check->description, &check->model->parameters,
                          &(frl_build_options){.training = true,
                                               .is_check = true,
                                               .wants_loss = true,
                                               .mask_ranks = check->mask_ranks});
    if (status) return status;
    add_stand_in_losses(network);
    find_sources(check);
    status = frl_differentiate(check->gradients, graph, network->loss, check->sources,
                               check->source_count);
    if (status) return status;
    frl_keep(graph, network->loss);
    for (int64_t i = 0; i < check->source_count; i++) frl_keep(graph, check->gradients[i]);
    return frl_network_plan(network);
}

static ferrule_status load(checker *check) {
    const ferrule_model *model = check->model;
    const frl_parameters *table = &model->parameters;
    frl_convert(FERRULE_FLOAT64, check->weights, frl_model_dtype(model), model->weights->values,
                frl_parameters_elements(table));
    // Fresh biases are zero, which puts some units exactly on the corner of a relu.
    uint64_t key = frl_random_key(check->options.seed, "nudge");
    for (int64_t i = 0; i < table->trainable_elements; i++)
        check->weights[i] += 0.01 * frl_random_normal(key, (uint64_t)i);
    void *regions[FRL_MAX_REGIONS] = {[FRL_REGION_PARAMETERS] = check->weights,
                                      [FRL_REGION_STATISTICS] =
                                          check->weights + table->trainable_elements};
    frl_sample sample = {check->options.batch, check->options.length, .usual = 12};
    ferrule_status status = frl_network_sample(&check->network, &sample);
    if (!status) status = frl_network_bind(&check->network, regions);
    if (status) return status;
    frl_draw_examples(&check->network, &model->ports, check->options.seed);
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
    if (!check->status)
        check->status = frl_plan_run(&check->network.plan, 0, check->network.plan.commit_step);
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
static void compare(checker *check) {
    int64_t samples = check->options.samples, count = check->source_count * samples;
    for (int64_t i = 0; i < count; i++) {
        const frl_tensor *gradient = tensor_of(check, check->gradients[i / samples]);
        uint64_t key = direction_key(check, i / samples, i % samples);
        check->slopes[i] = 0;
        for (int64_t j = 0, size = frl_tensor_count(gradient); j < size; j++)
            check->slopes[i] += frl_get(gradient, j) * direction(key, j, size);
    }
    for (int64_t i = 0; i < count; i++) {
        double *worst = &check->tensors[i / samples].error;
        double error =
            relative_error(check, tensor_of(check, check->sources[i / samples]),
                           direction_key(check, i / samples, i % samples), check->slopes[i]);
        *worst = fmax(*worst, fmin(error, 1)); // A derivative that is not finite counts as 1.
    }
}

static ferrule_status run_pass(checker *check) {
    frl_network *network = &check->network;
    ferrule_status status = build(check);
    if (!status) status = load(check);
    if (!status) status = frl_plan_run(&network->plan, 0, network->plan.step_count);
    if (!status && !isfinite(frl_get(tensor_of(check, network->loss), 0)))
        status = frl_network_explain_fault(network);
    if (!status) compare(check);
    if (!status) status = check->status;
    check->passes++;
    frl_network_free(network);
    frl_release(check->model->context, check->saved);
    check->saved = NULL;
    return status;
}

static json_t *results_to_json(const checker *check) {
    json_t *tensors = json_array();
    json_int_t each = check->passes * check->options.samples;
    double worst = 0;
    for (int64_t i = 0; i < check->source_count; i++) {
        const checked_tensor *tensor = &check->tensors[i];
        worst = fmax(worst, tensor->error);
        frl_json_append(&tensors, json_pack("{ss sf sI}", "name", tensor->name,
                                            "max_relative_error", tensor->error, "checked", each));
    }
    return json_pack("{sf sI sb so}", "max_relative_error", worst, "checked",
                     check->source_count * each, "masked", check->passes > 1, "tensors", tensors);
}

static ferrule_status run(ferrule_report **out, checker *check) {
    const ferrule_model *model = check->model;
    const ferrule_context *context = model->context;
    int64_t most = model->ports.input_count + model->parameters.count;
    check->weights =
        frl_allocate_raw(context, frl_parameters_elements(&model->parameters), sizeof(double));
    check->tensors = frl_allocate(context, most, sizeof *check->tensors);
    check->mask_ranks = frl_allocate(context, model->ports.count, sizeof *check->mask_ranks);
    check->sources = frl_allocate(context, 2 * most, sizeof(frl_value));
    check->slopes = frl_allocate_raw(context, most * check->options.samples, sizeof(double));
    if (!check->weights || !check->tensors || !check->mask_ranks || !check->sources ||
        !check->slopes)
        return FERRULE_E_MEMORY;
    check->gradients = check->sources + most;
    ferrule_status status = frl_description_copy(&check->description, &model->description);
    check->description.options.dtype = FERRULE_FLOAT64;
    if (!status) status = run_pass(check);
    if (!status && check->options.masks &&
        frl_choose_random_masks(check->mask_ranks, &model->ports))
        status = run_pass(check);
    return status ? status : frl_report_new(out, context, results_to_json(check));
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
    if (!status) status = frl_model_fetch(model);
    if (!status) status = run(out, &check);
    frl_description_free(&check.description);
    frl_release(model->context, check.weights);
    frl_release(model->context, check.tensors);
    frl_release(model->context, check.mask_ranks);
    frl_release(model->context, check.sources);
    frl_release(model->context, check.slopes);
    return status;
}
