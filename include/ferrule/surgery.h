// Changing the layers of a trained model, for fine-tuning.
#ifndef FERRULE_SURGERY_H
#define FERRULE_SURGERY_H

#include <ferrule/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A builder that starts with a model's inputs, layers and options. What is built from it has that
/// model's preprocessing, and each of its tensors that still has the same name and shape, but not
/// its training state. The model may be freed at once. Returns NULL if memory runs out.
FERRULE_API ferrule_builder *ferrule_builder_from_model(const ferrule_model *model);

// As other calls on a builder, these keep a failure for ferrule_model_build. Those that drop or
// insert a layer renumber the nodes, so find again any that you hold.

FERRULE_API ferrule_node ferrule_builder_find(ferrule_builder *builder, const char *name);

/// Drops all but this layer and what it depends on.
FERRULE_API ferrule_node ferrule_builder_cut(ferrule_builder *builder, const char *name);

/// Feeds this layer from a new input, which it returns, and drops what no output then depends on.
FERRULE_API ferrule_node ferrule_builder_start_at(ferrule_builder *builder, const char *name,
                                                  const char *input, ferrule_shape shape);

/// Changes some of a layer's options, such as "units=20" or "train.frozen=true".
FERRULE_API ferrule_node ferrule_builder_change(ferrule_builder *builder, const char *name,
                                                const char *options, ...) FERRULE_FORMAT(3);

/// Puts a fresh layer in this one's place, with its name and its inputs.
FERRULE_API ferrule_node ferrule_builder_replace(ferrule_builder *builder, const char *name,
                                                 const char *type, const char *options, ...)
    FERRULE_FORMAT(4);

/// Puts a layer between an input or layer and all that read it.
FERRULE_API ferrule_node ferrule_builder_insert(ferrule_builder *builder, const char *after,
                                                const char *type, const char *options, ...)
    FERRULE_FORMAT(4);

/// Makes a model whose `output` layer is new and suits `data`, and logs that; or sets `*out` to
/// NULL if the old one will do. A class that both have by name keeps its weights. Options:
///   when  `different` (default): if the data's classes are not just those of a trained classifier.
///         `unknown`: only if it has one that the model lacks. `always`.
FERRULE_API ferrule_status ferrule_model_renew_head(ferrule_model **out, const ferrule_model *model,
                                                    const ferrule_data *data, const char *options,
                                                    ...) FERRULE_FORMAT(4);

#ifdef __cplusplus
}
#endif

#endif
