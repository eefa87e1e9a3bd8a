// Lists a model's layers, and those within them, in the order in which Keras stores their weights.
#include "io/keras/keras.h"

#include "io/translate/builder.h"

enum { MOST_DEPTH = 32, MOST_LAYERS = 4 * FRL_MOST_ENTRIES };

// Early releases of Keras 2 wrote a Sequential's config as the bare list.
static json_t *layers_of(const frl_keras_layer *layer) {
    bool is_sequential = frl_is(layer->class_name, "Sequential");
    if (is_sequential && json_is_array(layer->config)) return layer->config;
    json_t *layers = frl_member(layer->config, "layers");
    return json_is_array(layers) && (is_sequential || frl_member(layer->config, "output_layers"))
               ? layers
               : NULL;
}

// An .h5 file names no modules. There, only operations and these few lack the option "trainable".
static bool is_operation(const frl_keras_layer *layer) {
    json_t *module = frl_member(layer->json, "module");
    if (module) return strstr(frl_text_of(module), "keras.src.ops") != NULL;
    return !frl_member(layer->config, "trainable") && !frl_is(layer->class_name, "InputLayer") &&
           !strstr(layer->class_name, "Dropout");
}

static int64_t find_original(const frl_keras *keras, int64_t index) {
    const frl_keras_layer *layer = &keras->layers[index], *parent = &keras->layers[layer->parent];
    if (index && parent->original != layer->parent) {
        int64_t twin = parent->original + index - layer->parent;
        if (twin < layer->parent && frl_is(keras->layers[twin].name, layer->name))
            return keras->layers[twin].original;
    }
    json_t *id = frl_member(layer->json, "shared_object_id");
    for (int64_t i = 0; id && i < index; i++)
        if (json_equal(frl_member(keras->layers[i].json, "shared_object_id"), id) &&
            frl_is(keras->layers[i].class_name, layer->class_name))
            return keras->layers[i].original;
    return index;
}

// Keras 3 goes by each layer's own flag in training, and Keras 2 by those of its models too.
static void note_freezing(const frl_keras *keras, frl_keras_layer *layer) {
    const frl_keras_layer *parent = &keras->layers[layer->parent], *outer = layer;
    bool is_off = !frl_flag_or(frl_member(layer->config, "trainable"), true);
    while (outer->parent) outer = &keras->layers[outer->parent];
    bool is_old = keras->source.major == 2;
    layer->is_frozen = is_off || (is_old && parent->is_frozen);
    layer->is_listed_as_frozen = is_off || (!is_old && outer->is_frozen);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`.
static ferrule_status list(frl_keras *keras, json_t *json, int64_t parent, int depth) {
    int64_t index = keras->layer_count;
    if (depth > MOST_DEPTH || index == MOST_LAYERS)
        return frl_fail(FERRULE_E_FORMAT, "it has over %d layers, or models nested over %d deep",
                        MOST_LAYERS, MOST_DEPTH);
    ferrule_status status = frl_reserve(keras->to.import->context, &keras->layers,
                                        &keras->layer_capacity, index + 1, sizeof *keras->layers);
    if (status) return status;
    frl_keras_layer *layer = &keras->layers[keras->layer_count++];
    json_t *config = frl_member(json, "config"), *name = frl_member(json, "name");
    *layer = (frl_keras_layer){json, config, frl_text_of(name ? name : frl_member(config, "name")),
                               frl_text_of(frl_member(json, "class_name")), parent};
    if (!*layer->class_name || !config)
        return frl_fail(FERRULE_E_FORMAT,
                        "layer '%.100s' has no \"class_name\" or no \"config\", which is not a "
                        "form of Keras %s that is known",
                        layer->name, keras->source.version);
    if (!*layer->name) layer->name = layer->class_name;
    json_t *layers =
        frl_has_builder(&keras->to, layer->class_name) && index ? NULL : layers_of(layer);
    layer->is_model = layers != NULL;
    layer->is_operation = keras->source.major > 2 && !layers && is_operation(layer);
    layer->original = find_original(keras, index);
    note_freezing(keras, layer);
    if (frl_is(layer->class_name, "TimeDistributed"))
        status = list(keras, frl_member(config, "layer"), index, depth + 1);
    for (size_t i = 0; i < json_array_size(layers) && !status; i++)
        status = list(keras, json_array_get(layers, i), index, depth + 1);
    keras->layers[index].end = keras->layer_count;
    return status;
}

ferrule_status frl_keras_list_layers(frl_keras *keras) {
    ferrule_status status = list(keras, keras->source.model, 0, 0);
    if (status || keras->layers->is_model) return status;
    return frl_fail(FERRULE_E_FORMAT,
                    "it is a '%.100s', whose layers only its Python code connects; build it with "
                    "Sequential or the functional API, or export it to ONNX",
                    keras->layers->class_name);
}
