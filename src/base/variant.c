#include "base/variant.h"

#include "base/number.h"
#include "base/suggest.h"

#include <string.h>

static const frl_field no_fields[] = {{0}};

static ferrule_status find(int *out, const frl_field *field, const char *name) {
    frl_suggestion suggestion = {.given = name};
    const frl_variant *list = field->kind.variants->list;
    for (*out = 0; list[*out].name; ++*out) {
        bool is_auto = strcmp(list[*out].name, FRL_AUTO) == 0;
        if (is_auto && !frl_field_is_left_open(field, FRL_AUTO)) continue;
        if (strcmp(list[*out].name, name) == 0) return FERRULE_OK;
        frl_suggestion_offer(&suggestion, list[*out].name);
    }
    return frl_fail(FERRULE_E_OPTION, "'%s' must be %s, but is '%s'; %s", field->name,
                    field->kind.variants->noun, name, frl_suggestion_hint(&suggestion));
}

static bool parse(void *member, const frl_field *field, const char *text) {
    char name[FRL_NAME_SIZE], options[FRL_PATH_SIZE] = "";
    size_t length = strcspn(text, "[ ");
    frl_format(name, sizeof name, "%.*s", (int)length, text);
    int index = 0;
    if (find(&index, field, name)) return false;
    const char *rest = text + length + strspn(text + length, " ");
    if (*rest && (*rest != '[' || rest[strlen(rest) - 1] != ']')) {
        frl_error_set("cannot read '%s'; write %s[name=value, ...]", field->name, name);
        return false;
    }
    if (*rest) frl_format(options, sizeof options, "%.*s", (int)strlen(rest) - 2, rest + 1);
    memset(member, 0, field->size);
    memcpy(member, &index, sizeof index);
    const frl_field *fields = field->kind.variants->list[index].fields;
    if (!frl_settings_read(&(frl_settings){fields ? fields : no_fields, member}, 1, options))
        return true;
    frl_error_prefix("%s %s", field->name, name);
    return false;
}

static void write_variant(frl_text *out, const void *member, const frl_field *field) {
    int index = 0;
    memcpy(&index, member, sizeof index);
    const frl_variant *variant = &field->kind.variants->list[index];
    frl_text_append(out, variant->name);
    int written = 0;
    for (const frl_field *own = variant->fields; own && own->name; own++) {
        int64_t before = out->length;
        frl_text_format(out, "%s%s=", written ? ", " : "[", own->name);
        int64_t start = out->length;
        own->kind.type->write(out, (const char *)member + own->offset, own);
        if (out->status) return;
        if (own->fallback && strcmp(out->chars + start, own->fallback) == 0) {
            out->chars[out->length = before] = '\0'; // It goes without saying.
        } else {
            written++;
        }
    }
    if (written) frl_text_append(out, "]");
}

static void describe(frl_text *out, const frl_field *field) {
    frl_text_append(out, field->kind.variants->noun);
}

const frl_field_type frl_type_variant = {parse, write_variant, describe, .explains = true};
