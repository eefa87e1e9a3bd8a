// A training step is dozens of jobs of a few microseconds each, so workers spin between jobs and
// sleep only after a pause. Each thread starts on its own share of the tasks, which keeps the same
// data in the same cache from job to job, then helps with the others' shares. The caller never
// waits for a worker that has not joined a job, so a busy neighbour costs little.
#include "base/pool.h"

#include "base/context.h"
#include "base/system.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { SPINS_BEFORE_YIELD = 512, YIELDS_BEFORE_SLEEP = 256 };

// The gate is one word: the job's number, whether workers may still join, and how many have.
#define GATE_WORKERS UINT64_C(0xFFFF)
#define GATE_OPEN UINT64_C(0x10000)
#define GATE_JOB_SHIFT 17

typedef struct {
    alignas(FRL_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
    pthread_t thread;
    frl_pool *pool;
} share;

struct frl_pool {
    _Atomic uint64_t gate;
    frl_task_function
        *run; // These two and the shares change only while the gate is shut and empty.
    const void *job;
    atomic_int sleepers;
    atomic_bool stopping, taken;
    int threads;
    pid_t owner;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    share shares[];
};

static void work(frl_pool *pool, int worker) {
    for (int i = 0; i < pool->threads; i++) {
        share *from = &pool->shares[(worker + i) % pool->threads];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            int64_t task = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            if (task < from->end) pool->run(pool->job, task, worker);
        }
    }
}

static bool has_news(frl_pool *pool, uint64_t last_job) {
    return atomic_load(&pool->gate) >> GATE_JOB_SHIFT != last_job || atomic_load(&pool->stopping);
}

static void wait_for_news(frl_pool *pool, uint64_t last_job) {
    for (int i = 0; i < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP; i++) {
        if (has_news(pool, last_job)) return;
        if (i < SPINS_BEFORE_YIELD) {
            frl_spin_pause();
        } else {
            sched_yield();
        }
    }
    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!has_news(pool, last_job)) pthread_cond_wait(&pool->wake, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static void wake_sleepers(frl_pool *pool) {
    if (atomic_load(&pool->sleepers) == 0) return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

static void *worker_main(void *argument) {
    share *own = argument;
    frl_pool *pool = own->pool;
    frl_float_mode_enter();
    for (uint64_t last_job = 0;;) {
        wait_for_news(pool, last_job);
        if (atomic_load(&pool->stopping)) return NULL;
        uint64_t gate = atomic_load(&pool->gate);
        while ((gate & GATE_OPEN) && !atomic_compare_exchange_weak(&pool->gate, &gate, gate + 1)) {
        }
        last_job = gate >> GATE_JOB_SHIFT;
        if (!(gate & GATE_OPEN)) continue;
        work(pool, (int)(own - pool->shares));
        atomic_fetch_sub(&pool->gate, 1);
    }
}

void frl_parallel(frl_pool *pool, int64_t count, frl_task_function *run, const void *job) {
    if (!pool || count < 2) {
        for (int64_t task = 0; task < count; task++) run(job, task, 0);
        return;
    }
    pool->run = run;
    pool->job = job;
    for (int i = 0; i < pool->threads; i++) {
        atomic_store_explicit(&pool->shares[i].next, frl_divide_up(count * i, pool->threads),
                              memory_order_relaxed);
        pool->shares[i].end = frl_divide_up(count * (i + 1), pool->threads);
    }
    atomic_fetch_add(&pool->gate, (UINT64_C(1) << GATE_JOB_SHIFT) | GATE_OPEN);
    wake_sleepers(pool);
    work(pool, 0);
    atomic_fetch_and(&pool->gate, ~GATE_OPEN);
    for (int64_t spins = 0; atomic_load(&pool->gate) & GATE_WORKERS; spins++) {
        if (spins < SPINS_BEFORE_YIELD) {
            frl_spin_pause();
        } else {
            sched_yield();
        }
    }
}

frl_pool *frl_pool_acquire(frl_pool *pool) {
    if (!pool || pool->owner != getpid() || atomic_exchange(&pool->taken, true)) return NULL;
    return pool;
}

void frl_pool_release(frl_pool *pool) {
    if (pool) atomic_store(&pool->taken, false);
}

ferrule_status frl_pool_new(frl_pool **out, const ferrule_context *context, int threads) {
    frl_pool *pool = frl_allocate(context, 1, sizeof *pool + (size_t)threads * sizeof(share));
    if (!pool) return FERRULE_E_MEMORY;
    pool->owner = getpid();
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);

    // Workers inherit a full signal mask, so that the host's handlers stay on its own threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = 0;
    for (pool->threads = 1; pool->threads < threads && !error; pool->threads += !error) {
        share *own = &pool->shares[pool->threads];
        own->pool = pool;
        error = pthread_create(&own->thread, NULL, worker_main, own);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) {
        frl_pool_free(pool, context);
        return frl_fail(FERRULE_E_SYSTEM, "could not start %d threads: %s; ask for fewer", threads,
                        strerror(error));
    }
    *out = pool;
    return FERRULE_OK;
}

void frl_pool_free(frl_pool *pool, const ferrule_context *context) {
    if (pool && pool->owner == getpid()) {
        atomic_store(&pool->stopping, true);
        wake_sleepers(pool);
        for (int i = 1; i < pool->threads; i++) pthread_join(pool->shares[i].thread, NULL);
        pthread_cond_destroy(&pool->wake);
        pthread_mutex_destroy(&pool->mutex);
    }
    frl_release(context, pool);
}
