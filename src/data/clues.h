// Signs that a column of a table is not what it seems, found in a sample of its rows.
#ifndef FRL_DATA_CLUES_H
#define FRL_DATA_CLUES_H

#include "data/census.h"

typedef struct {
    bool identifies;  // Each row has a value of its own, which is a name or a count.
    bool gives_away;  // The target follows from it almost exactly.
    double odd_value; // A frequent one far from the rest, such as -999; or NaN.
} frl_clues;

// For each of `count` columns. `target` is one of them, or NULL.
ferrule_status frl_find_clues(frl_clues *out, const frl_census *columns, int64_t count,
                              const frl_census *target, const ferrule_data *data);

#endif
