// Where training has got to. It is kept in the model after every step, so a model saved at any
// moment goes on exactly as the unbroken run would.
#ifndef FRL_TRAIN_PROGRESS_H
#define FRL_TRAIN_PROGRESS_H

#include "model/model.h"
#include "train/loss.h"

typedef struct {
    // Over the model's life. These two key the random draws, so no run repeats another's.
    int64_t steps, shuffles;
    int64_t updates; // Since the optimizer's state was zero.

    // Of the latest run.
    int64_t examples, data_hash, seed; // What it trains on, to catch a resume on something else.
    int64_t epoch, position;           // Epochs finished, and examples done in the next.
    int64_t best_epoch;                // 0 until there is one.
    frl_loss_sum loss_sum;             // Of the epoch so far.
    double loss, validation_loss, best_loss;
} frl_progress;

// With no figures in the model, it is all zeros and NaN.
frl_progress frl_progress_load(const ferrule_model *model);
void frl_progress_store(ferrule_model *model, const frl_progress *progress);

// Starts a new run, keeping what belongs to the model's life.
void frl_progress_restart(frl_progress *progress);

// The values of the model's slot of that name and kind, or NULL.
void *frl_slot_find(const ferrule_model *model, const frl_slot *wanted);

// Makes the model's slots those in `wanted`, in that order: kept where it has them, zeroed where
// not. On failure the model is as it was.
ferrule_status frl_slots_arrange(ferrule_model *model, const frl_slot *wanted, int count);

#endif
