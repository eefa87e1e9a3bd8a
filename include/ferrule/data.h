// Data sets: named arrays, or a table of raw cells. To read one from a file, see io.h.
#ifndef FERRULE_DATA_H
#define FERRULE_DATA_H

#include <ferrule/core.h>
#include <ferrule/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Examples to train on, evaluate or predict. Once filled, threads may read one together.
typedef struct ferrule_data ferrule_data;

/// Makes an empty set of arrays.
FERRULE_API ferrule_status ferrule_data_new(ferrule_data **out, ferrule_context *context);

/// Adds an array whose first axis counts the examples. Name it after the input or output that it
/// feeds; with one of each, "x" and "y" will do. The values are not copied, so they must outlive
/// the data set and its splits.
///
/// Padding may hold anything. It is marked by further arrays, of any type:
///   NAME_lengths  The real steps that each example of NAME starts with.
///   lengths       The same, for every input that is a sequence.
///   NAME_mask     1 for what is real and 0 for padding, for each example, step or cell or, for a
///                 target, each value. An axis of size 1 after the first is repeated.
/// A target that has an input's steps, and no lengths of its own, also has that input's padding.
///
/// NAME_weight multiplies the loss of each example, step or cell of the target NAME, and
/// sample_weight that of every target with no weights of its own.
FERRULE_API ferrule_status ferrule_data_add_array(ferrule_data *data, const char *name,
                                                  ferrule_dtype dtype, ferrule_shape shape,
                                                  const void *values);

/// As ferrule_data_add_array, for a tensor or a view. It is copied, so its scope may then close.
FERRULE_API ferrule_status ferrule_data_add_tensor(ferrule_data *data, const char *name,
                                                   ferrule_tensor tensor);

/// As ferrule_data_add_array, for `count` sequences packed end to end. The first axis of `shape`
/// counts frames, and sequence i is those from starts[i] up to starts[i + 1]. The `count` + 1
/// starts are copied.
FERRULE_API ferrule_status ferrule_data_add_sequences(ferrule_data *data, const char *name,
                                                      ferrule_dtype dtype, ferrule_shape shape,
                                                      const void *frames, const int64_t *starts,
                                                      size_t count);

/// Writes the values of example `index` to `example` and returns true, or returns false to fail the
/// call that needed them. Examples are asked for in any order and more than once, on that call's
/// thread.
typedef bool ferrule_example_function(void *user, int64_t index, void *example);

/// As ferrule_data_add_array, for values that `read` produces when they are needed.
FERRULE_API ferrule_status ferrule_data_add_callback(ferrule_data *data, const char *name,
                                                     ferrule_dtype dtype, ferrule_shape shape,
                                                     ferrule_example_function *read, void *user);

/// Makes an empty table with the given column names. Columns in options are names, or numbers from
/// 1, and lists of them are quoted: ignore="id,comment". Options:
///   target       The column to predict. Default: a trained model's own, or else the last.
///   ignore       Columns to leave out.
///   categorical  Columns that hold categories, though they look like numbers.
///   missing      Further values that stand for a missing one, such as -200.
///   weight       The column that multiplies the loss of each row.
///   route        The columns that each of a model's inputs takes: route="user=id,rest=age,town".
///                Default: that of its name, or else all the others. To a layer that takes indices
///                they are identifiers, and one that training did not see gets a learned fallback.
///   hiding       In about how many of its rows each identifier is hidden in an epoch, so that the
///                fallback is learnt. Default 0.5.
FERRULE_API ferrule_status ferrule_data_new_table(ferrule_data **out, ferrule_context *context,
                                                  const char *const *names, size_t count,
                                                  const char *options, ...) FERRULE_FORMAT(5);

/// Copies one row into a table: a UTF-8 cell for each column. NULL, "", "NA" and "?" are missing.
FERRULE_API ferrule_status ferrule_data_add_record(ferrule_data *data, const char *const *cells);

/// Holds out `fraction` of the examples, chosen by `seed`. Both parts share the storage of `data`,
/// which may be freed first but can no longer be added to. Of a text, or of windows over a series,
/// it is the end that is held out, and windows that share a target with that are in neither part.
FERRULE_API ferrule_status ferrule_data_split(ferrule_data **kept, ferrule_data **held_out,
                                              const ferrule_data *data, double fraction,
                                              int64_t seed);

/// The number of examples.
FERRULE_API int64_t ferrule_data_count(const ferrule_data *data);

/// Copies example `index` of an array, in its own type; `size_bytes` must be its size. Images are
/// the bytes "x" of [height, width, channels], and their classes the int32 "y".
FERRULE_API ferrule_status ferrule_data_get_example(void *values, const ferrule_data *data,
                                                    const char *name, int64_t index,
                                                    size_t size_bytes);

/// Reports how the data was understood: a table's dialect, each column's kind and missing values,
/// the balance of the classes, and the columns that look like identifiers or give the target away.
/// docs/data.md lists the keys. Options:
///   sample  The most examples to look at. Default: all.
FERRULE_API ferrule_status ferrule_data_inspect(ferrule_report **out, const ferrule_data *data,
                                                const char *options, ...) FERRULE_FORMAT(3);

FERRULE_API void ferrule_data_free(ferrule_data *data);

#ifdef __cplusplus
}
#endif

#endif
