#include "model/state.h"

#include <string.h>

ferrule_status frl_states_init(frl_states *states, const frl_network *network, int64_t rows) {
    const frl_carries *carries = &network->carries;
    *states = (frl_states){.context = network->graph.context};
    states->items = frl_allocate(states->context, carries->count, sizeof *states->items);
    if (!states->items) return FERRULE_E_MEMORY;
    int64_t width = 0;
    for (; states->count < carries->count; states->count++) {
        const frl_carried *carried = &carries->items[states->count];
        frl_state *state = &states->items[states->count];
        ferrule_shape batched = frl_shape_of(&network->graph, carried->fed);
        memcpy(state->name, carried->name, sizeof state->name);
        state->shape = frl_shape_example(&batched);
        state->offset = width;
        width += frl_shape_count(&state->shape) + 1;
    }
    states->table = (frl_tensor){network->description->options.dtype, FERRULE_SHAPE(0, width)};
    return frl_states_restart(states, rows);
}

void frl_states_free(frl_states *states) {
    frl_release(states->context, states->items);
    frl_release(states->context, states->table.data);
    *states = (frl_states){0};
}

ferrule_status frl_states_restart(frl_states *states, int64_t rows) {
    frl_tensor *table = &states->table;
    size_t row_bytes = (size_t)frl_tensor_channels(table) * frl_dtype_size(table->dtype);
    if (!table->data || rows > states->capacity) {
        void *larger = frl_allocate_raw(states->context, rows, row_bytes);
        if (!larger) return FERRULE_E_MEMORY;
        frl_release(states->context, table->data);
        table->data = larger;
        states->capacity = rows;
    }
    table->shape.sizes[0] = rows;
    memset(table->data, 0, (size_t)rows * row_bytes);
    return FERRULE_OK;
}

void *frl_states_at(const frl_states *states, const frl_state *state, int64_t row) {
    const frl_tensor *table = &states->table;
    return frl_element(table->dtype, table->data, row * frl_tensor_channels(table) + state->offset);
}

void frl_states_clear(frl_states *states, const frl_state *state, int64_t row) {
    memset(frl_states_at(states, state, row), 0,
           (size_t)(frl_shape_count(&state->shape) + 1) * frl_dtype_size(states->table.dtype));
}

void frl_states_set(frl_states *states, const frl_state *state, int64_t row, ferrule_dtype dtype,
                    const void *values) {
    int64_t size = frl_shape_count(&state->shape);
    void *at = frl_states_at(states, state, row);
    frl_convert(states->table.dtype, at, dtype, values, size);
    frl_element_set(states->table.dtype, at, size, 1);
}

ferrule_status frl_states_load(frl_states *states, frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const frl_feed *feed,
                               const int64_t *rows, int64_t count) {
    ferrule_status status = frl_network_load(network, regions, feed, rows, count);
    if (status || !network->carries.rows) return status;
    if (!states->table.data) {
        frl_states_free(states);
        status = frl_states_init(states, network, count);
    } else if (count > states->capacity) {
        status = frl_states_restart(states, count);
    }
    if (status) return status;
    states->table.shape.sizes[0] = count;
    frl_states_feed(states, network);
    return FERRULE_OK;
}

void frl_states_feed(const frl_states *states, const frl_network *network) {
    for (int64_t i = 0; i < states->count; i++) {
        const frl_carried *carried = &network->carries.items[i];
        const frl_tensor *fed = frl_plan_tensor(&network->plan, carried->fed);
        int64_t size = frl_shape_count(&states->items[i].shape);
        for (int64_t row = 0; row < frl_states_rows(states); row++) {
            const void *values = frl_states_at(states, &states->items[i], row);
            frl_convert(fed->dtype, frl_element(fed->dtype, fed->data, row * size), fed->dtype,
                        values, size);
            if (carried->fresh)
                frl_set(frl_plan_tensor(&network->plan, carried->fresh), row,
                        1 - frl_element_get(fed->dtype, values, size));
        }
    }
}

// A layer that comes after the loss has not run by then, and cannot matter to it.
static bool follows_loss(const frl_network *network, frl_value value) {
    const frl_value_record *values = network->graph.values;
    return network->loss && values[value].producer > values[network->loss].producer;
}

void frl_states_keep(frl_states *states, const frl_network *network) {
    for (int64_t i = 0; i < states->count; i++) {
        if (follows_loss(network, network->carries.items[i].next)) continue;
        const frl_tensor *next = frl_plan_tensor(&network->plan, network->carries.items[i].next);
        int64_t size = frl_shape_count(&states->items[i].shape);
        for (int64_t row = 0; row < frl_states_rows(states); row++)
            frl_states_set(states, &states->items[i], row, next->dtype,
                           frl_element(next->dtype, next->data, row * size));
    }
}
