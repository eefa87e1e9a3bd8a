// Largest first, each at the lowest offset that is free for its whole life.
#include "plan/arena.h"

#include "base/sanitizer.h"
#include "base/sort.h"

#include <string.h>

// Under AddressSanitizer, a gap after each block catches a kernel that runs past it.
#define GAP_BYTES (FRL_ADDRESS_SANITIZER ? FRL_ALIGNMENT : 0)

static bool is_larger(const void *user, int64_t a, int64_t b) {
    const frl_block *blocks = user;
    return blocks[a].size_bytes != blocks[b].size_bytes
               ? blocks[a].size_bytes > blocks[b].size_bytes
               : a < b;
}

static int64_t footprint(const frl_block *block) {
    return frl_round_up(block->size_bytes + GAP_BYTES, FRL_ALIGNMENT);
}

int64_t frl_arena_lay_out(frl_block *blocks, int64_t count, int64_t *work) {
    for (int64_t i = 0; i < count; i++) work[i] = i;
    frl_sort(work, count, is_larger, blocks);
    int64_t total = 0;
    // work[0, placed) is kept in order of offset.
    for (int64_t placed = 0; placed < count; placed++) {
        int64_t index = work[placed], offset = 0;
        frl_block *block = &blocks[index];
        if (block->size_bytes == 0) break;
        for (int64_t i = 0; i < placed; i++) {
            const frl_block *other = &blocks[work[i]];
            if (other->last < block->first || block->last < other->first) continue;
            if (offset + footprint(block) <= other->offset_bytes) break;
            offset = frl_max(offset, other->offset_bytes + footprint(other));
        }
        block->offset_bytes = offset;
        total = frl_max(total, offset + footprint(block));
        int64_t place = placed;
        while (place > 0 && blocks[work[place - 1]].offset_bytes > offset) place--;
        memmove(work + place + 1, work + place, (size_t)(placed - place) * sizeof *work);
        work[place] = index;
    }
    return total;
}
