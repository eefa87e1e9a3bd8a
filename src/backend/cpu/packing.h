// The real steps of a batch of sequences, packed so that padding costs nothing. Examples are ranked
// by length, longest first. Step s of the example of rank r is then row starts[s] + r, and the
// examples still running at any step are the first few.
#ifndef FRL_BACKEND_CPU_PACKING_H
#define FRL_BACKEND_CPU_PACKING_H

#include "backend/cpu/work.h"

typedef struct {
    int64_t batch, time;
    const float *mask; // NULL if every step is real.
    bool reversed;

    int64_t steps, rows; // The longest length, and the sum of them all.
    int64_t *lengths;    // By example.
    int64_t *examples;   // By rank.
    int64_t *starts;     // By step, and one past the last.
    int64_t *sources;    // By row: example * time + the step's place.
} frl_packing;

// Needs only `batch` and `time`.
void frl_packing_take_scratch(frl_packing *packing, frl_scratch *scratch);
void frl_packing_fill(frl_packing *packing);

static inline int64_t frl_packing_running(const frl_packing *packing, int64_t step) {
    return packing->starts[step + 1] - packing->starts[step];
}

// Whether, in the order of running, a masked step comes just before a row, or ends an example.
bool frl_packing_follows_gap(const frl_packing *packing, int64_t row);
bool frl_packing_ends_in_gap(const frl_packing *packing, int64_t example);

// Zeroes an example's masked steps in a [batch, time, width] tensor.
void frl_packing_clear_gaps(const frl_packing *packing, int64_t example, float *values,
                            int64_t width);

#endif
