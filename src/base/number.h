// Reading and writing numbers the same way in every locale.
#ifndef FRL_BASE_NUMBER_H
#define FRL_BASE_NUMBER_H

#include "base/common.h"

#include <stdarg.h>

// snprintf in the C locale. Returns the length that the whole text needs.
size_t frl_format(char *out, size_t size, const char *format, ...) FERRULE_FORMAT(3);
size_t frl_vformat(char *out, size_t size, const char *format, va_list arguments);

// Each parser takes the whole of `text` or returns false. A real is decimal, with an optional
// exponent; one too large for a double gives infinity.
bool frl_parse_real(double *out, const char *text);
bool frl_parse_real_span(double *out, const char *text, size_t length);
bool frl_parse_integer(int64_t *out, const char *text);

typedef struct {
    char chars[32];
} frl_number_text;

// Few digits, but enough to read back as the same double, or float.
frl_number_text frl_real_text(double value);
frl_number_text frl_float_text(float value);

#endif
