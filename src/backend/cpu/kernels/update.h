// One optimizer step on a run of weights, for the update op and for products that fuse with it.
#ifndef FRL_BACKEND_CPU_KERNELS_UPDATE_H
#define FRL_BACKEND_CPU_KERNELS_UPDATE_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

typedef struct {
    frl_update_rule rule;
    real *weights, *first, *second, *third;
    real size, keep, gain, epsilon, momentum, first_share, second_share, l2, l1, inner;
} frl_updater;

#define frl_updater_of FRL_PER_ISA(updater_of)
#define frl_update_block FRL_PER_ISA(update_block)

frl_updater frl_updater_of(const frl_call *call);

// Weight `offset + row * stride + column` takes gradient[row * gradient_stride + column].
void frl_update_block(const frl_updater *updater, int64_t offset, int64_t stride,
                      const real *gradient, int64_t gradient_stride, int64_t rows, int64_t columns);

#endif
