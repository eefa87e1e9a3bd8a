// Sizes a network where there is no data to do so.
#ifndef FRL_MODEL_SAMPLE_H
#define FRL_MODEL_SAMPLE_H

#include "model/network.h"

typedef struct {
    int64_t batch;
    int64_t length; // Of every free axis. If it is 0, it becomes one that the layers accept,
    int64_t usual;  // of which this is the first to be tried.
    int64_t piece;  // If above 0, the most steps of a sequence that comes in pieces.
} frl_sample;

// Sizes and measures. A target takes the shape that its prediction turns out to have.
ferrule_status frl_network_sample(frl_network *network, frl_sample *sample);

#endif
