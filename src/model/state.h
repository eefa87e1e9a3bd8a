// The state that a network built in pieces carries from one run to the next. It is kept outside the
// arena, so it outlasts new sizes, and a run changes it only when it is asked to.
#ifndef FRL_MODEL_STATE_H
#define FRL_MODEL_STATE_H

#include "model/network.h"

typedef struct {
    char name[sizeof((frl_carried *)0)->name];
    ferrule_shape shape; // Of one row.
    int64_t offset;      // In a row. After the values comes a flag: whether they have been set.
} frl_state;

typedef struct {
    const ferrule_context *context;
    frl_state *items; // In the order of the network's carries.
    int64_t count;
    frl_tensor table; // [rows, the width of all the states]. All zeros is the start.
    int64_t capacity; // In rows.
} frl_states;

// Makes room for `rows` examples at their start. Free the states even if this fails.
ferrule_status frl_states_init(frl_states *states, const frl_network *network, int64_t rows);
void frl_states_free(frl_states *states);

static inline int64_t frl_states_rows(const frl_states *states) {
    return states->table.shape.sizes[0];
}

// Puts all at the start, with a new number of rows. On failure the states are as they were.
ferrule_status frl_states_restart(frl_states *states, int64_t rows);

void frl_states_clear(frl_states *states, const frl_state *state, int64_t row);
void frl_states_set(frl_states *states, const frl_state *state, int64_t row, ferrule_dtype dtype,
                    const void *values);
void *frl_states_at(const frl_states *states, const frl_state *state, int64_t row);

// frl_network_load, for a network built as FRL_KEPT. The states may start zeroed, and stay so if it
// has no `stateful` layer. Rows that a short batch lacks wait.
ferrule_status frl_states_load(frl_states *states, frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const frl_feed *feed,
                               const int64_t *rows, int64_t count);

// Copies the states into a bound network, and out of one that has run, at least as far as its loss.
void frl_states_feed(const frl_states *states, const frl_network *network);
void frl_states_keep(frl_states *states, const frl_network *network);

#endif
