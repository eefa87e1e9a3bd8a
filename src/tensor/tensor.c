#include "tensor/tensor.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [FERRULE_FLOAT32] = {"float32", 4},   [FERRULE_FLOAT64] = {"float64", 8},
    [FERRULE_INT32] = {"int32", 4},       [FERRULE_INT64] = {"int64", 8},
    [FERRULE_UINT8] = {"uint8", 1},       [FERRULE_FLOAT16] = {"float16", 2},
    [FERRULE_BFLOAT16] = {"bfloat16", 2},
};

bool frl_dtype_is_valid(ferrule_dtype dtype) {
    return (size_t)dtype < FRL_COUNT(types);
}

size_t frl_dtype_size(ferrule_dtype dtype) {
    return types[dtype].size;
}

const char *frl_dtype_name(ferrule_dtype dtype) {
    return types[dtype].name;
}

void frl_convert(ferrule_dtype to_dtype, void *to, ferrule_dtype from_dtype, const void *from,
                 int64_t count) {
    if (to_dtype == from_dtype) {
        memcpy(to, from, (size_t)count * types[to_dtype].size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        frl_element_set(to_dtype, to, i, frl_element_get(from_dtype, from, i));
}

int64_t frl_find_non_finite(ferrule_dtype dtype, const void *values, int64_t count) {
    if (!frl_dtype_is_real(dtype)) return -1;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(frl_element_get(dtype, values, i))) return i;
    return -1;
}
