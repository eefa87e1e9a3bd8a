// Tables for people: the first column to the left, the others to the right, each as wide as needed.
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include "report.h"

// Start one as `table cells = {0}`.
typedef struct {
    json_t *rows;
    unsigned words; // A bit for each further column that goes to the left.
} table;

void table_start_row(table *cells);
void table_add(table *cells, const char *format, ...) FERRULE_FORMAT(2);

// Adds `value` with this many decimals, or significant digits if negative; NaN is a dash.
void table_add_number(table *cells, double value, int decimals);

// Prints the table after a blank line, and empties it.
void table_print(table *cells);

// A name from the user's data, cut short, with what a terminal would obey or not show spelt out.
short_text name_text(const char *name);

// The characters in UTF-8 text.
int text_width(const char *text);

#endif
