#include "io/strided.h"

frl_strided frl_strided_dense(ferrule_dtype dtype, ferrule_shape shape, const void *data) {
    frl_strided array = {.dtype = dtype, .shape = shape, .data = data};
    for (int axis = 0; axis < shape.rank; axis++)
        array.strides[axis] = frl_shape_product(&shape, axis + 1, shape.rank);
    return array;
}

frl_strided frl_strided_permute(const frl_strided *array, const int *order) {
    frl_strided permuted = *array;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        permuted.shape.sizes[axis] = array->shape.sizes[order[axis]];
        permuted.strides[axis] = array->strides[order[axis]];
    }
    return permuted;
}

frl_strided_walk frl_strided_begin(const frl_strided *array, bool skips_repeats) {
    frl_strided_walk walk = {*array};
    int64_t *sizes = walk.array.shape.sizes;
    for (int axis = 0; axis < array->shape.rank && skips_repeats; axis++)
        if (array->strides[axis] == 0) sizes[axis] = frl_min(sizes[axis], 1);
    walk.left = frl_shape_count(&walk.array.shape);
    return walk;
}

static double read_unaligned(ferrule_dtype dtype, const void *values, int64_t index) {
    union {
        uint8_t byte;
        uint16_t half;
        int32_t index;
        int64_t whole;
        float single;
        double wide;
    } aligned;
    if (dtype == FERRULE_FLOAT32) { // By far the commonest, and a copy of known size is no call.
        memcpy(&aligned.single, (const char *)values + index * (int64_t)sizeof(float),
               sizeof(float));
        return aligned.single;
    }
    memcpy(&aligned, frl_element(dtype, values, index), frl_dtype_size(dtype));
    return frl_element_get(dtype, &aligned, 0);
}

bool frl_strided_next(double *value, frl_strided_walk *walk) {
    const frl_strided *array = &walk->array;
    if (walk->left <= 0) return false;
    walk->left--;
    *value = read_unaligned(array->dtype, array->data, walk->offset);
    for (int axis = array->shape.rank - 1; axis >= 0; axis--) {
        walk->offset += array->strides[axis];
        if (++walk->index[axis] < array->shape.sizes[axis]) break;
        walk->offset -= array->strides[axis] * array->shape.sizes[axis];
        walk->index[axis] = 0;
    }
    return true;
}

void frl_strided_copy(ferrule_dtype dtype, void *to, const frl_strided *from) {
    frl_strided_walk walk = frl_strided_begin(from, false);
    double value = 0;
    for (int64_t i = 0; frl_strided_next(&value, &walk); i++) frl_element_set(dtype, to, i, value);
}
