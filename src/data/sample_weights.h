// The weights of a target's examples or positions: the array NAME_weight, or else sample_weight.
#ifndef FRL_DATA_SAMPLE_WEIGHTS_H
#define FRL_DATA_SAMPLE_WEIGHTS_H

#include "data/feed.h"

// Finds and checks those of an output with a loss, if there are any, once all ports are connected.
ferrule_status frl_sample_weights_connect(frl_feed *feed, int64_t port);

// Writes those of `count` of the source's rows, for as many steps as `to` has.
ferrule_status frl_sample_weights_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                                       const int64_t *rows, int64_t count);

#endif
