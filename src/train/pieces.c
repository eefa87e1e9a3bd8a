#include "train/pieces.h"

static const frl_entry *entry_of(const frl_network *network, int64_t terminal) {
    return &network->description->entries[network->terminals[terminal].entry];
}

ferrule_status frl_pieces_check(const frl_network *network) {
    bool has_sequence = false;
    for (int64_t i = 0; i < network->input_count; i++)
        has_sequence |= network->terminals[i].is_sequence;
    if (!has_sequence)
        return frl_fail(FERRULE_E_OPTION,
                        "'truncate' cuts sequences, but no input is one; set truncate=0");
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        if (!frl_network_fed(network, i) || network->terminals[i].is_sequence) continue;
        frl_error_set("'truncate' needs a target at each of the input's steps; set truncate=0, or "
                      "return_sequences=true and mask the targets of all but the last step");
        return frl_fail_in_entry(FERRULE_E_OPTION, entry_of(network, i));
    }
    return FERRULE_OK;
}

static const frl_tensor *held(const frl_cutter *cutter, frl_value value) {
    return frl_plan_tensor(&cutter->whole.plan, value);
}

static ferrule_status count_steps(frl_cutter *cutter, const frl_network *network) {
    const frl_entry *first = NULL;
    for (int64_t i = 0; i < network->terminal_count; i++) {
        frl_value fed = frl_network_fed(&cutter->whole, i);
        if (!fed || !network->terminals[i].is_sequence) continue;
        int64_t steps = held(cutter, fed)->shape.sizes[1];
        if (first && steps != cutter->steps) {
            frl_error_set("it has %lld steps, but '%s' has %lld, and 'truncate' cuts them alike; "
                          "give them the same steps, or set truncate=0",
                          (long long)steps, first->name, (long long)cutter->steps);
            return frl_fail_in_entry(FERRULE_E_SHAPE, entry_of(network, i));
        }
        if (!first) first = entry_of(network, i);
        cutter->steps = steps;
    }
    return FERRULE_OK;
}

static ferrule_status bind_piece(const frl_cutter *cutter, frl_network *network,
                                 void *const regions[FRL_MAX_REGIONS], int64_t first) {
    for (int64_t i = 0; i < network->terminal_count; i++) {
        frl_value fed = frl_network_fed(&cutter->whole, i);
        if (!fed) continue;
        ferrule_shape shape = held(cutter, fed)->shape;
        if (network->terminals[i].is_sequence)
            shape.sizes[1] = frl_min(cutter->length, cutter->steps - first);
        frl_network_set_shape(network, i, shape);
    }
    frl_network_resize_states(network, frl_states_rows(&cutter->states));
    return frl_network_bind(network, regions);
}

ferrule_status frl_cutter_init(frl_cutter *cutter, frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const ferrule_model *model,
                               const frl_feed *feed, int64_t batch, int64_t length) {
    frl_network *whole = &cutter->whole;
    cutter->length = length;
    ferrule_status status =
        frl_network_build(whole, &model->description, &model->parameters,
                          &(frl_build_options){.wants_loss = true, .feed = feed});
    whole->loss = FRL_NONE;
    if (!status) status = frl_network_plan(whole);
    if (!status) status = frl_states_init(&cutter->states, network, batch);
    if (status) return status;
    frl_network_resize(whole, feed, batch);
    status = frl_network_bind(whole, regions);
    if (!status) status = count_steps(cutter, network);
    return status ? status : bind_piece(cutter, network, regions, 0);
}

void frl_cutter_free(frl_cutter *cutter) {
    frl_network_free(&cutter->whole);
    frl_states_free(&cutter->states);
}

ferrule_status frl_cutter_load(frl_cutter *cutter, const frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const frl_feed *feed,
                               const int64_t *rows, int64_t count) {
    ferrule_status status = frl_network_load(&cutter->whole, regions, feed, rows, count);
    if (!status) status = count_steps(cutter, network);
    return status ? status : frl_states_restart(&cutter->states, count);
}

// What has no steps goes whole to each piece. Another rank's batch may be longer, and then this
// one's ends in more padding.
static void copy_steps(const frl_tensor *to, const frl_tensor *from, bool has_steps,
                       int64_t first) {
    int64_t rows = from->shape.sizes[0];
    int64_t size = frl_tensor_count(to) / rows, stride = frl_tensor_count(from) / rows;
    int64_t skipped =
        has_steps && from->shape.rank > 1 ? first * (stride / from->shape.sizes[1]) : 0;
    int64_t copied = frl_clamp(stride - skipped, 0, size);
    if (copied < size) frl_clear(to, 0, rows * size);
    for (int64_t row = 0; row < rows && copied; row++)
        frl_convert(to->dtype, frl_element(to->dtype, to->data, row * size), from->dtype,
                    frl_element(from->dtype, from->data, row * stride + skipped), copied);
}

ferrule_status frl_cutter_cut(const frl_cutter *cutter, frl_network *network,
                              void *const regions[FRL_MAX_REGIONS], int64_t first) {
    ferrule_status status = bind_piece(cutter, network, regions, first);
    if (status) return status;
    for (int64_t i = 0; i < network->terminal_count; i++) {
        frl_value fed = frl_network_fed(network, i), mask = frl_network_fed_mask(network, i);
        bool has_steps = network->terminals[i].is_sequence;
        if (fed)
            copy_steps(frl_plan_tensor(&network->plan, fed),
                       held(cutter, frl_network_fed(&cutter->whole, i)), has_steps, first);
        if (mask)
            copy_steps(frl_plan_tensor(&network->plan, mask),
                       held(cutter, frl_network_fed_mask(&cutter->whole, i)), has_steps, first);
        frl_value weights = network->terminals[i].objective.sample_weights;
        if (weights)
            copy_steps(frl_plan_tensor(&network->plan, weights),
                       held(cutter, cutter->whole.terminals[i].objective.sample_weights), has_steps,
                       first);
    }
    frl_states_feed(&cutter->states, network);
    return FERRULE_OK;
}
