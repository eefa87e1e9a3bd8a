// Reading a Deeplearning4j model. network.c lists its vertices in the order of their parameters,
// vertices.c and the rules translate each, and parameters.c cuts up the flat array.
#ifndef FRL_IO_DL4J_DL4J_H
#define FRL_IO_DL4J_DL4J_H

#include "io/translate/config.h"
#include "io/translate/translation.h"

// A layer, an activation or anything else of which there are several classes.
typedef struct {
    const char *name; // Of its class, without the package; empty if there is no object.
    json_t *fields;
    bool is_foreign; // The class is not DL4J's.
} frl_dl4j_object;

// Takes both the old form, {"dense": {...}}, and the new, {"@class": "...DenseLayer", ...}.
frl_dl4j_object frl_dl4j_object_of(json_t *json);

static inline bool frl_dl4j_is(frl_dl4j_object object, const char *names) {
    return !object.is_foreign && frl_is_among(object.name, names);
}

// A field, whatever the case of its name, which differs between releases. NULL for "NaN" too.
json_t *frl_dl4j_field(json_t *fields, const char *name);

// How the size of an image follows from that of an input: floor((input + offset) / stride).
typedef struct {
    int32_t input; // Its entry. All is unknown while the first stride is 0.
    int64_t offsets[FRL_MAX_AXES], strides[FRL_MAX_AXES];
} frl_dl4j_scale;

// An input, or a vertex. Each layer of a MultiLayerNetwork is one too.
typedef struct {
    char name[FRL_NAME_SIZE];
    frl_dl4j_object vertex;           // Unless it is a layer or an input.
    json_t *conf, *preprocessor;      // Of a layer.
    int64_t first_input, input_count; // Among the network's `edges`.
    bool is_input, is_output;

    frl_flow flow;
    frl_dl4j_scale scale;
} frl_dl4j_vertex;

// A run of the flat array that is one tensor of ours.
typedef struct {
    int64_t start, count;
    int64_t tensor;      // Among the translation's.
    ferrule_shape shape; // Ours, or one that splits some of its axes.
    int64_t strides[FERRULE_MAX_RANK];
    const char *blocks; // For each block of our last axis, which of DL4J's it is; or NULL.
    bool is_log_deviation;

    json_t *layer; // The fields that say how it is trained; NULL if it is not.
    bool is_bias, is_for_pretraining;
    bool joins_previous; // To DL4J the two are one parameter.
} frl_dl4j_piece;

typedef struct {
    frl_translation to;
    json_t *config;
    frl_tensor parameters, state; // With no data if the file has none.

    frl_dl4j_vertex *vertices; // The inputs, then the rest in the order of their parameters.
    int64_t *edges, *outputs;
    int64_t vertex_count, edge_count, output_count;

    frl_dl4j_piece *pieces;
    int64_t piece_count, piece_capacity;
    int64_t length;          // Of those so far.
    int64_t scaled_features; // How many the normalizer has for the first input, or 0.
    frl_text update;         // The options of the model's updater.
} frl_dl4j;

// Fills `vertices`, `edges` and `outputs`.
ferrule_status frl_dl4j_list_vertices(frl_dl4j *network);

// These fill the translation's description.
void frl_dl4j_add_inputs(frl_dl4j *network);
void frl_dl4j_translate(frl_dl4j *network);

// The first refuses a flat array of the wrong length, before the model takes any memory.
ferrule_status frl_dl4j_check_length(const frl_dl4j *network);
ferrule_status frl_dl4j_bind(frl_dl4j *network);

// Copies a piece that starts at `start` in `flat` into a tensor of ours.
void frl_dl4j_gather(const frl_tensor *to, const frl_dl4j_piece *piece, const frl_tensor *flat,
                     int64_t start);

// Gives the model the updaters' state.
ferrule_status frl_dl4j_resume(frl_dl4j *network);

// The scaling of normalizer.bin, which becomes the encoders of the model's ports. With no model, it
// is only checked, and `scaled_features` set.
ferrule_status frl_dl4j_read_normalizer(frl_dl4j *network, const frl_text *bytes);

#endif
