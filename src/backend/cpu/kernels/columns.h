// Sums down the columns of a matrix, in three levels so that long ones keep their digits: rows into
// a block, blocks into a slice, slices into the result. Threads share the slices, which depend on
// the shape alone.
#ifndef FRL_BACKEND_CPU_KERNELS_COLUMNS_H
#define FRL_BACKEND_CPU_KERNELS_COLUMNS_H

#include "backend/cpu/kernels/vector.h"
#include "backend/cpu/work.h"

typedef struct frl_column_sums frl_column_sums;

// Sums the terms of rows [first, end), for one vector of columns, into the zeroed `sums`.
typedef void frl_block_function(vector sums[2], const frl_column_sums *job, int64_t first,
                                int64_t end, int64_t column);

struct frl_column_sums {
    const frl_call *call;
    int64_t rows, columns;
    frl_block_function *sum_block;
    float *results[2]; // The second may be NULL.
    const void *user;
};

#define frl_column_sums_bytes FRL_PER_ISA(column_sums_bytes)
#define frl_sum_columns FRL_PER_ISA(sum_columns)
#define frl_sum_columns_alone FRL_PER_ISA(sum_columns_alone)

int64_t frl_column_sums_bytes(int64_t rows, int64_t columns);
void frl_sum_columns(const frl_column_sums *job, void *scratch);

// Rows [first, end) only, on this thread and with no scratch.
void frl_sum_columns_alone(const frl_column_sums *job, int64_t first, int64_t end);

#endif
