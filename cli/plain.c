#include "plain.h"

#include "message.h"

#include <stdlib.h>
#include <string.h>

static bool is_high_control(const unsigned char *at) {
    return at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0;
}

// The bytes in the character at `at`, or 0 if it is a control character or malformed.
static size_t printable_length(const unsigned char *at) {
    if (*at < 0x80) return *at >= ' ' && *at != 0x7F;
    bool is_overlong = *at < 0xC2 || (*at == 0xE0 && at[1] < 0xA0) || (*at == 0xF0 && at[1] < 0x90);
    if (is_overlong || *at > 0xF4 || is_high_control(at)) return 0;
    size_t length = *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return length;
}

plain_text plain(const char *text) {
    plain_text out;
    snprintf(out.chars, sizeof out.chars, "%s", text);
    for (unsigned char *at = (unsigned char *)out.chars; *at;) {
        size_t length = printable_length(at);
        if (!length) *at = '?';
        at += length;
    }
    return out;
}

// Jansson escapes only those below the space.
void print_json(const json_t *value) {
    char *text = allocated(json_dumps(value, JSON_COMPACT));
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool is_high = is_high_control(at);
        at += is_high;
        if (is_high || *at == 0x7F) {
            printf("\\u%04X", *at);
        } else {
            putchar(*at);
        }
    }
    putchar('\n');
    free(text);
}
