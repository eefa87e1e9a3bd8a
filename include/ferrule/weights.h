// A model's weights as a whole: viewing, copying, blending, comparing and publishing them.
#ifndef FERRULE_WEIGHTS_H
#define FERRULE_WEIGHTS_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A view of a tensor, for reading until the model next changes. A NULL name gives all the
/// parameters as one vector, in the order of ferrule_model_tensor and without the statistics.
FERRULE_API ferrule_status ferrule_model_view(ferrule_tensor *out, const ferrule_model *model,
                                              const char *name);

/// The same for writing. Use the model for nothing else until ferrule_model_end_edit, which fails,
/// naming the tensor, if what was written is not finite.
FERRULE_API ferrule_status ferrule_model_begin_edit(ferrule_tensor *out, ferrule_model *model,
                                                    const char *name);
FERRULE_API ferrule_status ferrule_model_end_edit(ferrule_model *model);

/// Makes a model that is as this one would be if saved and loaded, with its training state.
FERRULE_API ferrule_status ferrule_model_clone(ferrule_model **out, const ferrule_model *model);

/// Moves every tensor of `to`, and its fitted scaling, `share` of the way to that of `from`. A
/// share of 1 copies them exactly. The two must have the same tensors, and the same columns and
/// classes.
FERRULE_API ferrule_status ferrule_model_blend(ferrule_model *to, const ferrule_model *from,
                                               double share);

/// Compares tensors of the same name. Reports `max_difference`; `tensors`, with the `name`,
/// `max_difference` and `relative_difference` of each; and lists of the names that are
/// `only_in_first`, `only_in_second` and `of_other_shape`, which `unmatched` counts.
FERRULE_API ferrule_status ferrule_model_compare(ferrule_report **out, const ferrule_model *first,
                                                 const ferrule_model *second);

/// Hands a copy of the weights and the fitted scaling to the model's predictors that have the
/// option `live`. Each takes it up at the start of its next run, without waiting or allocating, and
/// keeps its state. The model must have been adapted. Call this from the thread that trains.
FERRULE_API ferrule_status ferrule_model_publish(ferrule_model *model);

#ifdef __cplusplus
}
#endif

#endif
