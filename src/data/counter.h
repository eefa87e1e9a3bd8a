// Counts the different values of a column, in bounded memory.
#ifndef FRL_DATA_COUNTER_H
#define FRL_DATA_COUNTER_H

#include "base/text.h"
#include "data/cell.h"

typedef struct {
    frl_cell cell; // Its text is good once the counter is finished.
    int64_t start; // Of that, in the counter's.
    int64_t count, line;
    uint64_t hash;
} frl_value_count;

// Start one as `frl_counter counter = {.text.context = context, .most = ...}`. Whenever it has more
// values than that, or as many of a usual length would not be as long, it forgets the rarest.
typedef struct {
    frl_text text;
    int64_t most;
    frl_value_count *items;
    int64_t count, capacity;
    int32_t *slots; // A hash table of the items' numbers from 1.
    int64_t slot_count;
    bool has_forgotten;
} frl_counter;

// Counts a value `times` more. `line` is where it first stands.
ferrule_status frl_counter_add(frl_counter *counter, const frl_cell *cell, int64_t line,
                               int64_t times);

// Two spellings of one value: the rarer has been counted with the other.
typedef struct {
    int64_t count; // Of such pairs.
    frl_value_count kept, merged;
} frl_spellings;

// Leaves the items in the order of frl_cell_compare, with nothing but numbers if `numbers_only`.
// Unless `spellings` is NULL, words that are loosely equal become one, and it gets the first pair.
ferrule_status frl_counter_finish(frl_counter *counter, bool numbers_only,
                                  frl_spellings *spellings);

void frl_counter_free(frl_counter *counter);

#endif
