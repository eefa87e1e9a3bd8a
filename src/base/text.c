#include "base/text.h"

#include "base/number.h"

#include <string.h>

// Lengthens the text by `count` bytes, and returns where they go or NULL.
static char *extend(frl_text *text, size_t count) {
    int64_t length = text->length + (int64_t)count;
    if (!text->status)
        text->status = frl_reserve(text->context, &text->chars, &text->capacity, length + 1, 1);
    if (text->status) return NULL;
    char *place = text->chars + text->length;
    text->length = length;
    text->chars[length] = '\0';
    return place;
}

void frl_text_append_bytes(frl_text *text, const void *bytes, size_t count) {
    char *place = extend(text, count);
    if (place && count) memcpy(place, bytes, count);
}

void frl_text_append(frl_text *text, const char *string) {
    frl_text_append_bytes(text, string, strlen(string));
}

void frl_text_format(frl_text *text, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    size_t count = frl_vformat(NULL, 0, format, arguments);
    char *place = extend(text, count);
    if (place) frl_vformat(place, count + 1, format, again);
    va_end(again);
    va_end(arguments);
}

void frl_text_clear(frl_text *text) {
    text->length = 0;
    if (text->chars) text->chars[0] = '\0';
}

const char *frl_text_string(const frl_text *text) {
    return text->chars ? text->chars : "";
}

void frl_text_free(frl_text *text) {
    frl_release(text->context, text->chars);
    *text = (frl_text){.context = text->context};
}
