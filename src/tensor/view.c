// Views: other shapes and strides over the same elements.
#include "tensor/view.h"

ferrule_tensor frl_view_dense(ferrule_dtype dtype, const ferrule_shape *shape, void *values) {
    ferrule_tensor tensor = {.dtype = dtype, .shape = *shape, .internal.address = values};
    for (int axis = 0; axis < shape->rank; axis++)
        tensor.strides[axis] = frl_shape_product(shape, axis + 1, shape->rank);
    return tensor;
}

bool frl_view_is_dense(const ferrule_tensor *tensor) {
    const ferrule_shape *shape = &tensor->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] > 1 &&
            tensor->strides[axis] != frl_shape_product(shape, axis + 1, shape->rank))
            return false;
    return true;
}

ferrule_status frl_view_check_type(ferrule_dtype dtype, const ferrule_shape *shape) {
    if (frl_dtype_is_valid(dtype)) return frl_shape_check(shape, false);
    return frl_fail(FERRULE_E_USAGE, "%d is not an element type", (int)dtype);
}

ferrule_status ferrule_tensor_wrap(ferrule_tensor *out, ferrule_dtype dtype, ferrule_shape shape,
                                   const int64_t *strides, void *values) {
    int64_t own[FERRULE_MAX_RANK]; // `strides` may be those of `*out`.
    ferrule_status status = out && values ? frl_view_check_type(dtype, &shape) : frl_fail_null();
    if (!status && (uintptr_t)values % frl_dtype_size(dtype))
        status = frl_fail(FERRULE_E_USAGE, "the values must be aligned to their size, %zu bytes",
                          frl_dtype_size(dtype));
    for (int axis = 0; !status && strides && axis < shape.rank; axis++) {
        own[axis] = strides[axis];
        int64_t most = FRL_MOST_ELEMENTS / shape.sizes[axis];
        if (own[axis] < -most || own[axis] > most)
            status = frl_fail(FERRULE_E_SHAPE, "axis %d spans more than 2^40 elements", axis);
    }
    if (out) *out = status ? (ferrule_tensor){0} : frl_view_dense(dtype, &shape, values);
    if (!status && strides) memcpy(out->strides, own, (size_t)shape.rank * sizeof *own);
    return status;
}

static ferrule_status check_axis(const ferrule_tensor *tensor, int axis) {
    if (axis >= 0 && axis < tensor->shape.rank) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "a tensor of shape %s has no axis %d; axes count from 0",
                    frl_shape_text(&tensor->shape).chars, axis);
}

// Checks that positions `first` to `last` exist, and moves the tensor's start to the first.
static ferrule_status start_at(ferrule_tensor *tensor, int axis, int64_t first, int64_t last) {
    ferrule_status status = check_axis(tensor, axis);
    if (status) return status;
    if (first < 0 || last >= tensor->shape.sizes[axis])
        return frl_fail(FERRULE_E_SHAPE, "a tensor of shape %s has no position %lld on axis %d",
                        frl_shape_text(&tensor->shape).chars, (long long)(first < 0 ? first : last),
                        axis);
    tensor->internal.address =
        frl_element(tensor->dtype, tensor->internal.address, first * tensor->strides[axis]);
    return FERRULE_OK;
}

static ferrule_status give_view(ferrule_tensor *out, const ferrule_tensor *view) {
    *out = *view;
    out->is_view = true;
    return FERRULE_OK;
}

ferrule_status ferrule_tensor_slice(ferrule_tensor *out, ferrule_tensor tensor, int axis,
                                    int64_t first, int64_t end, int64_t step) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (status) return status;
    if (first >= end || step < 1)
        return frl_fail(FERRULE_E_SHAPE,
                        "the slice from %lld to %lld in steps of %lld is empty; it must go forward",
                        (long long)first, (long long)end, (long long)step);
    status = start_at(&tensor, axis, first, end - 1);
    if (status) return status;
    tensor.shape.sizes[axis] = 1 + (end - 1 - first) / step;
    if (tensor.shape.sizes[axis] > 1) tensor.strides[axis] *= step;
    return give_view(out, &tensor);
}

ferrule_status ferrule_tensor_select(ferrule_tensor *out, ferrule_tensor tensor, int axis,
                                     int64_t position) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (!status) status = start_at(&tensor, axis, position, position);
    if (status) return status;
    for (tensor.shape.rank--; axis < tensor.shape.rank; axis++) {
        tensor.shape.sizes[axis] = tensor.shape.sizes[axis + 1];
        tensor.strides[axis] = tensor.strides[axis + 1];
    }
    tensor.shape.sizes[axis] = tensor.strides[axis] = 0;
    return give_view(out, &tensor);
}

ferrule_status ferrule_tensor_transpose(ferrule_tensor *out, ferrule_tensor tensor, int axis,
                                        int other_axis) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (!status) status = check_axis(&tensor, axis);
    if (!status) status = check_axis(&tensor, other_axis);
    if (status) return status;
    ferrule_tensor view = tensor;
    view.shape.sizes[axis] = tensor.shape.sizes[other_axis];
    view.shape.sizes[other_axis] = tensor.shape.sizes[axis];
    view.strides[axis] = tensor.strides[other_axis];
    view.strides[other_axis] = tensor.strides[axis];
    return give_view(out, &view);
}

ferrule_status ferrule_tensor_reshape(ferrule_tensor *out, ferrule_tensor tensor,
                                      ferrule_shape shape) {
    ferrule_status status = frl_view_begin(out, &tensor, __func__);
    if (!status) status = frl_shape_check(&shape, true);
    if (status) return status;
    ferrule_shape settled = shape;
    int64_t count = frl_shape_count(&tensor.shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.sizes[axis] != FERRULE_FREE) continue;
        settled.sizes[axis] = 1;
        int64_t others = frl_shape_count(&settled);
        if (others != FERRULE_FREE) settled.sizes[axis] = count / others;
        break;
    }
    if (frl_shape_count(&settled) != count)
        return frl_fail(FERRULE_E_SHAPE,
                        "a tensor of shape %s cannot take the shape %s; keep its %lld elements, "
                        "and leave at most one axis free",
                        frl_shape_text(&tensor.shape).chars, frl_shape_text(&shape).chars,
                        (long long)count);
    if (!frl_view_is_dense(&tensor))
        return frl_fail(FERRULE_E_SHAPE, "the tensor's elements are out of order or have gaps; "
                                         "copy it to a new tensor, and reshape that");
    ferrule_tensor view = frl_view_dense(tensor.dtype, &settled, NULL);
    view.internal = tensor.internal;
    return give_view(out, &view);
}
