#include "train/evaluate.h"

#include <ferrule/train.h>

#include <math.h>
#include <string.h>

ferrule_status frl_evaluator_init(frl_evaluator *evaluator, const ferrule_model *model,
                                  const frl_feed *feed, int64_t batch) {
    *evaluator = (frl_evaluator){.model = model, .feed = feed, .batch = batch};
    evaluator->tallies = frl_allocate(model->context, model->ports.count, sizeof(frl_tally));
    if (!evaluator->tallies) return FERRULE_E_MEMORY;
    frl_network *network = &evaluator->network;
    ferrule_status status =
        frl_network_build(network, &model->description, &model->parameters,
                          &(frl_build_options){.wants_loss = true, .feed = feed});
    if (!status) status = frl_network_plan_outputs(network);
    if (status) return status;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, model, model->weights->values);
    frl_network_resize(network, feed, batch);
    return frl_network_bind(network, regions);
}

void frl_evaluator_free(frl_evaluator *evaluator) {
    if (!evaluator->model) return;
    frl_network_free(&evaluator->network);
    frl_release(evaluator->model->context, evaluator->tallies);
}

static void tally_values(frl_tally *tally, const frl_port *port, const frl_tensor *output,
                         const frl_tensor *target, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        if (port->kind == FRL_PORT_BINARY) {
            tally->correct += frl_port_decide(port, output, i) == (frl_get(target, i) > 0.5);
            tally->decisions++;
        } else {
            double error = frl_port_decode(port, output, i) - frl_port_decode(port, target, i);
            tally->squares += error * error;
            tally->values++;
        }
    }
}

static void tally_classes(frl_tally *tally, const frl_port *port, const frl_tensor *output,
                          const frl_tensor *target, int64_t first, int64_t end) {
    for (int64_t row = first; row < end; row++) {
        int64_t truth = target->dtype == FERRULE_INT32 ? (int64_t)frl_get(target, row)
                                                       : frl_port_decide(port, target, row);
        tally->correct += frl_port_decide(port, output, row) == truth;
        tally->decisions++;
    }
}

static void tally_batch(frl_tally *tally, const frl_port *port, const frl_plan *plan,
                        const frl_terminal *terminal) {
    const frl_objective *objective = &terminal->objective;
    const frl_tensor *output = frl_plan_tensor(plan, terminal->value);
    const frl_tensor *target = frl_plan_tensor(plan, objective->target);
    const frl_tensor *losses = frl_plan_tensor(plan, objective->losses);
    bool indices = objective->target && target->dtype == FERRULE_INT32;
    int64_t rows = frl_tensor_count(losses), width = frl_tensor_count(output) / rows;
    int64_t channels = frl_shape_channels(&output->shape);
    if (objective->sums_positions) tally->losses += (double)losses->shape.sizes[0];
    for (int64_t row = 0; row < rows; row++) {
        if (objective->counted && frl_get(frl_plan_tensor(plan, objective->counted), row) == 0)
            continue;
        tally->loss += frl_get(losses, row);
        tally->has_counted = true;
        if (!objective->sums_positions)
            tally->losses += !indices || frl_get(target, row * width / channels) >= 0;
        if (port->kind == FRL_PORT_CLASSES) {
            tally_classes(tally, port, output, target, row * width / channels,
                          (row + 1) * width / channels);
        } else if (objective->target && !port->has_own_target) {
            tally_values(tally, port, output, target, row * width, (row + 1) * width);
        }
    }
}

static ferrule_status check_something_counted(const frl_evaluator *evaluator, int64_t examples) {
    for (int64_t i = 0; i < evaluator->model->ports.count; i++)
        if (evaluator->tallies[i].has_counted) return FERRULE_OK;
    frl_error_set("there is no loss to measure: all the targets of these %lld examples are masked; "
                  "give, or hold back, more examples",
                  (long long)examples);
    return frl_fail_in_data(FERRULE_E_DATA, evaluator->feed->data);
}

