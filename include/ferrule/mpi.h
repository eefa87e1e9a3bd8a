// Ranks that are joined by MPI. Link libferrule_mpi; ranks.h says what changes once they are.
#ifndef FERRULE_MPI_H
#define FERRULE_MPI_H

#include <ferrule/ranks.h>

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Joins `context` to those of the other ranks of `communicator`, all of which must call this. It
/// works on copies of that, so your own messages are safe; free the context before MPI_Finalize.
/// MPI is called only on the thread that calls the library, so MPI_THREAD_FUNNELED will do.
///
/// A rank that has waited `timeout_seconds` for the others, unless that is 0, fails with
/// FERRULE_E_SYSTEM, as do all its later collective calls. Its weights are then unfit for use, and
/// MPI cannot finish: call MPI_Abort, and resume from the checkpoint.
FERRULE_API ferrule_status ferrule_mpi_join(ferrule_context *context, MPI_Comm communicator,
                                            double timeout_seconds);

#ifdef __cplusplus
}
#endif

#endif
