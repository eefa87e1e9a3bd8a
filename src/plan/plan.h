// A plan: a graph turned into a list of kernel calls over one arena.
//
// Order, kernels and lifetimes are settled once, with batch and time still free. To run: set the
// shapes of the fed values, bind, write their data, and run.
#ifndef FRL_PLAN_PLAN_H
#define FRL_PLAN_PLAN_H

#include "backend/backend.h"
#include "plan/arena.h"
#include "plan/mirrors.h"
#include "plan/packs.h"

// Sums over the runs during which the plan was timed.
typedef struct {
    int64_t runs;
    double seconds, operations, bytes;
} frl_step_totals;

typedef struct {
    const frl_node *node;
    const frl_backend *backend;
    frl_call call;
    const frl_pack_entry *pack; // The call has it whenever its shapes want that form.
    frl_step_totals totals;
} frl_step;

typedef struct {
    frl_graph *graph;
    const frl_backend *preferred;
    frl_step *steps;
    int64_t step_count;
    int64_t commit_step; // No step before this one changes a stored value.

    frl_value *homes;  // For each value, the one whose memory it shares; most are their own.
    frl_block *blocks; // One for each value, then one for each step's scratch.
    int64_t *work;     // Scratch for any pass over the plan: an item for each value and each node.
    bool measured, laid_out, is_timed;
    int64_t needed_bytes, arena_bytes;
    void *regions[FRL_MAX_REGIONS]; // Where the tensors point now.
    frl_packs *packs;               // Set by an owner whose stored values never change or move.
    int32_t failed_layer;           // The tag of the node whose shapes were last refused.

    int64_t layouts;                 // How often the blocks have been given offsets.
    struct frl_placement *placement; // NULL unless the context has a device.
    bool shows_nothing;   // The device keeps to itself the values that are only to be shown.
    frl_mirrors *mirrors; // Set by an owner that keeps stored values there. Else all are fleeting.
} frl_plan;

// The graph is pruned or fused already, must outlive the plan, and may no longer grow. If `guard`
// is given, it is computed before any stored value changes, so a caller can look at it and back
// out. Free the plan even if this fails.
ferrule_status frl_plan_init(frl_plan *plan, frl_graph *graph, frl_value guard);
void frl_plan_free(frl_plan *plan);

// Gives back the arena, and forgets the largest sizes so far.
void frl_plan_reset(frl_plan *plan);

// All that a measured plan takes once it is bound: the arena, its own tables and the graph's.
int64_t frl_plan_bytes(const frl_plan *plan);

// What packs would add for the present shapes, if no two steps share one.
int64_t frl_plan_packed_bytes(const frl_plan *plan);

// Gives a fed value its actual shape.
void frl_plan_set_shape(frl_plan *plan, frl_value fed, const ferrule_shape *shape);

// Works out every shape, and `needed_bytes` for the largest sizes so far. Allocates nothing.
ferrule_status frl_plan_measure(frl_plan *plan);

// Measures, and grows the arena if need be, which loses what was fed; only then are packs made.
// `regions[FRL_ARENA]` is not read. Does next to nothing when nothing has changed.
ferrule_status frl_plan_bind(frl_plan *plan, void *const regions[FRL_MAX_REGIONS]);

// A fed or kept value of a bound plan.
static inline const frl_tensor *frl_plan_tensor(const frl_plan *plan, frl_value value) {
    return &plan->graph->values[value].tensor;
}

// Runs steps [first, end). Fed values stay as they are, and are read when `first` is 0. Only a
// device can fail, and it may do so a run late: one that keeps nothing does not wait for it.
ferrule_status frl_plan_run(frl_plan *plan, int64_t first, int64_t end);

// Runs up to the commit step, and returns the first node to give NaN or infinity, or NULL.
const frl_node *frl_plan_find_fault(frl_plan *plan);

// For a device's plan: runs steps that fall back, and if it inspects, returns the first at fault.
const frl_node *frl_plan_run_on_host(frl_plan *plan, int64_t first, int64_t end, bool inspects);

#endif
