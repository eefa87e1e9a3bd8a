#include "io/table/notation.h"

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

bool frl_notation_rewrite(frl_plain_number *out, const char *cell, char decimal) {
    const char *at = cell + strspn(cell, " \t");
    bool is_word = frl_ascii_lower(*at) >= 'a' && frl_ascii_lower(*at) <= 'z';
    if (is_word || strnlen(at, sizeof out->chars) == sizeof out->chars) return false;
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

void frl_notation_vote(frl_column_notation *column, const char *cell, int64_t line) {
    frl_plain_number plain;
    bool has_mark = strpbrk(cell, ".,");
    bool by_point = frl_notation_rewrite(&plain, cell, '.');
    bool by_comma = has_mark ? frl_notation_rewrite(&plain, cell, ',') : by_point;
    column->numbers += by_point || by_comma;
    column->words += !by_point && !by_comma && frl_cell_parse(cell).kind == FRL_CELL_TEXT;
    column->points += by_point && !by_comma;
    column->commas += by_comma && !by_point;
    // A comma is the more doubtful mark, so it is the one to remember.
    if (by_point && by_comma && has_mark &&
        (!column->doubtful_line || (strchr(cell, ',') && !strchr(column->doubtful.chars, ',')))) {
        column->doubtful_line = line;
        frl_format(column->doubtful.chars, sizeof column->doubtful.chars, "%s", cell);
    }
}

static bool is_numeric(const frl_column_notation *column) {
    return column->numbers > 0 && column->numbers >= column->words;
}

// The column's own evidence comes first, then the whole table's, then custom. 0 if they conflict.
static char decide(const frl_column_notation *column, const frl_column_notation *table,
                   char separator) {
    if (!column->doubtful_line) return column->commas > column->points ? ',' : '.';
    if (column->points && column->commas) return 0;
    if (column->points || column->commas) return column->commas ? ',' : '.';
    bool has_comma = strchr(column->doubtful.chars, ',');
    if (!table->commas) return table->points || !has_comma || separator == ',' ? '.' : 0;
    if (separator == ',' && !has_comma) return '.';
    return table->points ? 0 : ',';
}

ferrule_status frl_notation_settle(frl_column_notation *columns, const ferrule_data *data,
                                   char separator, char given) {
    const frl_table *table = &data->source->table;
    frl_column_notation all = {0};
    for (int64_t i = 0; i < table->header.width; i++) {
        all.points += is_numeric(&columns[i]) ? columns[i].points : 0;
        all.commas += is_numeric(&columns[i]) ? columns[i].commas : 0;
    }
    const frl_column_notation *guessed = NULL;
    bool has_comma = false;
    for (int64_t i = 0; i < table->header.width; i++) {
        frl_column_notation *column = &columns[i];
        if (!is_numeric(column)) continue;
        column->decimal = (char)(given ? given : decide(column, &all, separator));
        if (given || table->roles[i] != FRL_ROLE_AUTO) continue;
        if (!column->decimal)
            return frl_fail(FERRULE_E_DATA,
                            "line %lld, column %lld: '%s' may have thousands or a fraction; set "
                            "the option 'decimal' to point or comma",
                            (long long)column->doubtful_line, (long long)i + 1,
                            column->doubtful.chars);
        has_comma |= column->decimal == ',';
        if (!guessed && column->doubtful_line && !all.points && !all.commas) guessed = column;
    }
    if (has_comma)
        frl_log(data->context, FERRULE_LOG_NOTE, "%s: numbers are read with a decimal comma",
                data->source->origin);
    if (guessed)
        frl_log(data->context, FERRULE_LOG_WARNING,
                "%s: line %lld: '%s' is read as having %s; if that is wrong, set the option "
                "'decimal' to comma",
                data->source->origin, (long long)guessed->doubtful_line, guessed->doubtful.chars,
                strchr(guessed->doubtful.chars, ',') ? "thousands" : "a fraction");
    return FERRULE_OK;
}
