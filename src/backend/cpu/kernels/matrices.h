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
    const real *packed_b;       // From frl_matrices_pack, or NULL.
} frl_matrices;

// The shared axis is summed in even stretches, which alone decide the order of the sums.
enum { FRL_MOST_STRETCH = 512 };

// A transposed a is packed too, and must share the cache with b.
static inline int64_t frl_most_stretch(frl_product_form form) {
    return form == FRL_PRODUCT_TRANSPOSED_A ? FRL_MOST_STRETCH / 2 : FRL_MOST_STRETCH;
}

static inline int64_t frl_stretch(const frl_matrices *of) {
    int64_t count = frl_divide_up(of->depth, frl_most_stretch(of->form));
    return frl_min(frl_round_up(frl_divide_up(of->depth, count), 4), of->depth);
}

#define frl_matrices_bytes FRL_PER_ISA(matrices_bytes)
#define frl_matrices_pack FRL_PER_ISA(matrices_pack)
#define frl_multiply_matrices FRL_PER_ISA(multiply_matrices)

// The scratch for each thread. It reads no data, and does not shrink as a size grows.
int64_t frl_matrices_bytes(const frl_matrices *matrices);

// Packs all of b, into frl_panels_size(depth, columns) values.
void frl_matrices_pack(const frl_matrices *matrices, real *to);

// `pool` has up to `threads` workers, or is NULL.
void frl_multiply_matrices(const frl_matrices *matrices, frl_pool *pool, int threads,
                           void *scratch);

#endif
