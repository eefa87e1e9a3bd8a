// Numbers as people write them: with a decimal point or comma, and with thousands set apart.
#ifndef FRL_IO_TABLE_NOTATION_H
#define FRL_IO_TABLE_NOTATION_H

#include "data/data.h"

typedef struct {
    char chars[64];
} frl_plain_number;

// Respells a cell for frl_cell_parse, if it is a number when `decimal` is the decimal mark.
bool frl_notation_rewrite(frl_plain_number *out, const char *cell, char decimal);

// As frl_cell_parse, but a number in any notation counts as one.
frl_cell frl_notation_parse(const char *cell);

// What the cells of a column say about their decimal mark.
typedef struct {
    int64_t numbers, words;
    int64_t points, commas;    // Numbers that can be read with that mark only.
    int64_t doubtful_line;     // Of the first that can be read with either, such as 1,234; or 0.
    frl_plain_number doubtful; // That cell.
    char decimal;              // Once settled. 0 leaves the cells as they are.
    frl_plain_number plain;    // Room to respell a cell.
} frl_column_notation;

void frl_notation_vote(frl_column_notation *column, const char *cell, int64_t line);

// Gives each of a table's columns of numbers its decimal mark, which is `given` unless that is 0.
// Fails if a value depends on the mark and nothing tells which it is.
ferrule_status frl_notation_settle(frl_column_notation *columns, const ferrule_data *data,
                                   char separator, char given);

#endif
