// Dials: the numbers of a program that change from step to step. They are stored values, so no plan
// has to change with them.
#ifndef FRL_TRAIN_DIALS_H
#define FRL_TRAIN_DIALS_H

#include "train/program.h"

// Those of each rule: an update op's rates, and then the regularisers' weights.
enum {
    FRL_DIAL_L1 = FRL_RATE_COUNT,
    FRL_DIAL_L2,
    FRL_DIAL_SQUARES, // Of the sum of squares, in the loss that is reported.
    FRL_RULE_DIALS
};

// The rates with which an update op gathers a gradient, and those with which it assigns.
enum { FRL_GATHERING_DIALS = 0, FRL_ASSIGNING_DIALS = FRL_RATE_COUNT };

static inline int64_t frl_rule_dials(int64_t rule) {
    return 2 * (int64_t)FRL_RATE_COUNT + rule * FRL_RULE_DIALS;
}

// Tells the conducts where their dials are, and counts them all.
void frl_dials_lay_out(frl_program *program);

// After the dials come the int32 numbers 0, 1, 2..., one for each row of the largest sparse table.
ferrule_status frl_dials_allocate(frl_program *program);

frl_value frl_dials(frl_graph *graph, const frl_program *program, int64_t first, int64_t count);
frl_value frl_row_numbers(frl_graph *graph, const frl_program *program, int64_t rows);

// `updates` counts the optimizer's steps, the coming one included.
void frl_dials_turn(const frl_program *program, const frl_moment *now, int64_t updates);

// The next backward pass makes each gathered gradient `keep` times itself, plus `gain` times its
// own.
void frl_dials_gather(const frl_program *program, double keep, double gain);

// This rank's share of a part of the loss (see loss.h), as a value in the network that is like that
// part's `mean`; and the call that sets it.
frl_value frl_share_dial(frl_program *program, int64_t part, frl_value mean);
void frl_dials_weigh(const frl_program *program, int64_t part, double share);

// In Keras the regularisers are part of the loss, so their gradient is clipped with the rest.
bool frl_clips_penalty(const frl_program *program, const frl_tensor_rule *rule);

#endif
