#include "io/encoding.h"

#include "base/unicode.h"
#include "base/utf16.h"
#include "io/input.h"

#include <string.h>

#define UTF8_MARK "\xEF\xBB\xBF"

bool frl_looks_like_text(const frl_text *bytes) {
    if (frl_utf16_recognize(bytes->chars, (size_t)bytes->length)) return true;
    int64_t size = frl_min(bytes->length, FRL_HEAD_SIZE), controls = 0;
    for (int64_t i = 0; i < size; i++)
        controls += (unsigned char)bytes->chars[i] < ' ' && !frl_ascii_is_space(bytes->chars[i]);
    return controls <= 2 + size / 32; // One byte in ten of compressed data is a control.
}

static int64_t line_of(const frl_text *text, const char *place) {
    int64_t line = 1;
    for (const char *at = text->chars; at < place; at++) line += *at == '\n';
    return line;
}

static void unify_line_ends(frl_text *text) {
    int64_t length = 0, from = 0;
    while (text->length - from >= 3 && memcmp(text->chars + from, UTF8_MARK, 3) == 0) from += 3;
    for (; from < text->length; from++) {
        char letter = text->chars[from];
        if (letter == '\r' && text->chars[from + 1] == '\n') continue;
        text->chars[length++] = (char)(letter == '\r' ? '\n' : letter);
    }
    length -= length > 0 && text->chars[length - 1] == '\x1A'; // How DOS ended a file.
    text->chars[text->length = length] = '\0';
}

static ferrule_status replace(frl_text *text, frl_text *with, ferrule_status status) {
    frl_text_free(status ? with : text);
    if (!status) *text = *with;
    return status;
}

// Windows-1252 is Latin-1, but for these in place of the controls from 0x80.
static ferrule_status decode_windows(frl_text *out, const char *text) {
    static const uint16_t codes[32] = {
        0x20AC, 0x81,   0x201A, 0x192,  0x201E, 0x2026, 0x2020, 0x2021, 0x2C6,  0x2030, 0x160,
        0x2039, 0x152,  0x8D,   0x17D,  0x8F,   0x90,   0x2018, 0x2019, 0x201C, 0x201D, 0x2022,
        0x2013, 0x2014, 0x2DC,  0x2122, 0x161,  0x203A, 0x153,  0x9D,   0x17E,  0x178};
    while (*text) {
        // Rows pasted in from a UTF-8 file stay as they are.
        size_t valid = 0, length = 0;
        while (text[valid] && (length = frl_utf8_length(text + valid))) valid += length;
        frl_text_append_bytes(out, text, valid);
        text += valid;
        if (!*text) break;
        unsigned char byte = (unsigned char)*text++;
        frl_text_append_character(out, byte < 0xA0 ? codes[byte % 32] : byte);
    }
    return out->status;
}

ferrule_status frl_text_normalize(frl_text *text, const char *path) {
    frl_text decoded = {.context = text->context};
    if (frl_utf16_recognize(text->chars, (size_t)text->length)) {
        frl_text_append(&decoded, "");
        ferrule_status status = frl_utf16_decode(&decoded, text->chars, (size_t)text->length);
        if (replace(text, &decoded, status)) return status;
    }
    unify_line_ends(text);
    const char *at = text->chars;
    for (size_t length = 0; *at && (length = frl_utf8_length(at));) at += length;
    const char *end = at + strlen(at);
    if (end < text->chars + text->length)
        return frl_fail(FERRULE_E_FORMAT,
                        "line %lld holds a NUL byte; remove that, or save the file again as UTF-8",
                        (long long)line_of(text, end));
    if (!*at) return FERRULE_OK;
    frl_log(text->context, FERRULE_LOG_WARNING,
            "%s: line %lld is not UTF-8, so is read as Windows-1252; if names look wrong, save the "
            "file as UTF-8",
            path, (long long)line_of(text, at));
    decoded = (frl_text){.context = text->context};
    return replace(text, &decoded, decode_windows(&decoded, text->chars));
}
