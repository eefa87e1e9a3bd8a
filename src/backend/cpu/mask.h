// Reading masks.
#ifndef FRL_BACKEND_CPU_MASK_H
#define FRL_BACKEND_CPU_MASK_H

#include "backend/cpu/work.h"

// A mask over some number of rows, of which each flag covers `span`. With no flags, all are real.
typedef struct {
    const real *flags;
    int64_t span;
} frl_row_mask;

static inline frl_row_mask frl_row_mask_of(const frl_call *call, int operand, int64_t rows) {
    const frl_tensor *mask = call->inputs[operand];
    return (frl_row_mask){frl_input(call, operand), mask ? rows / frl_tensor_count(mask) : rows};
}

static inline bool frl_row_is_real(frl_row_mask mask, int64_t row) {
    return !mask.flags || mask.flags[mask.span == 1 ? row : row / mask.span] != 0;
}

static inline int64_t frl_real_rows(frl_row_mask mask, int64_t rows) {
    int64_t flags = 0;
    for (int64_t i = 0; mask.flags && i < rows / mask.span; i++) flags += mask.flags[i] != 0;
    return mask.flags ? flags * mask.span : rows;
}

#endif