ferrule_status frl_evaluator_run(double *loss, frl_evaluator *evaluator, void *weights,
                                 const int64_t *rows, int64_t count) {
    const frl_ports *ports = &evaluator->model->ports;
    frl_network *network = &evaluator->network;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, evaluator->model, weights);
    memset(evaluator->tallies, 0, (size_t)ports->count * sizeof(frl_tally));
    for (int64_t first = 0; first < count; first += evaluator->batch) {
        ferrule_status status = frl_network_load(network, regions, evaluator->feed, rows + first,
                                                 frl_min(evaluator->batch, count - first));
        if (status) return status;
        frl_plan_run(&network->plan, 0, network->plan.step_count);
        *loss = 0;
        for (int64_t i = ports->input_count; i < ports->count; i++) {
            frl_tally *tally = &evaluator->tallies[i];
            if (!frl_port_has_loss(&ports->items[i])) continue;
            tally_batch(tally, &ports->items[i], &network->plan, &network->terminals[i]);
            *loss += network->terminals[i].objective.weight * tally->loss / fmax(tally->losses, 1);
        }
        if (!isfinite(*loss)) return frl_network_explain_fault(network);
    }
    return check_something_counted(evaluator, count);
}

static void add_metric(json_t **object, const frl_tally *tally) {
    if (tally->decisions > 0)
        frl_json_set(object, "accuracy", frl_json_number(tally->correct / tally->decisions));
    if (tally->values > 0)
        frl_json_set(object, "rmse", frl_json_number(sqrt(tally->squares / tally->values)));
}

static json_t *results_to_json(const frl_evaluator *evaluator, double loss) {
    const frl_ports *ports = &evaluator->model->ports;
    json_t *results =
        json_pack("{sI sf}", "examples", (json_int_t)evaluator->feed->count, "loss", loss);
    json_t *outputs = json_object();
    for (int64_t i = ports->input_count; i < ports->count; i++) {
        const frl_tally *tally = &evaluator->tallies[i];
        if (!frl_port_has_loss(&ports->items[i])) continue;
        if (json_object_size(outputs) == 0) add_metric(&results, tally);
        json_t *output = json_pack("{so}", "loss", frl_json_number(tally->loss / tally->losses));
        add_metric(&output, tally);
        frl_json_set(&outputs, ports->items[i].name, output);
    }
    double baseline = frl_feed_last_value_error(evaluator->feed);
    if (!isnan(baseline)) frl_json_set(&results, "last_value_rmse", frl_json_number(baseline));
    frl_json_set(&results, "outputs", outputs);
    return results;
}

typedef struct {
    int64_t batch;
} evaluate_options;

static const frl_field fields[] = {
    {FRL_FIELD(evaluate_options, batch), FRL_POSITIVE, "256", "Examples at a time."}, {0}};

ferrule_status ferrule_model_evaluate(ferrule_report **out, const ferrule_model *model,
                                      const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    evaluate_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(model->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    frl_feed feed = {0};
    frl_evaluator evaluator = {0};
    frl_weights *weights = NULL;
    double loss = 0;
    if (!status) status = frl_model_check_complete(model);
    if (!status) status = frl_feed_init(&feed, data, &model->ports, FRL_FOR_EVALUATION);
    if (!status)
        status = frl_evaluator_init(&evaluator, model, &feed,
                                    frl_feed_batch_within_reason(&feed, chosen.batch));
    if (!status) status = frl_model_served_weights(&weights, model);
    if (!status)
        status = frl_evaluator_run(&loss, &evaluator, weights->values, feed.rows, feed.count);
    if (!status) status = frl_report_new(out, model->context, results_to_json(&evaluator, loss));
    frl_weights_release(weights, model->context);
    frl_evaluator_free(&evaluator);
    frl_feed_free(&feed);
    return status;
}
