// Reading a Keras model. source.c opens its files, tree.c lists its layers, graph.c calls each on
// its inputs, weights.c binds what is stored, and optimizer.c carries the training over.
#ifndef FRL_IO_KERAS_KERAS_H
#define FRL_IO_KERAS_KERAS_H

#include "io/keras/hdf5.h"
#include "io/translate/config.h"
#include "io/translate/translation.h"

typedef enum {
    FRL_KERAS_NO_WEIGHTS,
    FRL_KERAS_BY_NAME,  // As in .h5: a group for each outer layer, which lists its arrays.
    FRL_KERAS_BY_CLASS, // As in .keras: groups named after classes, nested as the layers are.
} frl_keras_storage;

typedef struct {
    json_t *model, *training; // In one form for all versions; see source.c.
    char version[32];
    int major, minor;
    bool is_standalone; // Keras 2 from before it became part of TensorFlow.

    frl_text bytes; // Of the weights, unless they are the model's own file.
    frl_hdf5 weights;
    frl_keras_storage storage;
    const char *root; // The group that holds the layers' groups.
} frl_keras_source;

// Close it even if this fails.
ferrule_status frl_keras_source_open(frl_keras_source *source, frl_import *import);
void frl_keras_source_close(frl_keras_source *source);

static inline bool frl_keras_is_from(const frl_keras_source *source, int major, int minor) {
    return source->major > major || (source->major == major && source->minor >= minor);
}

// A model, a layer or an operation. Those within one follow it, up to `end`.
typedef struct {
    json_t *json, *config;
    const char *name, *class_name;
    int64_t parent, end;
    int64_t original; // Where the same object first appears.
    bool is_model, is_operation;
    bool is_frozen, is_listed_as_frozen; // In training, and in the order of an .h5 file's arrays.

    bool is_translated, is_custom;
    bool has_sublayers;               // A custom layer, whose arrays lie in several groups.
    int64_t first_tensor, end_tensor; // Among the translation's.
    json_t *given[2];                 // A normalisation's two tensors, if its config holds them.
    bool holds_variance;              // Where we have the deviation.
} frl_keras_layer;

// One of Keras's arrays.
typedef struct {
    int64_t layer;
    int64_t tensor; // -1 if we have no use for it.
    int parts;      // A GRU's two biases are one array.
    bool is_trained;
    int64_t path; // Among `paths`.
} frl_keras_variable;

typedef struct {
    frl_keras_source source;
    frl_translation to;

    frl_keras_layer *layers; // The model first.
    int64_t layer_count, layer_capacity;
    int64_t calls;
    int64_t batch; // That of the inputs' shapes, or 0.

    frl_keras_variable *variables; // In the order of the layers.
    int64_t variable_count, variable_capacity;
    frl_names paths;
} frl_keras;

ferrule_status frl_keras_list_layers(frl_keras *keras);

// Fills the translation's description.
void frl_keras_translate(frl_keras *keras);

// The first finds an array for each tensor and checks its shape, before the model takes any memory.
ferrule_status frl_keras_find_weights(frl_keras *keras);
ferrule_status frl_keras_bind_weights(frl_keras *keras);

// Whether the array at `path` has the variable's shape. Fails only if it cannot be read.
ferrule_status frl_keras_fits(bool *fits, const frl_keras *keras,
                              const frl_keras_variable *variable, const char *path);

// Reads it into the place of its first part, if that has data. The parts lie side by side.
ferrule_status frl_keras_read(frl_tensor place, const frl_keras *keras,
                              const frl_keras_variable *variable, const char *path);

// Appends the paths that a group of an .h5 file lists, or those of a .keras file's "vars".
ferrule_status frl_keras_list_arrays(frl_names *out, const frl_keras_source *source,
                                     const char *group);

// Gives the entries their layers' training options. `l2_factor` suits the model's convention.
void frl_keras_give_limits(frl_keras *keras, double l2_factor);

// Makes the model, with its weights, its optimizer and the state of that.
ferrule_status frl_keras_create(frl_keras *keras);

ferrule_status frl_keras_read_model(frl_import *import);

#endif
