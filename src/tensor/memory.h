// The inside of a memory. memory.c keeps its scopes, and storage.c gives tensors their elements.
#ifndef FRL_TENSOR_MEMORY_H
#define FRL_TENSOR_MEMORY_H

#include "tensor/workspace.h"

#include <ferrule/workspace.h>

typedef struct {
    frl_workspace *workspace; // NULL for a scope-out.
    bool borrows;
} frl_scope;

// The elements of a detached tensor. A vacant one is used again, under a new ticket.
typedef struct {
    void *address;
    int64_t ticket, next_vacant;
} frl_heap_block;

typedef struct {
    enum { FRL_DEBUG_NONE, FRL_DEBUG_SPILL, FRL_DEBUG_BYPASS } debug;
    enum { FRL_COPIES_ALLOWED, FRL_COPIES_FORBIDDEN } copies;
} frl_memory_options;

struct ferrule_memory {
    const ferrule_context *context;
    frl_memory_options options;
    frl_workspace **workspaces;
    int64_t workspace_count, workspace_capacity;
    frl_scope *scopes; // The innermost is last.
    int64_t scope_count, scope_capacity;
    frl_heap_block *blocks;
    int64_t block_count, block_capacity;
    int64_t first_vacant; // `block_count` if there is none.
};

// NULL if none is current.
static inline frl_workspace *frl_memory_current(const ferrule_memory *memory) {
    return memory->scope_count ? memory->scopes[memory->scope_count - 1].workspace : NULL;
}

// NULL if none has that name.
frl_workspace *frl_memory_find(const ferrule_memory *memory, const char *name);

// Fails unless the workspace is defined and open. `action` completes "cannot ... workspace 'name'".
ferrule_status frl_memory_find_open(frl_workspace **out, const ferrule_memory *memory,
                                    const char *name, const char *action);

#endif
