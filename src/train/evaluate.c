#include "train/evaluate.h"

#include "model/state.h"
#include "train/metrics/batch.h"
#include "train/slicing.h"

#include <ferrule/train.h>

#include <math.h>

static bool has_metrics(const frl_port *port) {
    return port->kind == FRL_PORT_CLASSES ||
           (port->kind != FRL_PORT_INPUT && port->kind != FRL_PORT_FEATURES &&
            !port->has_own_target);
}

static int64_t width_of(const frl_port *port) {
    return frl_max(frl_shape_channels(&port->shape), 1);
}

// A threshold or costs go to the outputs that they suit, of which there must be one.
ferrule_status frl_evaluator_choose(frl_evaluator *evaluator, const frl_metric_settings *settings,
                                    int64_t examples) {
    const ferrule_model *model = evaluator->model;
    bool uses_threshold = !settings->threshold.count, uses_costs = !settings->costs.count;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < model->ports.count && !status; i++) {
        const frl_port *port = &model->ports.items[i];
        ferrule_metrics **metrics = &evaluator->tallies[i].metrics;
        if (!has_metrics(port)) continue;
        frl_metric_settings own = *settings;
        if (!frl_threshold_suits(settings, port->kind, width_of(port))) own.threshold.count = 0;
        if (!frl_costs_suit(settings, port->kind, width_of(port))) own.costs.count = 0;
        if (port->takes_signs && port->gives_logits) own.bins = 0; // A margin is no probability.
        uses_threshold |= own.threshold.count > 0;
        uses_costs |= own.costs.count > 0;
        ferrule_metrics_free(*metrics);
        *metrics = NULL;
        status = frl_metrics_new(metrics, model->context, port->kind, width_of(port), &own);
        if (!status) status = frl_metrics_reserve(*metrics, examples);
    }
    return status ? status : frl_refuse_unsuited(uses_threshold, uses_costs);
}

static ferrule_status build(frl_evaluator *evaluator, const ferrule_model *model,
                            const frl_feed *feed, int64_t batch) {
    *evaluator = (frl_evaluator){.model = model, .feed = feed, .batch = batch};
    evaluator->tallies = frl_allocate(model->context, model->ports.count, sizeof(frl_tally));
    if (!evaluator->tallies) return FERRULE_E_MEMORY;
    frl_network *network = &evaluator->network;
    ferrule_status status = frl_network_build(
        network, &model->description, &model->parameters,
        &(frl_build_options){.wants_loss = true, .pieces = FRL_KEPT, .feed = feed});
    if (!status) status = frl_network_plan_outputs(network);
    if (status) return status;
    network->plan.mirrors = &evaluator->mirrors;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, model, model->weights->values);
    if (network->carries.rows) evaluator->batch = network->carries.rows;
    frl_network_resize(network, feed, evaluator->batch);
    return frl_network_bind(network, regions);
}

ferrule_status frl_evaluator_init(frl_evaluator *evaluator, const ferrule_model *model,
                                  const frl_feed *feed, int64_t batch) {
    frl_metric_settings cheap;
    ferrule_status status = build(evaluator, model, feed, batch);
    if (!status)
        status =
            frl_settings_read(&(frl_settings){frl_metric_fields, &cheap}, 1, "curves=none, bins=0");
    return status ? status : frl_evaluator_choose(evaluator, &cheap, 0);
}

void frl_evaluator_free(frl_evaluator *evaluator) {
    if (!evaluator->model) return;
    frl_network_free(&evaluator->network);
    frl_mirrors_clear(&evaluator->mirrors, evaluator->model->context);
    for (int64_t i = 0; evaluator->tallies && i < evaluator->model->ports.count; i++)
        ferrule_metrics_free(evaluator->tallies[i].metrics);
    frl_release(evaluator->model->context, evaluator->tallies);
}

static const frl_tensor *tensor_if_any(const frl_plan *plan, frl_value value) {
    return value ? frl_plan_tensor(plan, value) : NULL;
}

