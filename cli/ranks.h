// Under a launcher such as mpirun, several processes, or ranks, run one command together. Only the
// first speaks and writes. Without a launcher, there is one rank and these do nothing.
#ifndef CLI_RANKS_H
#define CLI_RANKS_H

#include "command.h"

// A command works with other ranks if it has these.
extern const flag rank_flags[];

bool is_first_rank(void);
int rank_count(void);

// Makes the call's context, and joins it to those of the other ranks. `arguments` are main's.
exit_status start_context(invocation *call, char **arguments);

// Waits for the others, and gives all the outcome of the first that failed, whose error is printed.
exit_status conclude_ranks(const invocation *call, exit_status status);

// Call this once the context has been freed.
void leave_ranks(void);

#endif
