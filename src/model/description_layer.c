// Reading a layer's options into an entry of a description.
#include "model/description.h"

#include "base/number.h"
#include "layer/expression/layer.h"

#include <string.h>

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
    return given.name[0] ? frl_entry_set_name(entry, description, given.value) : FERRULE_OK;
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
    frl_initializer bias_initializer;
} common_options;

static const frl_field common_fields[] = {
    {FRL_FIELD(common_options, name), FRL_TEXT, "", "Its name."},
    {FRL_FIELD(common_options, weights_of), FRL_TEXT, "",
     "An earlier layer whose tensors it uses."},
    {FRL_FIELD(common_options, bias_initializer), FRL_INITIALIZER, FRL_AUTO,
     "Takes the place of zeros for its biases."},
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
    if (status) return status;
    entry->bias_initializer = common.bias_initializer;
    return find_owner(entry, description, common.weights_of);
}

// Those that start with "train." are kept for training, and the rest are the layer's.
static ferrule_status read_options(frl_entry *entry, const frl_description *description,
                                   const char *type_name, const char *options) {
    frl_text own = {.context = description->context}, train = own;
    frl_option option;
    ferrule_status status = frl_option_next(&option, &options);
    for (; !status && option.name[0]; status = frl_option_next(&option, &options)) {
        size_t skipped = strlen(FRL_TRAIN_PREFIX);
        if (strncmp(option.name, FRL_TRAIN_PREFIX, skipped) != 0) skipped = 0;
        frl_option_append(skipped ? &train : &own, option.name + skipped, option.value);
        entry->names_initializer |= strcmp(option.name, "initializer") == 0;
    }
    entry->train = train.chars;
    if (!status) status = own.status ? own.status : train.status;
    if (!status) status = read_config(entry, description, type_name, frl_text_string(&own));
    frl_text_free(&own);
    return status;
}

ferrule_status frl_description_add_layer(frl_description *description, const char *type,
                                         const int32_t *inputs, int64_t count,
                                         const char *options) {
    frl_entry entry = {.inputs = (int32_t *)inputs, .input_count = (int)count};
    ferrule_status status = frl_layer_type_resolve(&entry.type, description->context, type);
    if (!status) status = name_layer(&entry, description, type, options);
    if (status) return status;
    status = read_options(&entry, description, type, options);
    if (!status) status = check_inputs(description, entry.type, inputs, count);
    status =
        status ? frl_fail_in_entry(status, &entry) : frl_description_append(description, &entry);
    frl_entry_free_options(description->context, &entry);
    return status;
}

void frl_entry_write_options(frl_text *out, const frl_description *description,
                             const frl_entry *entry) {
    const frl_entry *owner = &description->entries[entry->owner];
    common_options common = {.bias_initializer = entry->bias_initializer};
    memcpy(common.name, entry->name, sizeof common.name);
    if (owner != entry) memcpy(common.weights_of, owner->name, sizeof common.weights_of);
    frl_settings_write(out, common_fields, &common);
    frl_settings_write(out, entry->type->fields, entry->config);
    if (frl_entry_wrapped(entry))
        frl_settings_write(out, frl_entry_wrapped(entry)->fields,
                           frl_wrapped_config(entry->config, entry->type->config_size));
    frl_option option;
    for (const char *at = entry->train; at && !frl_option_next(&option, &at) && option.name[0];) {
        char name[sizeof FRL_TRAIN_PREFIX + sizeof option.name];
        frl_format(name, sizeof name, FRL_TRAIN_PREFIX "%s", option.name);
        frl_option_append(out, name, option.value);
    }
}

static void offer_initializer(void *config, const frl_field *fields,
                              const frl_initializer *initializer) {
    const frl_field *field = frl_field_find(fields, "initializer");
    if (field && strcmp(field->fallback, "glorot_uniform") == 0)
        memcpy((char *)config + field->offset, initializer, sizeof *initializer);
}

void frl_description_spread_initializers(frl_description *description) {
    frl_model_options *options = &description->options;
    for (int64_t i = 0; i < description->count; i++) {
        frl_entry *entry = &description->entries[i];
        if (!entry->bias_initializer.kind) entry->bias_initializer = options->bias_initializer;
        if (!entry->type || entry->names_initializer || !options->initializer.kind) continue;
        const frl_layer_type *inner = frl_entry_wrapped(entry);
        offer_initializer(inner ? frl_wrapped_config(entry->config, entry->type->config_size)
                                : entry->config,
                          (inner ? inner : entry->type)->fields, &options->initializer);
    }
    options->initializer = options->bias_initializer = (frl_initializer){0};
}
