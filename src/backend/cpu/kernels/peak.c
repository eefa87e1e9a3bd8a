// The most that the processor does in a second, for profiles to be measured against.
#include "backend/cpu/kernels/kernels.h"
#include "base/system.h"

enum { CHAINS = 12, TURNS = 20000, TRIES = 12, LEAST_BYTES_MOVED = 4 << 20 };

typedef struct {
    float *memory;
    int64_t each, passes; // The floats of one task, and how often it goes over them.
} probe;

// Enough independent chains to hide the latency of any multiplier.
static void multiply(const void *job, int64_t task, int worker) {
    (void)worker;
    float *own = ((const probe *)job)->memory + task * ((const probe *)job)->each;
    vector factor = vector_load(own, LANES), sums[CHAINS];
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) sums[i] = factor + (float)i;
    for (int turn = 0; turn < TURNS; turn++)
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) sums[i] = vector_multiply_add(sums[i], factor, factor);
#pragma GCC unroll 12
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    vector_store(own, sums[0] * factor, LANES);
}

// Several streams at once, since one does not fill the way from memory.
static void read_through(const void *opaque, int64_t task, int worker) {
    enum { STREAMS = 8 };
    (void)worker;
    const probe *job = opaque;
    float *own = job->memory + task * job->each;
    const int64_t length = job->each / STREAMS / LANES * LANES;
    vector sums[STREAMS] = {0};
    for (int64_t pass = 0; pass < job->passes; pass++)
        for (int64_t at = 0; at < length; at += LANES)
#pragma GCC unroll 8
            for (int64_t i = 0; i < STREAMS; i++)
                sums[i] += vector_load(own + i * length + at, LANES);
#pragma GCC unroll 8
    for (int i = 1; i < STREAMS; i++) sums[0] += sums[i];
    vector_store(own, sums[0], LANES);
}

static double least_seconds(frl_pool *pool, int threads, frl_task_function *run, const probe *job) {
    double least = INFINITY;
    for (int i = 0; i < TRIES; i++) {
        double start = frl_seconds();
        frl_parallel(pool, threads, run, job);
        least = fmin(least, frl_seconds() - start);
    }
    return fmax(least, 1e-9);
}

frl_peak FRL_PER_ISA(measure_peak)(frl_pool *pool, int threads, void *zeros, int64_t size_bytes) {
    int64_t each_bytes = size_bytes / threads / FRL_ALIGNMENT * FRL_ALIGNMENT;
    probe job = {zeros, each_bytes / (int64_t)sizeof(float),
                 frl_divide_up(LEAST_BYTES_MOVED, each_bytes)};
    return (frl_peak){2.0 * LANES * CHAINS * TURNS * threads /
                          least_seconds(pool, threads, multiply, &job),
                      (double)(job.passes * each_bytes * threads) /
                          least_seconds(pool, threads, read_through, &job)};
}
