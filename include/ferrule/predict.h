// Prediction. Each predicting thread holds its own predictor.
#ifndef FERRULE_PREDICT_H
#define FERRULE_PREDICT_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Working memory for prediction, and the weights that the model had when the predictor was made.
/// It applies the model's preprocessing, so inputs and outputs are in the data's own units. It
/// allocates only for a batch larger or longer than any before, and for a new kind of mask.
typedef struct ferrule_predictor ferrule_predictor;

/// Makes a predictor, which must be freed before its model. Options:
///   batch     The number of examples to prepare for. Default 1.
///   length    The number of steps to prepare for, masked or not, where that varies. Default: 1 if
///             `stateful`, and otherwise none.
///   stateful  If true, each run goes on from the state in which the last one ended (see below). A
///             model with a layer that cannot step is refused.
///   live      If true, each run has the weights that ferrule_model_publish last handed over, which
///             it must have done once. Any thread may make and use one while another trains.
///   pack      If true (default), weights are also kept in the form that is fastest to multiply by.
///             A model's predictors share that copy; live ones have none. No result changes.
///   trim      If false, ferrule_predictor_run_examples gives every batch the steps of the whole
///             data set, so that its outputs can be joined. Default true.
///   profile   If true, each op is timed, for ferrule_predictor_profile.
FERRULE_API ferrule_status ferrule_predictor_new(ferrule_predictor **out,
                                                 const ferrule_model *model, const char *options,
                                                 ...) FERRULE_FORMAT(3);

FERRULE_API void ferrule_predictor_free(ferrule_predictor *predictor);

/// The `ops` of the runs so far, as in a trainer's report `profile`.
FERRULE_API ferrule_status ferrule_predictor_profile(ferrule_report **out,
                                                     const ferrule_predictor *predictor);

/// Predicts with a model of one input and one output. The counts are numbers of floats, and must
/// come to the same whole number of examples. A stateful predictor takes one step of each.
FERRULE_API ferrule_status ferrule_predict(ferrule_predictor *predictor, float *output,
                                           size_t output_count, const float *input,
                                           size_t input_count);

/// Predicts from one raw row, for a model trained on a table. Cells are matched to columns by
/// `names`, or by position if that is NULL. Read the answer with the functions below. To a stateful
/// predictor, the row is the next step.
FERRULE_API ferrule_status ferrule_predict_record(ferrule_predictor *predictor,
                                                  const char *const *names,
                                                  const char *const *cells, size_t count);

/// Sets an input for the next run. The first axis of `shape` counts examples. The values are read
/// by ferrule_predictor_run. Here and below, a NULL name means the model's only input or output.
FERRULE_API ferrule_status ferrule_predictor_set_input(ferrule_predictor *predictor,
                                                       const char *name, ferrule_dtype dtype,
                                                       ferrule_shape shape, const void *values);

/// The same from a tensor or a view. It is copied, so its scope may close before the run. The room
/// for the copy is allocated only for a tensor larger than any before.
FERRULE_API ferrule_status ferrule_predictor_set_input_tensor(ferrule_predictor *predictor,
                                                              const char *name,
                                                              ferrule_tensor tensor);

/// Sets an input to `count` sequences packed end to end. The first axis of `shape` counts all their
/// steps. Sequence i is those from starts[i] up to starts[i + 1], so there are `count` + 1 starts,
/// from 0 to that total. Outputs that follow those steps are then packed too.
FERRULE_API ferrule_status ferrule_predictor_set_packed_input(ferrule_predictor *predictor,
                                                              const char *name, ferrule_dtype dtype,
                                                              ferrule_shape shape,
                                                              const void *values,
                                                              const int64_t *starts, size_t count);

/// Masks an input that has just been set: 0 marks padding, which may hold anything, and 1 is real.
/// `shape` is [batch], [batch, time], or more of the input's axes but not its channels; an axis of
/// size 1 stands for all. The mask is read by the next run, and holds for that one alone.
FERRULE_API ferrule_status ferrule_predictor_set_mask(ferrule_predictor *predictor,
                                                      const char *name, ferrule_dtype dtype,
                                                      ferrule_shape shape, const void *values);

/// The same for padding at the end: each of `count` examples has so many real steps, perhaps 0.
FERRULE_API ferrule_status ferrule_predictor_set_lengths(ferrule_predictor *predictor,
                                                         const char *name, const int64_t *lengths,
                                                         size_t count);

/// Predicts from the inputs set since the last run.
FERRULE_API ferrule_status ferrule_predictor_run(ferrule_predictor *predictor);

/// Checks a data set for ferrule_predictor_run_examples. It must outlive the predictor, or last
/// until another takes its place; NULL gives none.
FERRULE_API ferrule_status ferrule_predictor_set_data(ferrule_predictor *predictor,
                                                      const ferrule_data *data);

/// Predicts `count` of that data set's examples, from number `first` on. Where the number of steps
/// varies, the outputs leave off the padding that all these examples end in, unless `trim` is
/// false.
FERRULE_API ferrule_status ferrule_predictor_run_examples(ferrule_predictor *predictor,
                                                          int64_t first, int64_t count);

