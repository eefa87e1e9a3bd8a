// What training takes of memory, and how it is made to fit a limit. A trainer and a summary both
// get their programs here, so what one foretells, the other does.
#ifndef FRL_TRAIN_BUDGET_H
#define FRL_TRAIN_BUDGET_H

#include "model/sample.h"
#include "plan/recompute.h"
#include "train/program.h"

typedef struct {
    const ferrule_model *model;
    const frl_train_settings *settings;
    frl_program_options options;
    int64_t limit_bytes; // 0 for none.
    int64_t batch;
    int64_t length; // As in frl_sample, where the options have no feed.

    frl_network *validator; // NULL with no validation. A limit takes its arena away.
    const frl_feed *validation_feed;
    int64_t validation_batch; // The usual one.
} frl_demand;

typedef struct {
    int64_t total_bytes;
    int64_t state_bytes;      // The optimizer's, a solver's, and gathered gradients.
    int64_t validation_bytes; // For batches of `validation_batch`.
    int64_t validation_batch;
    int64_t slice; // The examples in each pass.
    frl_recomputation recomputation;
    frl_value first_repeated; // Values from this one on are activations that are computed again.
} frl_budget;

// The examples that a validation takes at a time, if memory is no object.
static inline int64_t frl_validation_batch(int64_t training_batch) {
    return frl_max(training_batch, 64);
}

// Builds and measures a program that fits the limit. If none does, it fails with FERRULE_E_MEMORY
// and leaves the least total that would do, which is 0 after any other failure. Free the program
// even if this fails.
ferrule_status frl_budget_make(frl_budget *out, frl_program *program, const frl_demand *demand);

// Logs what was done to fit, if anything was.
void frl_budget_log(const frl_budget *budget, const frl_demand *demand);

#endif
