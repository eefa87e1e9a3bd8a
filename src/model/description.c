#include "model/description.h"

#include "base/number.h"
#include "base/unicode.h"
#include "data/layout.h"
#include "layer/expression/layer.h"

#include <string.h>

static const frl_choice stored_dtypes[] = {{"float32", FERRULE_FLOAT32},
                                           {"float64", FERRULE_FLOAT64},
                                           {"float16", FERRULE_FLOAT16},
                                           {"bfloat16", FERRULE_BFLOAT16},
                                           {0}};

static const frl_choice layouts[] = {
    {"channels_last", FRL_CHANNELS_LAST}, {"channels_first", FRL_CHANNELS_FIRST}, {0}};

const frl_field frl_model_fields[] = {
    {FRL_NAMED_FIELD("dtype", frl_model_options, stored_dtype), FRL_CHOICE(stored_dtypes),
     "float32",
     "The type of the weights, and of the arithmetic, which is float32 for the 16-bit types."},
    {FRL_FIELD(frl_model_options, seed), FRL_SEED, "0",
     "Seeds the weights, the order of examples and dropout."},
    {FRL_FIELD(frl_model_options, standardize), FRL_BOOLEAN, "false",
     "Whether to standardise each channel of arrays, as a table's numbers always are."},
    {FRL_FIELD(frl_model_options, layout), FRL_CHOICE(layouts), "channels_last",
     "Where the channels are in the inputs' shapes, and in arrays and predictions."},
    {0},
};

frl_description frl_description_empty(const ferrule_context *context) {
    return (frl_description){.context = context,
                             .options = {FERRULE_FLOAT32, FERRULE_FLOAT32},
                             .train.context = context,
                             .data.context = context};
}

static void free_config(const ferrule_context *context, const frl_entry *entry) {
    if (entry->config && frl_is_expression(entry->type)) frl_expression_config_free(entry->config);
    frl_release(context, entry->config);
}

void frl_description_free(frl_description *description) {
    for (int64_t i = 0; i < description->count; i++) {
        free_config(description->context, &description->entries[i]);
        frl_release(description->context, description->entries[i].inputs);
    }
    frl_release(description->context, description->entries);
    frl_text_free(&description->train);
    frl_text_free(&description->data);
    *description = frl_description_empty(description->context);
}

const frl_layer_type *frl_entry_wrapped(const frl_entry *entry) {
    return entry->type && entry->type->wraps ? ((const frl_wrapped *)entry->config)->type : NULL;
}

// Appends a copy of `entry`, with its own config and inputs.
static ferrule_status append(frl_description *description, const frl_entry *entry) {
    const ferrule_context *context = description->context;
    if (description->count == FRL_MOST_ENTRIES)
        return frl_fail(FERRULE_E_OPTION, "a model can have at most %d inputs and layers",
                        FRL_MOST_ENTRIES);
    size_t config_size = entry->type ? entry->type->config_size : 0;
    if (frl_entry_wrapped(entry)) config_size += frl_entry_wrapped(entry)->config_size;
    frl_entry copy = *entry;
    copy.config = frl_allocate(context, 1, config_size);
    copy.inputs = frl_allocate(context, entry->input_count, sizeof *copy.inputs);
    if (!copy.config || !copy.inputs ||
        frl_reserve(context, &description->entries, &description->capacity, description->count + 1,
                    sizeof copy)) {
        frl_release(context, copy.config);
        frl_release(context, copy.inputs);
        return FERRULE_E_MEMORY;
    }
    if (config_size) memcpy(copy.config, entry->config, config_size);
    for (int i = 0; i < entry->input_count; i++) {
        copy.inputs[i] = entry->inputs[i];
        description->entries[copy.inputs[i]].is_read = true;
    }
    description->entries[description->count++] = copy;
    return frl_is_expression(copy.type) ? frl_expression_config_detach(copy.config) : FERRULE_OK;
}

ferrule_status frl_description_copy(frl_description *out, const frl_description *description) {
    *out = frl_description_empty(description->context);
    out->options = description->options;
    frl_text_append(&out->train, frl_text_string(&description->train));
    frl_text_append(&out->data, frl_text_string(&description->data));
    ferrule_status status = out->train.status ? out->train.status : out->data.status;
    for (int64_t i = 0; i < description->count && !status; i++)
        status = append(out, &description->entries[i]);
    return status;
}