static void tally_losses(frl_tally *tally, const frl_plan *plan, const frl_objective *objective) {
    const frl_tensor *target = tensor_if_any(plan, objective->target);
    const frl_tensor *counted = tensor_if_any(plan, objective->counted);
    const frl_tensor *losses = frl_plan_tensor(plan, objective->losses);
    int64_t rows = frl_tensor_count(losses);
    int64_t indices = target && target->dtype == FERRULE_INT32 ? frl_tensor_count(target) : 0;
    if (objective->sums_positions) tally->losses += (double)losses->shape.sizes[0];
    for (int64_t row = 0; row < rows; row++) {
        if (counted && frl_get(counted, row) == 0) continue;
        tally->loss += frl_get(losses, row);
        tally->has_counted = true;
        if (!objective->sums_positions)
            tally->losses += !indices || frl_get(target, row * indices / rows) >= 0;
    }
}

static ferrule_status tally_metrics(ferrule_metrics *metrics, const frl_port *port,
                                    const frl_plan *plan, const frl_terminal *terminal) {
    const frl_objective *objective = &terminal->objective;
    frl_scored_batch batch = {
        .predictions = frl_plan_tensor(plan, terminal->value),
        .targets = frl_plan_tensor(plan, objective->target),
        .masks = {tensor_if_any(plan, objective->counted), tensor_if_any(plan, terminal->mask)},
        .port = port,
        .are_logits = port->gives_logits && frl_port_has_classes(port)};
    return frl_metrics_add_batch(metrics, &batch);
}

static void add_up_losses(frl_evaluator *evaluator) {
    const frl_ports *ports = &evaluator->model->ports;
    evaluator->loss = 0;
    for (int64_t i = ports->input_count; i < ports->count; i++) {
        const frl_tally *tally = &evaluator->tallies[i];
        double weight = evaluator->network.terminals[i].objective.weight;
        if (frl_port_has_loss(&ports->items[i]))
            evaluator->loss += weight * tally->loss / fmax(tally->losses, 1);
    }
}

static ferrule_status tally_batch(frl_evaluator *evaluator) {
    const frl_ports *ports = &evaluator->model->ports;
    frl_network *network = &evaluator->network;
    for (int64_t i = ports->input_count; i < ports->count; i++)
        if (frl_port_has_loss(&ports->items[i]))
            tally_losses(&evaluator->tallies[i], &network->plan, &network->terminals[i].objective);
    add_up_losses(evaluator);
    if (!isfinite(evaluator->loss)) return frl_network_explain_fault(network);
    ferrule_status status = FERRULE_OK;
    for (int64_t i = ports->input_count; i < ports->count && !status; i++)
        if (evaluator->tallies[i].metrics)
            status = tally_metrics(evaluator->tallies[i].metrics, &ports->items[i], &network->plan,
                                   &network->terminals[i]);
    return status;
}

static ferrule_status check_something_counted(const frl_evaluator *evaluator) {
    for (int64_t i = 0; i < evaluator->model->ports.count; i++)
        if (evaluator->tallies[i].has_counted) return FERRULE_OK;
    frl_error_set("there is no loss to measure: all the targets of these %lld examples are masked; "
                  "give, or hold back, more examples",
                  (long long)evaluator->examples);
    return frl_fail_in_data(FERRULE_E_DATA, evaluator->feed->data);
}

static ferrule_status tally_rows(frl_evaluator *evaluator, void *weights, const frl_rows *rows,
                                 frl_share share) {
    frl_network *network = &evaluator->network;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, evaluator->model, weights);
    ferrule_status status = frl_model_fetch(evaluator->model);
    if (!status) status = frl_mirrors_reclaim(&evaluator->mirrors, evaluator->model->context);
    frl_states states = {0};
    for (int64_t first = share.first, end = first + share.count; first < end && !status;
         first += evaluator->batch) {
        int64_t batch = frl_min(evaluator->batch, end - first);
        const int64_t *picked = frl_feed_pick(evaluator->feed, rows, first, batch);
        status = picked ? frl_states_load(&states, network, regions, evaluator->feed, picked, batch)
                        : FERRULE_E_MEMORY;
        if (!status) status = frl_plan_run(&network->plan, 0, network->plan.step_count);
        if (status) break;
        frl_states_keep(&states, network);
        status = tally_batch(evaluator);
    }
    frl_states_free(&states);
    return status;
}

