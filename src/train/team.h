// A trainer's dealings with the other ranks. With none, each function does what one process needs.
//
// Every rank knows the order of the whole epoch, and reads its own share of each batch. Its loss is
// weighed by that share's part in the whole batch's, so the sum of the gradients is what a single
// process would have found, and every rank applies it to the same weights. With `average_steps`,
// each learns from its share alone instead, and their weights are averaged after every round.
//   team.c  the start, and each pass    buckets.c  sums gradients    rounds.c  averages weights
#ifndef FRL_TRAIN_TEAM_H
#define FRL_TRAIN_TEAM_H

#include "base/group.h"
#include "train/loss.h"

#include <ferrule/train.h>

// Tensors that lie together, and are summed as one.
typedef struct {
    int64_t weights_start, gradients_start, count; // In elements; -1 where they have no place.
    int64_t ready_step; // No step of the plan from this one on touches their gradients.
} frl_bucket;

typedef struct {
    frl_group *group;     // NULL for a trainer that works alone.
    frl_group *summing;   // The same, unless the ranks average their weights.
    bool has_failed;      // In a step, which some ranks may have taken and others not.
    frl_loss_part *parts; // Of the pass in hand, over all ranks that sum.

    // Those that have gradients, in the order in which they are summed; then running statistics.
    frl_bucket *buckets;
    int64_t gradient_buckets, bucket_count, bucket_capacity;

    int64_t first_example; // Where this rank's share starts, in the pass or else in the step.
    double portion;        // How much of the pass it is.
    bool hears_forward;    // On some rank a listener does, and may fail between the two passes.
    bool is_last_pass;     // Of an update, so the gradients are summed as they come.

    // While averaging: the epoch's loss before the round, and this rank's work in it.
    frl_loss_sum settled, own;
    int64_t own_examples;
    bool is_in_round;
    bool was_idle; // In the latest step, so its network holds no batch.
} frl_team;

// ---- team.c

// Agrees that the ranks can work together, before any of them reads the data.
ferrule_status frl_team_form(ferrule_trainer *trainer);

// Checks that they have the same run in hand, and gives them all the first rank's weights.
ferrule_status frl_team_start(ferrule_trainer *trainer);
void frl_team_free(ferrule_trainer *trainer);

// This rank's examples in a pass of `count`. If it has none, it stands in with the first.
frl_share frl_team_deal(ferrule_trainer *trainer, int64_t count);

static inline bool frl_team_stands_in(const frl_team *team) {
    return team->summing && team->summing->stands_in;
}

// Makes a length the greatest that any rank has.
ferrule_status frl_team_lengthen(ferrule_trainer *trainer, ferrule_status status, int64_t *length);

// As frl_network_find_loss. Then `parts` has the whole pass's loss, and the dials this rank's
// share.
ferrule_status frl_team_forward(ferrule_trainer *trainer);

// Runs the rest of the network's plan.
ferrule_status frl_team_backward(ferrule_trainer *trainer);

// ---- buckets.c

// Lays them out for the trainer's program.
ferrule_status frl_buckets_lay_out(ferrule_trainer *trainer);

// Runs the plan from `step` on, and starts the sum of each bucket as soon as it is ready.
void frl_buckets_sum(ferrule_trainer *trainer, int64_t step);

// Starts to replace values by a mean over the ranks, of which this one's are `portion`.
void frl_start_mean(frl_group *group, frl_tensor values, double portion);

// Does that for the weights in the buckets from `first` on, and waits for all that was started.
void frl_buckets_average(ferrule_trainer *trainer, int64_t first, double portion);

// ---- rounds.c

// As frl_learn_from, on this rank's share of a step's rows. `sum` is then an estimate.
ferrule_status frl_round_learn(frl_loss_sum *sum, ferrule_trainer *trainer, const int64_t *rows,
                               int64_t count);

// After a step has been counted: if it ends a round, averages, and corrects the epoch's loss.
ferrule_status frl_round_settle(ferrule_trainer *trainer);

#endif
