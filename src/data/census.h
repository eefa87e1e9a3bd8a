// What some columns of a table hold, over the rows of a data set. All are taken in one pass.
#ifndef FRL_DATA_CENSUS_H
#define FRL_DATA_CENSUS_H

#include "base/group.h"
#include "data/counter.h"
#include "data/data.h"
#include "data/running.h"

enum { FRL_MOST_TABLE_CLASSES = 100000 };

// What a column is wanted as.
typedef enum { FRL_AS_INPUT, FRL_AS_TARGET, FRL_AS_IDENTIFIERS } frl_column_use;

typedef enum { FRL_NUMBERS, FRL_DATES, FRL_CATEGORIES } frl_column_kind;

// The cells of one kind. Dates count in days.
typedef struct {
    frl_running running;
    double first, lowest, highest;
} frl_extent;

// Set the first two members, and zero the others.
typedef struct {
    int64_t column;
    frl_column_use use;

    frl_column_kind kind;
    int64_t numbers, words, marks, missing; // Dates and times are words too.
    frl_extent of_numbers, of_dates, of_times;
    bool has_fraction;
    unsigned cycles; // Those in which its dates vary.

    // Rows, from 1; or 0. The first word, the first cell that is no date, and one too large.
    int64_t first_word, first_undated, first_huge;

    bool counts_numbers;
    frl_counter values; // Of categories, or of a target's numbers.
    frl_spellings spellings;
} frl_census;

// Free them even if this fails.
ferrule_status frl_census_take(frl_census *columns, int64_t count, const ferrule_data *data);
void frl_census_free(frl_census *columns, int64_t count);

// Forgets every row, but not what the column is wanted as.
void frl_census_clear(frl_census *column);

// Makes those that are not done, which are of this rank's share of the rows, those of all the rows.
ferrule_status frl_census_merge_ranks(frl_census *columns, int64_t count, const bool *is_done,
                                      frl_group *group);

// Whichever of its dates and its times a column of dates has.
static inline const frl_extent *frl_census_dates(const frl_census *column) {
    return column->of_dates.running.count ? &column->of_dates : &column->of_times;
}

// A few words among many numbers or dates are mistakes, and to take them as categories would hide
// that, so they are an error.
ferrule_status frl_census_check(const frl_census *column, const ferrule_data *data);

// Tells of categories that were merged, or were probably not meant as such.
void frl_census_review(const frl_census *column, const ferrule_data *data);

#endif
