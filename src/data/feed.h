// A feed joins a data set to a network's ports, and assembles batches.
#ifndef FRL_DATA_FEED_H
#define FRL_DATA_FEED_H

#include "data/example.h"

typedef struct {
    frl_port *items; // The inputs, then the outputs.
    int64_t input_count, count;
    bool refuses_padding; // As in frl_network.
} frl_ports;

// The outputs that have a target, and those that have a loss.
int64_t frl_ports_count_targets(const frl_ports *ports);
int64_t frl_ports_count_losses(const frl_ports *ports);

typedef enum {
    FRL_FOR_PREDICTION, // Every row, and no targets.
    FRL_FOR_EVALUATION, // A class that the model does not know counts as a wrong answer.
    FRL_FOR_TRAINING,   // Such a class is an error.
} frl_purpose;

// How one port is fed. A port that is not has no `port`.
typedef struct {
    const frl_port *port;
    frl_port view;       // What `port` points to, if the target has a shape of its own.
    ferrule_shape shape; // Of one example, as the network takes it, with all of its padding.
    int mask_rank;       // The axes of its mask, the batch included; 0 for none.
    int weight_rank;     // The same for its sample weights.
    bool as_indices;     // int32: an embedding's input, or classes rather than a distribution.
    bool has_steps;      // The first axis of `shape` is one of positions, such as time.

    const frl_array *array, *lengths, *mask, *weights;
    void *staging, *mask_staging, *weight_staging;
    frl_example example; // The row in hand, so a feed serves one thread.

    // Of the encoder's columns in a table, a text's types in the vocabulary, or named classes among
    // the model's.
    int64_t *positions;
    int32_t class_index; // The model's, for the named class in hand.
} frl_channel;

// What changes as a feed is read.
typedef struct {
    frl_cursor cursor; // Of a table.
    int64_t *picked, capacity;
} frl_feed_hand;

typedef struct {
    const ferrule_data *data;
    const frl_ports *ports;
    const struct frl_feeder *feeder;
    frl_purpose purpose;
    bool is_preview;
    bool trims;            // A batch may leave off the padding that all its rows end in.
    frl_channel *channels; // One for each port.
    int64_t channel_count;
    frl_rows rows; // The source's rows to use: those of the data set, less any with no target.
    frl_feed_hand *hand;
    uint64_t hiding_key; // Picks the identifiers that training hides. It is new in each epoch.
} frl_feed;

// Checks every example but a callback's, so that a bad one is found before any work is done. Free
// the feed even if this fails.
ferrule_status frl_feed_init(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                             frl_purpose purpose);
void frl_feed_free(frl_feed *feed);

// Lists `count` members of a set from number `first`, until the next call. NULL if memory runs out,
// which it can only for more than a thousand, and more than before.
const int64_t *frl_feed_pick(const frl_feed *feed, const frl_rows *rows, int64_t first,
                             int64_t count);

// The line of its file on which an example of a table starts.
int64_t frl_feed_line(const frl_feed *feed, int64_t row);

// For a port with steps: how many of them hold all that is real in these rows; at least 1. Ports
// with the same steps get the same answer.
ferrule_status frl_feed_extent(int64_t *out, const frl_feed *feed, int64_t port,
                               const int64_t *rows, int64_t count);

// Where rows go. For a port with steps, the shape of `values` says how many to write.
typedef struct {
    const frl_tensor *values, *mask; // The mask may be NULL.
    int64_t first_step;              // Of the source; 0 for a port with no steps.
    int64_t slot;                    // The batch's row to start at.
} frl_place;

// Writes `count` of the source's rows, and their mask, for one port. Allocates nothing.
ferrule_status frl_feed_fill_steps(const frl_feed *feed, int64_t port, frl_place place,
                                   const int64_t *rows, int64_t count);

// The same for whole examples, whatever the shape of `to`, and with no mask.
ferrule_status frl_feed_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                             const int64_t *rows, int64_t count);

// For a forecast of numbers, the root mean squared error of repeating the last one known; or NaN.
double frl_feed_last_value_error(const frl_feed *feed);

// At most `batch`, and fewer where the outputs are large: a text's have a unit for each word.
int64_t frl_feed_batch_within_reason(const frl_feed *feed, int64_t batch);

#endif
