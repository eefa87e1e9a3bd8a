// Weights in the form that kernels multiply by fastest. They belong with one unchanging set of
// weights, so that all the plans which read that set share them, from any thread.
#ifndef FRL_PLAN_PACKS_H
#define FRL_PLAN_PACKS_H

#include "backend/backend.h"

#include <stdatomic.h>

// All that decides what a pack holds.
typedef struct {
    const frl_kernel *kernel;
    int64_t size_bytes;
    const void *sources[FRL_MOST_PACKED];
    ferrule_shape shapes[FRL_MOST_PACKED];
    unsigned char attributes[FRL_ATTRIBUTES_SIZE];
} frl_pack_key;

typedef struct frl_pack_entry {
    struct frl_pack_entry *next;
    frl_pack_key key;
    alignas(FRL_ALIGNMENT) unsigned char values[];
} frl_pack_entry;

// A list that only grows. A zeroed one is empty.
typedef struct {
    _Atomic(frl_pack_entry *) first;
} frl_packs;

// What the call's kernel would pack its weights into; 0 if it has no use for that.
int64_t frl_packed_bytes(const frl_call *call);

// Finds the pack for a bound call, or makes it. NULL if memory runs out.
const frl_pack_entry *frl_packs_get(frl_packs *packs, const ferrule_context *context,
                                    const frl_call *call);

// No plan may be using them.
void frl_packs_clear(frl_packs *packs, const ferrule_context *context);

#endif
