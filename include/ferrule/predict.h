// Prediction. Each predicting thread holds its own predictor.
#ifndef FERRULE_PREDICT_H
#define FERRULE_PREDICT_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Working memory for prediction, and the weights that the model had when the predictor was made.
/// It applies the model's preprocessing, so inputs and outputs are in the data's own units. It
/// allocates only for a batch larger than any before.
typedef struct ferrule_predictor ferrule_predictor;

/// Makes a predictor, which must be freed before its model. Options:
///   batch  The number of examples to prepare for. Default 1.
FERRULE_API ferrule_status ferrule_predictor_new(ferrule_predictor **out,
                                                 const ferrule_model *model, const char *options,
                                                 ...) FERRULE_FORMAT(3);

FERRULE_API void ferrule_predictor_free(ferrule_predictor *predictor);

/// Predicts with a model of one input and one output. The counts are numbers of floats, and must
/// come to the same whole number of examples.
FERRULE_API ferrule_status ferrule_predict(ferrule_predictor *predictor, float *output,
                                           size_t output_count, const float *input,
                                           size_t input_count);

/// Predicts from one raw row, for a model trained on a table. Cells are matched to columns by
/// `names`, or by position if that is NULL. Read the answer with the functions below.
FERRULE_API ferrule_status ferrule_predict_record(ferrule_predictor *predictor,
                                                  const char *const *names,
                                                  const char *const *cells, size_t count);

/// Sets an input for the next run. The first axis of `shape` counts examples. The values are read
/// by ferrule_predictor_run. Here and below, a NULL name means the model's only input or output.
FERRULE_API ferrule_status ferrule_predictor_set_input(ferrule_predictor *predictor,
                                                       const char *name, ferrule_dtype dtype,
                                                       ferrule_shape shape, const void *values);

/// Predicts from the inputs set since the last run.
FERRULE_API ferrule_status ferrule_predictor_run(ferrule_predictor *predictor);

/// The shape of an output of the latest prediction.
FERRULE_API ferrule_status ferrule_predictor_output_shape(ferrule_shape *out,
                                                          const ferrule_predictor *predictor,
                                                          const char *name);

/// Copies an output of the latest prediction as `count` values of a floating-point `dtype`; `count`
/// must be its size. A classifier's output is its probabilities.
FERRULE_API ferrule_status ferrule_predictor_get_output(void *values,
                                                        const ferrule_predictor *predictor,
                                                        const char *name, ferrule_dtype dtype,
                                                        size_t count);

/// The likeliest class of one example of the latest prediction, or -1 if the output is not one
/// class an example, or is not finite.
FERRULE_API int64_t ferrule_predictor_class(const ferrule_predictor *predictor, const char *name,
                                            int64_t example);

/// The name that a class had in the training table, or NULL if it has none. The model owns it.
FERRULE_API const char *ferrule_model_class_name(const ferrule_model *model, const char *output,
                                                 int64_t index);

#ifdef __cplusplus
}
#endif

#endif
