#include "base/group.h"
#include "mpi/link.h"

static ferrule_status check_communicator(MPI_Comm communicator) {
    int has_begun = 0, is_over = 0, joins_two_groups = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&is_over);
    if (!has_begun || is_over)
        return frl_fail(FERRULE_E_USAGE, "call ferrule_mpi_join between MPI_Init and MPI_Finalize");
    if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (communicator != MPI_COMM_NULL && !joins_two_groups) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    "ferrule_mpi_join needs an intracommunicator that has this process in it");
}

// This rank's own part in joining, after which the context owns the link.
static ferrule_status attach(ferrule_context *context, MPI_Comm communicator,
                             double timeout_seconds) {
    if (!context) return frl_fail(FERRULE_E_USAGE, "ferrule_mpi_join needs a context, not NULL");
    if (!(timeout_seconds >= 0))
        return frl_fail(FERRULE_E_USAGE, "the timeout is %g; give seconds, or 0 for none",
                        timeout_seconds);
    frl_mpi_link *link = frl_allocate(context, 1, sizeof *link);
    if (!link) return FERRULE_E_MEMORY;
    *link = (frl_mpi_link){context, .timeout_seconds = timeout_seconds};
    for (int i = 0; i < FRL_COMMUNICATORS; i++) link->communicators[i] = MPI_COMM_NULL;
    MPI_Comm_rank(communicator, &link->rank);
    MPI_Comm_size(communicator, &link->ranks);
    return ferrule_context_join(context, link->rank, link->ranks, &frl_mpi_collectives, link);
}

static int copy_communicator(MPI_Comm *out, MPI_Comm communicator) {
    int code = MPI_Comm_dup(communicator, out);
    return code == MPI_SUCCESS ? MPI_Comm_set_errhandler(*out, MPI_ERRORS_RETURN) : code;
}

ferrule_status ferrule_mpi_join(ferrule_context *context, MPI_Comm communicator,
                                double timeout_seconds) {
    ferrule_status status = check_communicator(communicator);
    if (status) return status;
    status = attach(context, communicator, timeout_seconds);
    int worst = (int)status;
    int code = MPI_Allreduce(MPI_IN_PLACE, &worst, 1, MPI_INT, MPI_MAX, communicator);
    if (status) return status;
    frl_mpi_link *link = context->group->user;
    for (int i = 0; i < FRL_COMMUNICATORS && code == MPI_SUCCESS && !worst; i++)
        code = copy_communicator(&link->communicators[i], communicator);
    if (code == MPI_SUCCESS && !worst) return FERRULE_OK;
    status =
        code == MPI_SUCCESS
            ? frl_fail((ferrule_status)worst, "another rank could not join; see its error")
            : frl_fail(FERRULE_E_SYSTEM, "cannot join the ranks: %s", frl_mpi_explain(link, code));
    frl_group_free(context->group);
    context->group = NULL;
    return status;
}
