#include "ranks.h"

#include "flags.h"
#include "message.h"
#include "transport.h"

#include <stdlib.h>

const flag rank_flags[] = {
    {"alone", NULL, SWITCH, FOR_TOOL,
     "Under mpirun or srun: work alone, rather than with the other processes."},
    {"rank-timeout", "S", REAL, FOR_TOOL,
     "Give up after waiting this long for them, or with 0, never. Default: 1800."},
    {0},
};

static placement place; // All zeros until a transport has started.

bool is_first_rank(void) {
    return place.rank == 0;
}

int rank_count(void) {
    return place.ranks ? place.ranks : 1;
}

static bool is_several(const char *variable) {
    const char *value = getenv(variable);
    return value && strtol(value, NULL, 10) > 1;
}

// By Open MPI; by MPICH and its kin; or by Slurm, which may also start tasks that have no MPI.
static bool was_launched(void) {
    return is_several("OMPI_COMM_WORLD_SIZE") || is_several("PMI_SIZE") ||
           (getenv("PMIX_RANK") && is_several("SLURM_STEP_NUM_TASKS"));
}

static bool has_company(const invocation *call) {
    for (const flag *const *table = call->command->flags; *table; table++)
        if (*table == rank_flags) return !given(call, "alone") && was_launched();
    return false;
}

static exit_status new_context(invocation *call) {
    return check_flags(ferrule_context_new(&call->context, "threads=%d, %s", place.threads,
                                           call->options[FOR_CONTEXT]));
}

exit_status start_context(invocation *call, char **arguments) {
    if (!has_company(call)) return new_context(call);
    exit_status status = transport_start(&place, arguments);
    if (status) return status;
    if (place.ranks == 1)
        status = fail(FAILURE, "several ranks were started, but MPI finds one; use the launcher of "
                               "the MPI that Ferrule was built with");
    if (!status) status = new_context(call);
    if (!status) status = transport_join(call->context, given_number(call, "rank_timeout", 1800));
    if (status) transport_end(status);
    hold_messages(!is_first_rank());
    return status;
}

exit_status conclude_ranks(const invocation *call, exit_status status) {
    if (!place.ranks) return status;
    const ferrule_status codes[] = {
        [SUCCESS] = FERRULE_OK, [FAILURE] = FERRULE_E_DATA, [WRONG_CALL] = FERRULE_E_OPTION};
    ferrule_status agreed = ferrule_context_conclude(call->context, codes[status], release_error());
    status = !agreed ? SUCCESS : agreed == FERRULE_E_OPTION ? WRONG_CALL : FAILURE;
    bool is_lost = agreed == FERRULE_E_SYSTEM; // No rank gave that, so it is the transport's.
    if (status && (is_first_rank() || is_lost)) fail(status, "%s", ferrule_last_error());
    if (is_lost) transport_end(status);
    return status;
}

void leave_ranks(void) {
    if (place.ranks) transport_end(SUCCESS);
}
