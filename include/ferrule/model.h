// Describing, loading, inspecting and saving models.
#ifndef FERRULE_MODEL_H
#define FERRULE_MODEL_H

#include <ferrule/core.h>
#include <ferrule/data.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A description, its weights, the fitted preprocessing and the position in training. Threads may
/// share a model through the functions that take it as const, while nothing changes it.
typedef struct ferrule_model ferrule_model;

/// Describes a network call by call. A builder keeps its first error and ignores later calls, so
/// checking ferrule_model_build covers them all.
typedef struct ferrule_builder ferrule_builder;

/// An input or a layer within one builder.
typedef struct ferrule_node {
    int32_t id;
} ferrule_node;

/// Returns NULL if memory runs out; that too is reported by ferrule_model_build.
FERRULE_API ferrule_builder *ferrule_builder_new(ferrule_context *context);
FERRULE_API void ferrule_builder_free(ferrule_builder *builder);

/// Adds an input. `shape` is that of one example; FERRULE_SHAPE_FROM_DATA leaves it to the data.
FERRULE_API ferrule_node ferrule_input(ferrule_builder *builder, const char *name,
                                       ferrule_shape shape);
#define FERRULE_SHAPE_FROM_DATA FERRULE_SHAPE(0)

/// Adds a layer. Types and options are those of a JSON description, `name` included.
FERRULE_API ferrule_node ferrule_layer(ferrule_builder *builder, const char *type,
                                       ferrule_node input, const char *options, ...)
    FERRULE_FORMAT(4);

/// Adds a layer that takes several inputs, such as `add` or `concat`.
FERRULE_API ferrule_node ferrule_join(ferrule_builder *builder, const char *type,
                                      const ferrule_node *inputs, size_t count, const char *options,
                                      ...) FERRULE_FORMAT(5);

/// Makes a model with fresh weights. The builder may be freed afterwards. Options:
///   seed         Seeds the weights, the order of examples and dropout. Default 0.
///   dtype        `float32` (default) or `float64`; or `float16` or `bfloat16`, which round the
///                parameters to 16 bits, and save them so, but compute and train in float32.
///   standardize  Whether to standardise each channel of arrays, as a table's numbers always are.
FERRULE_API ferrule_status ferrule_model_build(ferrule_model **out, const ferrule_builder *builder,
                                               const char *options, ...) FERRULE_FORMAT(3);

/// Makes a model that suits `data`, set to stop training when held-back rows stop improving, and
/// logs what it chose. Takes the options of ferrule_model_build, and:
///   task  `auto` (default), `classify` or `regress`.
FERRULE_API ferrule_status ferrule_model_choose(ferrule_model **out, ferrule_context *context,
                                                const ferrule_data *data, const char *options, ...)
    FERRULE_FORMAT(4);

/// Opens a saved model or a JSON description, told apart by content. Takes the options of
/// ferrule_model_build; `dtype` converts a saved model's weights.
FERRULE_API ferrule_status ferrule_model_load(ferrule_model **out, ferrule_context *context,
                                              const char *path, const char *options, ...)
    FERRULE_FORMAT(4);

/// As ferrule_model_load, but the weights stay in the system's cache of the file, which processes
/// share, until training or an edit needs a copy. Weights that must be converted are copied at
/// once. While the model lives, the file may be deleted or renamed over, as saving does, but must
/// not be written in place, as `cp` does.
FERRULE_API ferrule_status ferrule_model_map(ferrule_model **out, ferrule_context *context,
                                             const char *path, const char *options, ...)
    FERRULE_FORMAT(4);

/// As ferrule_model_load, from bytes at any alignment, which may be freed once it returns.
FERRULE_API ferrule_status ferrule_model_load_memory(ferrule_model **out, ferrule_context *context,
                                                     const void *bytes, size_t size_bytes,
                                                     const char *options, ...) FERRULE_FORMAT(5);

/// Writes a safetensors file. `path` holds its old contents or the whole new ones at every moment.
FERRULE_API ferrule_status ferrule_model_save(const ferrule_model *model, const char *path);

/// Writes the same bytes to `buffer`, and their number to `*size_bytes`. A NULL buffer asks for the
/// size alone; one that is too small is an error, with `*size_bytes` still set.
FERRULE_API ferrule_status ferrule_model_save_memory(size_t *size_bytes, const ferrule_model *model,
                                                     void *buffer, size_t capacity_bytes);

/// Drops the optimizer's state, the position in training and any float32 master weights, so that
/// the model saves as a smaller file. It predicts as before, but cannot resume. It must have no
/// trainer.
FERRULE_API ferrule_status ferrule_model_drop_training_state(ferrule_model *model);

FERRULE_API void ferrule_model_free(ferrule_model *model);

/// Fits the preprocessing to `data`, and settles what the description left to the data. Training
/// does this by itself. A model is adapted once: later calls change nothing.
FERRULE_API ferrule_status ferrule_model_adapt(ferrule_model *model, const ferrule_data *data);

/// Reports the model's JSON description, with every option of its layers spelt out.
FERRULE_API ferrule_status ferrule_model_describe(ferrule_report **out, const ferrule_model *model);

/// The name of tensor `index`, such as "hidden.weight", or NULL past the last. Tensors are the
/// parameters and running statistics, in layer order. `shape`, unless NULL, receives the shape.
FERRULE_API const char *ferrule_model_tensor(const ferrule_model *model, size_t index,
                                             ferrule_shape *shape);

/// Copies a tensor out as `count` values of a floating-point `dtype`; `count` must be its size.
FERRULE_API ferrule_status ferrule_model_get_tensor(void *values, const ferrule_model *model,
                                                    const char *name, ferrule_dtype dtype,
                                                    size_t count);

/// Replaces a tensor's values. Predictors that already exist keep the weights that they had.
FERRULE_API ferrule_status ferrule_model_set_tensor(ferrule_model *model, const char *name,
                                                    ferrule_dtype dtype, size_t count,
                                                    const void *values);

/// Reports `layers`: each type's `type`, `summary` and `options`. A NULL `type` lists them all.
FERRULE_API ferrule_status ferrule_layer_types(ferrule_report **out, ferrule_context *context,
                                               const char *type);

#ifdef __cplusplus
}
#endif

#endif
