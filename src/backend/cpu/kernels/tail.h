// The work that fusion appends to an op, done while its results are still in registers.
#ifndef FRL_BACKEND_CPU_KERNELS_TAIL_H
#define FRL_BACKEND_CPU_KERNELS_TAIL_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

// A zeroed tail does nothing. The bias is by column; the others are laid out like the result.
typedef struct {
    const real *bias, *residual, *gate;
    bool relu;
} frl_tail;

static inline frl_tail frl_tail_of(const frl_call *call) {
    return (frl_tail){frl_input(call, FRL_TAIL_BIAS), frl_input(call, FRL_TAIL_RESIDUAL),
                      frl_input(call, FRL_TAIL_GATE), call->relu};
}

// The tail of the part of a result that starts at element `offset`, in `column`.
static inline frl_tail frl_tail_from(frl_tail tail, int64_t offset, int64_t column) {
    return (frl_tail){tail.bias ? tail.bias + column : NULL,
                      tail.residual ? tail.residual + offset : NULL,
                      tail.gate ? tail.gate + offset : NULL, tail.relu};
}

FRL_INLINE vector frl_tail_apply(const frl_tail *tail, vector y, int64_t offset, int64_t column,
                                 int64_t count) {
    if (tail->bias) y += vector_load(tail->bias + column, count);
    if (tail->residual) y += vector_load(tail->residual + offset, count);
    if (tail->relu) y = vector_at_least(y, vector_all(0));
    if (tail->gate) y = vector_keep(vector_load(tail->gate + offset, count) > 0, y);
    return y;
}

#endif