int32_t frl_description_find(const frl_description *description, const char *name) {
    for (int32_t i = 0; i < description->count; i++)
        if (strcmp(description->entries[i].name, name) == 0) return i;
    return -1;
}

const frl_entry *frl_description_index_reader(const frl_description *description, int32_t input) {
    for (const frl_entry *entry = description->entries;
         entry < description->entries + description->count; entry++)
        for (int i = 0; i < entry->input_count && i < FRL_MAX_INPUTS; i++)
            if (entry->inputs[i] == input && entry->type->index_inputs & FRL_OPERAND(i))
                return entry;
    return NULL;
}

ferrule_shape frl_description_input_shape(const frl_description *description, int32_t input) {
    const ferrule_shape *shape = &description->entries[input].shape;
    bool turned = description->options.layout == FRL_CHANNELS_FIRST &&
                  !frl_description_index_reader(description, input);
    return turned ? frl_shape_channels_last(shape) : *shape;
}

static ferrule_status set_name(frl_entry *entry, const frl_description *description,
                               const char *name) {
    bool plain = *name && strlen(name) < sizeof entry->name && frl_utf8_is_valid(name);
    for (const char *at = name; plain && *at; at += frl_utf8_length(at))
        plain = !frl_utf8_is_control(at);
    if (!plain)
        return frl_fail(FERRULE_E_OPTION,
                        "the name '%.60s' must be 1 to %d bytes of printable UTF-8", name,
                        FRL_NAME_SIZE - 1);
    if (frl_description_find(description, name) >= 0)
        return frl_fail(FERRULE_E_OPTION,
                        "the name '%s' is used twice; give each input and layer its own", name);
    frl_format(entry->name, sizeof entry->name, "%s", name);
    return FERRULE_OK;
}

const char *frl_entry_type_name(const frl_entry *entry) {
    const frl_expression_config *config = frl_is_expression(entry->type) ? entry->config : NULL;
    return config && *config->origin ? config->origin : entry->type->name;
}

ferrule_status frl_fail_in_entry(ferrule_status status, const frl_entry *entry) {
    if (!entry->type) return frl_fail_in(status, "input '%s'", entry->name);
    return frl_fail_in(status, "layer '%s' (%s)", entry->name, frl_entry_type_name(entry));
}

ferrule_status frl_description_add_input(frl_description *description, const char *name,
                                         const ferrule_shape *shape) {
    frl_entry entry = {.shape = *shape};
    ferrule_status status = set_name(&entry, description, name);
    if (status) return status;
    status =
        shape->rank == FERRULE_MAX_RANK
            ? frl_fail(FERRULE_E_SHAPE, "an example can have at most %d axes", FERRULE_MAX_RANK - 1)
            : frl_shape_check(shape, true);
    return status ? frl_fail_in_entry(status, &entry) : append(description, &entry);
}

// The default is the type and a count: dense_1, dense_2.
static ferrule_status name_layer(frl_entry *entry, const frl_description *description,
                                 const char *type, const char *options) {
    int number = 1;
    for (int64_t i = 0; i < description->count; i++)
        number += description->entries[i].type == entry->type &&
                  strcmp(frl_entry_type_name(&description->entries[i]), type) == 0;
    do frl_format(entry->name, sizeof entry->name, "%s_%d", type, number++);
    while (frl_description_find(description, entry->name) >= 0);
    frl_option given;
    ferrule_status status = frl_option_find(&given, options, "name");
    if (status) return frl_fail_in_entry(status, entry);
    return given.name[0] ? set_name(entry, description, given.value) : FERRULE_OK;
}

static ferrule_status check_inputs(const frl_description *description, const frl_layer_type *type,
                                   const int32_t *inputs, int64_t count) {
    if (count < type->least_inputs || count > type->most_inputs)
        return frl_fail(FERRULE_E_OPTION,
                        "it takes %s %d input%s, but has %lld; list them in \"inputs\"",
                        count < type->least_inputs ? "at least" : "at most",
                        count < type->least_inputs ? type->least_inputs : type->most_inputs,
                        type->most_inputs == 1 ? "" : "s", (long long)count);
    for (int64_t i = 0; i < count; i++)
        if (inputs[i] < 0 || inputs[i] >= description->count)
            return frl_fail(FERRULE_E_USAGE, "its input is not a node of this builder");
    return FERRULE_OK;
}

