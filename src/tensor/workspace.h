// One workspace: an arena, the blocks that spill from it, and the policies that size it.
#ifndef FRL_TENSOR_WORKSPACE_H
#define FRL_TENSOR_WORKSPACE_H

#include "base/fields.h"

typedef struct {
    int64_t size, min_size, max_size, learning_cycles;
    double slack;
    enum { FRL_OVERALLOCATE, FRL_STRICT } allocation;
    enum { FRL_SPILL_EXTERNAL, FRL_SPILL_REALLOCATE, FRL_SPILL_FAIL } spill;
    enum { FRL_LEARN_FIRST_CYCLE, FRL_LEARN_OVER_TIME, FRL_LEARN_NOTHING } learning;
    enum { FRL_RESET_AT_CLOSE, FRL_RESET_AS_RING } reset;
    int alignment;
} frl_workspace_policy;

extern const frl_field frl_workspace_fields[];

typedef struct frl_spill frl_spill;
typedef struct frl_workspace frl_workspace;

struct frl_workspace {
    const ferrule_context *context;
    char name[FRL_NAME_SIZE];
    frl_workspace_policy policy;
    bool spills_all;

    char *arena;
    int64_t size_bytes;
    int64_t used_bytes; // A ring's runs on from lap to lap.
    frl_spill *spills;
    int64_t spilled_bytes, cycle_bytes, peak_bytes;
    int64_t cycles, cycles_to_learn;

    // Its place in its memory, and among the open scopes.
    int64_t number, depth;
    bool is_borrowed;
    frl_workspace *parent;
};

ferrule_status frl_workspace_new(frl_workspace **out, const ferrule_context *context,
                                 const char *name, const frl_workspace_policy *policy);
void frl_workspace_free(frl_workspace *workspace);

// Takes a block of an open workspace, and gives the ticket that vouches for it. No ticket becomes
// good again once it has expired.
ferrule_status frl_workspace_take(void **address, int64_t *ticket, frl_workspace *workspace,
                                  int64_t size_bytes);
ferrule_status frl_workspace_check_ticket(const frl_workspace *workspace, int64_t ticket);

// Recycles the cycle's blocks, even if the arena then fails to grow.
ferrule_status frl_workspace_end_cycle(frl_workspace *workspace);

int64_t frl_workspace_offset(const frl_workspace *workspace);

#endif
