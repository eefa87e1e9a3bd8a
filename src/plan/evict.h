// Which results of a forward pass to let go of, and when to compute them again.
//
// The plan is rehearsed with no data. Whenever memory would pass a target, the value that is least
// worth its place is let go, and a step that misses an operand first repeats the step that made it.
// That is the method of Kirisame et al., "Dynamic Tensor Rematerialization", 2021, but here the
// future is known, so it is done once, and each value's next use takes the place of its last.
#ifndef FRL_PLAN_EVICT_H
#define FRL_PLAN_EVICT_H

#include "plan/plan.h"

typedef struct {
    const frl_plan *plan;
    struct frl_act *acts;         // One for each step.
    struct frl_holding *holdings; // One for each value.
    double forward_cost;

    // Of the latest rehearsal.
    int64_t *order; // Steps, of which those of the forward pass may come more than once.
    int64_t count, peak_bytes;
    double passes; // The work of the repeats, in forward passes, as far as shapes can tell.
} frl_rehearsal;

// The plan is measured, and stays as it is. Free the rehearsal even if this fails.
ferrule_status frl_rehearsal_init(frl_rehearsal *rehearsal, const frl_plan *plan, frl_value guard);
void frl_rehearsal_free(frl_rehearsal *rehearsal);

// Goes over the target only where nothing is left to let go of. If it `hoards`, a value that no
// later step reads may be held as well, for others to be made from. Returns false if the repeats
// would be too much work.
bool frl_rehearse(frl_rehearsal *rehearsal, int64_t target_bytes, bool hoards);

#endif
