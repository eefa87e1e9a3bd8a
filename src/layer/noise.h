// The noise of training. Its level follows the layer's schedule, if that has one.
#ifndef FRL_LAYER_NOISE_H
#define FRL_LAYER_NOISE_H

#include "layer/layer.h"

// Zeroes values by chance, and divides the rest by 1 - rate.
frl_value frl_drop(frl_site *site, frl_value x, double rate, uint64_t stream);

// Zeroes some of a value that has the site's mask, and leaves the rest as it is.
frl_value frl_corrupt(frl_site *site, frl_value x, double rate, uint64_t stream);

// Noise on a value that has the site's mask. Padding changes no draw of a real step.
frl_value frl_disturb(frl_site *site, frl_value x, frl_noise noise, uint64_t stream);

// One draw serves all that read the tensor of this name, in a whole step.
frl_value frl_disturb_weights(frl_site *site, frl_value weights, const frl_weight_noise *noise,
                              const char *name);

#endif
