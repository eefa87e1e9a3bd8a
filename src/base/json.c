#include "base/json.h"

#include "base/number.h"
#include "base/unicode.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static ferrule_status run_out(void) {
    return frl_fail(FERRULE_E_MEMORY, "out of memory while reading JSON");
}

// Jansson's own report of a refused allocation is empty, or blames the text.
static ferrule_status load(json_t **out, const char *text, size_t size_bytes, size_t flags,
                           json_error_t *error) {
    errno = 0;
    *out = json_loadb(text, size_bytes, flags, error);
    return *out || errno != ENOMEM ? FERRULE_OK : run_out();
}

ferrule_status frl_json_parse_value(json_t **out, const char *text) {
    return load(out, text, strlen(text), JSON_DECODE_ANY, NULL);
}

ferrule_status frl_json_check_size(int64_t size_bytes) {
    if (size_bytes <= FRL_MOST_JSON_BYTES) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "it has %lld bytes of JSON, which is over the limit of %d MiB; a model needs "
                    "that only for millions of columns, classes or constants",
                    (long long)size_bytes, FRL_MOST_JSON_BYTES >> 20);
}

ferrule_status frl_json_parse(json_t **out, const char *text, size_t size_bytes) {
    *out = NULL;
    if (frl_json_check_size((int64_t)size_bytes)) return FERRULE_E_FORMAT;
    size_t skipped = size_bytes >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    json_error_t error;
    ferrule_status status =
        load(out, text + skipped, size_bytes - skipped, JSON_REJECT_DUPLICATES, &error);
    if (status) return status;
    if (!*out && json_error_code(&error) == json_error_stack_overflow)
        return frl_fail(FERRULE_E_FORMAT, "line %d, column %d: JSON can be nested at most %d deep",
                        error.line, error.column, JSON_PARSER_MAX_DEPTH);
    if (!*out)
        return frl_fail(FERRULE_E_FORMAT, "line %d, column %d: not valid JSON: %s", error.line,
                        error.column, error.text);
    if (json_is_object(*out)) return FERRULE_OK;
    json_decref(*out);
    *out = NULL;
    return frl_fail(FERRULE_E_FORMAT, "the JSON must be an object, in braces");
}

ferrule_status frl_json_unpack(json_t *value, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    errno = 0;
    bool fits = json_vunpack_ex(value, NULL, 0, format, arguments) == 0;
    va_end(arguments);
    if (fits) return FERRULE_OK;
    return errno == ENOMEM ? run_out() : FERRULE_E_FORMAT;
}

static void discard(json_t **container) {
    json_decref(*container);
    *container = NULL;
}

void frl_json_set(json_t **object, const char *name, json_t *value) {
    if (json_object_set_new(*object, name, value) != 0) discard(object);
}

void frl_json_append(json_t **array, json_t *value) {
    if (json_array_append_new(*array, value) != 0) discard(array);
}

void frl_json_add_missing(json_t **object, json_t *other) {
    const char *name = NULL;
    json_t *member = NULL;
    if (!other) discard(object);
    json_object_foreach(other, name, member) {
        if (!json_object_get(*object, name)) frl_json_set(object, name, json_incref(member));
    }
}

json_t *frl_json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

// Jansson escapes only the control characters below the space, and never splits a character.
static int append_dumped(const char *bytes, size_t count, void *text) {
    size_t first = 0;
    for (size_t at = 0; at < count; at++) {
        if (!frl_utf8_is_control(bytes + at)) continue;
        frl_text_append_bytes(text, bytes + first, at - first);
        at += bytes[at] == '\xC2';
        frl_text_format(text, "\\u%04X", (unsigned char)bytes[at]);
        first = at + 1;
    }
    frl_text_append_bytes(text, bytes + first, count - first);
    return 0;
}

ferrule_status frl_json_write(frl_text *out, json_t *value) {
    bool written = value && json_dump_callback(value, append_dumped, out, JSON_COMPACT) == 0;
    json_decref(value);
    return written ? out->status : frl_fail(FERRULE_E_MEMORY, "out of memory while writing JSON");
}

json_t *frl_json_as_string(json_t *value) {
    frl_text text = {0}; // By malloc, like the tree itself.
    json_t *string =
        frl_json_write(&text, value) ? NULL : json_stringn(text.chars, (size_t)text.length);
    frl_text_free(&text);
    return string;
}

// Appends a number, a Boolean, or a list of those nested up to `depth` deep.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`.
static bool append_literal(frl_text *out, const json_t *value, int depth) {
    if (json_is_number(value)) {
        frl_text_append(out, frl_real_text(json_number_value(value)).chars);
    } else if (json_is_boolean(value)) {
        frl_text_append(out, json_is_true(value) ? "true" : "false");
    } else if (json_is_array(value) && depth > 0) {
        frl_text_append(out, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i) frl_text_append(out, ", ");
            if (!append_literal(out, json_array_get(value, i), depth - 1)) return false;
        }
        frl_text_append(out, "]");
    } else {
        return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
ferrule_status frl_json_to_option(frl_text *out, const char *name, json_t *value) {
    if (!*name || strpbrk(name, "=,"))
        return frl_fail(FERRULE_E_OPTION, "unknown option '%s'", name);
    if (json_is_null(value)) return out->status; // As if it were left out.
    if (json_is_object(value)) {
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach(value, key, member) {
            ferrule_status status =
                frl_json_to_option(out, strcmp(key, "type") == 0 ? name : key, member);
            if (status) return status;
        }
    } else if (json_is_string(value)) {
        frl_option_append(out, name, json_string_value(value));
    } else {
        frl_text_format(out, "%s%s=", out->length ? ", " : "", name);
        if (!append_literal(out, value, 2))
            return frl_fail(FERRULE_E_OPTION, "the list given for '%s' must hold numbers", name);
    }
    return out->status;
}

static json_t *from_option_value(const char *text, bool quoted) {
    json_t *literal = NULL;
    if (!quoted && frl_json_parse_value(&literal, text)) return NULL;
    return literal ? literal : json_string(text);
}

void frl_json_set_options(json_t **object, const char *text) {
    frl_option option;
    while (frl_option_next(&option, &text) == FERRULE_OK && option.name[0])
        frl_json_set(object, option.name, from_option_value(option.value, option.quoted));
}

void frl_json_set_fields(json_t **object, const frl_field *fields, const void *values) {
    frl_text options = {0}; // By malloc, like the tree itself.
    frl_settings_write(&options, fields, values);
    if (options.status) discard(object);
    frl_json_set_options(object, frl_text_string(&options));
    frl_text_free(&options);
}

json_t *frl_json_from_fields(const frl_field *fields) {
    json_t *list = json_array();
    for (const frl_field *field = fields; field->name; field++) {
        char buffer[FRL_MESSAGE_SIZE] = "";
        frl_text type = {.chars = buffer, .capacity = sizeof buffer}; // No description outgrows it.
        field->kind.type->describe(&type, field);
        json_t *fallback =
            field->fallback ? from_option_value(field->fallback, false) : json_null();
        frl_json_append(&list, json_pack("{ss ss sb so ss}", "name", field->name, "type", buffer,
                                         "required", !field->fallback, "default", fallback, "help",
                                         field->help));
    }
    return list;
}
