// What the layers that have a loss share, and what may be left for the data to settle.
#ifndef FRL_LAYER_OUTPUT_H
#define FRL_LAYER_OUTPUT_H

#include "layer/layer.h"

typedef struct {
    frl_loss loss;
    int activation; // An frl_activation, or FRL_ACTIVATION_AUTO.
    int64_t units;  // 0 while it is left to the data.
} frl_head;

extern const frl_choice frl_losses[];

#endif
