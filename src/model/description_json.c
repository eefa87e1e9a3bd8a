#include "model/description.h"

#include "base/number.h"
#include "base/suggest.h"
#include "layer/expression/layer.h"

#include <string.h>

static ferrule_status read_shape(ferrule_shape *out, json_t *list) {
    *out = (ferrule_shape){0};
    if (json_is_null(list)) return FERRULE_OK;
    bool valid = json_array_size(list) >= 1 && json_array_size(list) <= FERRULE_MAX_RANK;
    for (; valid && (size_t)out->rank < json_array_size(list); out->rank++) {
        json_t *size = json_array_get(list, (size_t)out->rank);
        out->sizes[out->rank] = json_is_null(size) ? FERRULE_FREE : json_integer_value(size);
        valid = json_is_null(size) || json_integer_value(size) >= 1;
    }
    if (valid) return FERRULE_OK;
    return frl_fail(
        FERRULE_E_OPTION,
        "its shape must be a list of 1 to %d whole numbers, each at least 1 or null, such "
        "as [28, 28, 1]",
        FERRULE_MAX_RANK - 1);
}

static ferrule_status read_inputs(frl_description *description, json_t *inputs) {
    if (!inputs || json_is_null(inputs))
        return frl_description_add_input(description, "x", &(ferrule_shape){0});
    if (json_object_size(inputs) == 0)
        return frl_fail(
            FERRULE_E_OPTION,
            "\"inputs\" must give a shape for each name, such as {\"image\": [28, 28, 1]}");
    const char *name = NULL;
    json_t *list = NULL;
    json_object_foreach(inputs, name, list) {
        ferrule_shape shape;
        ferrule_status status = read_shape(&shape, list);
        if (status) return frl_fail_in(status, "input '%s'", name);
        status = frl_description_add_input(description, name, &shape);
        if (status) return status;
    }
    return FERRULE_OK;
}

static ferrule_status find_source(int32_t *out, const frl_description *description, json_t *name) {
    if (!json_is_string(name))
        return frl_fail(FERRULE_E_OPTION, "\"inputs\" must be a list of names");
    *out = frl_description_find(description, json_string_value(name));
    if (*out >= 0) return FERRULE_OK;
    frl_suggestion suggestion = {.given = json_string_value(name)};
    for (int64_t i = 0; i < description->count; i++)
        frl_suggestion_offer(&suggestion, description->entries[i].name);
    return frl_fail(FERRULE_E_OPTION, "no input or earlier layer is named '%s'; %s",
                    suggestion.given, frl_suggestion_hint(&suggestion));
}

static ferrule_status read_sources(int32_t *sources, int64_t *count,
                                   const frl_description *description, json_t *names) {
    *count = json_is_array(names) ? (int64_t)json_array_size(names) : 1;
    sources[0] = (int32_t)description->count - 1;
    if (!names && sources[0] > 0 && !description->entries[sources[0]].type)
        return frl_fail(FERRULE_E_OPTION,
                        "the model has several inputs, so name this layer's in \"inputs\"");
    if (*count > FRL_MOST_LAYER_INPUTS)
        return frl_fail(FERRULE_E_OPTION, "a layer can have at most %d inputs",
                        FRL_MOST_LAYER_INPUTS);
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; names && i < *count && !status; i++)
        status = find_source(&sources[i], description,
                             json_is_array(names) ? json_array_get(names, (size_t)i) : names);
    return status;
}

static bool is_listed(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0) names++;
    return *names != NULL;
}

static ferrule_status read_options(frl_text *out, json_t *object, const char *const *skipped) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        ferrule_status status =
            is_listed(name, skipped) ? FERRULE_OK : frl_json_to_option(out, name, value);
        if (status) return status;
    }
    return FERRULE_OK;
}

static ferrule_status read_layer(frl_description *description, json_t *layer, size_t number) {
    const char *type = json_string_value(json_object_get(layer, "type"));
    if (!type)
        return frl_fail(
            FERRULE_E_OPTION,
            "layer %zu must be an object with a \"type\", such as {\"type\": \"flatten\"}", number);
    int32_t sources[FRL_MOST_LAYER_INPUTS];
    int64_t count = 0;
    frl_text options = {.context = description->context};
    const frl_layer_type *known = NULL;
    ferrule_status status = frl_layer_type_resolve(&known, description->context, type);
    if (!status)
        status = read_sources(sources, &count, description, json_object_get(layer, "inputs"));
    static const char *const plain[] = {"type", "inputs", NULL}, *const programmed[] = {
                                                                     "type", "inputs",
                                                                     FRL_PROGRAM_KEYS, NULL};
    if (!status)
        status = read_options(&options, layer, frl_is_expression(known) ? programmed : plain);
    status = status ? frl_fail_in(status, "layer %zu", number)
                    : frl_description_add_layer(description, type, sources, count,
                                                frl_text_string(&options));
    frl_text_free(&options);
    if (status || !frl_is_expression(known)) return status;
    const frl_entry *entry = &description->entries[description->count - 1];
    status = frl_expression_programs_read(entry->config, layer);
    return status ? frl_fail_in_entry(status, entry) : status;
}

static const char *const sections[] = {"inputs", "layers", "train", "data", NULL};

