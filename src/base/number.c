#include "base/number.h"

#include "base/unicode.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

// Switches this thread alone. Asking for "C" allocates nothing in glibc and musl, so cannot fail.
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    locale_t ours = uselocale(previous);
    if (ours != previous) freelocale(ours);
}

size_t frl_vformat(char *out, size_t size, const char *format, va_list arguments) {
    locale_t previous = enter_c_locale();
    int length = vsnprintf(out, size, format, arguments);
    leave_c_locale(previous);
    if (length < 0 && size) out[0] = '\0';
    return length < 0 ? 0 : (size_t)length;
}

size_t frl_format(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = frl_vformat(out, size, format, arguments);
    va_end(arguments);
    return length;
}

// Reads a run of digits into `*value`, which wraps if there are many, and returns how many.
static int64_t read_digits(const char **at, uint64_t *value) {
    const char *start = *at;
    for (; frl_ascii_is_digit(**at); ++*at) *value = *value * 10 + (uint64_t)(**at - '0');
    return *at - start;
}

static bool read_minus(const char **at) {
    bool minus = **at == '-';
    if (minus || **at == '+') ++*at;
    return minus;
}

bool frl_parse_real(double *out, const char *text) {
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *at = text;
    bool minus = read_minus(&at);
    uint64_t mantissa = 0;
    int64_t digits = read_digits(&at, &mantissa), decimals = 0;
    if (*at == '.') {
        at++;
        decimals = read_digits(&at, &mantissa);
    }
    if (digits + decimals == 0) return false;
    if (!*at && digits + decimals <= DBL_DIG) {
        // Both operands are exact, so the quotient is correctly rounded.
        *out = (minus ? -1.0 : 1.0) * (double)mantissa / powers[decimals];
        return true;
    }
    if (*at == 'e' || *at == 'E') {
        at++;
        read_minus(&at);
        if (!read_digits(&at, &mantissa)) return false;
    }
    if (*at) return false;
    locale_t previous = enter_c_locale();
    *out = strtod(text, NULL);
    leave_c_locale(previous);
    return true;
}

bool frl_parse_integer(int64_t *out, const char *text) {
    bool minus = read_minus(&text);
    int64_t value = 0;
    if (!*text) return false;
    for (; *text; text++) {
        if (!frl_ascii_is_digit(*text) || !frl_checked_multiply(&value, value, 10) ||
            !frl_checked_add(&value, value, *text - '0'))
            return false;
    }
    *out = minus ? -value : value;
    return true;
}

static frl_number_text shortest_text(double value, bool single) {
    frl_number_text text;
    int most = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= most; digits++) {
        double back = 0;
        frl_format(text.chars, sizeof text.chars, "%.*g", digits, value);
        if (!frl_parse_real(&back, text.chars) || (single ? (float)back : back) == value) break;
    }
    return text;
}

frl_number_text frl_real_text(double value) {
    return shortest_text(value, false);
}

frl_number_text frl_float_text(float value) {
    return shortest_text(value, true);
}
