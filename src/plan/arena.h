// The memory planner: a pure function from sizes and lifetimes to offsets in one arena.
#ifndef FRL_PLAN_ARENA_H
#define FRL_PLAN_ARENA_H

#include "base/common.h"

typedef struct {
    int64_t size_bytes;
    int64_t first, last; // The steps during which it is in use, both included.
    int64_t offset_bytes;
} frl_block;

// Sets each offset, aligned, so that blocks in use together do not overlap. Returns the arena's
// size. `work` has room for `count` items.
int64_t frl_arena_lay_out(frl_block *blocks, int64_t count, int64_t *work);

#endif
