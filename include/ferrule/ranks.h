// Training one model in several processes, or ranks. With MPI, use <ferrule/mpi.h> to join them.
//
// On a context that has joined, these calls are collective: every rank must make them, in the same
// order, with the same description, data and options, and a failure on one is a failure on all.
//   ferrule_model_adapt, and so ferrule_model_choose and ferrule_model_renew_head
//   ferrule_model_fit, ferrule_trainer_new and ferrule_trainer_step
//   ferrule_model_evaluate, if it has the option `collective`
// One thread at a time may make them. All other calls concern their own rank alone.
#ifndef FERRULE_RANKS_H
#define FERRULE_RANKS_H

#include <ferrule/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/// All that the library asks of a transport; it will not grow. Each call returns NULL, or else why
/// it failed, after which no other but `release` is made. No count or size is above 2^26.
typedef struct ferrule_collectives {
    /// Replaces float32 or float64 values by their sums over the ranks, with the same bits on each.
    const char *(*sum)(void *user, void *values, size_t count, ferrule_dtype dtype);

    /// Copies the bytes of the rank `root` to all the others.
    const char *(*broadcast)(void *user, void *bytes, size_t size_bytes, int root);

    /// As `sum`, but it may return before the work is done. Ranks start these in one order, and
    /// make the first two calls in one order, but may interleave the two orders differently.
    const char *(*start_sum)(void *user, void *values, size_t count, ferrule_dtype dtype);

    /// Gets on with the sums that were started and, if `waits`, returns when all are done.
    const char *(*advance)(void *user, bool waits);

    /// Unless NULL, is called when the context is freed, or at once if joining fails.
    void (*release)(void *user);
} ferrule_collectives;

/// Makes `context`, which must not be NULL, number `rank` of `ranks`, from 0. It copies the table.
FERRULE_API ferrule_status ferrule_context_join(ferrule_context *context, int rank, int ranks,
                                                const ferrule_collectives *collectives, void *user);

/// Lets a rank that has failed in your own code end the others' work rather than leave them
/// waiting. Every rank calls it last, with how it fared and, if badly, why; NULL stands for
/// ferrule_last_error(). Ranks that are still at work fail in their next collective call. Once all
/// have come, it gives each the failure of the lowest rank that had one, or else success.
FERRULE_API ferrule_status ferrule_context_conclude(ferrule_context *context, ferrule_status status,
                                                    const char *message);

#ifdef __cplusplus
}
#endif

#endif
