// Writing a description as JSON.
#include "model/description.h"

#include "layer/expression/layer.h"

json_t *frl_shape_to_json(const ferrule_shape *shape) {
    json_t *list = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        frl_json_append(&list, shape->sizes[axis] == FERRULE_FREE
                                   ? json_null()
                                   : json_integer(shape->sizes[axis]));
    return list;
}

static void add_training(json_t **layer, const frl_entry *entry) {
    static const frl_field bias[] = {{FRL_FIELD(frl_entry, bias_initializer), FRL_INITIALIZER},
                                     {0}};
    if (entry->bias_initializer.kind) frl_json_set_fields(layer, bias, entry);
    if (!entry->train) return;
    json_t *train = json_object();
    frl_json_set_options(&train, entry->train);
    frl_json_set(layer, "train", train);
}

static json_t *layer_to_json(const frl_description *description, const frl_entry *entry) {
    json_t *inputs = json_array();
    for (int i = 0; i < entry->input_count; i++)
        frl_json_append(&inputs, json_string(description->entries[entry->inputs[i]].name));
    json_t *layer =
        json_pack("{ss ss so}", "type", entry->type->name, "name", entry->name, "inputs", inputs);
    const frl_entry *owner = &description->entries[entry->owner];
    if (owner != entry) frl_json_set(&layer, "weights_of", json_string(owner->name));
    add_training(&layer, entry);
    if (frl_is_expression(entry->type)) {
        frl_expression_config_write(&layer, entry->type, entry->config);
        return layer;
    }
    frl_json_set_fields(&layer, entry->type->fields, entry->config);
    if (frl_entry_wrapped(entry))
        frl_json_set_fields(&layer, frl_entry_wrapped(entry)->fields,
                            frl_wrapped_config(entry->config, entry->type->config_size));
    return layer;
}

json_t *frl_description_to_json(const frl_description *description) {
    json_t *inputs = json_object(), *layers = json_array(), *train = json_object();
    for (int64_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        if (entry->type) {
            frl_json_append(&layers, layer_to_json(description, entry));
        } else {
            frl_json_set(&inputs, entry->name,
                         entry->shape.rank ? frl_shape_to_json(&entry->shape) : json_null());
        }
    }
    frl_json_set_options(&train, frl_text_string(&description->train));
    json_t *object = json_pack("{so so so}", "inputs", inputs, "layers", layers, "train", train);
    frl_json_set_fields(&object, frl_model_fields, &description->options);
    json_object_del(object, "initializer"); // The layers have taken these over.
    json_object_del(object, "bias_initializer");
    if (!description->data.length) return object;
    json_t *data = json_object();
    frl_json_set_options(&data, description->data.chars);
    frl_json_set(&object, "data", data);
    return object;
}
