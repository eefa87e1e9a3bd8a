// What each optimizer is, in each convention: an update op's rule, its state, and its rates.
#ifndef FRL_TRAIN_OPTIMIZER_H
#define FRL_TRAIN_OPTIMIZER_H

#include "op/ops.h"
#include "train/rule.h"

enum { FRL_MOST_OPTIMIZER_SLOTS = 3 };

typedef struct {
    frl_update_rule rule;

    // The slots of the op's first, second and third, or NULL. State under one name always means the
    // same.
    const char *slots[FRL_MOST_OPTIMIZER_SLOTS];
    double second_start; // The others start at 0.
} frl_optimizer;

frl_optimizer frl_optimizer_of(const frl_tensor_rule *rule);

double frl_learning_rate(const frl_tensor_rule *rule, const frl_moment *now);

// The regularisers add l1 * sum(|w|) + l2 / 2 * sum(w * w) to the loss, and to the figure that is
// reported they add half of `shown_decay` times that sum too.
typedef struct {
    double l1, l2, shown_decay;
} frl_penalty;

frl_penalty frl_penalty_of(const frl_tensor_rule *rule, const frl_moment *now);
bool frl_has_penalty(const frl_tensor_rule *rule);

// `updates` counts the optimizer's steps, this one included. The regularisers are left out.
void frl_optimizer_rates(double rates[FRL_RATE_COUNT], const frl_tensor_rule *rule,
                         const frl_moment *now, int64_t updates);

#endif
