// What a planned network's memory is spent on.
#ifndef FRL_TRAIN_FOOTPRINT_H
#define FRL_TRAIN_FOOTPRINT_H

#include "model/network.h"

// In bytes.
typedef struct {
    int64_t inputs, activations, gradients, working;
} frl_footprint;

// Values share the arena over time, so this is what it holds at the fullest step of a measured
// network. The gaps between them count as working memory, so the parts add up to the arena.
frl_footprint frl_network_footprint(const frl_network *network);

#endif
