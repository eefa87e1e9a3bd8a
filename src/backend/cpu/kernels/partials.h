// A sum over a batch that threads share. The batch is cut into slices by shape alone, each with a
// partial sum of its own, and those are added in order.
#ifndef FRL_BACKEND_CPU_KERNELS_PARTIALS_H
#define FRL_BACKEND_CPU_KERNELS_PARTIALS_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

typedef struct {
    int64_t slices, size;
    real *result, *others; // The first slice has the result for its sum.
} frl_partials;

#define frl_partials_take FRL_PER_ISA(partials_take)
#define frl_partials_add FRL_PER_ISA(partials_add)

// For the call's result, which `blocks` tasks share in each slice. There are at most `most` slices,
// and fewer where the result is large.
frl_partials frl_partials_take(frl_scratch *scratch, const frl_call *call, int64_t blocks,
                               int64_t most);

static inline real *frl_partial(const frl_partials *sums, int64_t slice) {
    return slice ? sums->others + (slice - 1) * sums->size : sums->result;
}

void frl_partials_add(const frl_partials *sums, frl_pool *pool);

#endif
