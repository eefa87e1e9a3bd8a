// Measuring a model on examples. Figures are sums over rows, so the batch size cannot change them.
#ifndef FRL_TRAIN_EVALUATE_H
#define FRL_TRAIN_EVALUATE_H

#include "model/model.h"
#include "train/metrics/metrics.h"

typedef struct {
    double loss, losses; // The sum, and how many rows it is over.
    bool has_counted;
    ferrule_metrics *metrics; // NULL for an output that has none.
} frl_tally;

typedef struct {
    const ferrule_model *model;
    const frl_feed *feed;
    int64_t batch;
    frl_group *group; // If set, runs are collective, and each rank measures a share.
    frl_network network;
    frl_mirrors mirrors; // A device is sent the weights once for each run.
    frl_tally *tallies;  // One for each port.
    int64_t examples;    // These two are of the latest run.
    double loss;
} frl_evaluator;

// Takes all the memory that batches of `batch` need, and measures only what is cheap: there are no
// curves and no calibration. Free the evaluator even if this fails.
ferrule_status frl_evaluator_init(frl_evaluator *evaluator, const ferrule_model *model,
                                  const frl_feed *feed, int64_t batch);
void frl_evaluator_free(frl_evaluator *evaluator);

// Measures by these settings from now on, and takes the memory for runs of up to `examples`. Curves
// of an output with positions may still need more.
ferrule_status frl_evaluator_choose(frl_evaluator *evaluator, const frl_metric_settings *settings,
                                    int64_t examples);

// Measures the first `count` of some of the feed's rows under `weights`, and gives the sum of the
// outputs' mean losses.
ferrule_status frl_evaluator_run(double *loss, frl_evaluator *evaluator, void *weights,
                                 const frl_rows *rows, int64_t count);

// The latest run, as ferrule_model_evaluate reports it.
ferrule_status frl_evaluator_report(ferrule_report **out, const frl_evaluator *evaluator);

#endif
