#include "base/options.h"

#include "base/number.h"
#include "base/unicode.h"

#include <string.h>

static const char *skip_spaces(const char *at) {
    while (frl_ascii_is_space(*at)) at++;
    return at;
}

// Copies [start, end) less trailing spaces; false if it does not fit.
static bool copy_trimmed(char *out, size_t size, const char *start, const char *end) {
    while (end > start && frl_ascii_is_space(end[-1])) end--;
    if ((size_t)(end - start) >= size) return false;
    memcpy(out, start, (size_t)(end - start));
    out[end - start] = '\0';
    return true;
}

// Each reader returns what follows the value, or NULL if it is unclosed or too long.
static const char *read_quoted(frl_option *out, const char *at) {
    size_t length = 0;
    for (at++; *at != '"'; at++) {
        if (*at == '\\') at++;
        if (!*at || length + 1 == sizeof out->value) return NULL;
        out->value[length++] = *at;
    }
    out->value[length] = '\0';
    return skip_spaces(at + 1);
}

static const char *read_bare(frl_option *out, const char *start) {
    const char *at = start;
    int depth = 0;
    for (; *at && (depth > 0 || *at != ','); at++) depth += (*at == '[') - (*at == ']');
    return depth <= 0 && copy_trimmed(out->value, sizeof out->value, start, at) ? at : NULL;
}

ferrule_status frl_option_next(frl_option *out, const char **cursor) {
    const char *start = *cursor;
    while (*start == ',' || frl_ascii_is_space(*start)) start++;
    out->name[0] = '\0';
    if (!*start) return FERRULE_OK;
    const char *at = start + strcspn(start, "=,");
    if (*at != '=' || at == start || !copy_trimmed(out->name, sizeof out->name, start, at))
        return frl_fail(FERRULE_E_OPTION, "cannot read the option '%.*s'; write name=value",
                        (int)frl_min(60, (int64_t)strcspn(start, ",")), start);
    at = skip_spaces(at + 1);
    out->quoted = *at == '"';
    at = out->quoted ? read_quoted(out, at) : read_bare(out, at);
    if (!at || (*at && *at != ','))
        return frl_fail(FERRULE_E_OPTION,
                        "cannot read the value of '%s'; close its quotes and brackets, follow it "
                        "with a comma, and keep it under %zu bytes",
                        out->name, sizeof out->value);
    *cursor = at;
    return FERRULE_OK;
}

ferrule_status frl_option_find(frl_option *out, const char *text, const char *name) {
    out->name[0] = '\0';
    for (frl_option option;;) {
        ferrule_status status = frl_option_next(&option, &text);
        if (status || !option.name[0]) return status;
        if (strcmp(option.name, name) == 0) *out = option;
    }
}

static void append_quoted(frl_text *text, const char *value) {
    frl_text_append(text, "\"");
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') frl_text_append(text, "\\");
        frl_text_append_bytes(text, value, 1);
    }
    frl_text_append(text, "\"");
}

void frl_option_append(frl_text *text, const char *name, const char *value) {
    frl_text_format(text, "%s%s=", text->length ? ", " : "", name);
    if (*value && !strpbrk(value, ",[]\" \t\n\v\f\r")) {
        frl_text_append(text, value);
    } else {
        append_quoted(text, value);
    }
}

static bool ends_in_equals(const frl_text *text) {
    int64_t end = text->length;
    while (end > 0 && frl_ascii_is_space(text->chars[end - 1])) end--;
    return end > 0 && text->chars[end - 1] == '=';
}

static void append_integer(frl_text *text, const char *size, bool is_signed, va_list *arguments) {
    // NOLINTBEGIN(bugprone-branch-clone): the types are the same on some platforms only.
    long long value = size[0] == 'z'   ? (long long)va_arg(*arguments, size_t)
                      : size[0] != 'l' ? (is_signed ? va_arg(*arguments, int)
                                                    : (long long)va_arg(*arguments, unsigned))
                      : size[1] == 'l' ? va_arg(*arguments, long long)
                                       : va_arg(*arguments, long);
    // NOLINTEND(bugprone-branch-clone)
    frl_text_format(text, is_signed ? "%lld" : "%llu", value);
}

// Formats the conversion that follows a %. Returns what follows it, or NULL if it is unknown.
static const char *append_argument(frl_text *text, const char *at, va_list *arguments) {
    const char *size = at + strspn(at, ".0123456789"); // A precision could only lose digits.
    const char *conversion = size + strspn(size, "lz");
    if (*conversion == '%') {
        frl_text_append(text, "%");
    } else if (*conversion == 'd' || *conversion == 'i' || *conversion == 'u') {
        append_integer(text, size, *conversion != 'u', arguments);
    } else if (*conversion == 'g' || *conversion == 'f' || *conversion == 'e') {
        frl_text_append(text, frl_real_text(va_arg(*arguments, double)).chars);
    } else if (*conversion == 's' && conversion == at) {
        const char *string = va_arg(*arguments, const char *);
        const char *next = skip_spaces(conversion + 1);
        bool whole_value = ends_in_equals(text) && (!*next || *next == ',');
        (whole_value ? append_quoted : frl_text_append)(text, string ? string : "");
    } else {
        return NULL;
    }
    return conversion + 1;
}

ferrule_status frl_options_vformat(frl_text *text, const char *format, va_list arguments) {
    if (!format) return text->status;
    if (text->length) frl_text_append(text, ", ");
    va_list remaining;
    va_copy(remaining, arguments);
    const char *at = format;
    while (at && *at) {
        size_t plain = strcspn(at, "%");
        frl_text_append_bytes(text, at, plain);
        at += plain;
        if (*at) at = append_argument(text, at + 1, &remaining);
    }
    va_end(remaining);
    if (at) return text->status;
    return frl_fail(FERRULE_E_OPTION,
                    "the options \"%s\" have a conversion that is not supported; use %%d, %%ld, "
                    "%%lld, %%u, %%zu, %%g or %%s",
                    format);
}
