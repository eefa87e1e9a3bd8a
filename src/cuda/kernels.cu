// Compiled once for each precision.
#include "cuda/kernels.h"

#include "cuda/bodies/all.h"

static __device__ int64_t thread_number() {
    return (int64_t)blockIdx.x * FRL_CUDA_BLOCK_THREADS + threadIdx.x;
}

// __grid_constant__ lets a body take the parameter's address without each thread copying it.
#define KERNEL(name)                                                                               \
    static __global__ void __launch_bounds__(FRL_CUDA_BLOCK_THREADS)                               \
        name##_kernel(const __grid_constant__ frl_arguments_of_##name at)
#define ALONE(name, kind)                                                                          \
    KERNEL(name) {                                                                                 \
        if (thread_number() < at.count) name(&at, thread_number());                                \
    }
#define TEAM(name, kind)                                                                           \
    KERNEL(name) {                                                                                 \
        int64_t row = thread_number() / LANES;                                                     \
        if (row < at.count) name(&at, row, (int)(threadIdx.x % LANES));                            \
    }
FRL_BODIES(ALONE, TEAM)

#define ROW(name, lanes)                                                                           \
    {(const void *)name##_kernel, offsetof(frl_arguments_of_##name, count), lanes},
#define ROW_ALONE(name, kind) ROW(name, 1)
#define ROW_OF_TEAM(name, kind) ROW(name, LANES)
const frl_cuda_kernel FRL_CUDA_KERNELS[] = {FRL_BODIES(ROW_ALONE, ROW_OF_TEAM)};
