// Numbers as people write them: with a decimal point or comma, and with thousands set apart.
#ifndef FRL_IO_TABLE_NOTATION_H
#define FRL_IO_TABLE_NOTATION_H

#include "data/cell.h"

typedef struct {
    char chars[64];
} frl_plain_number;

// Respells a cell for frl_cell_parse, if it is a number when `decimal` is the decimal mark.
bool frl_notation_rewrite(frl_plain_number *out, const char *cell, char decimal);

// As frl_cell_parse, but a number in any notation counts as one.
frl_cell frl_notation_parse(const char *cell);

// What the cells of a column, or of a whole table, say about their decimal mark.
typedef struct {
    int64_t numbers, words;
    int64_t points, commas;    // Numbers that can be read with that mark only.
    int64_t doubtful_line;     // Of the first that can be read with either, such as 1,234; or 0.
    frl_plain_number doubtful; // That cell.
} frl_notation_votes;

void frl_notation_vote(frl_notation_votes *votes, const char *cell, int64_t line);

// Whether the column is one of numbers, for the most part.
static inline bool frl_notation_is_numeric(const frl_notation_votes *votes) {
    return votes->numbers > 0 && votes->numbers >= votes->words;
}

// A column's decimal mark, or 0 if its values depend on one and nothing tells which.
char frl_notation_decide(const frl_notation_votes *column, const frl_notation_votes *table,
                         char separator);

#endif
