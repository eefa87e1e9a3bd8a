// Whether a batch may go through a network in slices, whose results are then averaged.
#ifndef FRL_TRAIN_SLICING_H
#define FRL_TRAIN_SLICING_H

#include "train/program.h"

// The first layer in which an example's result may depend on the others, or NULL.
const frl_entry *frl_find_mixing_layer(const frl_network *network);

// NULL if slices would change only the rounding of the gradients. Otherwise, why not, in words.
const char *frl_slicing_obstacle(const frl_program *program);

#endif
