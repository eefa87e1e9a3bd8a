// Random examples, and random padding for them, to check derivatives on.
#ifndef FRL_TRAIN_GRADCHECK_EXAMPLES_H
#define FRL_TRAIN_GRADCHECK_EXAMPLES_H

#include "model/model.h"

// Gives each port with positions a mask of its steps, and returns whether an input has one.
bool frl_choose_random_masks(int *mask_ranks, const frl_ports *ports);

// Fills the inputs, the targets and their masks in a bound network.
void frl_draw_examples(const frl_network *network, const frl_ports *ports, int64_t seed);

#endif
