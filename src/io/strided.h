// Arrays as files hold them: in any order of axes, and at any alignment.
#ifndef FRL_IO_STRIDED_H
#define FRL_IO_STRIDED_H

#include "tensor/tensor.h"

// Strides are in elements, and may be negative.
typedef struct {
    ferrule_dtype dtype;
    ferrule_shape shape;
    int64_t strides[FERRULE_MAX_RANK];
    const void *data;
} frl_strided;

// One in row-major order.
frl_strided frl_strided_dense(ferrule_dtype dtype, ferrule_shape shape, const void *data);

// Axis i of the result is axis `order[i]`.
frl_strided frl_strided_permute(const frl_strided *array, const int *order);

// Goes through the elements in row-major order.
typedef struct {
    frl_strided array;
    int64_t index[FERRULE_MAX_RANK], offset, left;
} frl_strided_walk;

// With `skips_repeats`, an axis of stride 0 counts as having size 1.
frl_strided_walk frl_strided_begin(const frl_strided *array, bool skips_repeats);

// False once there are no more.
bool frl_strided_next(double *value, frl_strided_walk *walk);

// Copies the elements, in row-major order, converting their type.
void frl_strided_copy(ferrule_dtype dtype, void *to, const frl_strided *from);

#endif
