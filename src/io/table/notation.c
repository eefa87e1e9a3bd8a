#include "io/table/notation.h"

#include "base/number.h"
#include "base/unicode.h"

#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92"
#define DIGITS "0123456789"

// The length of the mark between thousands that starts `text`, or 0.
static size_t group_mark_length(const char *text, char decimal) {
    // No-break, narrow no-break and thin spaces, and the two apostrophes of Switzerland.
    static const char *const marks[] = {" ", "\xC2\xA0",    "\xE2\x80\xAF", "\xE2\x80\x89",
                                        "'", "\xE2\x80\x99"};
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

bool frl_notation_rewrite(frl_plain_number *out, const char *cell, char decimal) {
    const char *at = cell + strspn(cell, " \t");
    if (strnlen(at, sizeof out->chars) == sizeof out->chars) return false;
    char *to = out->chars;
    if (strncmp(at, MINUS_SIGN, strlen(MINUS_SIGN)) == 0) {
        *to++ = '-';
        at += strlen(MINUS_SIGN);
    } else if (*at == '-' || *at == '+') {
        *to++ = *at++;
    }
    at = copy_whole_part(&to, at, decimal);
    for (; *at && !frl_ascii_is_space(*at); at++) {
        if (*at == '.' && decimal != '.') return false;
        *to++ = (char)(*at == decimal ? '.' : *at);
    }
    *to = '\0';
    double value = 0;
    return !at[strspn(at, " \t")] && frl_parse_real(&value, out->chars);
}

frl_cell frl_notation_parse(const char *cell) {
    frl_cell parsed = frl_cell_parse(cell);
    frl_plain_number plain;
    if (parsed.kind == FRL_CELL_TEXT &&
        (frl_notation_rewrite(&plain, cell, '.') || frl_notation_rewrite(&plain, cell, ',')) &&
        frl_parse_real(&parsed.number, plain.chars))
        parsed.kind = FRL_CELL_NUMBER;
    return parsed;
}

void frl_notation_vote(frl_notation_votes *votes, const char *cell, int64_t line) {
    frl_plain_number plain;
    bool has_mark = strpbrk(cell, ".,");
    bool by_point = frl_notation_rewrite(&plain, cell, '.');
    bool by_comma = has_mark ? frl_notation_rewrite(&plain, cell, ',') : by_point;
    votes->numbers += by_point || by_comma;
    votes->words += !by_point && !by_comma && frl_cell_parse(cell).kind == FRL_CELL_TEXT;
    votes->points += by_point && !by_comma;
    votes->commas += by_comma && !by_point;
    // A comma is the more doubtful mark, so it is the one to remember.
    if (by_point && by_comma && has_mark &&
        (!votes->doubtful_line || (strchr(cell, ',') && !strchr(votes->doubtful.chars, ',')))) {
        votes->doubtful_line = line;
        frl_format(votes->doubtful.chars, sizeof votes->doubtful.chars, "%s", cell);
    }
}

char frl_notation_decide(const frl_notation_votes *column, const frl_notation_votes *table,
                         char separator) {
    if (!column->doubtful_line) return column->commas > column->points ? ',' : '.';
    if (column->points && column->commas) return 0;
    if (column->points || column->commas) return column->commas ? ',' : '.';
    bool has_comma = strchr(column->doubtful.chars, ',');
    if (!table->commas) return table->points || !has_comma || separator == ',' ? '.' : 0;
    if (separator == ',' && !has_comma) return '.';
    return table->points ? 0 : ',';
}
