// The mean loss over many batches, or pieces of one. Each output's is weighted by the positions
// that counted, so it depends neither on the size of the batches nor on their padding.
#ifndef FRL_TRAIN_LOSS_H
#define FRL_TRAIN_LOSS_H

#include "model/network.h"

// A model's file has room for the sums of this many masked outputs. Any more are weighted by
// examples, as those without masks are.
enum { FRL_MOST_MASKED_LOSSES = 8 };

// Start one as zeros.
typedef struct {
    double plain; // The unmasked outputs' means, times their examples.
    double sums[FRL_MOST_MASKED_LOSSES], counts[FRL_MOST_MASKED_LOSSES];
} frl_loss_sum;

// Adds a network that has run as far as its loss, and returns whether anything counted.
bool frl_loss_sum_add(frl_loss_sum *sum, const frl_network *network, double examples);

// Its share in the mean of several batches' gradients: the positions that counted if there is one
// loss, and otherwise its examples.
double frl_batch_weight(const frl_network *network, int64_t examples);

void frl_loss_sum_join(frl_loss_sum *sum, const frl_loss_sum *more);

// NaN if nothing has counted.
double frl_loss_sum_mean(const frl_loss_sum *sum, const frl_network *network, int64_t examples);

#endif
