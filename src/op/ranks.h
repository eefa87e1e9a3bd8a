// A sum over the ranks that share a batch, for the few layers that look at the whole of one.
#ifndef FRL_OP_RANKS_H
#define FRL_OP_RANKS_H

#include "op/graph.h"

// A rank that stands in adds nothing to a sum, and gets none of a gradient.
typedef struct {
    struct frl_group *group;
    bool is_gradient;
} frl_ranks_attributes;

extern const frl_op frl_op_sum_ranks; // (x)

// Returns x itself if there is no group.
frl_value frl_sum_ranks(frl_graph *graph, struct frl_group *group, frl_value x);

// The gradient of such a sum, from the gradients of its results.
frl_value frl_sum_ranks_gradient(frl_graph *graph, struct frl_group *group, frl_value dy);

#endif
