// The thread pool. A NULL pool is the calling thread alone.
#ifndef FRL_BASE_POOL_H
#define FRL_BASE_POOL_H

#include "base/common.h"

typedef struct frl_pool frl_pool;

// `threads` counts the caller, who works too.
ferrule_status frl_pool_new(frl_pool **out, const ferrule_context *context, int threads);
void frl_pool_free(frl_pool *pool, const ferrule_context *context);

// Takes the pool for a run of frl_parallel calls. Returns NULL if another thread has it, or if this
// is a forked child, where the workers do not exist: the caller then works alone, and never waits.
frl_pool *frl_pool_acquire(frl_pool *pool);
void frl_pool_release(frl_pool *pool);

// `worker` is below the pool's thread count, and no two running tasks share one.
typedef void frl_task_function(const void *job, int64_t task, int worker);

// Runs tasks 0 to count - 1 and returns when all are done. Which thread runs a task varies, so no
// result may depend on it.
void frl_parallel(frl_pool *pool, int64_t count, frl_task_function *run, const void *job);

#endif
