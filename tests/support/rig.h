// A rig: an op graph whose leaves are filled with seeded numbers, and the plan that runs it.
//
// Build on `graph`, then rig_plan, rig_load and rig_run. A step that goes wrong fails the test.
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "support/dice.h"
#include "support/support.h"

#include "plan/plan.h"

enum { RIG_MOST_LEAVES = 128, RIG_REGION = FRL_ARENA + 1 };

typedef struct {
    frl_value value;
    frl_value like;      // If set, the leaf takes whatever shape this turns out to have.
    ferrule_shape shape; // As declared, with its free axes.
    double lowest, highest;
    bool is_source;
    frl_value gradient; // Of a source, after rig_differentiate.
} rig_leaf;

typedef struct {
    frl_graph graph;
    frl_plan plan;
    ferrule_dtype dtype;
    uint64_t seed;
    test_dice dice;        // For whoever builds the graph.
    int64_t batch, length; // The sizes of a free first axis, and of any other.
    bool has_ties;         // Sources hold whole numbers, so that many are equal or zero.
    rig_leaf leaves[RIG_MOST_LEAVES];
    int leaf_count;
    int64_t stored_bytes;
    void *stored;
} test_rig;

// The context chooses the back end. Rigs with one seed draw the same numbers.
void rig_init(test_rig *rig, const ferrule_context *context, ferrule_dtype dtype, uint64_t seed);
void rig_free(test_rig *rig);

// Leaves that are uniform between two bounds. Integers reach both.
frl_value rig_fed(test_rig *rig, ferrule_dtype dtype, ferrule_shape shape, double lowest,
                  double highest);
frl_value rig_stored(test_rig *rig, ferrule_shape shape, double lowest, double highest);

// Sources are the leaves that get gradients: one that is fed, and one that is stored.
frl_value rig_input(test_rig *rig, ferrule_shape shape);
frl_value rig_weights(test_rig *rig, ferrule_shape shape);

// Adds and keeps a randomly weighted sum of `y`, which it returns, and each source's gradient.
frl_value rig_differentiate(test_rig *rig, frl_value y);

void rig_plan(test_rig *rig, bool fuses, frl_value guard);

// Gives the free axes their sizes, and measures.
ferrule_status rig_resize(test_rig *rig);

// Resizes, binds, and fills every leaf afresh.
void rig_load(test_rig *rig);

static inline void rig_run(test_rig *rig) {
    EXPECT_OK(frl_plan_run(&rig->plan, 0, rig->plan.step_count));
}

static inline const frl_tensor *rig_tensor(const test_rig *rig, frl_value value) {
    return &rig->graph.values[value].tensor;
}

// The index of the first element that is off by more than `tolerance` times the largest of 1, its
// own size and the typical size, or -1. NaN matches only NaN.
int64_t find_difference(const frl_tensor *actual, const frl_tensor *expected, double tolerance);

#endif
