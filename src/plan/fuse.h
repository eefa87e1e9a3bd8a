// Rewrites that make a finished graph cheaper to run, and leave its kept values the same.
#ifndef FRL_PLAN_FUSE_H
#define FRL_PLAN_FUSE_H

#include "op/graph.h"

// Stops the nodes that nothing needs from running.
ferrule_status frl_prune(frl_graph *graph);

// Prunes, then folds biases, residuals, relus and their gradients into the ops that feed them, and
// the products that are weight gradients into their updates.
ferrule_status frl_fuse(frl_graph *graph);

// Fuses, but for the reference back end, which is what fusion is checked against.
ferrule_status frl_finish_graph(frl_graph *graph);

#endif
