// The kernels of one instruction set: a list from each file, ended by a zeroed entry.
#ifndef FRL_BACKEND_CPU_KERNELS_KERNELS_H
#define FRL_BACKEND_CPU_KERNELS_KERNELS_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

#define FRL_KERNELS(file) FRL_PER_ISA(file##_kernels)

// One line for each file: those that are written over `real`, and then all. The first kernel for an
// op is the one that is used.
// clang-format off
#define FRL_REAL_KERNEL_FILES(X) \
    X(convolution) \
    X(convolution_weights) \
    X(matmul) \
    X(update)
#define FRL_KERNEL_FILES(X) \
    X(winograd) \
    X(winograd_weights) \
    FRL_REAL_KERNEL_FILES(X) \
    X(activate) \
    X(attending) \
    X(attention) \
    X(concat) \
    X(elementwise) \
    X(lookup) \
    X(math) \
    X(normalize) \
    X(pool) \
    X(recurrent) \
    X(recurrent_gradient) \
    X(reduce) \
    X(softmax) \
    X(standardize)
// clang-format on

#define FRL_DECLARE_KERNELS(file) extern const frl_kernel FRL_KERNELS(file)[];
FRL_KERNEL_FILES(FRL_DECLARE_KERNELS)

frl_peak FRL_PER_ISA(measure_peak)(frl_pool *pool, int threads, void *zeros, int64_t size_bytes);

#endif
