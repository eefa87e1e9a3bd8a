// Reverse-mode differentiation. Gradients are more graph, planned and run like any other.
#ifndef FRL_PLAN_REVERSE_H
#define FRL_PLAN_REVERSE_H

#include "op/graph.h"

// Adds the gradient of the sum of `result` with respect to each of `count` sources. A source that
// the result does not depend on gets zeros. No op is emitted for a gradient that nobody needs.
ferrule_status frl_differentiate(frl_value *gradients, frl_graph *graph, frl_value result,
                                 const frl_value *sources, int64_t count);

// The gradient of something with respect to `result`. With no `error`, it is all ones.
typedef struct {
    frl_value result, error;
} frl_seed;

// The same from any number of seeds. A source may be none, and one that they do not reach gets
// none.
ferrule_status frl_propagate(frl_value *gradients, frl_graph *graph, const frl_seed *seeds,
                             int64_t seed_count, const frl_value *sources, int64_t count);

#endif
