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

// One of the means that add up to a network's loss. All zeros stands for one that it lacks.
typedef struct {
    double mean, count; // The latter is its divisor.
    double real;        // The positions that counted.
} frl_loss_part;

// There is one for each output, and then one for a layer that is being pretrained.
static inline int64_t frl_loss_part_count(const frl_network *network) {
    return network->terminal_count - network->input_count + 1;
}

const frl_objective *frl_loss_objective(const frl_network *network, int64_t part);

// Of a network that has run as far as its loss.
frl_loss_part frl_loss_part_of(const frl_network *network, int64_t part);

// Adds such a network, and returns whether anything counted. Here and below, `merged` is NULL, or
// has the parts of a batch of which the network had only a share.
bool frl_loss_sum_add(frl_loss_sum *sum, const frl_network *network, const frl_loss_part *merged,
                      double examples);

// Its share in the mean of several batches' gradients: the positions that counted if there is one
// loss, and otherwise its examples.
double frl_batch_weight(const frl_network *network, const frl_loss_part *merged, int64_t examples);

void frl_loss_sum_join(frl_loss_sum *sum, const frl_loss_sum *more);

// NaN if nothing has counted.
double frl_loss_sum_mean(const frl_loss_sum *sum, const frl_network *network, int64_t examples);

#endif
