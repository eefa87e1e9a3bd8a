#include "train/balance.h"

#include <math.h>

static int32_t entry_of(const frl_program *program, int64_t port) {
    const ferrule_model *model = program->model;
    return frl_description_find(&model->description, model->ports.items[port].name);
}

static const frl_layer_rule *rule_of(const frl_program *program, int32_t entry) {
    return &program->recipe.layer_rules[program->recipe.layer_rule_numbers[entry]];
}

ferrule_status frl_balances_allocate(frl_program *program) {
    const ferrule_model *model = program->model;
    program->balances = frl_allocate(model->context, model->ports.count, sizeof(double *));
    if (!program->balances) return FERRULE_E_MEMORY;
    for (int64_t i = model->ports.input_count; i < model->ports.count; i++) {
        const frl_port *port = &model->ports.items[i];
        frl_conduct *conduct = &program->recipe.conducts[entry_of(program, i)];
        if (!frl_port_has_classes(port)) conduct->class_count = 0;
        if (!frl_port_has_classes(port) || !rule_of(program, entry_of(program, i))->balance_classes)
            continue;
        if (!program->options.occasion.has_epochs)
            return frl_fail(FERRULE_E_OPTION,
                            "a trainer without data cannot count the classes; "
                            "set balance_classes=false, and give 'class_weights'");
        conduct->class_count = port->kind == FRL_PORT_BINARY ? 2 : frl_shape_channels(&port->shape);
        conduct->class_weights = program->balances[i] =
            frl_allocate(model->context, conduct->class_count, sizeof(double));
        if (!program->balances[i]) return FERRULE_E_MEMORY;
    }
    return FERRULE_OK;
}

void frl_balances_free(frl_program *program) {
    for (int64_t i = 0; program->balances && i < program->model->ports.count; i++)
        frl_release(program->model->context, program->balances[i]);
    frl_release(program->model->context, program->balances);
}

ferrule_status frl_class_options_check(const frl_program *program) {
    const frl_network *network = &program->network;
    if (program->options.takes_errors || program->options.occasion.pretrained >= 0)
        return FERRULE_OK;
    bool smooths = false, smoothed = false, weighs = false, weighed = false;
    for (int64_t i = 0; i < program->recipe.layer_rule_count; i++) {
        const frl_layer_rule *rule = &program->recipe.layer_rules[i];
        smooths |= rule->label_smoothing > 0;
        weighs |= rule->class_weights.count || rule->balance_classes;
    }
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        smoothed |= network->terminals[i].objective.is_smoothed;
        weighed |= network->terminals[i].objective.weighs_classes;
    }
    if (smooths == smoothed && weighs == weighed) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION, "%s for an 'output' or 'loss' layer %s, and there is none",
                    smooths != smoothed ? "'label_smoothing' is" : "class weights are",
                    smooths != smoothed ? "with a cross-entropy" : "whose target is classes");
}

static void count_example(double *counts, int64_t classes, const frl_port *port,
                          const frl_tensor *target, const frl_tensor *mask) {
    int64_t size = frl_tensor_count(target), span = mask ? size / frl_tensor_count(mask) : size;
    for (int64_t i = 0; i < size; i++) {
        double value = frl_get(target, i);
        if (mask && frl_get(mask, i / span) == 0) continue;
        if (port->kind == FRL_PORT_BINARY) {
            counts[value > 0.5]++;
        } else if (target->dtype != FERRULE_INT32) {
            counts[i % classes] += value;
        } else if (value >= 0) {
            counts[(int64_t)value]++;
        }
    }
}

static ferrule_status count_classes(double *counts, int64_t classes, const frl_feed *feed,
                                    int64_t port, const frl_rows *rows) {
    const frl_channel *channel = &feed->channels[port];
    ferrule_shape shape = frl_shape_batched(1, &channel->shape);
    int64_t size = frl_shape_count(&shape);
    double *room = frl_allocate(feed->data->context, 2 * size, sizeof *room);
    if (!room) return FERRULE_E_MEMORY;
    frl_tensor target = {channel->as_indices ? FERRULE_INT32 : FERRULE_FLOAT64, shape, room};
    frl_tensor mask = {FERRULE_FLOAT64, shape, room + size};
    mask.shape.rank = channel->mask_rank;
    frl_place place = {&target, channel->mask_rank ? &mask : NULL};
    ferrule_status status = FERRULE_OK;
    FRL_FOR_ROWS (row, rows) {
        status = frl_feed_fill_steps(feed, port, place, &row, 1);
        if (status) break;
        count_example(counts, classes, channel->port, &target, place.mask);
    }
    frl_release(feed->data->context, room);
    return status;
}

ferrule_status frl_balances_find(const frl_program *program, const frl_feed *feed,
                                 const frl_rows *rows) {
    for (int64_t port = 0; port < feed->channel_count; port++) {
        double *weights = program->balances[port], total = 0, present = 0;
        if (!weights || !feed->channels[port].port) continue;
        int64_t classes = program->recipe.conducts[entry_of(program, port)].class_count;
        ferrule_status status = count_classes(weights, classes, feed, port, rows);
        if (status) return status;
        for (int64_t i = 0; i < classes; i++) {
            total += weights[i];
            present += weights[i] > 0;
        }
        for (int64_t i = 0; i < classes; i++)
            if (weights[i] > 0) weights[i] = total / (present * weights[i]);
    }
    return FERRULE_OK;
}
