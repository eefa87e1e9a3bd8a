// The whole model: its inputs, its outputs and its type.
#include "io/keras/call.h"

#include "base/number.h"

// The shape that a layer, or the first one within it, says that it takes.
static json_t *find_input_shape(const frl_keras *keras, int64_t index) {
    for (int64_t i = index; i < keras->layers[index].end; i++) {
        const frl_keras_layer *layer = &keras->layers[i];
        json_t *shapes[] = {frl_member(layer->config, "batch_shape"),
                            frl_member(layer->config, "batch_input_shape"),
                            frl_member(layer->config, "build_input_shape"),
                            frl_member(frl_member(layer->json, "build_config"), "input_shape")};
        for (size_t j = 0; j < FRL_COUNT(shapes); j++)
            if (json_is_array(shapes[j])) return shapes[j];
        if (!layer->is_model) break;
    }
    return NULL;
}

static void add_input(frl_keras_call *call, const char *name, int64_t layer) {
    frl_keras *keras = call->keras;
    json_t *sizes = find_input_shape(keras, layer), *config = keras->layers[layer].config;
    ferrule_shape shape = {0};
    for (size_t i = 1; i < json_array_size(sizes) && shape.rank < FERRULE_MAX_RANK; i++)
        shape.sizes[shape.rank++] = frl_integer_or(json_array_get(sizes, i), FERRULE_FREE);
    if (json_array_size(sizes) == 1) frl_lack(call->to, "an input of shape () ('%s')", name);
    if (frl_is(frl_text_of(frl_member(config, "dtype")), "string") ||
        json_is_true(frl_member(config, "ragged")))
        frl_lack(call->to, "an input of text, or a ragged one ('%s')", name);
    call->to->description.options.raw_bytes |=
        frl_is(frl_text_of(frl_member(config, "dtype")), "uint8");
    keras->batch = frl_integer_or(json_array_get(sizes, 0), keras->batch);
    if (call->count < FRL_MOST_LAYER_INPUTS)
        call->in[call->count++].flow = frl_translate_input(call->to, name, shape);
}

static void add_inputs(frl_keras_call *call) {
    const frl_keras *keras = call->keras;
    if (frl_is(keras->layers->class_name, "Sequential")) {
        char name[2 * FRL_NAME_SIZE];
        bool is_named = frl_is(keras->layers[1].class_name, "InputLayer");
        frl_format(name, sizeof name, "%s%s", keras->layers[1].name, is_named ? "" : "_input");
        add_input(call, name, 0);
        return;
    }
    json_t *given = frl_member(keras->layers->config, "input_layers");
    json_t *inputs = frl_keras_references(call->to, given);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *reference = json_array_get(inputs, i);
        int64_t layer = 1;
        while (layer < keras->layer_count &&
               !frl_is(keras->layers[layer].name, frl_text_of(json_array_get(reference, 0))))
            layer = keras->layers[layer].end;
        if (layer < keras->layer_count) add_input(call, frl_keras_name_of(given, reference), layer);
    }
    json_decref(inputs);
}

// The list ends with one that has no name.
static void list_outputs(frl_keras_output *outputs, frl_keras *keras) {
    if (frl_is(keras->layers->class_name, "Sequential")) {
        for (int64_t i = 1; i < keras->layer_count; i = keras->layers[i].end)
            outputs->name = keras->layers[i].name;
        frl_keras_find_loss(outputs, keras, 0, outputs->name);
        return;
    }
    json_t *given = frl_member(keras->layers->config, "output_layers");
    json_t *list = frl_keras_references(&keras->to, given);
    for (size_t i = 0; i < json_array_size(list) && i < FRL_KERAS_MOST_OUTPUTS; i++) {
        json_t *reference = json_array_get(list, i);
        outputs[i] = (frl_keras_output){frl_keras_name_of(given, reference), reference};
        frl_keras_find_loss(&outputs[i], keras, i, frl_text_of(json_array_get(reference, 0)));
    }
    json_decref(list);
}

static void add_outputs(frl_keras_call *call, frl_keras_output *outputs) {
    frl_translation *to = call->to;
    int32_t entries[FRL_KERAS_MOST_OUTPUTS] = {0};
    const char *names[FRL_KERAS_MOST_OUTPUTS] = {0};
    if (call->out_count == 0) frl_refuse(to, "it has no outputs");
    for (int i = 0; i < call->out_count; i++) {
        names[i] = outputs[i].name ? outputs[i].name : "output";
        frl_format(to->name, sizeof to->name, "%s", names[i]);
        if (call->out[i].is_condition) frl_lack(to, "an output that is a comparison");
        entries[i] = frl_keras_add_loss(call->keras, &outputs[i], call->out[i]).entry;
    }
    frl_translation_finish(to, entries, names, call->out_count);
}

// A policy's name, such as "mixed_float16".
static const char *type_of(const frl_keras_layer *layer) {
    json_t *dtype = frl_member(layer->config, "dtype");
    return frl_text_of(json_is_object(dtype) ? frl_member(frl_member(dtype, "config"), "name")
                                             : dtype);
}

static void choose_type(frl_keras *keras) {
    bool has_half = false, has_double = false;
    for (const frl_keras_layer *layer = keras->layers; layer < keras->layers + keras->layer_count;
         layer++) {
        if (layer->is_operation || frl_is(layer->class_name, "InputLayer")) continue;
        json_t *policy = frl_member(frl_member(layer->config, "dtype"), "config");
        if (frl_member(policy, "mode") || frl_member(policy, "policy_map") ||
            strstr(type_of(layer), "_from_"))
            frl_lack(&keras->to, "quantized weights");
        has_half |= strstr(type_of(layer), "float16") != NULL;
        has_double |= frl_is(type_of(layer), "float64");
    }
    if (has_double) keras->to.description.options.stored_dtype = FERRULE_FLOAT64;
    if (has_half)
        frl_log(keras->to.import->context, FERRULE_LOG_NOTE,
                "Keras computed this model in 16 bits; here it runs in 32, without that rounding");
}

void frl_keras_translate(frl_keras *keras) {
    frl_keras_output outputs[FRL_KERAS_MOST_OUTPUTS + 1] = {0};
    if (keras->layer_count == 1) frl_refuse(&keras->to, "it has no layers");
    frl_keras_call *call = keras->to.status ? NULL : frl_keras_call_new(keras);
    if (!call) return;
    choose_type(keras);
    add_inputs(call);
    list_outputs(outputs, keras);
    frl_keras_call_model(call, 0, outputs);
    add_outputs(call, outputs);
    frl_release(keras->to.import->context, call);
}
