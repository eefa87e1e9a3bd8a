// Where the examples of an array lie.
#include "data/data.h"

#include "data/layout.h"

#include <math.h>
#include <string.h>

static ferrule_status read_starts(int64_t *out, int64_t *longest, const frl_tensor *starts,
                                  int64_t frames) {
    int64_t count = frl_tensor_count(starts);
    for (int64_t i = 0; i < count; i++) {
        double start = frl_get(starts, i);
        int64_t least = i == count - 1 ? frames : i ? out[i - 1] : 0, most = i ? frames : 0;
        if (!(start >= (double)least && start <= (double)most && start == floor(start)))
            return frl_fail(FERRULE_E_DATA,
                            "its start at index %lld is %.15g, but starts must be whole numbers "
                            "that rise from 0 and end with the number of frames, %lld",
                            (long long)i, start, (long long)frames);
        out[i] = (int64_t)start;
        if (i) *longest = frl_max(*longest, out[i] - out[i - 1]);
    }
    return FERRULE_OK;
}

ferrule_status frl_array_pack(frl_array *array, const ferrule_context *context,
                              const frl_tensor *starts) {
    ferrule_shape shape = array->tensor.shape;
    ferrule_status status = frl_shape_check(&shape, false);
    if (status) return status;
    if (shape.rank == 0 || shape.rank == FERRULE_MAX_RANK)
        return frl_fail(FERRULE_E_SHAPE, "packed frames must have 1 to %d axes",
                        FERRULE_MAX_RANK - 1);
    if (starts->shape.rank != 1 || starts->shape.sizes[0] < 2)
        return frl_fail(FERRULE_E_SHAPE,
                        "its starts must be a list: one for each sequence, and then the end");
    int64_t longest = 0, *offsets = frl_allocate(context, starts->shape.sizes[0], sizeof *offsets);
    status = offsets ? read_starts(offsets, &longest, starts, shape.sizes[0]) : FERRULE_E_MEMORY;
    if (status) {
        frl_release(context, offsets);
        return status;
    }
    shape.sizes[0] = longest;
    array->tensor.shape = frl_shape_batched(starts->shape.sizes[0] - 1, &shape);
    array->starts = offsets;
    return FERRULE_OK;
}

ferrule_status frl_array_adopt(frl_array *array, frl_store *store) {
    ferrule_status status = frl_store_finish(store);
    array->owned = true;
    array->tensor.data = NULL;
    if (status) {
        frl_store_free(store);
    } else if (store->is_on_disk) {
        array->store = *store;
    } else {
        array->tensor.data = store->bytes.chars;
    }
    *store = frl_store_empty(store->bytes.context, store->most_bytes);
    return status;
}

void frl_array_free(frl_array *array, const ferrule_context *context) {
    if (array->owned) frl_release(context, array->tensor.data);
    frl_release(context, array->starts);
    frl_store_free(&array->store);
    array->tensor.data = NULL;
    array->starts = NULL;
}

ferrule_shape frl_array_shape(const frl_array *array, bool channels_first) {
    ferrule_shape shape = frl_shape_example(&array->tensor.shape);
    if (array->holds_images && channels_first) return frl_shape_channels_first(&shape);
    if (array->starts && channels_first && shape.rank > 1) {
        shape.sizes[0] = shape.sizes[1];
        shape.sizes[1] = array->tensor.shape.sizes[1];
    }
    return shape;
}

void *frl_array_staging(const ferrule_context *context, const frl_array *array) {
    bool is_elsewhere = array->read || array->store.is_on_disk;
    return frl_allocate(context, is_elsewhere ? frl_array_example_size(array) : 0,
                        frl_dtype_size(array->tensor.dtype));
}

ferrule_status frl_array_example(const void **out, const frl_array *array, int64_t row,
                                 void *staging) {
    const frl_tensor *tensor = &array->tensor;
    int64_t frame = frl_shape_product(&tensor->shape, 2, tensor->shape.rank);
    int64_t first =
        array->starts ? array->starts[row] * frame : row * frl_array_example_size(array);
    if (array->store.is_on_disk) {
        int64_t each = (int64_t)frl_dtype_size(tensor->dtype);
        *out = staging;
        return frl_store_read(staging, &array->store, first * each,
                              frl_array_steps(array, row) * frame * each);
    }
    *out = array->read ? staging : frl_element(tensor->dtype, tensor->data, first);
    if (!array->read || array->read(array->user, row, staging)) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA, "the callback failed");
}

ferrule_status ferrule_data_get_example(void *values, const ferrule_data *data, const char *name,
                                        int64_t index, size_t size_bytes) {
    if (!values || !data || !name) return frl_fail_null();
    const frl_array *array = frl_data_array(data, name);
    if (!array) return frl_fail(FERRULE_E_USAGE, "the data has no array named '%s'", name);
    if (index < 0 || index >= ferrule_data_count(data))
        return frl_fail(FERRULE_E_USAGE, "there is no example %lld; the %lld are numbered from 0",
                        (long long)index, (long long)ferrule_data_count(data));
    int64_t row = frl_data_row(data, index);
    ferrule_shape shape = frl_shape_example(&array->tensor.shape);
    if (array->starts) shape.sizes[0] = frl_array_steps(array, row);
    size_t needed = (size_t)frl_shape_count(&shape) * frl_dtype_size(array->tensor.dtype);
    if (size_bytes != needed)
        return frl_fail(FERRULE_E_SHAPE, "this example of '%s' has shape %s and %zu bytes, not %zu",
                        name, frl_shape_text(&shape).chars, needed, size_bytes);
    const void *found = NULL;
    ferrule_status status = frl_array_example(&found, array, row, values);
    if (status) return frl_fail_in_example(status, data, array, row);
    if (found != values) memcpy(values, found, needed);
    return FERRULE_OK;
}
