// How autoencoders score what they rebuild. The channels may be cut into parts, each with a
// distribution, or a loss, of its own.
#ifndef FRL_LAYER_RECONSTRUCTION_H
#define FRL_LAYER_RECONSTRUCTION_H

#include "layer/layer.h"

typedef struct {
    enum { FRL_GAUSSIAN, FRL_BERNOULLI, FRL_EXPONENTIAL_RATE, FRL_BY_LOSS } kind;
    int activation; // An frl_activation, or FRL_ACTIVATION_AUTO.
    frl_loss loss;
    int64_t columns; // 0 for all that are left.
} frl_rebuilt_part;

typedef struct {
    int64_t count;
    frl_rebuilt_part parts[16];
} frl_reconstruction;

extern const frl_field_type frl_type_reconstruction;

// The numbers that a decoder must give for so many channels.
int64_t frl_reconstruction_width(frl_site *site, const frl_reconstruction *all, int64_t channels);

// For each row of `x`, its negative log-likelihood, or its loss, given a decoder's numbers.
frl_value frl_reconstruction_losses(frl_site *site, const frl_reconstruction *all,
                                    frl_value decoded, frl_value x);

// What those numbers make of `channels` channels, on average.
frl_value frl_reconstruction_mean(frl_site *site, const frl_reconstruction *all, frl_value decoded,
                                  int64_t channels);

// The input as a layer's own loss sees it: with no padding, and passing no gradient back, since the
// layers before could lower that loss by saying nothing.
frl_value frl_own_input(frl_site *site, frl_value x);

// Makes a loss for each row the layer's own. `losses` is none where no loss is wanted.
void frl_own_loss_finish(frl_site *site, frl_value result, frl_value losses);

#endif
