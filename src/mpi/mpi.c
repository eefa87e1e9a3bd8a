// The table of collectives over MPI. Every call is a nonblocking one, so that a wait can time out.
#include "base/group.h"
#include "base/number.h"
#include "base/system.h"

#include <ferrule/mpi.h>

// A wait spins at first, then lets ranks that share its processor run, and in the end sleeps.
#define SPIN_SECONDS 20e-6
#define YIELD_SECONDS 0.1
#define NAP_SECONDS 200e-6

typedef struct {
    const ferrule_context *context;
    // MPI matches collectives by their order on a communicator, and there are two orders.
    MPI_Comm awaited, started;
    double timeout_seconds;
    MPI_Request *requests; // Those from `first` up to `count` may be unfinished.
    int64_t first, count, capacity;
    char failure[MPI_MAX_ERROR_STRING + 128];
} mpi_link;

static const char *explain(mpi_link *link, int code) {
    if (code == MPI_SUCCESS) return NULL;
    int length = 0;
    if (MPI_Error_string(code, link->failure, &length) != MPI_SUCCESS || length == 0)
        frl_format(link->failure, sizeof link->failure, "MPI gave error %d", code);
    return link->failure;
}

static const char *await(mpi_link *link, MPI_Request *request) {
    for (double start = frl_seconds();;) {
        int is_done = 0;
        const char *failure = explain(link, MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
        if (failure || is_done) return failure;
        double waited = frl_seconds() - start;
        if (link->timeout_seconds > 0 && waited > link->timeout_seconds) break;
        if (waited > SPIN_SECONDS) frl_rest(waited > YIELD_SECONDS ? NAP_SECONDS : 0);
    }
    frl_format(link->failure, sizeof link->failure,
               "they gave no answer in %g s; see whether one has stopped, or allow longer",
               link->timeout_seconds);
    return link->failure;
}

static const char *begin_sum(MPI_Request *request, mpi_link *link, MPI_Comm communicator,
                             void *values, size_t count, ferrule_dtype dtype) {
    MPI_Datatype type = dtype == FERRULE_FLOAT64 ? MPI_DOUBLE : MPI_FLOAT;
    return explain(link, MPI_Iallreduce(MPI_IN_PLACE, values, (int)count, type, MPI_SUM,
                                        communicator, request));
}

static const char *sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    mpi_link *link = user;
    MPI_Request request = MPI_REQUEST_NULL;
    const char *failure = begin_sum(&request, link, link->awaited, values, count, dtype);
    return failure ? failure : await(link, &request);
}

static const char *broadcast(void *user, void *bytes, size_t size_bytes, int root) {
    mpi_link *link = user;
    MPI_Request request = MPI_REQUEST_NULL;
    const char *failure =
        explain(link, MPI_Ibcast(bytes, (int)size_bytes, MPI_BYTE, root, link->awaited, &request));
    return failure ? failure : await(link, &request);
}

static const char *start_sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    mpi_link *link = user;
    if (frl_reserve(link->context, &link->requests, &link->capacity, link->count + 1,
                    sizeof(MPI_Request))) {
        frl_format(link->failure, sizeof link->failure, "%s", ferrule_last_error());
        return link->failure;
    }
    return begin_sum(&link->requests[link->count++], link, link->started, values, count, dtype);
}

static const char *advance(void *user, bool waits) {
    mpi_link *link = user;
    for (; link->first < link->count; link->first++) {
        MPI_Request *request = &link->requests[link->first];
        int is_done = waits;
        const char *failure = waits ? await(link, request)
                                    : explain(link, MPI_Test(request, &is_done, MPI_STATUS_IGNORE));
        if (failure || !is_done) return failure;
    }
    link->first = link->count = 0;
    return NULL;
}

// An unfinished collective cannot be cancelled, so after a failure its communicator is left.
static void release(void *user) {
    mpi_link *link = user;
    int is_over = 0;
    if (!*link->failure && MPI_Finalized(&is_over) == MPI_SUCCESS && !is_over) {
        if (link->awaited != MPI_COMM_NULL) MPI_Comm_free(&link->awaited);
        if (link->started != MPI_COMM_NULL) MPI_Comm_free(&link->started);
    }
    frl_release(link->context, link->requests);
    frl_release(link->context, link);
}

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
    static const ferrule_collectives collectives = {sum, broadcast, start_sum, advance, release};
    if (!context) return frl_fail(FERRULE_E_USAGE, "ferrule_mpi_join needs a context, not NULL");
    if (!(timeout_seconds >= 0))
        return frl_fail(FERRULE_E_USAGE, "the timeout is %g; give seconds, or 0 for none",
                        timeout_seconds);
    mpi_link *link = frl_allocate(context, 1, sizeof *link);
    if (!link) return FERRULE_E_MEMORY;
    *link = (mpi_link){context, MPI_COMM_NULL, MPI_COMM_NULL, timeout_seconds};
    int rank = 0, ranks = 0;
    MPI_Comm_rank(communicator, &rank);
    MPI_Comm_size(communicator, &ranks);
    return ferrule_context_join(context, rank, ranks, &collectives, link);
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
    mpi_link *link = context->group->user;
    if (code == MPI_SUCCESS && !worst) code = copy_communicator(&link->awaited, communicator);
    if (code == MPI_SUCCESS && !worst) code = copy_communicator(&link->started, communicator);
    if (code == MPI_SUCCESS && !worst) return FERRULE_OK;
    status = code == MPI_SUCCESS
                 ? frl_fail((ferrule_status)worst, "another rank could not join; see its error")
                 : frl_fail(FERRULE_E_SYSTEM, "cannot join the ranks: %s", explain(link, code));
    frl_group_free(context->group);
    context->group = NULL;
    return status;
}
