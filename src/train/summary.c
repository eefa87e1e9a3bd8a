// What a model is made of and what it will cost, read off the very plans that would run.
#include "plan/cost.h"
#include "train/budget.h"
#include "train/footprint.h"

#include <ferrule/train.h>

typedef struct {
    const ferrule_model *model;
    frl_network predicting;
    frl_program training; // Empty for a model with no loss.
    frl_network validating;
    frl_budget budget;
    int64_t limit_bytes;
    frl_sample sample;
} plans;

static const frl_field fields[] = {
    {FRL_FIELD(frl_sample, length), FRL_POSITIVE, FRL_AUTO, "The size of axes that vary."}, {0}};

// One example of what feeds a port, as the plans were sized. Classes are given by number.
static json_t *sample_to_json(const plans *both, int64_t index) {
    frl_port port = frl_port_as_fed(&both->model->ports.items[index]);
    const frl_network *network = &both->predicting;
    ferrule_shape batched = frl_shape_of(&network->graph, network->terminals[index].value);
    ferrule_shape shape = port.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] == FERRULE_FREE) shape.sizes[axis] = batched.sizes[axis + 1];
    shape.rank -= port.kind == FRL_PORT_CLASSES;
    shape = frl_port_outer_shape(&port, &shape);
    return frl_shape_to_json(&shape);
}

static json_t *port_to_json(const plans *both, int64_t index) {
    static const char *const kinds[] = {
        [FRL_PORT_INPUT] = "input",   [FRL_PORT_FEATURES] = "features",
        [FRL_PORT_VALUES] = "values", [FRL_PORT_CLASSES] = "classes",
        [FRL_PORT_BINARY] = "binary",
    };
    const frl_port *port = &both->model->ports.items[index];
    ferrule_shape shape = frl_port_outer_shape(port, &port->shape);
    json_t *object =
        json_pack("{ss ss so so}", "name", port->name, "kind", kinds[port->kind], "shape",
                  frl_shape_to_json(&shape), "sample_shape", sample_to_json(both, index));
    int64_t vocabulary = port->index_limit; // Of fields, what all of them have.
    for (int64_t i = 0; i < port->field_count; i++)
        vocabulary = frl_min(vocabulary, port->field_limits[i]);
    if (vocabulary) frl_json_set(&object, "vocabulary", json_integer(vocabulary));
    if (port->takes_integers) frl_json_set(&object, "integers", json_true());
    if (port->kind == FRL_PORT_CLASSES)
        frl_json_set(&object, "classes", json_integer(frl_shape_channels(&port->shape)));
    if (!port->encoder.table_width) return object;
    json_t *columns = json_array();
    for (int64_t i = 0; i < port->encoder.count; i++)
        frl_json_append(&columns, json_string(port->encoder.columns[i].name));
    frl_json_set(&object, "columns", columns);
    return object;
}

static json_t *ports_to_json(const plans *both, int64_t first, int64_t end) {
    json_t *list = json_array();
    for (int64_t i = first; i < end; i++) frl_json_append(&list, port_to_json(both, i));
    return list;
}

// The layer's steps, each as "op+tail" and who runs it.
static json_t *kernels_to_json(const frl_plan *plan, int32_t layer) {
    json_t *list = json_array();
    for (int64_t i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].node->layer != layer) continue;
        char name[FRL_NAME_SIZE];
        frl_step_name(name, &plan->steps[i]);
        const frl_backend *backend = plan->steps[i].backend;
        frl_json_append(&list, json_pack("{ss ss ss}", "op", name, "backend", backend->name, "isa",
                                         backend->isa));
    }
    return list;
}

static json_t *layer_to_json(const plans *both, int32_t index, const ferrule_shape *shape) {
    const ferrule_model *model = both->model;
    const frl_entry *entry = &model->description.entries[index];
    const frl_plan *predicting = &both->predicting.plan, *training = &both->training.network.plan;
    json_int_t parameters = 0;
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        if (item->layer == index && item->trainable) parameters += frl_shape_count(&item->shape);
    }
    ferrule_shape example = frl_shape_example(shape);
    return json_pack("{ss ss so sI sI so so}", "name", entry->name, "type",
                     frl_entry_type_name(entry), "shape", frl_shape_to_json(&example), "parameters",
                     parameters, "bytes",
                     (json_int_t)frl_tensor_bytes(
                         frl_plan_tensor(predicting, both->predicting.results[index].value)),
                     "kernels", kernels_to_json(predicting, index), "train_kernels",
                     kernels_to_json(training, index));
}

// What is not of any other kind counts as working memory.
static json_t *memory_to_json(const frl_network *network, json_int_t weights,
                              const frl_budget *budget) {
    frl_footprint arena = frl_network_footprint(network, budget->first_repeated);
    json_int_t state = budget->state_bytes, validation = budget->validation_bytes;
    arena.working +=
        budget->total_bytes - network->plan.needed_bytes - weights - state - validation;
    json_t *kinds =
        json_pack("{sI sI sI sI sI sI}", "inputs", (json_int_t)arena.inputs, "activations",
                  (json_int_t)arena.activations, "gradients", (json_int_t)arena.gradients,
                  "working", (json_int_t)arena.working, "parameters", weights, "optimizer", state);
    if (validation) frl_json_set(&kinds, "validation", json_integer(validation));
    return kinds;
}