static ferrule_status merge_tallies(frl_evaluator *evaluator) {
    const frl_ports *ports = &evaluator->model->ports;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = ports->input_count; i < ports->count && !status; i++) {
        frl_tally *tally = &evaluator->tallies[i];
        double sums[] = {tally->loss, tally->losses, tally->has_counted};
        status = frl_group_agree(evaluator->group, status, "evaluating", sums, FRL_COUNT(sums));
        *tally = (frl_tally){sums[0], sums[1], sums[2] > 0, tally->metrics};
        if (!status && tally->metrics)
            status = frl_metrics_merge_ranks(tally->metrics, evaluator->group);
    }
    add_up_losses(evaluator);
    return status;
}

// Where an example's result depends on those before or beside it, the first rank measures them all.
static frl_share share_of(const frl_evaluator *evaluator, int64_t count) {
    const frl_network *network = &evaluator->network;
    if (!evaluator->group || !(network->carries.rows || frl_find_mixing_layer(network)))
        return frl_group_share(evaluator->group, count);
    return (frl_share){0, frl_is_first_rank(evaluator->group) ? count : 0};
}

ferrule_status frl_evaluator_run(double *loss, frl_evaluator *evaluator, void *weights,
                                 const frl_rows *rows, int64_t count) {
    for (int64_t i = 0; i < evaluator->model->ports.count; i++) {
        frl_tally *tally = &evaluator->tallies[i];
        *tally = (frl_tally){.metrics = tally->metrics};
        ferrule_metrics_clear(tally->metrics);
    }
    evaluator->examples = count;
    ferrule_status status = tally_rows(evaluator, weights, rows, share_of(evaluator, count));
    if (!status && evaluator->group) status = merge_tallies(evaluator);
    *loss = evaluator->loss;
    return status ? status : check_something_counted(evaluator);
}

ferrule_status frl_evaluator_report(ferrule_report **out, const frl_evaluator *evaluator) {
    const frl_ports *ports = &evaluator->model->ports;
    json_t *results = json_pack("{sI so}", "examples", (json_int_t)evaluator->examples, "loss",
                                frl_json_number(evaluator->loss));
    json_t *outputs = json_object();
    ferrule_status status = FERRULE_OK;
    for (int64_t i = ports->input_count; i < ports->count && !status; i++) {
        const frl_tally *tally = &evaluator->tallies[i];
        if (!frl_port_has_loss(&ports->items[i])) continue;
        json_t *output = json_pack("{so}", "loss", frl_json_number(tally->loss / tally->losses));
        if (tally->metrics && tally->has_counted)
            status = frl_metrics_describe(&output, tally->metrics, &ports->items[i]);
        if (json_object_size(outputs) == 0) frl_json_add_missing(&results, output);
        frl_json_set(&outputs, ports->items[i].name, output);
    }
    bool is_whole = evaluator->examples == evaluator->feed->rows.count;
    double baseline = is_whole ? frl_feed_last_value_error(evaluator->feed) : NAN;
    if (!isnan(baseline)) frl_json_set(&results, "last_value_rmse", frl_json_number(baseline));
    frl_json_set(&results, "outputs", outputs);
    if (!status) return frl_report_new(out, evaluator->model->context, results);
    json_decref(results);
    return status;
}

// An evaluator over the whole of a data set, with the weights that the model predicts with.
typedef struct {
    int64_t batch;
    bool collective;
    char output[FRL_NAME_SIZE];
    frl_feed feed;
    frl_evaluator evaluator;
    frl_weights *weights;
} whole_pass;

static const frl_field batch_fields[] = {
    {FRL_FIELD(whole_pass, batch), FRL_POSITIVE, "256", "Examples at a time."}, {0}};

static const frl_field rank_fields[] = {
    {FRL_FIELD(whole_pass, collective), FRL_BOOLEAN, "false", "Whether the ranks share the work."},
    {0}};

