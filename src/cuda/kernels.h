// The bodies as CUDA kernels, for cudaLaunchKernel. Each has one parameter, its arguments' struct.
#ifndef FRL_CUDA_KERNELS_H
#define FRL_CUDA_KERNELS_H

#include <stddef.h>

enum { FRL_CUDA_BLOCK_THREADS = 256 }; // Whole warps, so that no team is split.

typedef struct {
    const void *function;
    size_t count_offset;
    int lanes; // Threads for each item.
} frl_cuda_kernel;

#ifdef __cplusplus
extern "C" {
#endif

// By frl_body.
extern const frl_cuda_kernel frl_cuda_float_kernels[], frl_cuda_double_kernels[];

#ifdef __cplusplus
}
#endif

#endif
