// Products of whole matrices, cut into blocks for the caches and the threads.
#ifndef FRL_BACKEND_CPU_KERNELS_MATRICES_H
#define FRL_BACKEND_CPU_KERNELS_MATRICES_H

#include "backend/cpu/kernels/tail.h"
#include "backend/cpu/kernels/update.h"

// c [rows, columns] = tail(a x b), summed over `depth`. A stride is from one stored row to the
// next.
typedef struct {
    frl_product_form form;
    int64_t rows, columns, depth;
    const real *a, *b;
    real *c;
    int64_t a_stride, b_stride, c_stride;
    frl_tail tail;
    const frl_updater *updater; // If set, the product is the gradient of its weights, and c unused.
} frl_matrices;

#define frl_matrices_bytes FRL_PER_ISA(matrices_bytes)
#define frl_multiply_matrices FRL_PER_ISA(multiply_matrices)

// The scratch for each thread. It reads no data, and does not shrink as a size grows.
int64_t frl_matrices_bytes(const frl_matrices *matrices);

// `pool` has up to `threads` workers, or is NULL.
void frl_multiply_matrices(const frl_matrices *matrices, frl_pool *pool, int threads,
                           void *scratch);

#endif
