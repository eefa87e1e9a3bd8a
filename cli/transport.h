// What joins the ranks. The tool is linked with one of two: `ferrule-mpi` with transport/mpi.c, and
// `ferrule` with transport/relay.c, which hands the command over to the former.
#ifndef CLI_TRANSPORT_H
#define CLI_TRANSPORT_H

#include "command.h"

typedef struct {
    int rank, ranks;
    int threads; // Its share of the processors, or 0 if no other rank may use them.
} placement;

// `arguments` are those of main.
exit_status transport_start(placement *out, char **arguments);

exit_status transport_join(ferrule_context *context, double timeout_seconds);

// With SUCCESS, every rank must call this. With any other status, it ends them all at once.
void transport_end(exit_status status);

#endif
