// A stateful predictor's state, as the caller lists, reads, sets and resets it.
#include "model/predictor.h"

#include "base/suggest.h"

#include <string.h>

const char *ferrule_predictor_state(const ferrule_predictor *predictor, size_t index,
                                    ferrule_shape *shape) {
    if (!predictor || index >= (size_t)predictor->states.count) return NULL;
    const frl_state *state = &predictor->states.items[index];
    if (shape) *shape = frl_shape_batched(frl_states_rows(&predictor->states), &state->shape);
    return state->name;
}

static ferrule_status check_row(const ferrule_predictor *predictor, int64_t row) {
    int64_t rows = frl_states_rows(&predictor->states);
    if (!frl_predictor_keeps_state(predictor))
        return frl_fail(FERRULE_E_USAGE,
                        "the predictor keeps no state; make it with stateful=true");
    if (row == FERRULE_ALL_ROWS || (row >= 0 && row < rows)) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    "there is no row %lld: the state has %lld, numbered from 0; the option 'batch' "
                    "says how many there are at first",
                    (long long)row, (long long)rows);
}

static ferrule_status find_state(const frl_state **out, const frl_states *states,
                                 const char *name) {
    frl_suggestion suggestion = {.given = name ? name : ""};
    for (int64_t i = 0; i < states->count; i++) {
        *out = &states->items[i];
        if (name ? strcmp((*out)->name, name) == 0 : states->count == 1) return FERRULE_OK;
        frl_suggestion_offer(&suggestion, (*out)->name);
    }
    if (!states->count) return frl_fail(FERRULE_E_USAGE, "no layer of the model has a state");
    const char *hint = frl_suggestion_hint(&suggestion);
    if (!name)
        return frl_fail(FERRULE_E_USAGE, "the model has several states, so name one; %s", hint);
    return frl_fail(FERRULE_E_USAGE, "the model has no state named '%s'; %s", name, hint);
}

static ferrule_status check_copy(const frl_state *state, int64_t rows, ferrule_dtype dtype,
                                 size_t count) {
    ferrule_shape shape = frl_shape_batched(rows, &state->shape);
    if (!frl_dtype_is_real(dtype))
        return frl_fail(FERRULE_E_USAGE, "a state is copied as a floating-point type");
    if (count == (size_t)frl_shape_count(&shape)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "this much of state '%s' is %s, which is %lld values, not %zu",
                    state->name, frl_shape_text(&shape).chars, (long long)frl_shape_count(&shape),
                    count);
}

static int64_t count_rows(const frl_states *states, int64_t row) {
    return row == FERRULE_ALL_ROWS ? frl_states_rows(states) : 1;
}

ferrule_status ferrule_predictor_get_state(void *values, const ferrule_predictor *predictor,
                                           const char *name, int64_t row, ferrule_dtype dtype,
                                           size_t count) {
    if (!values || !predictor) return frl_fail_null();
    const frl_states *states = &predictor->states;
    const frl_state *state = NULL;
    ferrule_status status = check_row(predictor, row);
    if (!status) status = find_state(&state, states, name);
    if (!status) status = check_copy(state, count_rows(states, row), dtype, count);
    if (status) return status;
    int64_t size = frl_shape_count(&state->shape);
    for (int64_t i = 0; i < count_rows(states, row); i++)
        frl_convert(dtype, frl_element(dtype, values, i * size), states->table.dtype,
                    frl_states_at(states, state, frl_max(row, 0) + i), size);
    return FERRULE_OK;
}

ferrule_status ferrule_predictor_set_state(ferrule_predictor *predictor, const char *name,
                                           int64_t row, ferrule_dtype dtype, size_t count,
                                           const void *values) {
    if (!predictor || !values) return frl_fail_null();
    frl_states *states = &predictor->states;
    const frl_state *state = NULL;
    ferrule_status status = check_row(predictor, row);
    if (!status) status = find_state(&state, states, name);
    if (status) return status;
    int64_t size = frl_shape_count(&state->shape), rows = count_rows(states, row);
    bool resizes = row == FERRULE_ALL_ROWS && !predictor->has_begun;
    if (resizes) rows = frl_clamp((int64_t)count / size, 1, FRL_MOST_ELEMENTS / size);
    status = check_copy(state, rows, dtype, count);
    if (!status && frl_find_non_finite(dtype, values, (int64_t)count) >= 0)
        status = frl_fail(FERRULE_E_NUMERIC, "state '%s' cannot hold NaN or infinity", state->name);
    if (!status && resizes) status = frl_states_restart(states, rows);
    for (int64_t i = 0; i < rows && !status; i++)
        frl_states_set(states, state, frl_max(row, 0) + i, dtype,
                       frl_element(dtype, values, i * size));
    predictor->has_begun |= !status;
    return status;
}

ferrule_status ferrule_predictor_reset(ferrule_predictor *predictor, const char *name,
                                       int64_t row) {
    if (!predictor) return frl_fail_null();
    frl_states *states = &predictor->states;
    const frl_state *first = states->items;
    ferrule_status status = check_row(predictor, row);
    if (!status && name) status = find_state(&first, states, name);
    if (status) return status;
    int64_t chosen = name ? 1 : states->count;
    for (const frl_state *state = first; state < first + chosen; state++)
        for (int64_t i = 0; i < count_rows(states, row); i++)
            frl_states_clear(states, state, frl_max(row, 0) + i);
    if (chosen == states->count && row == FERRULE_ALL_ROWS) predictor->has_begun = false;
    return FERRULE_OK;
}
