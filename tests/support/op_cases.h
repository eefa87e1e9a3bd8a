// A small random graph for each use of each op. One row here gets an op's derivative checked
// against finite differences, and its kernels and its derivative's checked on every back end.
#ifndef TESTS_SUPPORT_OP_CASES_H
#define TESTS_SUPPORT_OP_CASES_H

#include "support/rig.h"

typedef enum {
    TINY,  // Few enough elements to nudge each in turn.
    SMALL, // Up to a few vectors and register tiles.
    LARGE, // Several cache blocks, and work for several threads.
} op_scale;

// A case with a list of large shapes has this many, which it takes by the trial's number.
enum { LARGE_TRIALS = 8 };

typedef struct {
    test_rig rig;
    op_scale scale;
    int number, variant;
    frl_value total; // As from rig_differentiate; absent if the case only changes stored values.
    char label[512]; // The case, the trial and the attributes that were drawn.
} op_trial;

typedef struct {
    const char *name;
    frl_value (*build)(op_trial *trial);
    int variant;
} op_case;

// For the cases: adding to the label, and drawing sizes to suit the scale.
void note(op_trial *trial, const char *format, ...) FERRULE_FORMAT(2);
int64_t draw_size(op_trial *trial, int64_t most);

// [batch, others..., channels], with at least `least_rank` axes.
ferrule_shape draw_shape(op_trial *trial, int least_rank);

extern const op_case op_cases[];
extern const size_t op_case_count;

// Builds and differentiates one trial of a case. Free its rig afterwards.
void op_trial_build(op_trial *trial, const op_case *row, const ferrule_context *context,
                    ferrule_dtype dtype, op_scale scale, int number);

// Whether a node is the case's or its derivative's, rather than part of the total.
static inline bool is_under_trial(const frl_node *node) {
    return node->layer >= 0;
}

// Fails unless the cases reach every op that the reference back end defines.
void expect_every_op_has_a_case(void);

#endif
