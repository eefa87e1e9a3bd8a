// What one cell of a table says.
#ifndef FRL_DATA_CELL_H
#define FRL_DATA_CELL_H

#include "base/common.h"

typedef enum {
    FRL_CELL_MISSING,
    FRL_CELL_NUMBER, // Finite, with a decimal point if any. Readers rewrite other spellings.
    FRL_CELL_MARK,   // Such as "-" or "none": missing among numbers, but a category among text.
    FRL_CELL_TEXT,
} frl_cell_kind;

typedef struct {
    frl_cell_kind kind;
    const char *text; // Not terminated, and free of surrounding spaces.
    size_t length;
    double number;
} frl_cell;

// The cell points into `text`, which may be NULL.
frl_cell frl_cell_parse(const char *text);
frl_cell frl_cell_parse_span(const char *text, size_t length);

// Orders numbers by value, then all other cells by their bytes. No digit of an integer is lost.
int frl_cell_compare(const frl_cell *a, const frl_cell *b);

// Whether a list with commas, such as "-200,n.d.", has the cell's value.
bool frl_cell_is_listed(const frl_cell *cell, const char *list);

// An order in which texts are equal but for letter case, surrounding spaces and a final full stop.
int frl_loosely_compare(const char *a, size_t a_length, const char *b, size_t b_length);

static inline bool frl_loosely_equal(const char *a, size_t a_length, const char *b,
                                     size_t b_length) {
    return frl_loosely_compare(a, a_length, b, b_length) == 0;
}

// For printf's "%.*s", cut to a length that suits a message.
#define FRL_CELL_ARGUMENTS(cell) (int)frl_min(60, (int64_t)(cell).length), (cell).text

#endif
