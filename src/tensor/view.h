// What the files behind the public tensor share.
#ifndef FRL_TENSOR_VIEW_H
#define FRL_TENSOR_VIEW_H

#include "tensor/tensor.h"

#include <ferrule/tensor.h>

// A row-major tensor that belongs to no memory. The type and shape have been checked.
ferrule_tensor frl_view_dense(ferrule_dtype dtype, const ferrule_shape *shape, void *values);

// Of a dense copy.
static inline int64_t frl_view_bytes(const ferrule_tensor *tensor) {
    return frl_shape_count(&tensor->shape) * (int64_t)frl_dtype_size(tensor->dtype);
}

// Whether the elements lie in row-major order with no gaps.
bool frl_view_is_dense(const ferrule_tensor *tensor);

// Refuses a type or a shape that no tensor can have.
ferrule_status frl_view_check_type(ferrule_dtype dtype, const ferrule_shape *shape);

// Refuses a tensor whose elements are gone. `function` is the public one that was called.
ferrule_status frl_view_check(const ferrule_tensor *tensor, const char *function);

// The start of a public function that makes `*out` from `tensor`: clears the one, checks the other.
ferrule_status frl_view_begin(ferrule_tensor *out, const ferrule_tensor *tensor,
                              const char *function);

// Writes the elements to `values` in row-major order. These do not overlap.
void frl_view_gather(void *values, const ferrule_tensor *tensor);

#endif
