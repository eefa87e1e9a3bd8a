#include "backend/cpu/kernels/partials.h"

enum { MOST_SLICES = 32, MOST_VALUES = 320 * 1024, ADDED_AT_ONCE = 1024 };

frl_partials frl_partials_take(frl_scratch *scratch, const frl_call *call, int64_t blocks,
                               int64_t most) {
    frl_partials sums = {MOST_SLICES, frl_tensor_count(call->outputs[0]), frl_output(call, 0)};
    // A power of two divides evenly among the usual numbers of threads.
    while (sums.slices > frl_max(most, 1) ||
           (sums.slices > (blocks > 1 ? 1 : 2) && sums.slices * sums.size > MOST_VALUES))
        sums.slices /= 2;
    sums.others = frl_scratch_take(scratch, (sums.slices - 1) * sums.size, sizeof(real));
    return sums;
}

static void add_some(const void *job, int64_t task, int worker) {
    (void)worker;
    const frl_partials sums = *(const frl_partials *)job;
    int64_t end = frl_min((task + 1) * ADDED_AT_ONCE, sums.size);
    for (int64_t slice = 1; slice < sums.slices; slice++) {
        const real *partial = frl_partial(&sums, slice);
        for (int64_t i = task * ADDED_AT_ONCE; i < end; i += LANES)
            vector_store(sums.result + i,
                         vector_load(sums.result + i, end - i) + vector_load(partial + i, end - i),
                         end - i);
    }
}

void frl_partials_add(const frl_partials *sums, frl_pool *pool) {
    if (sums->slices > 1)
        frl_parallel(pool, frl_divide_up(sums->size, ADDED_AT_ONCE), add_some, sums);
}
