#include "report.h"

#include "message.h"

#include <math.h>
#include <string.h>

json_t *report_take(ferrule_report *report) {
    json_t *object = report ? allocated(json_loads(ferrule_report_json(report), 0, NULL)) : NULL;
    ferrule_report_free(report);
    return object;
}

double number_in(const json_t *object, const char *name) {
    const json_t *member = json_object_get(object, name);
    return json_is_number(member) ? json_number_value(member) : NAN;
}

const char *text_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void set_count(json_t *object, const char *name, double value) {
    json_object_set_new(object, name,
                        allocated(isfinite(value) ? json_integer(llround(value)) : json_null()));
}

void set_number(json_t *object, const char *name, double value) {
    json_object_set_new(object, name, allocated(isfinite(value) ? json_real(value) : json_null()));
}

void append(short_text *text, const char *format, ...) {
    size_t length = strlen(text->chars);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->chars + length, sizeof text->chars - length, format, arguments);
    va_end(arguments);
}

short_text count_text(double count) {
    short_text digits = {0}, text = {0};
    append(&digits, "%.0f", count);
    for (size_t i = 0, length = strlen(digits.chars); i < length; i++)
        append(&text, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits.chars[i]);
    return text;
}

short_text shape_text(const json_t *sizes) {
    short_text text = {"["};
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        const json_t *size = json_array_get(sizes, axis);
        append(&text, "%s", axis ? ", " : "");
        if (json_is_null(size)) append(&text, "null");
        if (!json_is_null(size)) append(&text, "%.0f", json_number_value(size));
    }
    append(&text, "]");
    return text;
}

short_text bytes_text(double size_bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; size_bytes >= 1024 && unit + 1 < COUNT(units); unit++) size_bytes /= 1024;
    short_text text = {0};
    append(&text, "%.*f %s", unit ? 1 : 0, size_bytes, units[unit]);
    return text;
}

short_text duration_text(double seconds) {
    short_text text = {0};
    long long whole = llround(fmin(seconds, 1e12));
    if (seconds < 1) {
        append(&text, "%.0f ms", 1e3 * seconds);
    } else if (whole < 60) {
        append(&text, "%.1f s", seconds);
    } else if (whole < 3600) {
        append(&text, "%lld:%02lld", whole / 60, whole % 60);
    } else {
        append(&text, "%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
    }
    return text;
}

void print_wrapped(const char *text, int indent) {
    enum { PAGE_WIDTH = 80 };
    for (int column = indent; *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > PAGE_WIDTH) {
            printf("\n%*s", indent, "");
            column = indent;
        }
        const char *space = column > indent ? " " : "";
        printf("%s%.*s", space, length, text);
        column += (int)strlen(space) + length;
        text += length;
    }
    putchar('\n');
}
