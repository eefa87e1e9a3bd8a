// A census of one column of a table, over the rows of a data set.
#ifndef FRL_DATA_CENSUS_H
#define FRL_DATA_CENSUS_H

#include "data/data.h"

typedef struct {
    const ferrule_data *data;
    const frl_table *table;
    int64_t column;
    int64_t *rows, *counts; // After a tally, a row that holds each category, and how many do.
    int64_t distinct;
} frl_census;

// Starts at the target column; set `column` for any other. Release `rows` afterwards.
ferrule_status frl_census_init(frl_census *out, const ferrule_data *data);

static inline frl_cell frl_census_cell(const frl_census *column, int64_t row) {
    return frl_table_cell(column->table, row, column->column);
}

// A few words among many numbers are mistakes, and to take them as categories would hide that, so
// they are an error.
ferrule_status frl_census_holds_numbers(bool *out, const frl_census *column);

// Lists the different values, in the order of frl_cell_compare.
void frl_census_tally(frl_census *column, bool numbers_only);

// Warns of tallied categories that were probably not meant as such.
void frl_census_review(const frl_census *column);

#endif
