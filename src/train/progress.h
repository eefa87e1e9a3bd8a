// Where training has got to. It is kept in the model after every step, so a model saved at any
// moment goes on exactly as the unbroken run would.
#ifndef FRL_TRAIN_PROGRESS_H
#define FRL_TRAIN_PROGRESS_H

#include "model/model.h"
#include "train/loss.h"

// The best that a figure has been, as a score: one that falls as things get better.
typedef struct {
    int64_t epoch; // 0 until there is one.
    double score;
} frl_record;

typedef struct {
    // Over the model's life. These two key the random draws, so no run repeats another's.
    int64_t steps, shuffles;
    int64_t updates;            // Since the optimizer's state was zero.
    int64_t scaled;             // The examples that the fitted scaling stands for, once it moves.
    int64_t scaled_from_stream; // 1 if the first of those came from a stream too.

    // Of the latest run.
    int64_t examples, data_hash, seed; // What it trains on, to catch a resume on something else.
    int64_t epoch, position;           // Epochs finished, and examples done in the next.
    int64_t streamed;                  // Steps taken with no data set.
    frl_loss_sum loss_sum;             // Of the epoch so far.
    double loss, validation_loss;
    frl_record best;   // Of the weights that `patience` keeps.
    frl_record record; // By any margin.

    frl_record plateau;
    int64_t plateau_waits, plateau_rests, reductions;

    int64_t pairs;        // That a solver has stored since it last started afresh.
    double last_decrease; // That its latest step expected.
    int64_t converged;
} frl_progress;

// With no figures in the model, it is all zeros and NaN.
frl_progress frl_progress_load(const ferrule_model *model);
void frl_progress_store(ferrule_model *model, const frl_progress *progress);

// Starts a new run, keeping what belongs to the model's life.
void frl_progress_restart(frl_progress *progress);

#endif
