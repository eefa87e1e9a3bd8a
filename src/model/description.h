// A description: inputs and layers in order, with their options. C calls and JSON both make one.
#ifndef FRL_MODEL_DESCRIPTION_H
#define FRL_MODEL_DESCRIPTION_H

#include "base/json.h"
#include "layer/multi_field.h"
#include "layer/output.h"

enum { FRL_MOST_ENTRIES = 10000 };

// Refuses so many inputs and layers, if that is more.
ferrule_status frl_check_entry_count(int64_t count);

// Starts the name of each training option among a layer's.
#define FRL_TRAIN_PREFIX "train."

// An input, or a layer.
typedef struct {
    char name[FRL_NAME_SIZE];
    const frl_layer_type *type; // NULL for an input.
    ferrule_shape shape;        // Of an input's examples; no axes while it is left to the data.
    void *config;
    int32_t *inputs; // Earlier entries.
    int input_count;
    int32_t
        owner; // The entry whose tensors a layer uses: itself, unless `weights_of` names another.
    bool is_read; // By a later layer.
    bool names_initializer;
    frl_initializer bias_initializer;
    char *train; // Its own training options, as text that only training reads; or NULL.
} frl_entry;

typedef enum { FRL_CHANNELS_LAST, FRL_CHANNELS_FIRST } frl_data_layout;

// What holds for the whole model.
typedef struct {
    ferrule_dtype stored_dtype; // The option `dtype`: that of the parameters in the file.
    ferrule_dtype dtype; // Follows from it: that of the arithmetic, and of the weights in memory.
    int64_t seed;
    bool standardize, raw_tables, raw_bytes;
    frl_data_layout layout;
    frl_initializer initializer, bias_initializer; // Until they are spread over the layers.
} frl_model_options;

extern const frl_field frl_model_fields[];

typedef struct {
    const ferrule_context *context;
    frl_entry *entries;
    int64_t count, capacity;
    frl_model_options options;
    frl_text train; // The "train" section, as option text that only training reads.
    frl_text data;  // The "data" section likewise, which the readers of files take as defaults.
} frl_description;

frl_description frl_description_empty(const ferrule_context *context);
void frl_description_free(frl_description *description);

// Free the copy even if this fails.
ferrule_status frl_description_copy(frl_description *out, const frl_description *description);

// Appends a copy of `entry`, with its own options and inputs.
ferrule_status frl_description_append(frl_description *description, const frl_entry *entry);
void frl_entry_free_options(const ferrule_context *context, const frl_entry *entry);

// Refuses a name that is taken, or is not plain text.
ferrule_status frl_entry_set_name(frl_entry *entry, const frl_description *description,
                                  const char *name);

// A shape with no axes leaves it to the data.
ferrule_status frl_description_add_input(frl_description *description, const char *name,
                                         const ferrule_shape *shape);

// `options` may hold the layer's `name`. Errors say which layer.
ferrule_status frl_description_add_layer(frl_description *description, const char *type,
                                         const int32_t *inputs, int64_t count, const char *options);

// Appends options from which frl_description_add_layer would make the same built-in layer.
void frl_entry_write_options(frl_text *out, const frl_description *description,
                             const frl_entry *entry);

// Changes the options that `text` names. Names that are not the model's go to `extra`, if given.
ferrule_status frl_description_set_options(frl_description *description, const char *text,
                                           const frl_settings *extra);

// Hands the model's initializers on to the layers that name none of their own.
void frl_description_spread_initializers(frl_description *description);

// The index of the entry with this name, or -1.
int32_t frl_description_find(const frl_description *description, const char *name);

// The same for a layer, failing with a hint.
ferrule_status frl_description_find_layer(int32_t *out, const frl_description *description,
                                          const char *name);

// Sets `marks` for each entry that a marked one depends on.
void frl_description_mark_sources(bool *marks, const frl_description *description);

// The first layer that takes an input as indices, or NULL.
const frl_entry *frl_description_index_reader(const frl_description *description, int32_t input);

// The shape of an input's examples as the network takes them, with channels last.
ferrule_shape frl_description_input_shape(const frl_description *description, int32_t input);

// The name of a layer's type or, for an expression, of the type that it was made from.
const char *frl_entry_type_name(const frl_entry *entry);

// The type inside a wrapper, or NULL.
const frl_layer_type *frl_entry_wrapped(const frl_entry *entry);

// The size that a layer may leave to the data, and is 0 until then; or NULL.
int64_t *frl_entry_open_size(const frl_entry *entry);

// The entry from which a layer that takes indices has them.
static inline int32_t frl_entry_index_source(const frl_entry *entry) {
    return entry->inputs[__builtin_ctz(entry->type->index_inputs)];
}

// NULL but for a multi_field layer, whose open size is the count of these.
static inline frl_field_sizes *frl_entry_field_sizes(const frl_entry *entry) {
    return entry->type == &frl_layer_multi_field ? entry->config : NULL;
}

// An open entry leaves a size to the data. The description gives its first, or NULL.
bool frl_entry_is_open(const frl_entry *entry);
const frl_entry *frl_description_open_entry(const frl_description *description);

// A model's outputs are its layers that have a loss, and those that no other reads.
static inline bool frl_entry_is_output(const frl_entry *entry) {
    return entry->type && (entry->type->head || !entry->is_read);
}

// Puts the entry's name before the message of a failure, and returns `status`.
ferrule_status frl_fail_in_entry(ferrule_status status, const frl_entry *entry);

// Fills an empty description.
ferrule_status frl_description_from_json(frl_description *description, json_t *object);

// Every option is spelt out, so a later change of default cannot change a saved model.
json_t *frl_description_to_json(const frl_description *description);

// A list of sizes, with null for a free one.
json_t *frl_shape_to_json(const ferrule_shape *shape);

#endif