/// The shape of an output of the latest prediction.
FERRULE_API ferrule_status ferrule_predictor_output_shape(ferrule_shape *out,
                                                          const ferrule_predictor *predictor,
                                                          const char *name);

/// Copies an output of the latest prediction as `count` values of a floating-point `dtype`; `count`
/// must be its size. A classifier's output is its probabilities, and padding is zero.
FERRULE_API ferrule_status ferrule_predictor_get_output(void *values,
                                                        const ferrule_predictor *predictor,
                                                        const char *name, ferrule_dtype dtype,
                                                        size_t count);

/// The same into a tensor that it makes in `memory`, as ferrule_tensor_new does.
FERRULE_API ferrule_status ferrule_predictor_get_output_tensor(ferrule_tensor *out,
                                                               const ferrule_predictor *predictor,
                                                               const char *name,
                                                               ferrule_dtype dtype,
                                                               ferrule_memory *memory);

/// Writes 1 for each real position of an output, and 0 for padding. `count` must be the output's
/// size less its channels, such as batch times steps.
FERRULE_API ferrule_status ferrule_predictor_get_mask(uint8_t *mask,
                                                      const ferrule_predictor *predictor,
                                                      const char *name, size_t count);

/// Writes the `count + 1` offsets of a packed output's `count` sequences. They differ from the
/// input's if a layer, such as pooling, changes the lengths.
FERRULE_API ferrule_status ferrule_predictor_get_starts(int64_t *starts,
                                                        const ferrule_predictor *predictor,
                                                        const char *name, size_t count);

/// The likeliest class of one example of the latest prediction, or -1 if the output is not one
/// class an example, or is masked or not finite. In a packed output, `example` counts steps.
FERRULE_API int64_t ferrule_predictor_class(const ferrule_predictor *predictor, const char *name,
                                            int64_t example);

/// The name that a class had in the training table, or NULL if it has none. The model owns it.
FERRULE_API const char *ferrule_model_class_name(const ferrule_model *model, const char *output,
                                                 int64_t index);

/// Cuts UTF-8 text into the tokens of a model that was trained on text, and gives their `count`.
/// With NULL for `tokens` it only counts. Token 0 stands for any that the model does not know.
FERRULE_API ferrule_status ferrule_model_tokenize(int32_t *tokens, size_t *count,
                                                  const ferrule_model *model, const char *text,
                                                  size_t capacity);

/// The text of a token, or NULL if there is none of that number. The model owns it.
FERRULE_API const char *ferrule_model_token(const ferrule_model *model, int64_t token);

// Stepping. A stateful predictor takes any number of steps at a time, and gives what one pass over
// all of them would. An input without its time axis, [batch, channels], is one step, and the
// outputs then lack that axis too. Each example of the batch is a row of the state; one that is
// masked waits. A run that fails changes no state, and one that would make it NaN or infinite
// fails.
//
// There are `batch` rows at first. The first run may have another number, as may the first after
// all the state is reset; any other change in the number is an error.

#define FERRULE_ALL_ROWS (-1)

/// The name of state `index`, such as "lstm_1.cell", or NULL past the last. `shape`, unless NULL,
/// receives that of all its rows.
FERRULE_API const char *ferrule_predictor_state(const ferrule_predictor *predictor, size_t index,
                                                ferrule_shape *shape);

/// Copies one row of a state, or all, as `count` values of a floating-point `dtype`.
FERRULE_API ferrule_status ferrule_predictor_get_state(void *values,
                                                       const ferrule_predictor *predictor,
                                                       const char *name, int64_t row,
                                                       ferrule_dtype dtype, size_t count);

/// Replaces one row of a state, or all, and so settles the number of rows as a run does.
FERRULE_API ferrule_status ferrule_predictor_set_state(ferrule_predictor *predictor,
                                                       const char *name, int64_t row,
                                                       ferrule_dtype dtype, size_t count,
                                                       const void *values);

/// Starts one row of a state anew, or all; here a NULL name means every state. It reads as zeros. A
/// layer that has an initial state takes it in the next run.
FERRULE_API ferrule_status ferrule_predictor_reset(ferrule_predictor *predictor, const char *name,
                                                   int64_t row);

/// An object that a `yolo2_output` has found. Its edges are in cells of the grid.
typedef struct {
    double left, top, right, bottom;
    double confidence;  ///< That it is an object.
    double probability; ///< That the object is of class `label`.
    int64_t label;
} ferrule_box;

/// Decodes a `yolo2_output`'s prediction for one image, whose `shape` has no batch axis. Writes up
/// to `capacity` boxes, the most confident first, and sets `*count`. Options: `boxes`, the number
/// of the layer's priors (required); `threshold` (0.5), the least confidence; `overlap` (0.4), the
/// most intersection over union with a kept box of the same class; `channels_first` (false).
FERRULE_API ferrule_status ferrule_find_boxes(ferrule_box *boxes, size_t *count, size_t capacity,
                                              ferrule_shape shape, const float *prediction,
                                              const char *options, ...) FERRULE_FORMAT(6);

#ifdef __cplusplus
}
#endif

#endif
