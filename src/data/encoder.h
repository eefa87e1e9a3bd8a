// Ports, where data meets a network, and the fitted encoders that translate there.
#ifndef FRL_DATA_ENCODER_H
#define FRL_DATA_ENCODER_H

#include "data/layout.h"
#include "data/vocabulary.h"

// A column of a table, or a channel of a standardised array.
typedef struct {
    char *name;       // NULL for a channel.
    int64_t position; // In the training table.

    // A number becomes (number - mean) / deviation, or 0 if it is missing.
    double mean, deviation;
    unsigned date_parts; // Unless 0, it holds dates, which become these features: see date.h.

    // A category becomes one-hot, or all zeros if it is missing or not known.
    bool categorical;
    bool drops_rare;      // Some categories seen in training were left out.
    frl_cell *categories; // In the order of frl_cell_compare. Each owns its terminated text.
    int64_t category_count;

    // Unless this is NULL, the categories are identifiers: see identifiers.h.
    int64_t *rows; // How many each had in training.
} frl_column;

// With no columns, values pass as they are.
typedef struct {
    frl_column *columns;
    int64_t count;
    int64_t table_width;     // 0 unless it was fitted to a table.
    int64_t target_position; // In that table.
    bool named;              // That table had a header.
    bool by_steps;           // Each of its rows was a step of an example.
    double hiding;           // As the table's option, if the columns are identifiers.
    frl_vocabulary vocabulary;
} frl_encoder;

typedef enum {
    FRL_PORT_INPUT,
    FRL_PORT_FEATURES, // An output with no target.
    FRL_PORT_VALUES,
    FRL_PORT_CLASSES, // One of the last axis's classes.
    FRL_PORT_BINARY,  // Yes or no for each value.
} frl_port_kind;

typedef struct {
    char name[FRL_NAME_SIZE];
    frl_port_kind kind;
    ferrule_shape shape; // Of one example, on the network's side.
    ferrule_shape target_shape;
    bool gives_logits, is_provisional; // As in frl_objective.
    bool has_own_steps, gathers_steps; // As in frl_result.
    bool channels_first; // On the data's side. Never set for indices, or with no positions.

    bool is_unsupervised; // It has a loss, though no target.
    bool keeps_scale;     // Its target is never standardised.
    bool takes_bytes;     // Bytes are not divided by 255.
    bool takes_signs;     // A binary target may be -1.
    bool has_own_target;  // Its target has `target_shape`, and no metric compares the two.

    // As in frl_reading. `reader` is the layer that takes the indices.
    bool has_padding, takes_integers;
    double padding;
    int64_t index_limit;
    char reader[FRL_NAME_SIZE];
    int64_t field_count; // 0 unless the indices of each channel have a limit of their own.
    int32_t field_limits[128];

    frl_encoder encoder;
} frl_port;

// Value `index` of an input of indices must be below this.
static inline int64_t frl_port_index_limit(const frl_port *port, int64_t index) {
    return port->field_count ? port->field_limits[index % port->field_count] : port->index_limit;
}

static inline bool frl_port_has_loss(const frl_port *port) {
    return port->kind != FRL_PORT_INPUT &&
           (port->kind != FRL_PORT_FEATURES || port->is_unsupervised);
}

// The port as the data sees it: with its target's shape. The two share an encoder.
static inline frl_port frl_port_as_fed(const frl_port *port) {
    frl_port fed = *port;
    if (port->has_own_target) fed.shape = port->target_shape;
    fed.channels_first &= fed.shape.rank > 1;
    return fed;
}

static inline bool frl_port_has_classes(const frl_port *port) {
    return port->kind == FRL_PORT_CLASSES || port->kind == FRL_PORT_BINARY;
}

// Whether its examples may have any number of steps.
static inline bool frl_port_varies(const frl_port *port) {
    return port->shape.rank && port->shape.sizes[0] == FERRULE_FREE;
}

// Whether it has a token at each step, and room for `count` different ones.
static inline bool frl_port_takes_tokens(const frl_port *port, int64_t count) {
    if (port->kind == FRL_PORT_INPUT) return port->shape.rank == 1 && port->index_limit >= count;
    return port->kind == FRL_PORT_CLASSES && port->shape.rank == 2 && port->shape.sizes[1] >= count;
}

// These take the shape of one example from the network's side to the data's, and back.
ferrule_shape frl_port_outer_shape(const frl_port *port, const ferrule_shape *inner);
ferrule_shape frl_port_inner_shape(const frl_port *port, const ferrule_shape *outer);

// The element of a batch of outputs that comes at `index` in the data's layout.
int64_t frl_port_inner_index(const frl_port *port, const frl_tensor *output, int64_t index);

void frl_encoder_free(frl_encoder *encoder, const ferrule_context *context);
void frl_column_free_categories(frl_column *column, const ferrule_context *context);

// The number of values that a row of a table becomes.
int64_t frl_encoder_width(const frl_encoder *encoder);

// Appends a copy of `category`, for which there must be room.
ferrule_status frl_column_add_category(frl_column *column, const ferrule_context *context,
                                       const frl_cell *category);

// The index of a cell's category, or -1. Unless they are identifiers, the one loose match will do.
int64_t frl_column_category(const frl_column *column, const frl_cell *cell);

// Refuses what is not a number, or not a date, in a column of those.
ferrule_status frl_column_check(const frl_column *column, const frl_cell *cell);

// Writes a checked cell at `index` in `to`, and returns the index that follows it.
int64_t frl_column_encode(const frl_column *column, const frl_cell *cell, const frl_tensor *to,
                          int64_t index);

// Finds where each of the encoder's columns is among those of a table or record: by name if both
// have names, and otherwise by position, with or without the target.
ferrule_status frl_encoder_locate(int64_t *positions, const frl_encoder *encoder,
                                  const frl_header *header);

// Checks that examples of shape `given` can feed a port, and gives the shape that the network sees.
// Axes of size 1 may differ, and either side may be flat.
ferrule_status frl_port_accept(ferrule_shape *out, const frl_port *port,
                               const ferrule_shape *given);

// Value `index` of an example, in the network's units.
double frl_port_scale(const frl_port *port, ferrule_dtype dtype, double value, int64_t index);

// The same for `count` values that start at a first channel, written at `index` in `to`. It knows
// nothing of padding or layout: see frl_example_write.
void frl_port_encode(const frl_port *port, const frl_tensor *to, int64_t index, ferrule_dtype dtype,
                     const void *values, int64_t count);

// Element `index` of an output, in the data's units.
double frl_port_decode(const frl_port *port, const frl_tensor *output, int64_t index);

// The class that row `row` of a classes output favours; or for a binary one, whether element `row`
// says yes.
int64_t frl_port_decide(const frl_port *port, const frl_tensor *output, int64_t row);

// Whether an output is one class for each example.
static inline bool frl_port_gives_one_class(const frl_port *port) {
    return port->shape.rank == 1 && (port->kind == FRL_PORT_CLASSES ||
                                     (port->kind == FRL_PORT_BINARY && port->shape.sizes[0] == 1));
}

// NULL unless the port was fitted to a table's classes, or to a text's tokens.
const char *frl_port_class_name(const frl_port *port, int64_t index);

#endif
