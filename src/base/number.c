#include "base/number.h"

#include "base/unicode.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

typedef struct {
    const char *at, *end;
} reader;

// Reads a run of digits into `*value`, which wraps if there are many, and returns how many.
static int64_t read_digits(reader *in, uint64_t *value) {
    const char *start = in->at, *at = start;
    uint64_t sum = *value;
    for (; at < in->end && frl_ascii_is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
    *value = sum;
    in->at = at;
    return at - start;
}

static bool take(reader *in, char letter) {
    bool is_there = in->at < in->end && *in->at == letter;
    in->at += is_there;
    return is_there;
}

static bool read_minus(reader *in) {
    return !take(in, '+') && take(in, '-');
}

// mantissa * 10^exponent, correctly rounded, where that is quick. It is for nearly every number
// that a program writes, and strtod would take most of the time of reading a table.
static bool scale_exactly(double *out, uint64_t mantissa, int64_t exponent) {
    static const double tens[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                  1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (mantissa >> DBL_MANT_DIG == 0 && llabs(exponent) < (int64_t)FRL_COUNT(tens)) {
        // Both operands are exact, so there is one rounding.
        *out =
            exponent < 0 ? (double)mantissa / tens[-exponent] : (double)mantissa * tens[exponent];
        return true;
    }
#ifdef __SIZEOF_INT128__
    if (exponent > 0 || exponent < -27 || mantissa == 0) return false;
    uint64_t fives = 1;
    for (int64_t i = exponent; i < 0; i++) fives *= 5;
    // The quotient has 63 or 64 bits. Its last stands for any remainder, which settles a tie.
    int shift = __builtin_clzll(mantissa) + 63 - __builtin_clzll(fives);
    __extension__ unsigned __int128 wide = (unsigned __int128)mantissa << shift;
    uint64_t quotient = (uint64_t)(wide / fives);
    *out = ldexp((double)(quotient | (quotient * fives != (uint64_t)wide)), (int)exponent - shift);
    return true;
#else
    return false;
#endif
}

static double parse_slowly(const char *text) {
    locale_t previous = enter_c_locale();
    double value = strtod(text, NULL);
    leave_c_locale(previous);
    return value;
}

static bool parse_real(double *out, const char *text, size_t length, bool is_terminated) {
    enum { MOST_DIGITS = 19, LONGEST_COPIED = 1100 }; // A double written out in full is shorter.
    reader in = {text, text + length};
    bool minus = read_minus(&in), is_small = false;
    uint64_t mantissa = 0, power = 0;
    const char *first = in.at;
    int64_t digits = read_digits(&in, &mantissa), power_digits = 0;
    int64_t decimals = take(&in, '.') ? read_digits(&in, &mantissa) : 0;
    if ((digits += decimals) == 0) return false;
    if (take(&in, 'e') || take(&in, 'E')) {
        is_small = read_minus(&in);
        if (!(power_digits = read_digits(&in, &power))) return false;
    }
    if (in.at != in.end) return false;
    for (; digits > MOST_DIGITS && (*first == '0' || *first == '.'); first++)
        digits -= *first == '0';
    if (digits <= MOST_DIGITS && power_digits < 5 &&
        scale_exactly(out, mantissa, (is_small ? -(int64_t)power : (int64_t)power) - decimals)) {
        if (minus) *out = -*out;
        return true;
    }
    char copy[LONGEST_COPIED + 1];
    if (!is_terminated && length > LONGEST_COPIED) return false;
    if (!is_terminated) ((char *)memcpy(copy, text, length))[length] = '\0';
    *out = parse_slowly(is_terminated ? text : copy);
    return true;
}

bool frl_parse_real(double *out, const char *text) {
    return parse_real(out, text, strlen(text), true);
}

bool frl_parse_real_span(double *out, const char *text, size_t length) {
    return parse_real(out, text, length, false);
}

bool frl_parse_integer(int64_t *out, const char *text) {
    bool minus = *text == '-';
    text += minus || *text == '+';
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
