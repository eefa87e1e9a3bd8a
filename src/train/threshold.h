// Keeps up the thresholds of a network's heads. All that it remembers is in the model's tensors, so
// it is saved, and resumed, with them.
#ifndef FRL_TRAIN_THRESHOLD_H
#define FRL_TRAIN_THRESHOLD_H

#include "base/group.h"
#include "model/network.h"

// Stores the real scores of the step that has just run, over the oldest if there is no room.
// Unless `group` is NULL, they are those of all its ranks, in their order.
void frl_thresholds_note(const frl_network *network, frl_group *group);

// Sets each threshold from its stored scores, if there are any, and forgets those.
void frl_thresholds_move(const frl_network *network);

#endif
