#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it declares cpu_set_t.

#include "../message.h"
#include "../transport.h"

#include <ferrule/mpi.h>

#include <sched.h>
#include <stdlib.h>

// A launcher may give each rank processors of its own, or leave several to share some.
static int share_of_processors(void) {
    MPI_Comm machine = MPI_COMM_NULL;
    int neighbours = 0, sharers = 0;
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) != 0) CPU_ZERO(&own);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);
    cpu_set_t *sets = allocated(calloc((size_t)neighbours, sizeof own));
    MPI_Allgather(&own, sizeof own, MPI_BYTE, sets, sizeof own, MPI_BYTE, machine);
    MPI_Comm_free(&machine);
    for (int i = 0; i < neighbours; i++) {
        CPU_AND(&sets[i], &sets[i], &own);
        sharers += CPU_COUNT(&sets[i]) > 0;
    }
    free(sets);
    return sharers < 2 ? 0 : sharers < CPU_COUNT(&own) ? CPU_COUNT(&own) / sharers : 1;
}

exit_status transport_start(placement *out, char **arguments) {
    (void)arguments;
    int provided = 0;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS)
        return fail(FAILURE, "MPI did not start; add --alone to work without it");
    MPI_Comm_rank(MPI_COMM_WORLD, &out->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &out->ranks);
    out->threads = share_of_processors();
    return SUCCESS;
}

exit_status transport_join(ferrule_context *context, double timeout_seconds) {
    return check(ferrule_mpi_join(context, MPI_COMM_WORLD, timeout_seconds));
}

void transport_end(exit_status status) {
    if (status) MPI_Abort(MPI_COMM_WORLD, (int)status);
    MPI_Finalize();
}