// The options that every layer has.
typedef struct {
    char name[FRL_NAME_SIZE], weights_of[FRL_NAME_SIZE];
} common_options;

static const frl_field common_fields[] = {
    {FRL_FIELD(common_options, name), FRL_TEXT, "", "Its name."},
    {FRL_FIELD(common_options, weights_of), FRL_TEXT, "",
     "An earlier layer whose tensors it uses."},
    {0},
};

static ferrule_status find_owner(frl_entry *entry, const frl_description *description,
                                 const char *name) {
    entry->owner = (int32_t)description->count;
    if (!*name) return FERRULE_OK;
    int32_t other = frl_description_find(description, name);
    if (other < 0 || !description->entries[other].type)
        return frl_fail(FERRULE_E_OPTION, "'weights_of' is '%s', but must name an earlier layer",
                        name);
    entry->owner = description->entries[other].owner;
    return FERRULE_OK;
}

// A wrapper's options are its own and those of the type that its first one names.
static ferrule_status read_config(frl_entry *entry, const frl_description *description,
                                  const char *type_name, const char *options) {
    const frl_layer_type *type = entry->type, *inner = NULL;
    frl_option given = {0};
    ferrule_status status =
        type->wraps ? frl_option_find(&given, options, type->fields->name) : FERRULE_OK;
    if (!status && given.name[0]) status = frl_layer_type_find(&inner, given.value);
    if (status) return status;
    if (type->wraps && (!inner || inner->wraps))
        return frl_fail(FERRULE_E_OPTION, "'%s' must name a layer type that wraps no other",
                        type->fields->name);
    entry->config =
        frl_allocate(description->context, 1, type->config_size + (inner ? inner->config_size : 0));
    if (!entry->config) return FERRULE_E_MEMORY;
    common_options common;
    frl_settings settings[] = {
        {type->fields, entry->config},
        {common_fields, &common},
        {inner ? inner->fields : NULL, frl_wrapped_config(entry->config, type->config_size)}};
    status = frl_is_expression(type)
                 ? frl_expression_config_read(entry->config, description->context, type_name,
                                              &settings[1], options)
                 : frl_settings_read(settings, inner ? 3 : 2, options);
    return status ? status : find_owner(entry, description, common.weights_of);
}

ferrule_status frl_description_add_layer(frl_description *description, const char *type,
                                         const int32_t *inputs, int64_t count,
                                         const char *options) {
    frl_entry entry = {.inputs = (int32_t *)inputs, .input_count = (int)count};
    ferrule_status status = frl_layer_type_resolve(&entry.type, description->context, type);
    if (!status) status = name_layer(&entry, description, type, options);
    if (status) return status;
    status = read_config(&entry, description, type, options);
    if (!status) status = check_inputs(description, entry.type, inputs, count);
    status = status ? frl_fail_in_entry(status, &entry) : append(description, &entry);
    free_config(description->context, &entry);
    return status;
}

ferrule_status frl_description_set_options(frl_description *description, const char *text,
                                           const frl_settings *extra) {
    frl_model_options options = description->options;
    frl_text merged = {.context = description->context};
    frl_settings_write(&merged, frl_model_fields, &options);
    frl_text_format(&merged, ", %s", text);
    frl_settings settings[] = {{frl_model_fields, &options}, extra ? *extra : (frl_settings){0}};
    ferrule_status status =
        merged.status ? merged.status : frl_settings_read(settings, extra ? 2 : 1, merged.chars);
    options.dtype =
        frl_dtype_is_half(options.stored_dtype) ? FERRULE_FLOAT32 : options.stored_dtype;
    if (!status) description->options = options;
    frl_text_free(&merged);
    return status;
}

int64_t *frl_entry_open_size(const frl_entry *entry) {
    if (entry->type && entry->type->index_inputs) return entry->config; // Its vocabulary.
    bool has_units = entry->type && entry->type->head == FRL_HEAD_WITH_UNITS;
    return has_units ? &((frl_head *)entry->config)->units : NULL;
}

bool frl_entry_is_open(const frl_entry *entry) {
    const int64_t *size = frl_entry_open_size(entry);
    return entry->type ? size && *size == 0 : entry->shape.rank == 0;
}

const frl_entry *frl_description_open_entry(const frl_description *description) {
    for (int64_t i = 0; i < description->count; i++)
        if (frl_entry_is_open(&description->entries[i])) return &description->entries[i];
    return NULL;
}
