// The little of UTF-8 that the library needs. All text inside it is UTF-8.
#ifndef FRL_BASE_UNICODE_H
#define FRL_BASE_UNICODE_H

#include "base/common.h"

// The bytes in the character that starts terminated `text`, or 0 if it is malformed.
size_t frl_utf8_length(const char *text);

bool frl_utf8_is_valid(const char *text);

// Whether the character that starts `text` is one that a terminal would obey.
bool frl_utf8_is_control(const char *text);

// Letter case for ASCII alone: the C library's depends on the locale.
static inline int frl_ascii_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static inline bool frl_ascii_is_space(char letter) {
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static inline bool frl_ascii_is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

#endif
