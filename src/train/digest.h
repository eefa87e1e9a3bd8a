// The figures that sum up a tensor's values.
#ifndef FRL_TRAIN_DIGEST_H
#define FRL_TRAIN_DIGEST_H

#include "base/json.h"
#include "tensor/tensor.h"

enum { FRL_HISTOGRAM_BINS = 20, FRL_MOST_BINNED = 4096 };

typedef struct {
    int64_t count; // 0 if there were no values.
    double mean, deviation, magnitude, lowest, highest;
    int64_t bins[FRL_HISTOGRAM_BINS]; // Of up to FRL_MOST_BINNED values, evenly spread.
} frl_digest;

// `mask`, unless NULL, covers the first axes, and leaves out what it marks with 0.
frl_digest frl_digest_of(const frl_tensor *values, const frl_tensor *mask);

// The share of the channels in which every value is 0.
double frl_dead_share(const frl_tensor *values, const frl_tensor *mask);

json_t *frl_digest_to_json(const frl_digest *digest, const char *name);

#endif
