// Data sets: a shared source of arrays, one table or one text, and a choice of its examples.
#ifndef FRL_DATA_DATA_H
#define FRL_DATA_DATA_H

#include "base/names.h"
#include "data/corpus.h"
#include "data/stretch.h"
#include "tensor/tensor.h"

#include <ferrule/data.h>

#include <stdatomic.h>

typedef struct {
    char name[FRL_NAME_SIZE];
    frl_tensor tensor;              // Its first axis counts examples. With a callback, no data.
    ferrule_example_function *read; // NULL for values in memory.
    void *user;
    bool owned;             // The data came from frl_allocate, and goes with the source.
    bool may_end_in_target; // Its rows feed an input that is as wide, or one value narrower.
    bool holds_images;      // Its channels are last, whatever the model's layout.
    bool has_class_names;   // It holds int32 indices into the source's.

    // For sequences packed end to end, the frame that each starts at, and then the end. The shape's
    // second axis is that of the longest. It goes with the source.
    int64_t *starts;
} frl_array;

typedef struct {
    atomic_int references;
    char *origin; // The file, for messages; NULL for data that the caller supplied.
    bool is_table;
    frl_table table;
    frl_corpus corpus;       // For text, which has a `kind` of token.
    frl_stretches stretches; // Of either.
    frl_text options;        // Those that a model must remember in order to read like data.
    frl_names example_names, class_names; // Of images: their files, and their folders.
    frl_array *arrays;
    int64_t array_count, array_capacity;
} frl_source;

struct ferrule_data {
    const ferrule_context *context;
    frl_source *source;
    int64_t *rows; // The source's examples that belong to this set; NULL for all.
    int64_t count; // Of `rows`.
};

// Makes an empty set of arrays or, given a header, an empty table. `origin` may be NULL.
ferrule_status frl_data_new(ferrule_data **out, const ferrule_context *context, const char *origin,
                            const frl_header *header, const frl_table_options *options);

// Takes over an owned array's data, even on failure.
ferrule_status frl_data_add(ferrule_data *data, const frl_array *array);

// Makes a tensor of frames an array of sequences, given their starts and then their end.
ferrule_status frl_array_pack(frl_array *array, const ferrule_context *context,
                              const frl_tensor *starts);

// NULL if there is none by that name.
const frl_array *frl_data_array(const ferrule_data *data, const char *name);

// Whether people give this name to a model's only input, or to its only target: "x", "labels"...
bool frl_is_usual_name(const char *name, bool is_input);

// The array with the most usual of those names, or NULL.
const frl_array *frl_data_usual_array(const ferrule_data *data, bool is_input);

static inline int64_t frl_data_row(const ferrule_data *data, int64_t index) {
    return data->rows ? data->rows[index] : index;
}

static inline const frl_stretch *frl_data_stretch(const ferrule_data *data, int64_t row) {
    return &data->source->stretches.items[row];
}

// The line of its file on which an example of a table starts.
static inline int64_t frl_data_line(const ferrule_data *data, int64_t row) {
    return data->source->table
        .lines[data->source->stretches.count ? frl_data_stretch(data, row)->first : row];
}

// The rows of the table that a set's examples read, as a set to fit to. Release `out->rows`.
ferrule_status frl_data_table_rows(ferrule_data *out, const ferrule_data *data);

// Where an example's values are: in the array, or in `staging` once a callback has put them there.
ferrule_status frl_array_example(const void **out, const frl_array *array, int64_t row,
                                 void *staging);

static inline int64_t frl_array_example_size(const frl_array *array) {
    return frl_shape_product(&array->tensor.shape, 1, array->tensor.shape.rank);
}

// The size of an example's first axis.
static inline int64_t frl_array_steps(const frl_array *array, int64_t row) {
    if (array->starts) return array->starts[row + 1] - array->starts[row];
    return array->tensor.shape.rank > 1 ? array->tensor.shape.sizes[1] : 1;
}

// The shape of one example. Packed sequences give the one that they would have if padded.
ferrule_shape frl_array_shape(const frl_array *array, bool channels_first);

// Room for one example, for frl_array_example.
void *frl_array_staging(const ferrule_context *context, const frl_array *array);

// These put the place before the message of a failure, and return `status`.
ferrule_status frl_fail_in_data(ferrule_status status, const ferrule_data *data);
ferrule_status frl_fail_in_cell(ferrule_status status, const ferrule_data *data, int64_t row,
                                int64_t column);
ferrule_status frl_fail_in_example(ferrule_status status, const ferrule_data *data,
                                   const frl_array *array, int64_t row);

#endif
