#include "mpi/link.h"

#include "base/number.h"
#include "base/system.h"

// A wait spins at first, then lets ranks that share its processor run, and in the end sleeps.
#define SPIN_SECONDS 20e-6
#define YIELD_SECONDS 0.1
#define NAP_SECONDS 200e-6

enum {
    LEAST_BLOCK = 256,   // Below that, the number of messages matters more than their bytes.
    EAGER_BYTES = 60000, // A longer message by TCP awaits a reply, which queues behind other data.
    MOST_PIECES = 32,    // Of one sum, since each poll of MPI looks at all that are under way.
};

const char *frl_mpi_explain(frl_mpi_link *link, int code) {
    if (code == MPI_SUCCESS) return NULL;
    int length = 0;
    if (MPI_Error_string(code, link->failure, &length) != MPI_SUCCESS || length == 0)
        frl_format(link->failure, sizeof link->failure, "MPI gave error %d", code);
    return link->failure;
}

// Passes the time in a wait that began at `start`, unless that has been too long.
static const char *linger(frl_mpi_link *link, double start) {
    double waited = frl_seconds() - start;
    if (waited > SPIN_SECONDS) frl_rest(waited > YIELD_SECONDS ? NAP_SECONDS : 0);
    if (link->timeout_seconds == 0 || waited < link->timeout_seconds) return NULL;
    frl_format(link->failure, sizeof link->failure,
               "they gave no answer in %g s; see whether one has stopped, or allow longer",
               link->timeout_seconds);
    return link->failure;
}

static bool is_done(frl_mpi_link *link, MPI_Request *request) {
    int done = 0;
    return !*link->failure && !frl_mpi_explain(link, MPI_Test(request, &done, MPI_STATUS_IGNORE)) &&
           done;
}

static const char *outcome(const frl_mpi_link *link) {
    return *link->failure ? link->failure : NULL;
}

static const char *await(frl_mpi_link *link, int code) {
    frl_mpi_explain(link, code);
    for (double start = frl_seconds(); !outcome(link) && !is_done(link, &link->awaited);)
        linger(link, start);
    return outcome(link);
}

static MPI_Datatype type_of(ferrule_dtype dtype) {
    return dtype == FERRULE_FLOAT64 ? MPI_DOUBLE : MPI_FLOAT;
}

static size_t bytes_of(size_t count, ferrule_dtype dtype) {
    return count * (dtype == FERRULE_FLOAT64 ? sizeof(double) : sizeof(float));
}

static const char *sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    frl_mpi_link *link = user;
    return await(link, MPI_Iallreduce(MPI_IN_PLACE, values, (int)count, type_of(dtype), MPI_SUM,
                                      link->communicators[FRL_AWAITED], &link->awaited));
}

static const char *broadcast(void *user, void *bytes, size_t size_bytes, int root) {
    frl_mpi_link *link = user;
    return await(link, MPI_Ibcast(bytes, (int)size_bytes, MPI_BYTE, root,
                                  link->communicators[FRL_AWAITED], &link->awaited));
}

// ---- Large sums. Open MPI would pass all the values up and down a tree. Here each rank is sent
// one block of everyone's, adds those up, and sends the result back: under twice the values in all,
// for any number of ranks.

static frl_mpi_sum *next_sum(frl_mpi_link *link, char *values, int block, ferrule_dtype dtype) {
    if (frl_reserve(link->context, &link->sums, &link->capacity, link->started + 1,
                    sizeof *link->sums))
        return NULL;
    if (link->started == link->prepared) link->sums[link->prepared++] = (frl_mpi_sum){0};
    frl_mpi_sum *next = &link->sums[link->started++];
    *next =
        (frl_mpi_sum){MPI_REQUEST_NULL, values, dtype, block, next->parts, next->capacity_bytes};
    int64_t size_bytes = (int64_t)bytes_of((size_t)block, dtype) * link->ranks;
    return frl_reserve(link->context, &next->parts, &next->capacity_bytes, size_bytes, 1) ? NULL
                                                                                          : next;
}

