// A batch of predictions on its way into the metrics, from a network or from the caller.
#ifndef FRL_TRAIN_METRICS_BATCH_H
#define FRL_TRAIN_METRICS_BATCH_H

#include "train/metrics/metrics.h"

typedef struct {
    const frl_tensor *predictions, *targets; // Classes may have one target for each row.
    const frl_tensor *masks[2];              // Each covers the first axes, or is NULL.
    const frl_port *port;                    // Unless NULL, it restores the data's units.
    bool are_logits;
} frl_scored_batch;

// Adds every row that has something real in it, or nothing if memory runs out.
ferrule_status frl_metrics_add_batch(ferrule_metrics *metrics, const frl_scored_batch *batch);

#endif
