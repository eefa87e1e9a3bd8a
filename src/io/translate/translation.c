// A translation from its start to its model: its names, and what is wrong with it.
#include "io/translate/translation.h"

#include "base/number.h"
#include "base/unicode.h"
#include "data/layout.h"

#include <string.h>

frl_translation frl_translation_start(frl_import *import) {
    const ferrule_context *context = import->context;
    return (frl_translation){import, frl_description_empty(context), .chief = -1,
                             .options.context = context, .untrainable.context = context};
}

void frl_translation_free(frl_translation *to) {
    frl_description_free(&to->description);
    frl_text_free(&to->options);
    frl_text_free(&to->untrainable);
    frl_release(to->import->context, to->tensors.items);
}

// A description gives its inputs' shapes in its layout, which the caller may change.
static void follow_layout(frl_description *description, const char *options) {
    frl_option layout;
    if (frl_option_find(&layout, options, "layout") || !layout.name[0]) return;
    bool is_first = strcmp(layout.value, "channels_first") == 0;
    for (int32_t i = 0; i < description->count; i++) {
        frl_entry *entry = &description->entries[i];
        if (entry->type || frl_description_index_reader(description, i)) continue;
        entry->shape = frl_description_input_shape(description, i);
        if (is_first) entry->shape = frl_shape_channels_first(&entry->shape);
    }
}

ferrule_status frl_translation_create(frl_translation *to) {
    follow_layout(&to->description, to->import->model_options);
    ferrule_status status = to->status ? to->status : to->untrainable.status;
    if (!status) status = to->description.train.status;
    if (!status) status = to->description.data.status;
    return status ? status : frl_import_create(to->import, &to->description);
}

ferrule_status frl_translation_draw_weights(frl_translation *to) {
    ferrule_model *model = to->import->model;
    for (int64_t i = 0; i < model->parameters.count; i++) to->import->bound[i] = true;
    return frl_model_initialize(model);
}

int64_t frl_translation_find(const frl_translation *to, int64_t index) {
    if (index < 0 || to->tensors.items[index].layer < 0) return -1;
    const ferrule_model *model = to->import->model;
    const frl_parameter *tensor = &to->tensors.items[index];
    char name[sizeof tensor->name];
    frl_format(name, sizeof name, "%s.%s", model->description.entries[tensor->layer].name,
               tensor->name);
    const frl_parameter *found = frl_parameters_find(&model->parameters, name);
    return found ? found - model->parameters.items : -1;
}

frl_tensor frl_translation_bind(const frl_translation *to, int64_t index) {
    const ferrule_model *model = to->import->model;
    int64_t number = frl_translation_find(to, index);
    if (number < 0) return (frl_tensor){0};
    to->import->bound[number] = true;
    const frl_parameter *item = &model->parameters.items[number];
    ferrule_dtype dtype = frl_model_dtype(model);
    return (frl_tensor){
        dtype, item->shape,
        frl_element(dtype, model->weights->values, frl_parameter_start(&model->parameters, item))};
}

void frl_lack(frl_translation *to, const char *format, ...) {
    char lack[FRL_MESSAGE_SIZE], place[FRL_NAME_SIZE + 16];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(lack, format, arguments);
    va_end(arguments);
    frl_format(place, sizeof place, "layer '%s'", to->name);
    if (!to->status) frl_import_lack(to->import, *to->name ? place : NULL, "%s", lack);
}

void frl_lack_in_training(frl_translation *to, const char *format, ...) {
    enum { MOST_LISTED_BYTES = FRL_MESSAGE_SIZE / 3 };
    char lack[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(lack, format, arguments);
    va_end(arguments);
    frl_text *list = &to->untrainable;
    if (list->length > MOST_LISTED_BYTES || strstr(frl_text_string(list), lack)) return;
    frl_text_format(list, "%s%s", list->length ? "; " : "", lack);
    if (*to->name) frl_text_format(list, " (layer '%s')", to->name);
}

void frl_refuse(frl_translation *to, const char *format, ...) {
    if (!frl_translation_is_sound(to)) return;
    char message[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(message, format, arguments);
    va_end(arguments);
    to->status = *to->name ? frl_fail(FERRULE_E_FORMAT, "layer '%s': %s", to->name, message)
                           : frl_fail(FERRULE_E_FORMAT, "%s", message);
}

json_t *frl_checked(frl_translation *to, json_t *made) {
    if (!made && !to->status)
        to->status = frl_fail(FERRULE_E_MEMORY, "out of memory while reading layers");
    return made;
}

// STEM or STEM/suffix, and then a number if that is taken.
static void find_name(char out[FRL_NAME_SIZE], const frl_description *description, const char *stem,
                      const char *suffix) {
    enum { MOST_STEM_BYTES = FRL_NAME_SIZE - 40 };
    int length = (int)strlen(stem);
    if (*suffix || frl_description_find(description, stem) >= 0)
        length = (int)frl_min(length, MOST_STEM_BYTES);
    while (length > 0 && (stem[length] & 0xC0) == 0x80) length--;
    frl_format(out, FRL_NAME_SIZE, "%.*s%s%s", length, stem, *suffix ? "/" : "", suffix);
    for (int number = 2; frl_description_find(description, out) >= 0; number++)
        frl_format(out, FRL_NAME_SIZE, "%.*s/%s%d", length, stem, suffix, number);
}

void frl_translation_name_part(char out[FRL_NAME_SIZE], const frl_translation *to,
                               const char *type) {
    find_name(out, &to->description, to->name, type);
}

static bool check_name(frl_translation *to, const char *name) {
    bool plain = *name && strlen(name) < FRL_NAME_SIZE && frl_utf8_is_valid(name);
    for (const char *at = name; plain && *at; at += frl_utf8_length(at))
        plain = !frl_utf8_is_control(at);
    if (!plain)
        frl_refuse(to, "the name '%.60s' must be 1 to %d bytes of printable UTF-8", name,
                   FRL_NAME_SIZE - 1);
    return plain;
}

void frl_layer_begin(frl_translation *to, const char *name) {
    to->name[0] = '\0';
    to->chief = -1;
    if (check_name(to, name)) find_name(to->name, &to->description, name, "");
}

void frl_layer_end(frl_translation *to) {
    if (to->chief >= 0) frl_translation_rename(to, to->chief, to->name);
    to->name[0] = '\0';
    to->chief = -1;
}

void frl_translation_rename(frl_translation *to, int32_t entry, const char *name) {
    if (!frl_translation_is_sound(to) || !check_name(to, name)) return;
    frl_entry *entries = to->description.entries;
    int32_t holder = frl_description_find(&to->description, name);
    if (holder == entry) return;
    char wanted[FRL_NAME_SIZE], other[FRL_NAME_SIZE];
    frl_format(wanted, sizeof wanted, "%s", name);
    if (holder >= 0) {
        // An input keeps its name, by which it is fed.
        bool is_input = !entries[holder].type;
        find_name(other, &to->description, name,
                  is_input ? "" : frl_entry_type_name(&entries[holder]));
        memcpy(is_input ? wanted : entries[holder].name, other, sizeof other);
    }
    memcpy(entries[entry].name, wanted, sizeof wanted);
}
