#include "base/fields.h"

#include "base/number.h"
#include "base/suggest.h"

#include <assert.h>
#include <math.h>
#include <string.h>

const frl_field *frl_field_find(const frl_field *fields, const char *name) {
    while (fields->name && strcmp(fields->name, name) != 0) fields++;
    return fields->name ? fields : NULL;
}

bool frl_field_is_left_open(const frl_field *field, const char *text) {
    return field->fallback && strcmp(field->fallback, FRL_AUTO) == 0 && strcmp(text, FRL_AUTO) == 0;
}

static bool parse_in_range(double *out, const frl_field *field, const char *text) {
    return frl_parse_real(out, text) && isfinite(*out) && *out >= field->kind.lowest &&
           (field->kind.below_highest ? *out < field->kind.highest : *out <= field->kind.highest);
}

static void describe_range(frl_text *out, const frl_field *field, const char *noun) {
    frl_text_format(out, "%s, at least %s", noun, frl_real_text(field->kind.lowest).chars);
    if (field->kind.highest < FRL_LARGEST_SIZE)
        frl_text_format(out, " and %s %s", field->kind.below_highest ? "below" : "at most",
                        frl_real_text(field->kind.highest).chars);
}

static bool parse_integer(void *member, const frl_field *field, const char *text) {
    double value = 0;
    if (!frl_field_is_left_open(field, text) &&
        !(parse_in_range(&value, field, text) && value == floor(value)))
        return false;
    *(int64_t *)member = (int64_t)value;
    return true;
}

static void write_integer(frl_text *out, const void *member, const frl_field *field) {
    int64_t value = *(const int64_t *)member;
    if (value == 0 && frl_field_is_left_open(field, FRL_AUTO)) {
        frl_text_append(out, FRL_AUTO);
    } else {
        frl_text_format(out, "%lld", (long long)value);
    }
}

static void describe_integer(frl_text *out, const frl_field *field) {
    describe_range(out, field, "a whole number");
}

static bool parse_real(void *member, const frl_field *field, const char *text) {
    *(double *)member = NAN;
    return frl_field_is_left_open(field, text) || parse_in_range(member, field, text);
}

static void write_real(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    double value = *(const double *)member;
    frl_text_append(out, isnan(value) ? FRL_AUTO : frl_real_text(value).chars);
}

static void describe_real(frl_text *out, const frl_field *field) {
    describe_range(out, field, "a number");
}

static bool parse_boolean(void *member, const frl_field *field, const char *text) {
    (void)field;
    bool yes = strcmp(text, "true") == 0 || strcmp(text, "1") == 0;
    *(bool *)member = yes;
    return yes || strcmp(text, "false") == 0 || strcmp(text, "0") == 0;
}

static void write_boolean(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    frl_text_append(out, *(const bool *)member ? "true" : "false");
}

static void describe_boolean(frl_text *out, const frl_field *field) {
    (void)field;
    frl_text_append(out, "true or false");
}

const char *frl_choice_name(const frl_choice *choices, int value) {
    while (choices->name && choices->value != value) choices++;
    return choices->name;
}

static bool parse_choice(void *member, const frl_field *field, const char *text) {
    assert(field->size == sizeof(int));
    for (const frl_choice *choice = field->kind.choices; choice->name; choice++) {
        if (strcmp(choice->name, text) != 0) continue;
        memcpy(member, &choice->value, sizeof(int));
        return true;
    }
    return false;
}

static void write_choice(frl_text *out, const void *member, const frl_field *field) {
    int value = 0;
    memcpy(&value, member, sizeof value);
    frl_text_append(out, frl_choice_name(field->kind.choices, value));
}

static void describe_choice(frl_text *out, const frl_field *field) {
    const frl_choice *choices = field->kind.choices;
    for (const frl_choice *choice = choices; choice->name; choice++) {
        if (frl_choice_name(choices, choice->value) != choice->name) continue; // An alias.
        frl_text_format(out, "%s%s", choice == choices ? "one of " : ", ", choice->name);
    }
}

static bool parse_text(void *member, const frl_field *field, const char *text) {
    return frl_format(member, field->size, "%s", text) < field->size;
}

static void write_text(frl_text *out, const void *member, const frl_field *field) {
    (void)field;
    frl_text_append(out, member);
}

