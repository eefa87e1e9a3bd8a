// How kernels share out work and scratch memory. Nothing here depends on the instruction set.
#ifndef FRL_BACKEND_CPU_WORK_H
#define FRL_BACKEND_CPU_WORK_H

#include "backend/backend.h"
#include "backend/cpu/real.h"

// The elements of a simple pass that are worth handing to another thread.
enum { FRL_GRAIN = 8192 };

enum { FRL_LINE_REALS = FRL_ALIGNMENT / sizeof(real) };

typedef void frl_range_function(const frl_call *call, int64_t first, int64_t end);

// Covers items [0, count), each of which takes as long as `cost` elements, with ranges.
void frl_for_ranges(const frl_call *call, int64_t count, int64_t cost, frl_range_function *run);

// Where part `index` starts when `count` items are cut into `parts` nearly equal ones.
static inline int64_t frl_part_start(int64_t count, int64_t parts, int64_t index) {
    return count / parts * index + frl_min(index, count % parts);
}

// Hands out scratch memory, or only measures, so that one function can both lay a kernel's scratch
// out and say how much there is.
typedef struct {
    char *base;
    int64_t used_bytes;
    bool only_measures;
} frl_scratch;

static inline void *frl_scratch_take(frl_scratch *scratch, int64_t count, size_t element_size) {
    void *block = scratch->only_measures ? NULL : scratch->base + scratch->used_bytes;
    scratch->used_bytes += frl_round_up(count * (int64_t)element_size, FRL_ALIGNMENT);
    return block;
}

// The scratch of one worker, where each has `bytes_each` from `base` on.
static inline frl_scratch frl_scratch_of(void *base, int64_t bytes_each, int worker) {
    return (frl_scratch){(char *)base + bytes_each * worker, 0};
}

// NULL for an absent operand.
static inline real *frl_input(const frl_call *call, int index) {
    return call->inputs[index] ? call->inputs[index]->data : NULL;
}

static inline real *frl_output(const frl_call *call, int index) {
    return call->outputs[index]->data;
}

#endif