static json_t *summary_to_json(const plans *both, const ferrule_shape *shapes) {
    const ferrule_model *model = both->model;
    json_t *layers = json_array();
    for (int32_t i = 0; i < model->description.count; i++)
        if (model->description.entries[i].type)
            frl_json_append(&layers, layer_to_json(both, i, &shapes[i]));
    const frl_program *training = &both->training;
    json_int_t frozen = 0, weights = frl_model_weight_bytes(model);
    for (int64_t i = 0; training->model && i < model->parameters.count; i++)
        if (model->parameters.items[i].trainable && !frl_recipe_rule(&training->recipe, i))
            frozen += frl_shape_count(&model->parameters.items[i].shape);
    json_int_t parameters = model->parameters.trainable_elements - frozen;
    const frl_budget *budget = &both->budget;
    const frl_plan *plan = &both->predicting.plan;
    frl_budget predicting = {weights + plan->needed_bytes + frl_plan_packed_bytes(plan)};
    const frl_ports *ports = &model->ports;
    const frl_device *device = frl_context_or_default(model->context)->device;
    json_t *summary = json_pack(
        "{sI sI sI sI ss ss so so so}", "parameters", parameters, "batch",
        (json_int_t)both->sample.batch, "train_bytes", (json_int_t)budget->total_bytes,
        "predict_bytes", (json_int_t)predicting.total_bytes, "isa",
        frl_model_dtype(model) == FERRULE_FLOAT32 || device ? both->predicting.plan.preferred->isa
                                                            : "reference",
        "dtype", frl_dtype_name(model->description.options.stored_dtype), "inputs",
        ports_to_json(both, 0, ports->input_count), "outputs",
        ports_to_json(both, ports->input_count, ports->count), "layers", layers);
    if (training->model)
        frl_json_set(&summary, "train_memory", memory_to_json(&training->network, weights, budget));
    if (training->model && both->limit_bytes) {
        frl_json_set(&summary, "slice", json_integer(budget->slice));
        frl_json_set(&summary, "recomputed", frl_json_number(budget->recomputation.passes));
    }
    if (device) frl_json_set(&summary, "device", json_string(device->name));
    if (frozen) frl_json_set(&summary, "frozen_parameters", json_integer(frozen));
    frl_json_set(&summary, "predict_memory",
                 memory_to_json(&both->predicting, weights, &predicting));
    for (int64_t i = 0; i < ports->input_count; i++)
        if (frl_shape_count(&ports->items[i].shape) == FERRULE_FREE)
            frl_json_set(&summary, "length", json_integer(both->sample.length));
    return summary;
}

static ferrule_status plan_training(plans *both, const frl_train_settings *settings) {
    const ferrule_model *model = both->model;
    frl_demand demand = {
        model,           settings,           {.occasion = {-1, true}}, both->limit_bytes,
        settings->batch, both->sample.length};
    ferrule_status status = FERRULE_OK;
    if (frl_validation_share(settings) > 0) {
        demand.validator = &both->validating;
        demand.validation_batch = frl_validation_batch(settings->batch);
        status = frl_network_build(demand.validator, &model->description, &model->parameters,
                                   &(frl_build_options){.wants_loss = true});
        if (!status) status = frl_network_plan_outputs(demand.validator);
    }
    if (!status) status = frl_budget_make(&both->budget, &both->training, &demand);
    if (!status) frl_budget_log(&both->budget, &demand);
    return status;
}

static ferrule_status summarize(ferrule_report **out, plans *both,
                                const frl_train_settings *settings, ferrule_shape *shapes) {
    const ferrule_model *model = both->model;
    ferrule_status status = frl_network_build(&both->predicting, &model->description,
                                              &model->parameters, &(frl_build_options){0});
    if (status) return status;
    for (int64_t i = 0; i < model->description.count; i++) // While free axes still show as such.
        shapes[i] = frl_shape_of(&both->predicting.graph, both->predicting.results[i].value);
    status = frl_network_plan_outputs(&both->predicting);
    if (!status) status = frl_network_sample(&both->predicting, &both->sample);
    if (!status && frl_ports_count_losses(&model->ports)) status = plan_training(both, settings);
    return status ? status : frl_report_new(out, model->context, summary_to_json(both, shapes));
}

ferrule_status ferrule_model_summarize(ferrule_report **out, const ferrule_model *model,
                                       const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    frl_train_settings settings;
    frl_run_options run;
    plans both = {.model = model, .sample.usual = 32};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_train_settings_read(
        &settings, &run, &(frl_settings){fields, &both.sample}, model, options, arguments);
    va_end(arguments);
    if (!status) status = frl_model_check_complete(model);
    if (status) return status;
    both.sample.batch = settings.batch;
    both.limit_bytes = run.memory_limit;
    ferrule_shape *shapes = frl_allocate(model->context, model->description.count, sizeof *shapes);
    status = shapes ? summarize(out, &both, &settings, shapes) : FERRULE_E_MEMORY;
    frl_release(model->context, shapes);
    frl_network_free(&both.predicting);
    frl_network_free(&both.validating);
    frl_program_free(&both.training);
    return status;
}
