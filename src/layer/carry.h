// State that layers hand from one run to the next, when sequences arrive in pieces.
#ifndef FRL_LAYER_CARRY_H
#define FRL_LAYER_CARRY_H

#include "op/graph.h"

// Whoever runs the graph writes `fed`, zeros at first, and keeps `next` for the run after.
typedef struct {
    char name[2 * FRL_NAME_SIZE]; // "layer.role"
    frl_value fed, next;
    frl_value fresh; // Fed if there is an initial state: 1 for each example that is just starting.
} frl_carried;

typedef struct {
    bool must_be_exact;     // Pieces must give what the whole does, so some layers refuse.
    int64_t backward_steps; // As in frl_recurrent_attributes.
    bool only_stateful;     // Sequences are whole, and only the layers that ask carry their state.
    int64_t rows;           // The batch that those layers ask for, or 0.
    frl_carried *items;
    int64_t count, capacity;
} frl_carries;

struct frl_result;
struct frl_site;

// Whether axis 1 of x is time that arrives in pieces.
bool frl_is_in_pieces(const struct frl_site *site, frl_value x);

// The state "NAME.role", of one example's `shape`. If `initial` is given, fresh examples take that.
frl_value frl_state_resume(struct frl_site *site, const char *role, ferrule_shape shape,
                           frl_value initial);

// Hands on the state that was resumed under that role.
void frl_state_keep(struct frl_site *site, const char *role, frl_value next);

// For a layer that needs all of the sequence x at once. `why` completes "it cannot step, because".
void frl_refuse_stepping(struct frl_site *site, frl_value x, const char *why);

// Fills in which sequences a layer's result follows and sums up. A layer that would need the end of
// a sequence at one of its earlier steps cannot step.
void frl_trace_pieces(struct frl_site *site, struct frl_result *result);

#endif
