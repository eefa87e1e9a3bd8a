// Trading time for memory: the backward pass computes activations again, rather than have them
// kept. The same kernels get the same operands, so every result has the same bits.
#ifndef FRL_PLAN_RECOMPUTE_H
#define FRL_PLAN_RECOMPUTE_H

#include "plan/plan.h"

typedef struct {
    int64_t bytes;   // By frl_plan_bytes. If that is over the limit, it is the least that would do.
    int64_t repeats; // The steps that are added.
    double passes;   // Their work, in forward passes.
} frl_recomputation;

// Rewrites a measured plan and its graph to take at most `limit_bytes`, or else leaves them as they
// are. `unsized` is a copy of the graph from when it was planned, with `guard`. Values keep their
// numbers, and those that are computed again follow them.
ferrule_status frl_recompute(frl_recomputation *out, frl_plan *plan, const frl_graph *unsized,
                             frl_value guard, int64_t limit_bytes);

#endif
