// Tensors: typed, strided arrays in a workspace, on the heap, or in the caller's own memory.
#ifndef FERRULE_TENSOR_H
#define FERRULE_TENSOR_H

#include <ferrule/workspace.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A tensor is a value that refers to its elements: copy it freely, and read but never change its
/// members. One in a workspace is attached; any other is detached. Every function checks that the
/// elements are still there, and fails with FERRULE_E_USAGE, naming the workspace, if they are not.
/// A tensor that could not be made is all zeros, which every function refuses.
typedef struct ferrule_tensor {
    ferrule_dtype dtype;
    bool is_view; ///< It was made from another, and shares its elements.
    ferrule_shape shape;
    int64_t strides[FERRULE_MAX_RANK]; ///< In elements.
    struct {
        ferrule_memory *memory;
        int64_t place, ticket;
        void *address;
    } internal;
} ferrule_tensor;

/// Makes a tensor of zeros in the current workspace, or a detached one if none is current.
FERRULE_API ferrule_status ferrule_tensor_new(ferrule_tensor *out, ferrule_memory *memory,
                                              ferrule_dtype dtype, ferrule_shape shape);

/// Makes a detached tensor of the caller's `values`, which are not copied and must outlive it.
/// `strides` has one for each axis, in elements, or is NULL for row-major order.
FERRULE_API ferrule_status ferrule_tensor_wrap(ferrule_tensor *out, ferrule_dtype dtype,
                                               ferrule_shape shape, const int64_t *strides,
                                               void *values);

/// Releases the elements of a detached tensor, and so ends all that share them. Does nothing to one
/// that is attached, wraps the caller's memory, or has been freed.
FERRULE_API void ferrule_tensor_free(ferrule_tensor tensor);

/// The name of the workspace that a tensor was made in, or NULL if it is detached.
FERRULE_API const char *ferrule_tensor_workspace(ferrule_tensor tensor);

/// Fails if the tensor can no longer be used or, unless `workspace` is NULL, is attached to any
/// other workspace than that.
FERRULE_API ferrule_status ferrule_tensor_check(ferrule_tensor tensor, const char *workspace);

// Views. They allocate nothing, need no freeing, and last as long as their elements do. Axes and
// positions count from 0.

/// The positions of one axis from `first` up to `end`, in steps of `step`, which is at least 1.
FERRULE_API ferrule_status ferrule_tensor_slice(ferrule_tensor *out, ferrule_tensor tensor,
                                                int axis, int64_t first, int64_t end, int64_t step);

/// One position of an axis, without that axis.
FERRULE_API ferrule_status ferrule_tensor_select(ferrule_tensor *out, ferrule_tensor tensor,
                                                 int axis, int64_t position);

/// Swaps two axes.
FERRULE_API ferrule_status ferrule_tensor_transpose(ferrule_tensor *out, ferrule_tensor tensor,
                                                    int axis, int other_axis);

/// The same elements in another shape, one axis of which may be FERRULE_FREE. They must lie in
/// row-major order with no gaps.
FERRULE_API ferrule_status ferrule_tensor_reshape(ferrule_tensor *out, ferrule_tensor tensor,
                                                  ferrule_shape shape);

// Elements. A floating-point type takes the nearest value, which is infinity beyond its range. An
// integer type refuses a value that it cannot hold exactly, and nothing is then written.

/// The position of an element on each axis: FERRULE_INDEX(2, 0).
#define FERRULE_INDEX FERRULE_SHAPE

FERRULE_API ferrule_status ferrule_tensor_get(double *out, ferrule_tensor tensor,
                                              ferrule_shape index);
FERRULE_API ferrule_status ferrule_tensor_set(ferrule_tensor tensor, ferrule_shape index,
                                              double value);

/// Copy all the elements out and in, as `count` values of `dtype` in row-major order.
FERRULE_API ferrule_status ferrule_tensor_read(void *values, ferrule_tensor tensor,
                                               ferrule_dtype dtype, size_t count);
FERRULE_API ferrule_status ferrule_tensor_write(ferrule_tensor tensor, ferrule_dtype dtype,
                                                size_t count, const void *values);

/// Copies between tensors of one shape. It allocates, briefly, only if they overlap.
FERRULE_API ferrule_status ferrule_tensor_copy(ferrule_tensor to, ferrule_tensor from);

/// The address of the first element. Nothing checks its later use but AddressSanitizer.
FERRULE_API ferrule_status ferrule_tensor_data(void **out, ferrule_tensor tensor);

// Moving between scopes. A copy has the same type, shape and values, in row-major order, and the
// source stays as it was. Where no copy is needed, `*out` is the tensor itself.

/// What to do if the workspace that a tensor should go to is not open.
typedef enum ferrule_fallback {
    FERRULE_OR_FAIL = 0,
    FERRULE_OR_KEEP = 1,
    FERRULE_OR_DETACH = 2,
} ferrule_fallback;

/// Copies an attached tensor to the heap.
FERRULE_API ferrule_status ferrule_tensor_detach(ferrule_tensor *out, ferrule_tensor tensor);

/// Copies an attached tensor to the workspace that was current when the current one was opened,
/// unless it is there, or detaches it if there is none.
FERRULE_API ferrule_status ferrule_tensor_leverage(ferrule_tensor *out, ferrule_tensor tensor);

/// Copies an attached tensor to the named workspace, unless it is there.
FERRULE_API ferrule_status ferrule_tensor_leverage_to(ferrule_tensor *out, ferrule_tensor tensor,
                                                      const char *workspace,
                                                      ferrule_fallback fallback);

/// Copies any tensor, even a detached one, to the current workspace of `memory`.
FERRULE_API ferrule_status ferrule_tensor_migrate(ferrule_tensor *out, ferrule_tensor tensor,
                                                  ferrule_memory *memory,
                                                  ferrule_fallback fallback);

#ifdef __cplusplus
}
#endif

#endif
