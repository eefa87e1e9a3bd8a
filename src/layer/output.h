// What the layers that have a loss share. A head's `build` goes:
//
//     frl_value target = frl_head_target(site, kind, shape);
//     if (site->wants_loss) frl_head_finish(site, weighing, prediction, ...losses...);
//     return prediction;
#ifndef FRL_LAYER_OUTPUT_H
#define FRL_LAYER_OUTPUT_H

#include "layer/layer.h"

// What may be left for the data to settle.
typedef struct {
    frl_loss loss;
    int activation; // An frl_activation, or FRL_ACTIVATION_AUTO.
    int64_t units;  // 0 while it is left to the data.
} frl_head;

typedef enum { FRL_MEAN_OF_POSITIONS, FRL_SUM_OF_POSITIONS } frl_loss_reduction;

// How a head's losses become its share of the model's.
typedef struct {
    frl_loss_reduction reduction;
    double loss_weight;
} frl_weighing;

extern const frl_choice frl_loss_reductions[];

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a member cannot be in parentheses.
#define FRL_LOSS_WEIGHT_FIELD(type, member) \
    {FRL_NAMED_FIELD("loss_weight", type, member.loss_weight), FRL_REAL(0, 1e30), "1", \
     "Multiplies this layer's loss in the model's."}
#define FRL_WEIGHING_FIELDS(type, member, reduces) \
    {FRL_NAMED_FIELD("reduction", type, member.reduction), FRL_CHOICE(frl_loss_reductions), \
     reduces, "`mean` is over the real positions of all examples, as in Keras. `sum_positions` " \
     "sums them, and divides by the number of examples, as DL4J does."}, \
    FRL_LOSS_WEIGHT_FIELD(type, member)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// Says what the head is trained towards, which it must do even where no loss is wanted. `shape` is
// the prediction's, batch and all, but for FRL_TARGET_OTHER: there it is any whose free axes are
// also the prediction's. Returns the target, or none if there is none or no loss is wanted. Classes
// are int32 and lack the last axis, unless `site->target_is_distribution`.
frl_value frl_head_target(frl_site *site, frl_target_kind kind, ferrule_shape shape);

// Where both the prediction and its target are real, or none if everywhere.
frl_value frl_head_mask(frl_site *site, frl_value prediction);

// Masks, weighs and reduces `losses`, whose shape is the first axes of the prediction's: one for
// each example, each row or each value. `weighing` may be NULL, for a plain mean.
void frl_head_finish(frl_site *site, const frl_weighing *weighing, frl_value prediction,
                     frl_value losses);

// A target of classes as a distribution like `prediction`: all zeros for a negative class.
frl_value frl_head_distribution(frl_site *site, frl_value prediction);

#endif
