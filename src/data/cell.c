#include "data/cell.h"

#include "base/number.h"
#include "base/unicode.h"

#include <math.h>
#include <string.h>

static void trim(const char **text, size_t *length) {
    while (*length && frl_ascii_is_space(**text)) ++*text, --*length;
    while (*length && frl_ascii_is_space((*text)[*length - 1])) --*length;
}

static bool equal_in_any_case(const char *a, size_t a_length, const char *b, size_t b_length) {
    if (a_length != b_length) return false;
    for (size_t i = 0; i < a_length; i++)
        if (frl_ascii_lower(a[i]) != frl_ascii_lower(b[i])) return false;
    return true;
}

// The words are in lower case. Their first letters rule most cells out quickly.
static bool is_one_of(const frl_cell *cell, const char *const *words) {
    for (; *words; words++)
        if ((!cell->length || **words == (char)frl_ascii_lower(*cell->text)) &&
            equal_in_any_case(cell->text, cell->length, *words, strlen(*words)))
            return true;
    return false;
}

static bool is_all_strokes(const frl_cell *cell) {
    for (size_t i = 0; i < cell->length; i++)
        if (!strchr("-.*_", cell->text[i])) return false;
    return true;
}

frl_cell frl_cell_parse(const char *text) {
    return frl_cell_parse_span(text ? text : "", text ? strlen(text) : 0);
}

frl_cell frl_cell_parse_span(const char *text, size_t length) {
    static const char *const missing[] = {"",    "?",    "na",   "n/a", "#n/a",
                                          "nan", "null", "<na>", NULL};
    static const char *const marks[] = {"none",         "nil",          "missing", "n.a.",
                                        "#div/0!",      "#value!",      "#num!",   "\\n",
                                        "\xE2\x80\x93", "\xE2\x80\x94", NULL};
    double number = 0;
    trim(&text, &length);
    if (frl_parse_real_span(&number, text, length) && isfinite(number))
        return (frl_cell){FRL_CELL_NUMBER, text, length, number};
    const frl_cell cell = {FRL_CELL_TEXT, text, length};
    frl_cell_kind kind = is_one_of(&cell, missing)                          ? FRL_CELL_MISSING
                         : is_all_strokes(&cell) || is_one_of(&cell, marks) ? FRL_CELL_MARK
                                                                            : FRL_CELL_TEXT;
    return (frl_cell){kind, text, length};
}

// Identifiers of so many digits may differ, and yet round to one number.
static bool is_long_integer(const frl_cell *cell) {
    if (fabs(cell->number) < 0x1p53) return false;
    size_t digits = *cell->text == '-';
    while (digits < cell->length && frl_ascii_is_digit(cell->text[digits])) digits++;
    return digits == cell->length;
}

int frl_cell_compare(const frl_cell *a, const frl_cell *b) {
    bool a_number = a->kind == FRL_CELL_NUMBER, b_number = b->kind == FRL_CELL_NUMBER;
    if (a_number != b_number) return a_number ? -1 : 1;
    if (a_number && a->number != b->number) return a->number < b->number ? -1 : 1;
    if (a_number && !(is_long_integer(a) && is_long_integer(b)))
        return is_long_integer(a) - is_long_integer(b);
    int order = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

bool frl_cell_is_listed(const frl_cell *cell, const char *list) {
    while (*list) {
        char text[FRL_NAME_SIZE];
        size_t length = strcspn(list, ",");
        frl_format(text, sizeof text, "%.*s", (int)length, list);
        frl_cell listed = frl_cell_parse(text);
        if (frl_cell_compare(cell, &listed) == 0) return true;
        list += length + (list[length] == ',');
    }
    return false;
}

int frl_loosely_compare(const char *a, size_t a_length, const char *b, size_t b_length) {
    trim(&a, &a_length);
    trim(&b, &b_length);
    a_length -= a_length > 1 && a[a_length - 1] == '.';
    b_length -= b_length > 1 && b[b_length - 1] == '.';
    if (a_length != b_length) return a_length < b_length ? -1 : 1;
    for (size_t i = 0; i < a_length; i++) {
        int order = frl_ascii_lower(a[i]) - frl_ascii_lower(b[i]);
        if (order) return order;
    }
    return 0;
}
