// Truncated backpropagation: a batch is cut in time, and each piece is an update of its own.
#ifndef FRL_TRAIN_PIECES_H
#define FRL_TRAIN_PIECES_H

#include "model/model.h"
#include "model/state.h"

typedef struct {
    // The model over whole sequences, planned to compute nothing: it only holds the batch. So each
    // example is read once, and all that can be wrong with a batch is found before any update.
    frl_network whole;
    frl_states states;
    int64_t length; // Of a full piece.
    int64_t steps;  // Of the batch in hand.
} frl_cutter;

// Refuses a network, built in pieces, that has nothing to cut or a target that cannot be cut.
ferrule_status frl_pieces_check(const frl_network *network);

// Takes all the memory that `batch` of the feed's examples need, there and in `network`. Free the
// cutter even if this fails.
ferrule_status frl_cutter_init(frl_cutter *cutter, frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const ferrule_model *model,
                               const frl_feed *feed, int64_t batch, int64_t length);
void frl_cutter_free(frl_cutter *cutter);

// Takes a batch in hand, with its state at the start.
ferrule_status frl_cutter_load(frl_cutter *cutter, const frl_network *network,
                               void *const regions[FRL_MAX_REGIONS], const frl_feed *feed,
                               const int64_t *rows, int64_t count);

// Binds `network`, and writes into it the piece that starts at step `first`, and the state.
ferrule_status frl_cutter_cut(const frl_cutter *cutter, frl_network *network,
                              void *const regions[FRL_MAX_REGIONS], int64_t first);

#endif
