#include "backend/cpu/work.h"

typedef struct {
    const frl_call *call;
    int64_t count, length;
    frl_range_function *run;
} ranges;

static void run_range(const void *job, int64_t task, int worker) {
    (void)worker;
    const ranges *all = job;
    all->run(all->call, task * all->length, frl_min((task + 1) * all->length, all->count));
}

void frl_for_ranges(const frl_call *call, int64_t count, int64_t cost, frl_range_function *run) {
    ranges all = {call, count, frl_divide_up(FRL_GRAIN, cost), run};
    frl_parallel(call->pool, frl_divide_up(count, all.length), run_range, &all);
}
