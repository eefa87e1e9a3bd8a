// Reading a description from JSON.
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

// Whether an option's value is a choice with options of its own, which an object then stands for.
static bool is_variant(const char *name) {
    static const char *const endings[] = {"initializer", "schedule", "constraint", "weight_noise",
                                          "reconstruction"};
    for (size_t i = 0; i < FRL_COUNT(endings); i++) {
        size_t length = strlen(name), own = strlen(endings[i]);
        if (length >= own && strcmp(name + length - own, endings[i]) == 0) return true;
    }
    return false;
}

// Appends the object to `value`, as text. `out` has the other options of the same section.
static ferrule_status read_variant(frl_text *value, frl_text *out, json_t *object) {
    // These are options of the whole run, wherever they are written.
    static const char *const hoisted[] = {"schedule_epochs", "final_fraction", NULL};
    frl_text own = {.context = out->context};
    ferrule_status status = FERRULE_OK;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(object, key, member) {
        if (!status && strcmp(key, "type") != 0)
            status = frl_json_to_option(is_listed(key, hoisted) ? out : &own, key, member);
    }
    frl_text_format(value, own.length ? "%s[%s]" : "%s%s",
                    json_string_value(json_object_get(object, "type")), frl_text_string(&own));
    frl_text_free(&own);
    return status;
}

static bool has_type(const json_t *object) {
    return json_is_string(json_object_get(object, "type"));
}

static ferrule_status read_option(frl_text *out, const char *name, json_t *given) {
    bool is_list = json_array_size(given) > 0;
    if (!is_variant(name) || !(is_list || has_type(given)))
        return frl_json_to_option(out, name, given);
    frl_text value = {.context = out->context};
    ferrule_status status = FERRULE_OK;
    for (size_t i = 0; i < (is_list ? json_array_size(given) : 1) && !status; i++) {
        json_t *item = is_list ? json_array_get(given, i) : given;
        if (is_list) frl_text_append(&value, i ? ", " : "[");
        if (json_is_string(item)) {
            frl_text_append(&value, json_string_value(item));
        } else {
            status = has_type(item)
                         ? read_variant(&value, out, item)
                         : frl_fail(FERRULE_E_OPTION, "each item of '%s' needs a \"type\"", name);
        }
    }
    if (is_list) frl_text_append(&value, "]");
    frl_option_append(out, name, frl_text_string(&value));
    if (!status) status = value.status ? value.status : out->status;
    frl_text_free(&value);
    return status;
}

static ferrule_status read_options(frl_text *out, json_t *object, const char *const *skipped) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        ferrule_status status =
            is_listed(name, skipped) ? FERRULE_OK : read_option(out, name, value);
        if (status) return status;
    }
    return FERRULE_OK;
}

static ferrule_status append_with_prefix(frl_text *out, const char *prefix, const char *end,
                                         const frl_text *options) {
    frl_option option;
    const char *cursor = frl_text_string(options);
    ferrule_status status = options->status ? options->status : frl_option_next(&option, &cursor);
    for (; !status && option.name[0]; status = frl_option_next(&option, &cursor)) {
        char name[2 * FRL_NAME_SIZE];
        frl_format(name, sizeof name, "%s%s%s", prefix, end, option.name);
        frl_option_append(out, name, option.value);
    }
    return status ? status : out->status;
}

// An object that is not an option's value holds options for the tensors of one role, such as
// "bias".
static ferrule_status read_training(frl_text *out, json_t *section) {
    if (section && !json_is_object(section))
        return frl_fail(FERRULE_E_OPTION, "\"train\" must be an object, in braces");
    frl_text scoped = {.context = out->context};
    ferrule_status status = FERRULE_OK;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(section, name, value) {
        if (status) break;
        if (!json_is_object(value) || json_object_get(value, "type") || is_variant(name) ||
            strcmp(name, "optimizer") == 0) {
            status = read_option(out, name, value);
            continue;
        }
        frl_text_clear(&scoped);
        status = read_options(&scoped, value, (const char *const[]){NULL});
        if (!status) status = append_with_prefix(out, name, ".", &scoped);
    }
    frl_text_free(&scoped);
    return status;
}

static ferrule_status read_layer_options(frl_text *out, json_t *layer, bool is_expression) {
    static const char *const plain[] = {"type", "inputs", "train", NULL};
    static const char *const programmed[] = {"type", "inputs", "train", FRL_PROGRAM_KEYS, NULL};
    frl_text train = {.context = out->context};
    ferrule_status status = read_options(out, layer, is_expression ? programmed : plain);
    if (!status) status = read_training(&train, json_object_get(layer, "train"));
    if (!status) status = append_with_prefix(out, FRL_TRAIN_PREFIX, "", &train);
    frl_text_free(&train);
    return status;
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
    if (!status) status = read_layer_options(&options, layer, frl_is_expression(known));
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
    frl_text options = {.context = description->context};
    ferrule_status status = FERRULE_OK;
    for (void *at = json_object_iter(object); at && !status; at = json_object_iter_next(object, at))
        status = check_key(json_object_iter_key(at));
    if (!status) status = read_options(&options, object, sections);
    if (!status && seed) status = frl_json_to_option(&options, "seed", seed);
    if (!status) status = frl_description_set_options(description, frl_text_string(&options), NULL);
    json_object_del(train, "seed");
    if (!status) status = read_training(&description->train, train);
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
    json_t *inputs = json_object_get(object, "inputs");
    int64_t input_count = frl_max((int64_t)json_object_size(inputs), 1);
    if (!status) status = frl_check_entry_count(input_count + (int64_t)json_array_size(layers));
    if (!status) status = read_inputs(description, inputs);
    for (size_t i = 0; i < json_array_size(layers) && !status; i++)
        status = read_layer(description, json_array_get(layers, i), i + 1);
    return status;
}