static const frl_field output_fields[] = {
    {FRL_FIELD(whole_pass, output), FRL_TEXT, "", "The output to measure."}, {0}};

static ferrule_status begin_pass(whole_pass *pass, const ferrule_model *model,
                                 const ferrule_data *data) {
    ferrule_status status = frl_model_check_complete(model);
    if (!status) status = frl_feed_init(&pass->feed, data, &model->ports, FRL_FOR_EVALUATION);
    if (!status)
        status = build(&pass->evaluator, model, &pass->feed,
                       frl_feed_batch_within_reason(&pass->feed, pass->batch));
    return status ? status : frl_model_served_weights(&pass->weights, model);
}

static void end_pass(whole_pass *pass, const ferrule_model *model) {
    frl_weights_release(pass->weights, model->context);
    frl_evaluator_free(&pass->evaluator);
    frl_feed_free(&pass->feed);
}

static ferrule_status check_same_count(frl_group *group, int64_t examples) {
    double total = (double)examples;
    ferrule_status status = frl_group_agree(group, FERRULE_OK, "counting examples", &total, 1);
    if (status || total == (double)(examples * frl_group_size(group))) return status;
    return frl_fail(FERRULE_E_DATA, "the ranks have different numbers of examples; give every rank "
                                    "the whole of the same data");
}

ferrule_status ferrule_model_evaluate(ferrule_report **out, const ferrule_model *model,
                                      const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    whole_pass pass = {0};
    frl_metric_settings settings;
    const frl_settings tables[] = {
        {batch_fields, &pass}, {rank_fields, &pass}, {frl_metric_fields, &settings}};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(model->context, tables, 3, options, arguments);
    va_end(arguments);
    double loss = 0;
    if (!status) status = begin_pass(&pass, model, data);
    if (!status) status = frl_evaluator_choose(&pass.evaluator, &settings, pass.feed.rows.count);
    if (pass.collective) pass.evaluator.group = frl_group_of(model->context);
    if (!status) status = check_same_count(pass.evaluator.group, pass.feed.rows.count);
    if (!status)
        status = frl_evaluator_run(&loss, &pass.evaluator, pass.weights->values, &pass.feed.rows,
                                   pass.feed.rows.count);
    if (!status) status = frl_evaluator_report(out, &pass.evaluator);
    status = frl_group_conclude(pass.evaluator.group, status, FRL_INNER_CALL);
    end_pass(&pass, model);
    if (!status) return FERRULE_OK;
    ferrule_report_free(*out);
    *out = NULL;
    return status;
}

static ferrule_status check_port(const ferrule_metrics *metrics, const frl_port *port) {
    if (!has_metrics(port))
        return frl_fail(FERRULE_E_USAGE, "layer '%s' has no target to compare it with", port->name);
    if (port->kind == metrics->kind && width_of(port) == metrics->width) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "layer '%s' needs metrics of the kind '%s' and width %lld",
                    port->name, frl_choice_name(frl_metric_kinds, (int)port->kind),
                    (long long)width_of(port));
}

ferrule_status ferrule_metrics_add_model(ferrule_metrics *metrics, const ferrule_model *model,
                                         const ferrule_data *data, const char *options, ...) {
    if (!metrics || !model || !data) return frl_fail_null();
    whole_pass pass = {0};
    const frl_settings tables[] = {{batch_fields, &pass}, {output_fields, &pass}};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(model->context, tables, 2, options, arguments);
    va_end(arguments);
    int64_t port = 0;
    if (!status) status = begin_pass(&pass, model, data);
    if (!status)
        status = frl_model_find_port(&port, model, *pass.output ? pass.output : NULL, false);
    if (!status) status = check_port(metrics, &model->ports.items[port]);
    if (!status) {
        pass.evaluator.tallies[port].metrics = metrics;
        status = tally_rows(&pass.evaluator, pass.weights->values, &pass.feed.rows,
                            (frl_share){0, pass.feed.rows.count});
        pass.evaluator.tallies[port].metrics = NULL;
    }
    end_pass(&pass, model);
    return status;
}
