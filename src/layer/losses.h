// The losses that `output` and `loss` offer, and their formulas.
#ifndef FRL_LAYER_LOSSES_H
#define FRL_LAYER_LOSSES_H

#include "layer/layer.h"

extern const frl_choice frl_losses[];

typedef struct {
    double delta, beta;
    int64_t components;
} frl_loss_options;

// What a formula works from. The target has the prediction's shape, but for a mixture's.
typedef struct {
    frl_site *site;
    frl_graph *graph;
    const frl_loss_options *options;
    frl_value logits, prediction, target, mask;
} frl_loss_operands;

typedef struct {
    frl_value (*formula)(const frl_loss_operands *in);

    // The formula gives a term for each value, which are averaged or summed, or a loss for each
    // row.
    enum { FRL_AVERAGED, FRL_SUMMED, FRL_WHOLE_ROWS } terms;

    frl_target_kind target;
    frl_activation activation; // What `auto` means.
} frl_loss_rule;

extern const frl_loss_rule frl_loss_rules[]; // By frl_loss.

#endif
