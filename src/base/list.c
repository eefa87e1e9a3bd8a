#include "base/list.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

typedef struct {
    int64_t count;
    double values[];
} any_list;

static int64_t capacity_of(const frl_field *field) {
    return (int64_t)((field->size - sizeof(any_list)) / sizeof(double));
}

static bool take_number(any_list *list, const frl_field *field, const char **at) {
    char word[64];
    size_t length = strcspn(*at, "[], ");
    double value = 0;
    if (length >= sizeof word || list->count == capacity_of(field)) return false;
    frl_format(word, sizeof word, "%.*s", (int)length, *at);
    *at += length;
    if (!frl_parse_real(&value, word) ||
        !(value >= field->kind.lowest && value <= field->kind.highest))
        return false;
    list->values[list->count++] = value;
    return field->kind.type == &frl_type_reals || value == floor(value);
}

static bool parse(void *member, const frl_field *field, const char *text) {
    any_list *list = member;
    list->count = 0;
    if (frl_field_is_left_open(field, text)) return true;
    for (int depth = 0;; text++) {
        for (; *text == '[' || *text == ' '; text++) depth += *text == '[';
        if (!take_number(list, field, &text)) return false;
        for (; (*text == ']' && depth > 0) || *text == ' '; text++) depth -= *text == ']';
        if (depth == 0 || *text != ',') return depth == 0 && !*text;
    }
}

static void write_list(frl_text *out, const void *member, const frl_field *field) {
    const any_list *list = member;
    for (int64_t i = 0; i < list->count; i++) {
        frl_text_append(out, i ? "," : "[");
        if (field->kind.type == &frl_type_reals) {
            frl_text_append(out, frl_real_text(list->values[i]).chars);
        } else {
            frl_text_format(out, "%lld", (long long)list->values[i]);
        }
    }
    frl_text_append(out, list->count ? "]" : FRL_AUTO);
}

static void describe(frl_text *out, const frl_field *field) {
    frl_text_format(out, "a list of up to %lld %snumbers, each at least %s",
                    (long long)capacity_of(field),
                    field->kind.type == &frl_type_reals ? "" : "whole ",
                    frl_real_text(field->kind.lowest).chars);
    if (field->kind.highest < FRL_LARGEST_SIZE)
        frl_text_format(out, " and at most %s", frl_real_text(field->kind.highest).chars);
}

const frl_field_type frl_type_integers = {parse, write_list, describe};
const frl_field_type frl_type_reals = {parse, write_list, describe};
