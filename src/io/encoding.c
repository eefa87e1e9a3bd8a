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

static int64_t count_lines(const char *at, const char *end) {
    int64_t count = 0;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++) count++;
    return count;
}

static void drop(frl_text *text, int64_t start, int64_t count) {
    text->length -= count;
    memmove(text->chars + start, text->chars + start + count, (size_t)(text->length - start) + 1);
}

static void append_lines(frl_text *out, const char *at, const char *end) {
    for (const char *stop; at < end; at = stop + 1) {
        stop = memchr(at, '\r', (size_t)(end - at));
        frl_text_append_bytes(out, at, (size_t)((stop ? stop : end) - at));
        if (!stop) break;
        if (stop + 1 == end || stop[1] != '\n') frl_text_append_bytes(out, "\n", 1);
    }
}

// The first byte that is NUL or is not UTF-8.
static const char *find_fault(const char *at, const char *end) {
    const uint64_t ones = UINT64_MAX / 0xFF;
    for (size_t length = 0; *at; at += length) {
        uint64_t bytes = 0;
        if (end - at >= 8) memcpy(&bytes, at, 8);
        length = (bytes | (bytes - ones)) & ones << 7 ? frl_utf8_length(at) : 8;
        if (!length) break;
    }
    return at;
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

// The mark stays in `raw`, for the next piece.
static ferrule_status decode_utf16(frl_decoder *decoder, frl_text *raw, bool is_end) {
    int64_t size = is_end ? raw->length : raw->length / 2 * 2;
    unsigned char last = (unsigned char)raw->chars[size - (raw->chars[0] == '\xFE' ? 2 : 1)];
    if (!is_end && last >> 2 == 0x36) size -= 2; // It is the first half of a pair.
    frl_text_append(&decoder->decoded, "");
    ferrule_status status = frl_utf16_decode(&decoder->decoded, raw->chars, (size_t)size);
    drop(raw, 2, size - 2);
    return status;
}

// Checks the lines from `start` on, and mends them if they are not UTF-8.
static ferrule_status check_lines(frl_text *out, int64_t start, frl_decoder *decoder) {
    static const char windows[] = "Windows-1252";
    const char *first = out->chars + start, *end = out->chars + out->length;
    const char *fault = find_fault(first, end), *stop = fault + strlen(fault);
    if (stop < end)
        return frl_fail(FERRULE_E_FORMAT,
                        "line %lld holds a NUL byte; remove that, or save the file again as UTF-8",
                        (long long)decoder->lines + count_lines(first, stop) + 1);
    if (*fault && decoder->name != windows) {
        decoder->name = windows;
        frl_log(out->context, FERRULE_LOG_WARNING,
                "%s: line %lld is not UTF-8, so is read as Windows-1252; if names look wrong, save "
                "the file as UTF-8",
                decoder->path, (long long)decoder->lines + count_lines(first, fault) + 1);
    }
    decoder->lines += count_lines(first, end);
    if (!*fault) return FERRULE_OK;
    frl_text mended = {.context = out->context};
    ferrule_status status = decode_windows(&mended, fault);
    out->length = fault - out->chars;
    frl_text_append(out, frl_text_string(&mended));
    frl_text_free(&mended);
    return status ? status : out->status;
}

ferrule_status frl_decode_lines(frl_text *out, frl_decoder *decoder, frl_text *raw, bool is_end) {
    if (!raw->chars || (!decoder->name && raw->length < 2 && !is_end)) return FERRULE_OK;
    if (!decoder->name) {
        decoder->is_utf16 = frl_utf16_recognize(raw->chars, (size_t)raw->length);
        decoder->name = decoder->is_utf16 ? "UTF-16" : "UTF-8";
    }
    ferrule_status status = decoder->is_utf16 ? decode_utf16(decoder, raw, is_end) : FERRULE_OK;
    if (status) return status;
    frl_text *from = decoder->is_utf16 ? &decoder->decoded : raw;
    const char *at = from->chars, *stop = at + from->length, *end = stop;
    // A last "\r" may be half of a line end, and what was waiting has no other.
    const char *searched = at + frl_max(decoder->waiting - 1, 0);
    while (!is_end && end > searched && end[-1] != '\n' && (end[-1] != '\r' || end == stop)) end--;
    if (!is_end && end == searched) end = at;
    const int64_t taken = end - at, start = out->length;
    while (decoder->lines == 0 && end - at >= 3 && memcmp(at, UTF8_MARK, 3) == 0) at += 3;
    end -= is_end && end > at && end[-1] == '\x1A'; // How DOS ended a file.
    frl_text_append(out, "");
    append_lines(out, at, end);
    drop(from, 0, taken);
    decoder->waiting = from->length;
    return out->status ? out->status : check_lines(out, start, decoder);
}

void frl_decoder_free(frl_decoder *decoder) {
    frl_text_free(&decoder->decoded);
}

ferrule_status frl_text_normalize(frl_text *text, const char *path) {
    frl_text out = {.context = text->context};
    frl_decoder decoder = frl_decoder_for(text->context, path);
    ferrule_status status = frl_decode_lines(&out, &decoder, text, true);
    frl_decoder_free(&decoder);
    frl_text_free(status ? &out : text);
    if (!status) *text = out;
    return status;
}
