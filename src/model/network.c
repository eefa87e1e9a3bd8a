#include "model/network.h"

#include "data/identifiers.h"
#include "data/sample_weights.h"
#include "plan/fuse.h"

#include <math.h>

void frl_network_free(frl_network *network) {
    if (!network->description) return;
    frl_plan_free(&network->plan);
    frl_release(network->graph.context, network->results);
    frl_release(network->graph.context, network->carries.items);
    frl_release(network->graph.context, network->terminals);
    frl_graph_free(&network->graph);
    *network = (frl_network){0};
}

ferrule_status frl_network_plan(frl_network *network) {
    ferrule_status status = network->graph.status;
    if (!status) status = frl_finish_graph(&network->graph);
    return status ? status : frl_plan_init(&network->plan, &network->graph, network->loss);
}

ferrule_status frl_network_plan_outputs(frl_network *network) {
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        frl_keep(&network->graph, network->terminals[i].value);
        frl_keep(&network->graph, network->terminals[i].objective.losses);
        frl_keep(&network->graph, network->terminals[i].objective.counted);
        frl_keep(&network->graph, network->terminals[i].mask);
    }
    return frl_network_plan(network);
}

void frl_network_set_shape(frl_network *network, int64_t terminal, ferrule_shape shape) {
    frl_value mask = frl_network_fed_mask(network, terminal);
    frl_plan_set_shape(&network->plan, frl_network_fed(network, terminal), &shape);
    shape.rank = frl_shape_of(&network->graph, mask).rank;
    if (mask) frl_plan_set_shape(&network->plan, mask, &shape);
    frl_value weights = network->terminals[terminal].objective.sample_weights;
    shape.rank = frl_shape_of(&network->graph, weights).rank;
    if (weights) frl_plan_set_shape(&network->plan, weights, &shape);
}

void frl_network_resize_states(frl_network *network, int64_t rows) {
    for (int64_t i = 0; i < network->carries.count; i++) {
        const frl_carried *carried = &network->carries.items[i];
        ferrule_shape shape = frl_shape_of(&network->graph, carried->fed);
        shape.sizes[0] = rows;
        frl_plan_set_shape(&network->plan, carried->fed, &shape);
        if (carried->fresh)
            frl_plan_set_shape(&network->plan, carried->fresh, &FERRULE_SHAPE(rows));
    }
}

void frl_network_resize(frl_network *network, const frl_feed *feed, int64_t batch) {
    frl_network_resize_states(network, batch);
    for (int64_t i = 0; i < network->terminal_count; i++)
        if (frl_network_fed(network, i))
            frl_network_set_shape(network, i, frl_shape_batched(batch, &feed->channels[i].shape));
}

ferrule_status frl_network_measure(frl_network *network) {
    ferrule_status status = frl_plan_measure(&network->plan);
    int32_t layer = network->plan.failed_layer;
    return status && layer >= 0 ? frl_fail_in_entry(status, &network->description->entries[layer])
                                : status;
}

ferrule_status frl_network_bind(frl_network *network, void *const regions[FRL_MAX_REGIONS]) {
    ferrule_status status = frl_network_measure(network);
    return status ? status : frl_plan_bind(&network->plan, regions);
}

static ferrule_status trim(frl_network *network, const frl_feed *feed, const int64_t *rows,
                           int64_t count) {
    for (int64_t i = 0; i < network->terminal_count; i++) {
        const frl_channel *channel = &feed->channels[i];
        if (!frl_network_fed(network, i) || !channel->has_steps || !frl_port_varies(channel->port))
            continue;
        ferrule_shape shape = frl_shape_batched(count, &channel->shape);
        ferrule_status status = frl_feed_extent(&shape.sizes[1], feed, i, rows, count);
        if (status) return status;
        frl_network_set_shape(network, i, shape);
    }
    return FERRULE_OK;
}

ferrule_status frl_network_load(frl_network *network, void *const regions[FRL_MAX_REGIONS],
                                const frl_feed *feed, const int64_t *rows, int64_t count) {
    frl_network_resize(network, feed, count);
    ferrule_status status = feed->trims ? trim(network, feed, rows, count) : FERRULE_OK;
    if (status) return status;
    status = frl_network_bind(network, regions);
    if (status == FERRULE_E_SHAPE) { // A layer's window may be longer than every row here.
        frl_network_resize(network, feed, count);
        status = frl_network_bind(network, regions);
    }
    for (int64_t i = 0; i < network->terminal_count && !status; i++) {
        frl_value fed = frl_network_fed(network, i), mask = frl_network_fed_mask(network, i);
        if (!fed) continue;
        frl_place place = {.values = frl_plan_tensor(&network->plan, fed),
                           .mask = mask ? frl_plan_tensor(&network->plan, mask) : NULL};
        status = frl_feed_fill_steps(feed, i, place, rows, count);
        if (network->clock && !status) frl_identifiers_hide(feed, i, place.values, rows, count);
        frl_value weights = network->terminals[i].objective.sample_weights;
        if (weights && !status)
            status = frl_sample_weights_fill(feed, i, frl_plan_tensor(&network->plan, weights),
                                             rows, count);
    }
    return status;
}

ferrule_status frl_network_explain_fault(frl_network *network) {
    int32_t entry = -1;
    for (int64_t i = network->input_count - 1; i >= 0; i--) {
        const frl_tensor *input = frl_plan_tensor(&network->plan, network->terminals[i].value);
        if (frl_find_non_finite(input->dtype, input->data, frl_tensor_count(input)) >= 0)
            entry = network->terminals[i].entry;
    }
    const frl_node *node = entry < 0 ? frl_plan_find_fault(&network->plan) : NULL;
    if (node) entry = node->layer;
    if (entry < 0) return frl_fail(FERRULE_E_NUMERIC, "the loss is NaN or infinite");
    frl_error_set("it is the first to give NaN or infinity, which reached the loss");
    return frl_fail_in_entry(FERRULE_E_NUMERIC, &network->description->entries[entry]);
}

ferrule_status frl_network_find_loss(frl_network *network) {
    ferrule_status status = frl_plan_run(&network->plan, 0, network->plan.commit_step);
    if (status) return status;
    if (!network->loss || isfinite(frl_get(frl_plan_tensor(&network->plan, network->loss), 0)))
        return FERRULE_OK;
    return frl_network_explain_fault(network);
}

void frl_network_set_clock(const frl_network *network, int64_t seed, int64_t step,
                           int64_t first_example) {
    int64_t *clock = frl_plan_tensor(&network->plan, network->clock)->data;
    clock[FRL_CLOCK_SEED] = seed;
    clock[FRL_CLOCK_STEP] = step;
    clock[FRL_CLOCK_FIRST_EXAMPLE] = first_example;
}
