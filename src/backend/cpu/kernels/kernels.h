// The kernels of one instruction set: a list from each file, ended by a zeroed entry.
#ifndef FRL_BACKEND_CPU_KERNELS_KERNELS_H
#define FRL_BACKEND_CPU_KERNELS_KERNELS_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

#define FRL_KERNELS(file) FRL_PER_ISA(file##_kernels)

extern const frl_kernel FRL_KERNELS(activate)[], FRL_KERNELS(concat)[], FRL_KERNELS(convolution)[],
    FRL_KERNELS(convolution_weights)[], FRL_KERNELS(elementwise)[], FRL_KERNELS(matmul)[],
    FRL_KERNELS(normalize)[], FRL_KERNELS(pool)[], FRL_KERNELS(reduce)[], FRL_KERNELS(softmax)[],
    FRL_KERNELS(update)[];

#endif
