// Data sets: a shared source of arrays, one table or one text, and a choice of its examples.
#ifndef FRL_DATA_DATA_H
#define FRL_DATA_DATA_H

#include "base/names.h"
#include "data/corpus.h"
#include "data/rows.h"
#include "data/stretch.h"
#include "tensor/tensor.h"

#include <ferrule/data.h>

#include <stdatomic.h>

typedef struct {
    char name[FRL_NAME_SIZE];
    frl_tensor tensor; // Its first axis counts examples. With a callback or a store, no data.
    ferrule_example_function *read; // The caller's, or NULL.
    void *user;
    frl_store store;        // Has the values if it is on disk, and goes with the source.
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
    struct frl_unseen *unseen; // If this is a piece of a table: where to count them, and not log.
} frl_source;

struct ferrule_data {
    const ferrule_context *context;
    frl_source *source;
    frl_rows part; // The source's examples that belong to this set. With no bits, all do.
    struct frl_group *fitters; // In a view that is being adapted to: ranks that each read a share.
};

// Makes an empty set of arrays or, given a header, an empty table. `origin` may be NULL.
ferrule_status frl_data_new(ferrule_data **out, const ferrule_context *context, const char *origin,
                            const frl_header *header, const frl_table_options *options);

// Takes over an owned array's data, even on failure.
ferrule_status frl_data_add(ferrule_data *data, const frl_array *array);

// Gives an array whose type is set the values in a store, and takes that over even on failure.
ferrule_status frl_array_adopt(frl_array *array, frl_store *store);
void frl_array_free(frl_array *array, const ferrule_context *context);

// Makes a tensor of frames an array of sequences, given their starts and then their end.
ferrule_status frl_array_pack(frl_array *array, const ferrule_context *context,
                              const frl_tensor *starts);

// NULL if there is none by that name.
const frl_array *frl_data_array(const ferrule_data *data, const char *name);

// Whether people give this name to a model's only input, or to its only target: "x", "labels"...
bool frl_is_usual_name(const char *name, bool is_input);

// The array with the most usual of those names, or NULL.
const frl_array *frl_data_usual_array(const ferrule_data *data, bool is_input);

// The source's examples that are in the set. They are the set's to free.
static inline frl_rows frl_data_rows(const ferrule_data *data) {
    return data->part.bits ? data->part : frl_all_rows(ferrule_data_count(data));
}

static inline int64_t frl_data_row(const ferrule_data *data, int64_t index) {
    return frl_rows_at(&data->part, index);
}

// About what an example takes in the file that it came from, or 0 if there is none to stream.
int64_t frl_data_example_bytes(const ferrule_data *data);

// Deals `fraction` of some of a set's rows into `held`, as ferrule_data_split does. Either part may
// come out empty. Free both even if this fails.
ferrule_status frl_data_hold_back(frl_rows *kept, frl_rows *held, const ferrule_data *data,
                                  const frl_rows *rows, double fraction, uint64_t key);

static inline const frl_stretch *frl_data_stretch(const ferrule_data *data, int64_t row) {
    return &data->source->stretches.items[row];
}

// The rows of the table that a set's examples read, as a set to fit to. Free `out->part`.
ferrule_status frl_data_table_rows(ferrule_data *out, const ferrule_data *data);

// Where an example's values are: in the array, or in `staging` once they have been put there.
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
ferrule_status frl_fail_in_cell(ferrule_status status, const ferrule_data *data, int64_t line,
                                int64_t column);
ferrule_status frl_fail_in_example(ferrule_status status, const ferrule_data *data,
                                   const frl_array *array, int64_t row);

#endif