static ferrule_status check_key(const char *key) {
    frl_suggestion suggestion = {.given = key};
    for (size_t i = 0; sections[i]; i++) frl_suggestion_offer(&suggestion, sections[i]);
    for (const frl_field *field = frl_model_fields; field->name; field++)
        frl_suggestion_offer(&suggestion, field->name);
    if (suggestion.nearest && strcmp(suggestion.nearest, key) == 0) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION, "unknown key '%s' in the description; %s", key,
                    frl_suggestion_hint(&suggestion));
}

static ferrule_status read_model_options(frl_description *description, json_t *object) {
    json_t *train = json_object_get(object, "train"), *seed = json_object_get(train, "seed");
    if (train && !json_is_object(train))
        return frl_fail(FERRULE_E_OPTION, "\"train\" must be an object, in braces");
    frl_text options = {.context = description->context};
    ferrule_status status = FERRULE_OK;
    for (void *at = json_object_iter(object); at && !status; at = json_object_iter_next(object, at))
        status = check_key(json_object_iter_key(at));
    if (!status) status = read_options(&options, object, sections);
    if (!status && seed) status = frl_json_to_option(&options, "seed", seed);
    if (!status) status = frl_description_set_options(description, frl_text_string(&options), NULL);
    if (!status)
        status = read_options(&description->train, train, (const char *const[]){"seed", NULL});
    frl_text_free(&options);
    return status;
}

// A list, of columns or of values, becomes one text with commas.
static ferrule_status read_list(frl_text *out, const char *name, json_t *list) {
    frl_text joined = {.context = out->context};
    bool valid = true;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i);
        valid &= json_is_string(item) || json_is_number(item);
        frl_number_text number = frl_real_text(json_number_value(item));
        bool follows = joined.length && joined.chars[joined.length - 1] != '='; // As in a route.
        frl_text_format(&joined, "%s%s", follows ? "," : "",
                        json_is_string(item) ? json_string_value(item) : number.chars);
    }
    json_t *text = valid && !joined.status ? json_string(frl_text_string(&joined)) : NULL;
    ferrule_status status =
        text ? frl_json_to_option(out, name, text)
        : valid
            ? frl_fail(FERRULE_E_MEMORY, "out of memory while reading JSON")
            : frl_fail(FERRULE_E_OPTION, "the list given for '%s' must hold text or numbers", name);
    json_decref(text);
    frl_text_free(&joined);
    return status;
}

// {"user": "id", "rest": ["age", "town"]} becomes "user=id,rest=age,town".
static ferrule_status read_routes(frl_text *out, json_t *object) {
    json_t *list = json_array(), *columns = NULL;
    const char *input = NULL;
    json_object_foreach(object, input, columns) {
        frl_json_append(&list, json_sprintf("%s=", input));
        for (size_t i = 0; i < json_array_size(columns); i++)
            frl_json_append(&list, json_incref(json_array_get(columns, i)));
        if (!json_is_array(columns)) frl_json_append(&list, json_incref(columns));
    }
    ferrule_status status = list ? read_list(out, "route", list)
                                 : frl_fail(FERRULE_E_MEMORY, "out of memory while reading JSON");
    json_decref(list);
    return status;
}

static ferrule_status read_data_options(frl_text *out, json_t *object) {
    if (object && !json_is_object(object))
        return frl_fail(FERRULE_E_OPTION, "\"data\" must be an object, in braces");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        bool has_routes = json_is_object(value) && strcmp(name, "route") == 0;
        ferrule_status status = has_routes             ? read_routes(out, value)
                                : json_is_array(value) ? read_list(out, name, value)
                                                       : frl_json_to_option(out, name, value);
        if (status) return status;
    }
    return FERRULE_OK;
}

ferrule_status frl_description_from_json(frl_description *description, json_t *object) {
    json_t *layers = json_object_get(object, "layers");
    ferrule_status status = read_model_options(description, object);
    if (!status) status = read_data_options(&description->data, json_object_get(object, "data"));
    if (!status && json_array_size(layers) == 0)
        status = frl_fail(FERRULE_E_OPTION,
                          "a description needs \"layers\": a list of at least one layer");
    if (!status) status = read_inputs(description, json_object_get(object, "inputs"));
    for (size_t i = 0; i < json_array_size(layers) && !status; i++)
        status = read_layer(description, json_array_get(layers, i), i + 1);
    return status;
}

json_t *frl_shape_to_json(const ferrule_shape *shape) {
    json_t *list = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        frl_json_append(&list, shape->sizes[axis] == FERRULE_FREE
                                   ? json_null()
                                   : json_integer(shape->sizes[axis]));
    return list;
}

static json_t *layer_to_json(const frl_description *description, const frl_entry *entry) {
    json_t *inputs = json_array();
    for (int i = 0; i < entry->input_count; i++)
        frl_json_append(&inputs, json_string(description->entries[entry->inputs[i]].name));
    json_t *layer =
        json_pack("{ss ss so}", "type", entry->type->name, "name", entry->name, "inputs", inputs);
    const frl_entry *owner = &description->entries[entry->owner];
    if (owner != entry) frl_json_set(&layer, "weights_of", json_string(owner->name));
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
    if (!description->data.length) return object;
    json_t *data = json_object();
    frl_json_set_options(&data, description->data.chars);
    frl_json_set(&object, "data", data);
    return object;
}
