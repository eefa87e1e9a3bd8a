#include "io/translate/builder.h"

#include "base/number.h"
#include "layer/expression/expression.h"
#include "layer/expression/layer.h"

#include <string.h>

enum { MOST_ITEMS = 64, MOST_VALUE_BYTES = FRL_PATH_SIZE / 2 };

const char *frl_short_class_name(const char *class_name) {
    for (const char *at; (at = strpbrk(class_name, ".$>"));) class_name = at + 1;
    return class_name;
}

static const frl_added_type *find_builder(const frl_translation *to, const char *class_name) {
    return frl_extension_find(to->import->context, FRL_EXTENSION_LAYER,
                              frl_short_class_name(class_name));
}

bool frl_has_builder(const frl_translation *to, const char *class_name) {
    return find_builder(to, class_name) != NULL;
}

bool frl_has_loss_builder(const frl_translation *to, const char *class_name) {
    return frl_has_builder(to, class_name) && find_builder(to, class_name)->labels;
}

void frl_lack_builder(frl_translation *to, const char *kind, const char *class_name,
                      const char *detail) {
    frl_lack(to, "a builder for the %s %.60s%s%.60s", kind, frl_short_class_name(class_name),
             *detail ? " of " : "", detail);
}

static void add_text(frl_text *out, const char *name, const char *text) {
    if (text && strlen(text) < MOST_VALUE_BYTES) frl_option_append(out, name, text);
}

static void add_literal(frl_text *out, const char *name, json_t *value) {
    char text[MOST_VALUE_BYTES];
    size_t length = json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY);
    if (length == 0) out->status = frl_fail(FERRULE_E_MEMORY, "out of memory while writing JSON");
    if (length == 0 || length >= sizeof text) return;
    text[length] = '\0';
    add_text(out, name, text);
}

// NOLINTNEXTLINE(misc-no-recursion): each level lengthens the name, which must stay a word.
static void flatten(frl_text *out, const char *name, json_t *value, frl_object_namer *name_of) {
    if (json_is_null(value) || (*name && !frl_is_word(name))) return;
    if (json_is_string(value)) {
        add_text(out, name, json_string_value(value));
    } else if (!json_is_object(value)) {
        add_literal(out, name, value);
    } else if (*name && name_of) {
        add_text(out, name, name_of(value));
    }
    char inner[2 * FRL_WORD_SIZE];
    for (size_t i = 0; i < json_array_size(value) && i < MOST_ITEMS; i++) {
        frl_format(inner, sizeof inner, "%s_%zu", name, i);
        flatten(out, inner, json_array_get(value, i), name_of);
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(value, key, member) {
        frl_format(inner, sizeof inner, "%s%s%s", name, *name ? "_" : "", key);
        if (*key) flatten(out, inner, member, name_of);
    }
}

frl_flow frl_translate_by_builder(frl_translation *to, const char *class_name,
                                  const frl_flow *inputs, int count, json_t *config,
                                  frl_object_namer *name_of) {
    if (count && inputs[0].steps) frl_lack(to, "%s at each step of a sequence", class_name);
    frl_entry *entry = frl_translation_add(to, frl_short_class_name(class_name), inputs, count);
    if (!entry) return (frl_flow){0};
    frl_expression_config *expression = entry->config;
    expression->has_spare_options = true;
    if (json_is_object(config)) flatten(&expression->options, "", config, name_of);
    to->status = expression->options.status;
    return frl_translation_probe(to, to->status ? NULL : entry, inputs);
}
