#include "model/description.h"

#include "base/number.h"
#include "base/suggest.h"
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
     "Whether to standardise each channel of arrays, as a table's numbers are."},
    {FRL_FIELD(frl_model_options, raw_tables), FRL_BOOLEAN, "false",
     "Whether a table's numbers pass unscaled, as weights from elsewhere expect."},
    {FRL_FIELD(frl_model_options, raw_bytes), FRL_BOOLEAN, "false",
     "Whether inputs that are bytes pass as they are, rather than divided by 255."},
    {FRL_FIELD(frl_model_options, layout), FRL_CHOICE(layouts), "channels_last",
     "Where the channels are in the inputs' shapes, and in arrays and predictions."},
    {FRL_FIELD(frl_model_options, initializer), FRL_INITIALIZER, FRL_AUTO,
     "Takes the place of glorot_uniform as the layers' default."},
    {FRL_FIELD(frl_model_options, bias_initializer), FRL_INITIALIZER, FRL_AUTO,
     "Takes the place of zeros for biases."},
    {0},
};

frl_description frl_description_empty(const ferrule_context *context) {
    return (frl_description){.context = context,
                             .options = {FERRULE_FLOAT32, FERRULE_FLOAT32},
                             .train.context = context,
                             .data.context = context};
}

void frl_entry_free_options(const ferrule_context *context, const frl_entry *entry) {
    if (entry->config && frl_is_expression(entry->type)) frl_expression_config_free(entry->config);
    frl_release(context, entry->config);
    frl_release(context, entry->train);
}

void frl_description_free(frl_description *description) {
    for (int64_t i = 0; i < description->count; i++) {
        frl_entry_free_options(description->context, &description->entries[i]);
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

ferrule_status frl_check_entry_count(int64_t count) {
    if (count <= FRL_MOST_ENTRIES) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION, "a model can have at most %d inputs and layers",
                    FRL_MOST_ENTRIES);
}

ferrule_status frl_description_append(frl_description *description, const frl_entry *entry) {
    const ferrule_context *context = description->context;
    if (frl_check_entry_count(description->count + 1)) return FERRULE_E_OPTION;
    size_t config_size = entry->type ? entry->type->config_size : 0;
    if (frl_entry_wrapped(entry)) config_size += frl_entry_wrapped(entry)->config_size;
    frl_entry copy = *entry;
    copy.config = frl_allocate(context, 1, config_size);
    copy.inputs = frl_allocate(context, entry->input_count, sizeof *copy.inputs);
    if (entry->train) copy.train = frl_copy_string(context, entry->train);
    if (!copy.config || !copy.inputs || (entry->train && !copy.train) ||
        frl_reserve(context, &description->entries, &description->capacity, description->count + 1,
                    sizeof copy)) {
        frl_release(context, copy.config);
        frl_release(context, copy.inputs);
        frl_release(context, copy.train);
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
        status = frl_description_append(out, &description->entries[i]);
    return status;
}

int32_t frl_description_find(const frl_description *description, const char *name) {
    for (int32_t i = 0; i < description->count; i++)
        if (strcmp(description->entries[i].name, name) == 0) return i;
    return -1;
}

ferrule_status frl_description_find_layer(int32_t *out, const frl_description *description,
                                          const char *name) {
    *out = frl_description_find(description, name);
    if (*out >= 0 && description->entries[*out].type) return FERRULE_OK;
    frl_suggestion suggestion = {.given = name};
    for (int32_t i = 0; i < description->count; i++)
        if (description->entries[i].type)
            frl_suggestion_offer(&suggestion, description->entries[i].name);
    return frl_fail(FERRULE_E_OPTION, "the model has no layer named '%s'; %s", name,
                    frl_suggestion_hint(&suggestion));
}

void frl_description_mark_sources(bool *marks, const frl_description *description) {
    for (int64_t i = description->count - 1; i >= 0; i--)
        for (int j = 0; marks[i] && j < description->entries[i].input_count; j++)
            marks[description->entries[i].inputs[j]] = true;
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

ferrule_status frl_entry_set_name(frl_entry *entry, const frl_description *description,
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
    ferrule_status status = frl_entry_set_name(&entry, description, name);
    if (status) return status;
    status =
        shape->rank == FERRULE_MAX_RANK
            ? frl_fail(FERRULE_E_SHAPE, "an example can have at most %d axes", FERRULE_MAX_RANK - 1)
            : frl_shape_check(shape, true);
    return status ? frl_fail_in_entry(status, &entry) : frl_description_append(description, &entry);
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
