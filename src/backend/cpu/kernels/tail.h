// The work that fusion appends to an op, done while its results are still in registers.
#ifndef FRL_BACKEND_CPU_KERNELS_TAIL_H
#define FRL_BACKEND_CPU_KERNELS_TAIL_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

// A zeroed tail does nothing. The bias is by column; the others are laid out like the result.
typedef struct {
    const float *bias, *residual, *gate;
    bool relu;
} frl_tail;

// The tail of the part of a call's result that starts at element `offset`, in `column`.
static inline frl_tail frl_tail_at(const frl_call *call, int64_t offset, int64_t column) {
    const float *bias = frl_input(call, FRL_TAIL_BIAS), *gate = frl_input(call, FRL_TAIL_GATE);
    const float *residual = frl_input(call, FRL_TAIL_RESIDUAL);
    return (frl_tail){bias ? bias + column : NULL, residual ? residual + offset : NULL,
                      gate ? gate + offset : NULL, call->relu};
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
