// The work that fusion appends to an op, done while its results are still in registers.
#ifndef FRL_BACKEND_CPU_KERNELS_TAIL_H
#define FRL_BACKEND_CPU_KERNELS_TAIL_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

// A zeroed tail does nothing. The residual and the gate are laid out like the result, and the
// others are by column.
typedef struct {
    const real *bias, *mean, *variance, *gamma, *beta, *residual, *gate;
    real epsilon;
    bool relu;
} frl_tail;

static inline frl_tail frl_tail_of(const frl_call *call) {
    return (frl_tail){frl_input(call, FRL_TAIL_BIAS),
                      frl_input(call, FRL_TAIL_MEAN),
                      frl_input(call, FRL_TAIL_VARIANCE),
                      frl_input(call, FRL_TAIL_GAMMA),
                      frl_input(call, FRL_TAIL_BETA),
                      frl_input(call, FRL_TAIL_RESIDUAL),
                      frl_input(call, FRL_TAIL_GATE),
                      (real)call->epsilon,
                      call->relu};
}

// The tail of the part of a result that starts at element `offset`, in `column`.
static inline frl_tail frl_tail_from(frl_tail tail, int64_t offset, int64_t column) {
    if (tail.bias) tail.bias += column;
    if (tail.residual) tail.residual += offset;
    if (tail.gate) tail.gate += offset;
    if (!tail.mean) return tail;
    tail.mean += column;
    tail.variance += column;
    tail.gamma += column;
    tail.beta += column;
    return tail;
}

// A tail made ready for one vector of columns, in any row.
typedef struct {
    vector bias, mean, scale, beta;
    const real *residual, *gate;
    bool has_bias, normalizes, relu;
} frl_tail_lanes;

FRL_INLINE frl_tail_lanes frl_tail_at(const frl_tail *tail, int64_t column, int64_t count) {
    vector bias = {0}, mean = {0}, scale = {0}, beta = {0};
    if (tail->bias) bias = vector_load(tail->bias + column, count);
    if (tail->mean) {
        vector variance = vector_load(tail->variance + column, count) + tail->epsilon;
        mean = vector_load(tail->mean + column, count);
        scale = vector_load(tail->gamma + column, count) * (1 / vector_square_root(variance));
        beta = vector_load(tail->beta + column, count);
    }
    return (frl_tail_lanes){bias,       mean,       scale,      beta,      tail->residual,
                            tail->gate, tail->bias, tail->mean, tail->relu};
}

// Each stage rounds as the op that it replaces does, so that fusion changes no bit.
FRL_INLINE vector frl_tail_apply(const frl_tail_lanes *at, vector y, int64_t offset,
                                 int64_t count) {
    if (at->has_bias) y += at->bias;
    if (at->normalizes) y = vector_multiply_add(y - at->mean, at->scale, at->beta);
    if (at->residual) y += vector_load(at->residual + offset, count);
    if (at->relu) y = vector_at_least(y, vector_all(0));
    if (at->gate) y = vector_keep(vector_load(at->gate + offset, count) > 0, y);
    return y;
}

#endif
