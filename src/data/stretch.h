// Examples that are stretches of a table's rows, or of a text's tokens.
#ifndef FRL_DATA_STRETCH_H
#define FRL_DATA_STRETCH_H

#include "data/table.h"

typedef struct {
    int64_t first, steps;
    int64_t series_first, series_end; // The whole of which it is a window, or itself.
} frl_stretch;

// With no items, each row of the table is an example.
typedef struct {
    frl_stretch *items;
    int64_t count, capacity;
    int64_t longest, shortest;
    int64_t horizon;    // For a forecast, the rows after each window that hold its targets; or 0.
    bool in_time_order; // What is held out is the end of each series, not a random share.
    bool has_names;
    int64_t name_column;
} frl_stretches;

ferrule_status frl_stretches_add(frl_stretches *stretches, const ferrule_context *context,
                                 frl_stretch stretch);

// Moves the last `fraction` of each series to the end of `*count` rising examples, and returns how
// many are left before them. Windows that share a target with those are dropped from the count.
int64_t frl_stretches_hold_back(const frl_stretches *stretches, int64_t *examples, int64_t *count,
                                double fraction);

// How a file is cut into examples. A size of 0 was not given.
typedef struct {
    char sequence[FRL_PATH_SIZE / 4];
    int64_t window, horizon, stride;
} frl_stretch_options;

extern const frl_field frl_stretch_fields[];

// Brings the rows of each sequence together, and lists the sequences or the windows over them. To
// `forecast`, the last window ends with its series, so that its targets lie ahead.
ferrule_status frl_stretches_cut_table(frl_stretches *out, frl_table *table,
                                       const frl_stretch_options *options, bool forecast);

#endif