static void describe_text(frl_text *out, const frl_field *field) {
    frl_text_format(out, "text of under %zu bytes", field->size);
}

const frl_field_type frl_type_integer = {parse_integer, write_integer, describe_integer};
const frl_field_type frl_type_real = {parse_real, write_real, describe_real};
const frl_field_type frl_type_boolean = {parse_boolean, write_boolean, describe_boolean};
const frl_field_type frl_type_choice = {parse_choice, write_choice, describe_choice};
const frl_field_type frl_type_text = {parse_text, write_text, describe_text};

static ferrule_status refuse_value(const frl_field *field, const char *text) {
    char buffer[FRL_MESSAGE_SIZE] = "";
    frl_text expected = {.chars = buffer, .capacity = sizeof buffer}; // No description outgrows it.
    field->kind.type->describe(&expected, field);
    if (!text) return frl_fail(FERRULE_E_OPTION, "'%s' is missing; give %s", field->name, buffer);
    frl_suggestion suggestion = {.given = text};
    for (const frl_choice *choice = field->kind.choices; choice && choice->name; choice++)
        frl_suggestion_offer(&suggestion, choice->name);
    double number = 0;
    if (field->kind.highest >= FRL_LARGEST_SIZE && frl_parse_real(&number, text) &&
        number > field->kind.highest)
        return frl_fail(FERRULE_E_OPTION,
                        "'%s' must be %s, but is '%.100s', which is too large; the most is %s",
                        field->name, buffer, text, frl_real_text(field->kind.highest).chars);
    return frl_fail(FERRULE_E_OPTION, "'%s' must be %s, but is '%.100s'%s%s", field->name, buffer,
                    text, suggestion.nearest ? "; " : "",
                    suggestion.nearest ? frl_suggestion_hint(&suggestion) : "");
}

static ferrule_status set_field(const frl_field *field, void *values, const char *text) {
    if (text && field->kind.type->parse((char *)values + field->offset, field, text))
        return FERRULE_OK;
    return text && field->kind.type->explains ? FERRULE_E_OPTION : refuse_value(field, text);
}

ferrule_status frl_settings_set(const frl_settings *settings, size_t count, const char *name,
                                const char *value) {
    for (size_t i = 0; i < count; i++) {
        const frl_field *field = frl_field_find(settings[i].fields, name);
        if (field) return set_field(field, settings[i].values, value);
    }
    frl_suggestion suggestion = {.given = name};
    for (size_t i = 0; i < count; i++)
        for (const frl_field *field = settings[i].fields; field->name; field++)
            frl_suggestion_offer(&suggestion, field->name);
    return frl_fail(FERRULE_E_OPTION, "unknown option '%s'; %s", name,
                    frl_suggestion_hint(&suggestion));
}

ferrule_status frl_settings_read(const frl_settings *settings, size_t count, const char *text) {
    frl_option option;
    ferrule_status status = FERRULE_OK;
    // Given options go first, so that a misspelt one is not reported as a missing one.
    for (const char *cursor = text; !status;) {
        status = frl_option_next(&option, &cursor);
        if (status || !option.name[0]) break;
        status = frl_settings_set(settings, count, option.name, option.value);
    }
    for (size_t i = 0; i < count; i++) {
        for (const frl_field *field = settings[i].fields; field->name && !status; field++) {
            status = frl_option_find(&option, text, field->name);
            if (!status && !option.name[0])
                status = set_field(field, settings[i].values, field->fallback);
        }
    }
    return status;
}

ferrule_status frl_settings_vread(const ferrule_context *context, const frl_settings *settings,
                                  size_t count, const char *format, va_list arguments) {
    frl_text text = {.context = context};
    ferrule_status status = frl_options_vformat(&text, format, arguments);
    if (!status) status = frl_settings_read(settings, count, frl_text_string(&text));
    frl_text_free(&text);
    return status;
}

void frl_settings_write(frl_text *out, const frl_field *fields, const void *values) {
    for (const frl_field *field = fields; field->name; field++) {
        const char *member = (const char *)values + field->offset;
        if (field->kind.type == &frl_type_text) {
            frl_option_append(out, field->name, member);
        } else {
            frl_text_format(out, "%s%s=", out->length ? ", " : "", field->name);
            field->kind.type->write(out, member, field);
        }
    }
}
