// A feed joins a data set to a network's ports, and assembles batches.
#ifndef FRL_DATA_FEED_H
#define FRL_DATA_FEED_H

#include "data/encoder.h"

typedef struct {
    frl_port *items; // The inputs, then the outputs.
    int64_t input_count, count;
} frl_ports;

// The outputs that have a loss.
int64_t frl_ports_count_targets(const frl_ports *ports);

typedef enum {
    FRL_FOR_PREDICTION, // Every row, and no targets.
    FRL_FOR_EVALUATION, // A class that the model does not know counts as a wrong answer.
    FRL_FOR_TRAINING,   // Such a class is an error.
} frl_purpose;

// How one port is fed. A port that is not has no `port`.
typedef struct {
    const frl_port *port;
    const frl_array *array;
    void *staging;
    int64_t *positions;  // For a table: where the encoder's columns are.
    ferrule_shape shape; // Of one example, as the network takes it.
    int mask_rank;       // The axes of its mask, the batch included; 0 for none.
    bool as_indices;     // Classes as int32, rather than as a distribution.
} frl_channel;

typedef struct {
    const ferrule_data *data;
    frl_channel *channels; // One for each port.
    int64_t channel_count;
    int64_t *rows; // The source's rows to use: those of the data set, less any with no target.
    int64_t count;
} frl_feed;

// Checks every example that is in memory, so that a bad one is found before any work is done. Free
// the feed even if this fails.
ferrule_status frl_feed_init(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                             frl_purpose purpose);
void frl_feed_free(frl_feed *feed);

// Writes `count` of the source's rows into the batch `to`, for one port. Allocates nothing.
ferrule_status frl_feed_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                             const int64_t *rows, int64_t count);

#endif
