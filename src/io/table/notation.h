// How a column's numbers and dates are written. Its cells vote; then each is respelt plainly.
#ifndef FRL_IO_TABLE_NOTATION_H
#define FRL_IO_TABLE_NOTATION_H

#include "io/format.h"
#include "io/table/dates.h"

// As frl_cell_parse, but a number in any notation counts as one.
frl_cell frl_notation_parse(const char *cell);

// A cell that a message may need.
typedef struct {
    int64_t line; // 0 if there was none.
    char text[32];
} frl_witness;

// Start one as zeros.
typedef struct {
    int64_t numbers, words, dates; // Dates are words too.
    int64_t points, commas;        // Numbers that can be read with that decimal mark only.
    frl_witness doubtful;          // The first that can be read with either, such as 1,234.
    int sign;                      // The first % or currency that a number had.
    bool has_bare_amount;          // A number above 1 had none.
    bool has_hundreds;             // A whole number of 100 or more had no mark.
    frl_witness odd;               // The first cell to be at odds with earlier ones.
    unsigned wrong_orders;         // Those that some date rules out.
    frl_witness first_date;        // Of those that depend on the order.
    char date_separator;
    bool needs_respelling;

    // Once settled. With neither, its cells stay as they are.
    char decimal;
    frl_date_order order;
} frl_column_notation;

void frl_notation_vote(frl_column_notation *column, const frl_cell *cell, int64_t line);

// Decides for each of a table's columns, and fills in its dialect. Fails if a value depends on
// something that nothing tells. For a later piece of a table it `repeats`: it logs nothing, and
// fails if the new cells show that earlier ones were misread.
ferrule_status frl_notation_settle(frl_column_notation *columns, ferrule_data *data,
                                   const frl_open_options *options, bool repeats);

static inline bool frl_notation_respells(const frl_column_notation *column) {
    return column->needs_respelling && (column->decimal || column->order);
}

// The cell as frl_cell_parse and frl_date_parse read it. Its text may be in `room`.
frl_cell frl_notation_respell(frl_respelling *room, const frl_column_notation *column,
                              frl_cell cell);

#endif
