#include "train/optimizer.h"

#include "op/lookup.h"
#include "plan/reverse.h"
#include "train/pieces.h"

#include <math.h>

static double or_else(double given, double fallback) {
    return isnan(given) ? fallback : given;
}

static bool as_pytorch(const frl_train_settings *settings) {
    return settings->convention == FRL_AS_PYTORCH;
}

static double weight_decay(const frl_train_settings *settings) {
    return or_else(settings->weight_decay, settings->optimizer != FRL_ADAMW ? 0
                                           : as_pytorch(settings)           ? 0.01
                                                                            : 0.004);
}

static bool decays_through_gradient(const frl_train_settings *settings) {
    return as_pytorch(settings) && settings->optimizer != FRL_ADAMW;
}

static frl_update_attributes update_rule(const frl_train_settings *settings) {
    frl_update_attributes rule = {FRL_RULE_ADAM, settings->beta1, settings->beta2,
                                  decays_through_gradient(settings) ? weight_decay(settings) : 0};
    if (settings->optimizer == FRL_SGD) {
        rule.rule = settings->nesterov       ? FRL_RULE_NESTEROV
                    : settings->momentum > 0 ? FRL_RULE_MOMENTUM
                                             : FRL_RULE_PLAIN;
        rule.beta1 = settings->momentum;
    }
    return rule;
}

int frl_optimizer_slots(const char *names[FRL_MOST_OPTIMIZER_SLOTS],
                        const frl_train_settings *settings) {
    if (settings->optimizer == FRL_SGD) {
        names[0] =
            as_pytorch(settings) ? "momentum" : "velocity"; // Only the second holds the rate.
        return settings->momentum > 0;
    }
    names[0] = "first_moment";
    names[1] = "second_moment";
    return 2;
}

static bool is_looked_up(const frl_graph *graph, frl_value weights) {
    for (int64_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op == &frl_op_scatter_add && graph->nodes[i].inputs[0] == weights)
            return true;
    return false;
}

static void add_update(frl_graph *graph, const frl_train_settings *settings, frl_value weights,
                       frl_value rates, frl_value gradient) {
    const char *names[FRL_MOST_OPTIMIZER_SLOTS];
    frl_value_record record = graph->values[weights];
    frl_value operands[FRL_MAX_INPUTS] = {[FRL_UPDATE_WEIGHTS] = weights,
                                          [FRL_UPDATE_RATES] = rates,
                                          [FRL_UPDATE_GRADIENT] = gradient};
    for (int slot = 0; slot < frl_optimizer_slots(names, settings); slot++)
        operands[FRL_UPDATE_FIRST + slot] =
            frl_stored(graph, record.tensor.dtype, record.tensor.shape, FRL_REGION_STATE + slot,
                       record.offset_bytes);
    frl_update_attributes rule = update_rule(settings);
    const frl_node *source = frl_producer(graph, gradient);
    bool by_rows = settings->sparse && source->op == &frl_op_scatter_add;
    if (settings->sparse && !by_rows && is_looked_up(graph, weights))
        frl_graph_fail(
            graph, FERRULE_E_OPTION,
            "'sparse' cannot update an embedding that several layers share; set sparse=false");
    if (by_rows) {
        operands[FRL_UPDATE_GRADIENT] = source->inputs[3];
        operands[FRL_UPDATE_INDICES] = source->inputs[1];
        operands[FRL_UPDATE_INDICES + 1] = source->inputs[2];
    }
    graph->layer = source->layer;
    frl_apply(graph, by_rows ? &frl_op_rows_update : &frl_op_update, operands, &rule);
}

ferrule_status frl_training_step_build(frl_network *network, frl_value *rates,
                                       const ferrule_model *model,
                                       const frl_train_settings *settings, const frl_feed *feed) {
    bool reaches_less = settings->truncate_backward < settings->truncate;
    frl_build_options options = {.training = true,
                                 .wants_loss = true,
                                 .pieces = settings->truncate ? FRL_TRUNCATED : FRL_WHOLE,
                                 .backward_steps = reaches_less ? settings->truncate_backward : 0,
                                 .feed = feed};
    ferrule_status status =
        frl_network_build(network, &model->description, &model->parameters, &options);
    if (status == FERRULE_E_SHAPE && settings->truncate)
        return frl_fail_in(status, "with 'truncate', sequences come in pieces of any length");
    if (!status && settings->truncate) status = frl_pieces_check(network);
    if (status) return status;
    frl_graph *graph = &network->graph;
    frl_value *weights = frl_allocate(model->context, 2 * model->parameters.count, sizeof *weights);
    if (!weights) return FERRULE_E_MEMORY;
    frl_value *gradients = weights + model->parameters.count;
    int64_t count = 0;
    for (frl_value value = 1; value < graph->value_count; value++)
        if (graph->values[value].region == FRL_REGION_PARAMETERS) weights[count++] = value;
    frl_keep(graph, network->loss);
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        frl_keep(graph, network->terminals[i].objective.mean);
        frl_keep(graph, network->terminals[i].objective.counted);
        frl_keep(graph, network->terminals[i].objective.threshold.scores);
    }
    *rates = frl_fed(graph, frl_model_dtype(model), FERRULE_SHAPE(FRL_RATE_COUNT));
    status = frl_differentiate(gradients, graph, network->loss, weights, count);
    for (int64_t i = 0; i < count && !status; i++)
        add_update(graph, settings, weights[i], *rates, gradients[i]);
    frl_release(model->context, weights);
    return status ? status : frl_network_plan(network);
}

double frl_learning_rate(const frl_train_settings *settings, int64_t step,
                         int64_t steps_per_epoch) {
    double rate = or_else(settings->learning_rate, settings->optimizer == FRL_SGD ? 0.01 : 0.001);
    if (settings->schedule == FRL_CONSTANT) return rate;
    double epochs =
        (double)(settings->schedule_epochs ? settings->schedule_epochs : settings->epochs);
    double done = fmin((double)step / (epochs * (double)steps_per_epoch), 1);
    return rate *
           (settings->final_fraction + (1 - settings->final_fraction) * (1 + cos(M_PI * done)) / 2);
}

void frl_optimizer_set_rates(const frl_tensor *rates, const frl_train_settings *settings,
                             double learning_rate, int64_t updates) {
    double size = learning_rate, gain = 1;
    double epsilon = or_else(settings->epsilon, as_pytorch(settings) ? 1e-8 : 1e-7);
    if (settings->optimizer != FRL_SGD) {
        double root_correction = sqrt(1 - pow(settings->beta2, (double)updates));
        size *= root_correction / (1 - pow(settings->beta1, (double)updates));
        if (as_pytorch(settings)) epsilon *= root_correction;
    } else if (!as_pytorch(settings)) {
        size = 1;
        gain = learning_rate;
    }
    frl_set(rates, FRL_RATE_SIZE, size);
    frl_set(rates, FRL_RATE_GAIN, gain);
    frl_set(rates, FRL_RATE_EPSILON, epsilon);
    frl_set(rates, FRL_RATE_KEEP,
            decays_through_gradient(settings) ? 1 : 1 - learning_rate * weight_decay(settings));
}
