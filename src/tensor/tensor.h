// Element types, and tensors: dense row-major views of memory that someone else owns.
#ifndef FRL_TENSOR_TENSOR_H
#define FRL_TENSOR_TENSOR_H

#include "base/fields.h"
#include "tensor/half.h"
#include "tensor/shape.h"

#include <string.h>

typedef struct {
    ferrule_dtype dtype;
    ferrule_shape shape;
    void *data; // NULL while only the type is known.
} frl_tensor;

bool frl_dtype_is_valid(ferrule_dtype dtype);
size_t frl_dtype_size(ferrule_dtype dtype);
const char *frl_dtype_name(ferrule_dtype dtype);

static inline bool frl_dtype_is_real(ferrule_dtype dtype) {
    return dtype == FERRULE_FLOAT32 || dtype == FERRULE_FLOAT64 || frl_dtype_is_half(dtype);
}

static inline int64_t frl_tensor_count(const frl_tensor *tensor) {
    return frl_shape_count(&tensor->shape);
}

static inline int64_t frl_tensor_rows(const frl_tensor *tensor) {
    return frl_shape_rows(&tensor->shape);
}

static inline int64_t frl_tensor_channels(const frl_tensor *tensor) {
    return frl_shape_channels(&tensor->shape);
}

static inline int64_t frl_tensor_bytes(const frl_tensor *tensor) {
    return frl_tensor_count(tensor) * (int64_t)frl_dtype_size(tensor->dtype);
}

// The address of element `index`.
static inline void *frl_element(ferrule_dtype dtype, const void *values, int64_t index) {
    return (char *)values + index * (int64_t)frl_dtype_size(dtype);
}

static inline double frl_element_get(ferrule_dtype dtype, const void *values, int64_t index) {
    switch (dtype) {
    case FERRULE_FLOAT32: return ((const float *)values)[index];
    case FERRULE_FLOAT64: return ((const double *)values)[index];
    case FERRULE_INT32: return ((const int32_t *)values)[index];
    case FERRULE_INT64: return (double)((const int64_t *)values)[index];
    case FERRULE_UINT8: return ((const uint8_t *)values)[index];
    case FERRULE_FLOAT16:
    case FERRULE_BFLOAT16: return frl_half_widen(dtype, ((const uint16_t *)values)[index]);
    }
    return 0;
}

// For an integer type, `value` must fit.
static inline void frl_element_set(ferrule_dtype dtype, void *values, int64_t index, double value) {
    switch (dtype) {
    case FERRULE_FLOAT32: ((float *)values)[index] = (float)value; break;
    case FERRULE_FLOAT64: ((double *)values)[index] = value; break;
    case FERRULE_INT32: ((int32_t *)values)[index] = (int32_t)value; break;
    case FERRULE_INT64: ((int64_t *)values)[index] = (int64_t)value; break;
    case FERRULE_UINT8: ((uint8_t *)values)[index] = (uint8_t)value; break;
    case FERRULE_FLOAT16:
    case FERRULE_BFLOAT16: ((uint16_t *)values)[index] = frl_half_narrow(dtype, value); break;
    }
}

static inline double frl_get(const frl_tensor *tensor, int64_t index) {
    return frl_element_get(tensor->dtype, tensor->data, index);
}

static inline void frl_set(const frl_tensor *tensor, int64_t index, double value) {
    frl_element_set(tensor->dtype, tensor->data, index, value);
}

static inline void frl_clear(const frl_tensor *tensor, int64_t index, int64_t count) {
    memset(frl_element(tensor->dtype, tensor->data, index), 0,
           (size_t)count * frl_dtype_size(tensor->dtype));
}

// Copies `count` elements. For an integer type, every value must fit.
void frl_convert(ferrule_dtype to_dtype, void *to, ferrule_dtype from_dtype, const void *from,
                 int64_t count);

// The index of the first NaN or infinity, or -1.
int64_t frl_find_non_finite(ferrule_dtype dtype, const void *values, int64_t count);

#endif