// Starts the sum of a block for each rank or, if `block` is 0, of `count` values by MPI's own
// means.
static void start_piece(frl_mpi_link *link, char *values, int block, int count,
                        ferrule_dtype dtype) {
    MPI_Comm communicator = link->communicators[FRL_STARTED];
    MPI_Datatype type = type_of(dtype);
    frl_mpi_sum *piece = next_sum(link, values, block, dtype);
    if (!piece) {
        frl_format(link->failure, sizeof link->failure, "%s", ferrule_last_error());
    } else if (block) {
        frl_mpi_explain(link, MPI_Ialltoall(values, block, type, piece->parts, block, type,
                                            communicator, &piece->request));
    } else {
        frl_mpi_explain(link, MPI_Iallreduce(MPI_IN_PLACE, values, count, type, MPI_SUM,
                                             communicator, &piece->request));
    }
}

static const char *start_sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    frl_mpi_link *link = user;
    int64_t each = (int64_t)count / link->ranks;
    int64_t pieces = frl_divide_up((int64_t)bytes_of((size_t)each, dtype), EAGER_BYTES);
    pieces = each < LEAST_BLOCK ? 0 : frl_min(pieces, MOST_PIECES);
    int block = pieces ? (int)(each / pieces) : 0;
    size_t dealt = 0;
    for (int64_t i = 0; i < pieces && !outcome(link);
         i++, dealt += (size_t)block * (size_t)link->ranks)
        start_piece(link, (char *)values + bytes_of(dealt, dtype), block, 0, dtype);
    if (dealt < count && !outcome(link))
        start_piece(link, (char *)values + bytes_of(dealt, dtype), 0, (int)(count - dealt), dtype);
    return outcome(link);
}

static void add_floats(float *restrict total, const float *restrict part, int count) {
    for (int i = 0; i < count; i++) total[i] += part[i];
}

static void add_doubles(double *restrict total, const double *restrict part, int count) {
    for (int i = 0; i < count; i++) total[i] += part[i];
}

static void add_up_and_gather(frl_mpi_link *link, frl_mpi_sum *large) {
    size_t block_bytes = bytes_of((size_t)large->block, large->dtype);
    void *total = large->values + (size_t)link->rank * block_bytes;
    for (int rank = 0; rank < link->ranks; rank++) {
        const void *part = large->parts + (size_t)rank * block_bytes;
        if (rank == link->rank) continue;
        if (large->dtype == FERRULE_FLOAT64) {
            add_doubles(total, part, large->block);
        } else {
            add_floats(total, part, large->block);
        }
    }
    frl_mpi_explain(link, MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, large->values,
                                         large->block, type_of(large->dtype),
                                         link->communicators[FRL_GATHERED], &large->request));
}

// Returns whether any sum got further.
static bool poll_sums(frl_mpi_link *link) {
    int64_t before = link->added + link->finished;
    for (; link->added < link->started && is_done(link, &link->sums[link->added].request);
         link->added++)
        if (link->sums[link->added].block) add_up_and_gather(link, &link->sums[link->added]);
    while (link->finished < link->added && is_done(link, &link->sums[link->finished].request))
        link->finished++;
    return link->added + link->finished > before;
}

static const char *advance(void *user, bool waits) {
    frl_mpi_link *link = user;
    poll_sums(link);
    for (double start = frl_seconds(); waits && link->finished < link->started && !outcome(link);) {
        if (poll_sums(link)) start = frl_seconds();
        linger(link, start);
    }
    if (link->finished == link->started) link->finished = link->added = link->started = 0;
    return outcome(link);
}

// An unfinished collective cannot be cancelled, so after a failure MPI keeps what it may yet use.
static void release(void *user) {
    frl_mpi_link *link = user;
    int is_over = 0;
    MPI_Finalized(&is_over);
    for (int i = 0; i < FRL_COMMUNICATORS && !is_over && !outcome(link); i++)
        if (link->communicators[i] != MPI_COMM_NULL) MPI_Comm_free(&link->communicators[i]);
    for (int64_t i = 0; i < link->prepared; i++)
        if (i < link->finished || i >= link->started)
            frl_release(link->context, link->sums[i].parts);
    frl_release(link->context, link->sums);
    frl_release(link->context, link);
}

const ferrule_collectives frl_mpi_collectives = {sum, broadcast, start_sum, advance, release};
