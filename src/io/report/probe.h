// Evaluates a model as it trains, on a sample that is small beside an epoch.
#ifndef FRL_IO_REPORT_PROBE_H
#define FRL_IO_REPORT_PROBE_H

#include "train/trainer.h"

typedef struct {
    frl_feed test_feed;
    frl_evaluator evaluator;
    frl_rows rows; // None if there is nothing to evaluate.
    int64_t total; // The examples that those were taken from.
} frl_probe;

// The sample is of `test` or, if that is NULL and the trainer does not validate, of its own data.
// Free the probe even if this fails.
ferrule_status frl_probe_init(frl_probe *probe, const ferrule_trainer *trainer,
                              const ferrule_data *test);
void frl_probe_free(frl_probe *probe, const ferrule_context *context);

// Gives NULL if there is nothing to measure, or the weights are past it.
ferrule_status frl_probe_run(ferrule_report **out, frl_probe *probe,
                             const ferrule_trainer *trainer);

#endif
