#include "io/table/amounts.h"

#include "base/number.h"
#include "base/unicode.h"

#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"
#define DIGITS "0123456789"

// The length of the mark between thousands that starts `text`, or 0.
static size_t group_mark_length(const char *text, char decimal) {
    // Plain, narrow and thin spaces, and the two apostrophes of Switzerland.
    static const char *const marks[] = {" ", "\xE2\x80\xAF", "\xE2\x80\x89", "'", "\xE2\x80\x99"};
    if (!*text || *text == decimal) return 0;
    if (*text == (decimal == '.' ? ',' : '.')) return 1;
    for (size_t i = 0; i < FRL_COUNT(marks); i++)
        if (strncmp(text, marks[i], strlen(marks[i])) == 0) return strlen(marks[i]);
    return 0;
}

// Copies the digits before the decimal mark. Groups must be sound, or "1,2" would become 12.
static const char *copy_whole_part(char **to, const char *at, char decimal) {
    size_t digits = strspn(at, DIGITS);
    const char *mark = at + digits;
    size_t length = digits >= 1 && digits <= 3 && *at != '0' ? group_mark_length(mark, decimal) : 0;
    for (;; digits = 3) {
        memcpy(*to, at, digits);
        *to += digits;
        at += digits;
        if (!length || strncmp(at, mark, length) != 0 || strspn(at + length, DIGITS) != 3)
            return at;
        at += length;
    }
}

static const char *take_sign(int *sign, const char *at) {
    // Per cent, dollar, euro, pound, yen and rupee.
    static const char *const signs[] = {"%",        "$",        "\xE2\x82\xAC",
                                        "\xC2\xA3", "\xC2\xA5", "\xE2\x82\xB9"};
    for (size_t i = 0; i < FRL_COUNT(signs) && !*sign; i++) {
        if (*at != *signs[i] || strncmp(at, signs[i], strlen(signs[i])) != 0) continue;
        *sign = (int)i + 1;
        at += strlen(signs[i]);
        at += *at == ' ';
    }
    return at;
}

static const char *take_minus(bool *is_negative, const char *at) {
    size_t length =
        strncmp(at, MINUS_SIGN, strlen(MINUS_SIGN)) == 0 ? strlen(MINUS_SIGN) : *at == '-';
    if (*is_negative || !length) return at + (*at == '+' && !*is_negative);
    *is_negative = true;
    return at + length;
}

bool frl_amount_respell(frl_respelling *out, int *sign, const frl_cell *cell, char decimal) {
    const int first = cell->length ? frl_ascii_lower(*cell->text) : 'a';
    char text[sizeof out->chars - sizeof "-e-2"], *to = out->chars;
    if ((first >= 'a' && first <= 'z') || cell->length >= sizeof text) return false;
    bool is_negative = first == '(' && cell->text[cell->length - 1] == ')';
    size_t length = cell->length - (is_negative ? 2 : 0);
    ((char *)memcpy(text, cell->text + is_negative, length))[length] = '\0';
    *sign = 0;
    const char *at = take_sign(sign, take_minus(&is_negative, text));
    if (*sign) at = take_minus(&is_negative, at);
    if (is_negative) *to++ = '-';
    if (!frl_ascii_is_digit(*at) && *at != decimal) return false;
    for (at = copy_whole_part(&to, at, decimal);
         *at && (*at == decimal || strchr(DIGITS "eE+-", *at)); at++)
        *to++ = (char)(*at == decimal ? '.' : *at);
    *to = '\0';
    // Narrow spaces come before a sign in French.
    at += *at == ' ' ? 1 : strncmp(at, "\xE2\x80\xAF", 3) == 0 ? 3 : 0;
    if (*take_sign(sign, at)) return false;
    if (*sign == FRL_PERCENT) memcpy(to, "e-2", sizeof "e-2");
    double value = 0;
    if (!frl_parse_real(&value, out->chars)) return false;
    // It may become the name of a class, so it had better be readable.
    if (*sign == FRL_PERCENT)
        frl_format(out->chars, sizeof out->chars, "%s", frl_real_text(value).chars);
    return true;
}
