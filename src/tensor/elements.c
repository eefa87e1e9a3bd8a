// Reading, writing and copying the elements of public tensors.
#include "tensor/view.h"

#include "base/number.h"
#include "tensor/memory.h"

#include <math.h>

static ferrule_status check_fits(ferrule_dtype dtype, double value) {
    if (frl_dtype_is_real(dtype)) return FERRULE_OK;
    double end = dtype == FERRULE_UINT8 ? 256 : dtype == FERRULE_INT32 ? 0x1p31 : 0x1p63;
    double lowest = dtype == FERRULE_UINT8 ? 0 : -end;
    if (value >= lowest && value < end && value == floor(value)) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "%s cannot hold %s; use a floating-point type, or round and clip",
                    frl_dtype_name(dtype), frl_real_text(value).chars);
}

// Where row `row` starts: the rows are all the axes but the last, in row-major order.
static void *row_start(const ferrule_tensor *tensor, int64_t row) {
    int64_t offset = 0;
    for (int axis = tensor->shape.rank - 2; axis >= 0; axis--) {
        offset += row % tensor->shape.sizes[axis] * tensor->strides[axis];
        row /= tensor->shape.sizes[axis];
    }
    return frl_element(tensor->dtype, tensor->internal.address, offset);
}

static int64_t last_stride(const ferrule_tensor *tensor) {
    return tensor->shape.rank ? tensor->strides[tensor->shape.rank - 1] : 1;
}

static ferrule_status check_all_fit(ferrule_dtype dtype, const ferrule_tensor *from) {
    if (dtype == from->dtype || frl_dtype_is_real(dtype)) return FERRULE_OK;
    int64_t rows = frl_shape_rows(&from->shape), width = frl_shape_channels(&from->shape);
    ferrule_status status = FERRULE_OK;
    for (int64_t row = 0; row < rows && !status; row++) {
        const void *values = row_start(from, row);
        for (int64_t i = 0; i < width && !status; i++)
            status = check_fits(dtype, frl_element_get(from->dtype, values, i * last_stride(from)));
    }
    return status;
}

// The tensors have one shape and do not overlap, and every value fits.
static void convert(const ferrule_tensor *to, const ferrule_tensor *from) {
    bool is_dense = frl_view_is_dense(to) && frl_view_is_dense(from);
    int64_t count = frl_shape_count(&to->shape);
    int64_t width = is_dense ? count : frl_shape_channels(&to->shape);
    int64_t run = is_dense || (last_stride(to) == 1 && last_stride(from) == 1) ? width : 1;
    for (int64_t row = 0; row < count / width; row++) {
        void *target = row_start(to, row), *source = row_start(from, row);
        for (int64_t i = 0; i < width; i += run)
            frl_convert(to->dtype, frl_element(to->dtype, target, i * last_stride(to)), from->dtype,
                        frl_element(from->dtype, source, i * last_stride(from)), run);
    }
}

void frl_view_gather(void *values, const ferrule_tensor *tensor) {
    ferrule_tensor dense = frl_view_dense(tensor->dtype, &tensor->shape, values);
    convert(&dense, tensor);
}

typedef struct {
    uintptr_t first, end;
} extent;

static extent extent_of(const ferrule_tensor *tensor) {
    int64_t lowest = 0, highest = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        int64_t reach = (tensor->shape.sizes[axis] - 1) * tensor->strides[axis];
        *(reach < 0 ? &lowest : &highest) += reach;
    }
    return (extent){(uintptr_t)frl_element(tensor->dtype, tensor->internal.address, lowest),
                    (uintptr_t)frl_element(tensor->dtype, tensor->internal.address, highest + 1)};
}

static ferrule_status copy(const ferrule_tensor *to, const ferrule_tensor *from) {
    ferrule_status status = check_all_fit(to->dtype, from);
    if (status) return status;
    extent target = extent_of(to), source = extent_of(from);
    if (target.end <= source.first || source.end <= target.first) {
        convert(to, from);
        return FERRULE_OK;
    }
    const ferrule_memory *memory =
        to->internal.memory ? to->internal.memory : from->internal.memory;
    const ferrule_context *context = memory ? memory->context : NULL;
    void *values =
        frl_allocate_raw(context, frl_shape_count(&from->shape), frl_dtype_size(from->dtype));
    if (!values) return FERRULE_E_MEMORY;
    frl_view_gather(values, from);
    ferrule_tensor staged = frl_view_dense(from->dtype, &from->shape, values);
    convert(to, &staged);
    frl_release(context, values);
    return FERRULE_OK;
}

