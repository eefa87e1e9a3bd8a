// Sorting in place. The C library's qsort may call malloc behind the caller's allocator.
#ifndef FRL_BASE_SORT_H
#define FRL_BASE_SORT_H

#include "base/common.h"

// True if item `a` belongs before item `b`.
typedef bool frl_precedes_function(const void *user, int64_t a, int64_t b);

// Not stable: break ties in `precedes` where their order matters.
void frl_sort(int64_t *items, int64_t count, frl_precedes_function *precedes, const void *user);

// From the lowest up. None may be NaN, and `spare` must have room for as many.
void frl_sort_reals(double *values, double *spare, int64_t count);

#endif
