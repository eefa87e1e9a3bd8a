// Curves of a run in fixed memory. A curve that is full joins its points in pairs, and each then
// stands for the mean of twice as many values.
#ifndef FRL_IO_REPORT_HISTORY_H
#define FRL_IO_REPORT_HISTORY_H

#include "io/report/writer.h"

enum { FRL_MOST_POINTS = 200 };

typedef struct {
    double step, value;
} frl_point;

typedef struct {
    char group[16], name[2 * FRL_NAME_SIZE];
    frl_point points[FRL_MOST_POINTS];
    int64_t count;
    int64_t span, filled; // The values that a point stands for, and those in the last so far.
    double latest;
} frl_curve;

// Start one as `frl_history history = {context}`.
typedef struct {
    const ferrule_context *context;
    frl_curve *curves;
    int64_t count, capacity;
    int64_t next;          // Where to look first, since values come in the same order each time.
    ferrule_status status; // The first failure.
} frl_history;

void frl_history_free(frl_history *history);

// Passes over NaN.
void frl_history_add(frl_history *history, const char *group, const char *name, frl_point point);

// NULL if there is none.
const frl_curve *frl_history_find(const frl_history *history, const char *group, const char *name);

json_t *frl_history_to_json(const frl_history *history);

// Takes back what that gave, as far as `step`. Anything that is not such a list is passed over.
void frl_history_restore(frl_history *history, const json_t *curves, int64_t step);

#endif