ferrule_status ferrule_tensor_copy(ferrule_tensor to, ferrule_tensor from) {
    ferrule_status status = frl_view_check(&to, __func__);
    if (!status) status = frl_view_check(&from, __func__);
    if (status) return status;
    if (frl_shape_equal(&to.shape, &from.shape)) return copy(&to, &from);
    return frl_fail(FERRULE_E_SHAPE, "cannot copy a tensor of shape %s to one of shape %s",
                    frl_shape_text(&from.shape).chars, frl_shape_text(&to.shape).chars);
}

// The caller's side of a read or a write.
static ferrule_status wrap_like(ferrule_tensor *out, const ferrule_tensor *tensor,
                                ferrule_dtype dtype, size_t count, const void *values) {
    if (count == (size_t)frl_shape_count(&tensor->shape))
        return ferrule_tensor_wrap(out, dtype, tensor->shape, NULL, (void *)values);
    return frl_fail(FERRULE_E_SHAPE, "the tensor has shape %s, which is %lld values, not %zu",
                    frl_shape_text(&tensor->shape).chars,
                    (long long)frl_shape_count(&tensor->shape), count);
}

ferrule_status ferrule_tensor_read(void *values, ferrule_tensor tensor, ferrule_dtype dtype,
                                   size_t count) {
    if (!values) return frl_fail_null();
    ferrule_tensor to;
    ferrule_status status = frl_view_check(&tensor, __func__);
    if (!status) status = wrap_like(&to, &tensor, dtype, count, values);
    return status ? status : copy(&to, &tensor);
}

ferrule_status ferrule_tensor_write(ferrule_tensor tensor, ferrule_dtype dtype, size_t count,
                                    const void *values) {
    if (!values) return frl_fail_null();
    ferrule_tensor from;
    ferrule_status status = frl_view_check(&tensor, __func__);
    if (!status) status = wrap_like(&from, &tensor, dtype, count, values);
    return status ? status : copy(&tensor, &from);
}

static ferrule_status locate(int64_t *offset, const ferrule_tensor *tensor,
                             const ferrule_shape *index) {
    if (index->rank != tensor->shape.rank)
        return frl_fail(FERRULE_E_SHAPE, "a tensor of shape %s takes %d positions, not %d",
                        frl_shape_text(&tensor->shape).chars, tensor->shape.rank, index->rank);
    *offset = 0;
    for (int axis = 0; axis < index->rank; axis++) {
        int64_t position = index->sizes[axis];
        if (position < 0 || position >= tensor->shape.sizes[axis])
            return frl_fail(FERRULE_E_SHAPE, "a tensor of shape %s has no position %lld on axis %d",
                            frl_shape_text(&tensor->shape).chars, (long long)position, axis);
        *offset += position * tensor->strides[axis];
    }
    return FERRULE_OK;
}

ferrule_status ferrule_tensor_get(double *out, ferrule_tensor tensor, ferrule_shape index) {
    if (!out) return frl_fail_null();
    int64_t offset = 0;
    ferrule_status status = frl_view_check(&tensor, __func__);
    if (!status) status = locate(&offset, &tensor, &index);
    *out = status ? NAN : frl_element_get(tensor.dtype, tensor.internal.address, offset);
    return status;
}

ferrule_status ferrule_tensor_set(ferrule_tensor tensor, ferrule_shape index, double value) {
    int64_t offset = 0;
    ferrule_status status = frl_view_check(&tensor, __func__);
    if (!status) status = locate(&offset, &tensor, &index);
    if (!status) status = check_fits(tensor.dtype, value);
    if (!status) frl_element_set(tensor.dtype, tensor.internal.address, offset, value);
    return status;
}

ferrule_status ferrule_tensor_data(void **out, ferrule_tensor tensor) {
    if (!out) return frl_fail_null();
    ferrule_status status = frl_view_check(&tensor, __func__);
    *out = status ? NULL : tensor.internal.address;
    return status;
}
