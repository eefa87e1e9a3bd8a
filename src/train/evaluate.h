// Measuring a model on examples. Figures are sums over rows, so the batch size cannot change them.
#ifndef FRL_TRAIN_EVALUATE_H
#define FRL_TRAIN_EVALUATE_H

#include "model/model.h"

typedef struct {
    double loss, losses;       // The sum, and how many rows it is over.
    double correct, decisions; // For classes.
    double squares, values;    // For numbers, in the target's own unit.
    bool has_counted;
} frl_tally;

typedef struct {
    const ferrule_model *model;
    const frl_feed *feed;
    int64_t batch;
    frl_network network;
    frl_tally *tallies; // One for each port.
} frl_evaluator;

// Takes all the memory that batches of `batch` need. Free the evaluator even if this fails.
ferrule_status frl_evaluator_init(frl_evaluator *evaluator, const ferrule_model *model,
                                  const frl_feed *feed, int64_t batch);
void frl_evaluator_free(frl_evaluator *evaluator);

// Measures some of the feed's rows under `weights`, and gives the sum of the outputs' mean losses.
ferrule_status frl_evaluator_run(double *loss, frl_evaluator *evaluator, void *weights,
                                 const int64_t *rows, int64_t count);

#endif
