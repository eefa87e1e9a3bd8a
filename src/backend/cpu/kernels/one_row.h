// One row times a matrix of weights, whose time is that of fetching them. They are read as they
// lie, and those that meet a zero, as half do after a relu, are not read at all.
#ifndef FRL_BACKEND_CPU_KERNELS_ONE_ROW_H
#define FRL_BACKEND_CPU_KERNELS_ONE_ROW_H

#include "backend/cpu/kernels/matrices.h"

#define frl_multiply_one_row FRL_PER_ISA(multiply_one_row)

// For the form FRL_PRODUCT. With finite weights it gives the bits that a row of a larger product
// has, so that an example's result does not depend on its batch.
void frl_multiply_one_row(const frl_matrices *matrices, frl_pool *pool, int threads);

#endif
