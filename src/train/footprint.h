// What a planned network's memory is spent on.
#ifndef FRL_TRAIN_FOOTPRINT_H
#define FRL_TRAIN_FOOTPRINT_H

#include "train/program.h"

// In bytes.
typedef struct {
    int64_t inputs, activations, gradients, working;
} frl_footprint;

// Values share the arena over time, so this is what it holds at the fullest step of a measured
// network. The gaps between them count as working memory, so the parts add up to the arena.
// Values from `first_repeated` on are activations, though the backward pass makes them.
frl_footprint frl_network_footprint(const frl_network *network, frl_value first_repeated);

// About what a program, its trainer and its model take in tables, besides those of the plans. That
// is most of the memory of a very small model.
int64_t frl_bookkeeping_bytes(const frl_program *program);

#endif
