// UTF-16, as Windows programs save text.
#ifndef FRL_BASE_UTF16_H
#define FRL_BASE_UTF16_H

#include "base/text.h"

// Whether the bytes start with a UTF-16 byte order mark.
bool frl_utf16_recognize(const void *bytes, size_t size_bytes);

// Appends such bytes as UTF-8, less the mark.
ferrule_status frl_utf16_decode(frl_text *out, const void *bytes, size_t size_bytes);

// Appends one character as UTF-8.
void frl_text_append_character(frl_text *out, uint32_t code);

#endif
