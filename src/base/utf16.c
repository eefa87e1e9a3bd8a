#include "base/utf16.h"

#include <string.h>

bool frl_utf16_recognize(const void *bytes, size_t size_bytes) {
    return size_bytes >= 2 &&
           (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
}

void frl_text_append_character(frl_text *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    unsigned char bytes[4];
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (unsigned char)(0x80 | (code & 0x3F));
    bytes[0] = (unsigned char)(leads[length] | code);
    frl_text_append_bytes(out, bytes, length);
}

ferrule_status frl_utf16_decode(frl_text *out, const void *bytes, size_t size_bytes) {
    const unsigned char *in = bytes;
    size_t high = in[0] == 0xFE ? 0 : 1;
    uint32_t pending = 0; // The first half of a surrogate pair.
    bool valid = size_bytes % 2 == 0;
    for (size_t at = 2; at < size_bytes && valid; at += 2) {
        uint32_t unit = (uint32_t)in[at + high] << 8 | in[at + 1 - high];
        bool starts_pair = unit >> 10 == 0x36, ends_pair = unit >> 10 == 0x37;
        valid = ends_pair == (pending != 0);
        if (!starts_pair)
            frl_text_append_character(
                out, ends_pair ? 0x10000 + ((pending & 0x3FF) << 10 | (unit & 0x3FF)) : unit);
        pending = starts_pair ? unit : 0;
    }
    if (valid && !pending) return out->status;
    return frl_fail(FERRULE_E_FORMAT,
                    "it starts as UTF-16 text, but is cut off or damaged; save it again as UTF-8");
}
