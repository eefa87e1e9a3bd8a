// The kernels of one instruction set: a list from each file, ended by a zeroed entry.
#ifndef FRL_BACKEND_CPU_KERNELS_KERNELS_H
#define FRL_BACKEND_CPU_KERNELS_KERNELS_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

#define FRL_KERNELS(file) FRL_PER_ISA(file##_kernels)

// One line for each file.
#define FRL_KERNEL_FILES(X)                                                                        \
    X(activate)                                                                                    \
    X(attending)                                                                                   \
    X(attention)                                                                                   \
    X(concat)                                                                                      \
    X(convolution)                                                                                 \
    X(convolution_weights)                                                                         \
    X(elementwise)                                                                                 \
    X(lookup)                                                                                      \
    X(matmul)                                                                                      \
    X(normalize)                                                                                   \
    X(pool)                                                                                        \
    X(recurrent)                                                                                   \
    X(recurrent_gradient)                                                                          \
    X(reduce)                                                                                      \
    X(softmax)                                                                                     \
    X(standardize)                                                                                 \
    X(update)

#define FRL_DECLARE_KERNELS(file) extern const frl_kernel FRL_KERNELS(file)[];
FRL_KERNEL_FILES(FRL_DECLARE_KERNELS)

#endif
