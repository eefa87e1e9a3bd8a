// One rank's end of the transport. Every call to MPI is nonblocking, so that a wait can time out.
#ifndef FRL_MPI_LINK_H
#define FRL_MPI_LINK_H

#include "base/context.h"

#include <ferrule/mpi.h>

// MPI matches collectives by their order on a communicator, so each order needs its own.
enum { FRL_AWAITED, FRL_STARTED, FRL_GATHERED, FRL_COMMUNICATORS };

// A sum that has been started.
typedef struct {
    MPI_Request request;
    char *values;
    ferrule_dtype dtype;
    int block;   // How many of the values each rank adds up, or 0 if that is left to MPI.
    char *parts; // Every rank's values in this one's block. The memory is kept for later sums.
    int64_t capacity_bytes;
} frl_mpi_sum;

typedef struct {
    const ferrule_context *context;
    int rank, ranks;
    double timeout_seconds;
    MPI_Comm communicators[FRL_COMMUNICATORS];
    MPI_Request awaited;
    frl_mpi_sum *sums;
    int64_t finished, added, started; // How many of those have got so far.
    int64_t prepared, capacity;
    char failure[MPI_MAX_ERROR_STRING + FRL_MESSAGE_SIZE];
} frl_mpi_link;

// Their `user` is a link, which `release` frees.
extern const ferrule_collectives frl_mpi_collectives;

// NULL for MPI_SUCCESS, and otherwise the link's `failure`.
const char *frl_mpi_explain(frl_mpi_link *link, int code);

#endif
