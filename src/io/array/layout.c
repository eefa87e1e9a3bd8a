#include "io/array/layout.h"

#include <string.h>

// The narrowest type that keeps every value. Booleans are not bytes, which would be read as pixels.
ferrule_dtype frl_layout_dtype(const frl_layout *layout) {
    int size = layout->element_size;
    if (layout->kind == 'B') return FERRULE_BFLOAT16;
    if (layout->kind == 'f' && size == 2) return FERRULE_FLOAT16;
    if (layout->kind == 'f') return size == 8 ? FERRULE_FLOAT64 : FERRULE_FLOAT32;
    if (layout->kind == 'u' && size == 1) return FERRULE_UINT8;
    return size == 8 || (layout->kind == 'u' && size == 4) ? FERRULE_INT64 : FERRULE_INT32;
}

bool frl_layout_is_native(const frl_layout *layout) {
    size_t size = frl_dtype_size(frl_layout_dtype(layout));
    return size == (size_t)layout->element_size && !layout->column_major && !layout->has_strides &&
           (size == 1 || (layout->big_endian == frl_host_is_big_endian() && layout->kind != 'u'));
}

// Returns false if the value does not fit.
static bool convert_element(const frl_tensor *to, int64_t index, const frl_layout *layout,
                            const unsigned char *from) {
    int size = layout->element_size;
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * size - 1);
    for (int i = 0; i < size; i++) bits = bits << 8 | from[layout->big_endian ? i : size - 1 - i];
    if (layout->kind == 'i') bits = (bits ^ sign) - sign;
    if (layout->kind == 'b') bits = bits != 0;
    void *place = frl_element(to->dtype, to->data, index);
    if (frl_dtype_is_half(to->dtype)) {
        *(uint16_t *)place = (uint16_t)bits;
    } else if (to->dtype == FERRULE_UINT8) {
        *(uint8_t *)place = (uint8_t)bits;
    } else if (frl_dtype_size(to->dtype) == 4) {
        memcpy(place, &(uint32_t){(uint32_t)bits}, 4);
    } else {
        memcpy(place, &bits, 8);
    }
    return layout->kind != 'u' || bits <= INT64_MAX;
}

static ferrule_status convert(const frl_tensor *to, const frl_layout *layout, const char *bytes) {
    const ferrule_shape *shape = &layout->shape;
    int64_t strides[FERRULE_MAX_RANK] = {0}, position[FERRULE_MAX_RANK] = {0};
    int64_t offset = layout->offset;
    for (int axis = 0; axis < shape->rank; axis++)
        strides[axis] = layout->element_size *
                        (layout->has_strides    ? layout->strides[axis]
                         : layout->column_major ? frl_shape_product(shape, 0, axis)
                                                : frl_shape_product(shape, axis + 1, shape->rank));
    for (int64_t i = 0, count = frl_shape_count(shape); i < count; i++) {
        if (!convert_element(to, i, layout, (const unsigned char *)bytes + offset))
            return frl_fail(FERRULE_E_DATA, "it holds an integer of 2^63 or more; save it as "
                                            "floats, with array.astype('float64')");
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++position[axis] < shape->sizes[axis]) break;
            offset -= strides[axis] * position[axis];
            position[axis] = 0;
        }
    }
    return FERRULE_OK;
}

ferrule_status frl_layout_check(const frl_layout *layout, int64_t file_size) {
    const ferrule_shape *shape = &layout->shape;
    if (shape->rank == 0)
        return frl_fail(FERRULE_E_DATA, "it is one number, but needs an axis that counts examples");
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->sizes[axis] == 0)
            return frl_fail(FERRULE_E_DATA, "it is empty, with the shape %s",
                            frl_shape_text(shape).chars);
    if (frl_shape_check(shape, false))
        return frl_fail_in(FERRULE_E_FORMAT, "its header is damaged");
    int64_t needed = frl_shape_count(shape) * layout->element_size;
    int64_t present = file_size - layout->offset;
    if (present == needed || file_size < 0 || layout->has_strides) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT, "its shape %s needs %lld bytes, but it has %lld, so it %s",
                    frl_shape_text(shape).chars, (long long)needed, (long long)present,
                    present < needed
                        ? "is cut off; fetch or make it again"
                        : "is damaged or holds several arrays; save each array by itself");
}

static ferrule_status read_header(frl_layout *out, const frl_text *bytes) {
    if (frl_npy_recognize(bytes)) return frl_npy_read_header(out, bytes);
    if (frl_idx_recognize(bytes)) return frl_idx_read_header(out, bytes);
    if (!frl_nd4j_recognize(bytes, 0))
        return frl_fail(FERRULE_E_FORMAT,
                        "it is neither an .npy nor an IDX file; make one with numpy.save");
    frl_java_stream stream = {bytes};
    ferrule_status status = frl_nd4j_read_header(out, &stream);
    if (status || stream.at == bytes->length) return status;
    return frl_fail(FERRULE_E_FORMAT,
                    "it is damaged or holds several arrays; save each array by itself");
}

ferrule_status frl_array_copy(frl_tensor *out, const frl_layout *layout, const frl_text *bytes) {
    *out = (frl_tensor){frl_layout_dtype(layout), layout->shape};
    out->data = frl_allocate_raw(bytes->context, frl_tensor_count(out), frl_dtype_size(out->dtype));
    ferrule_status status = out->data ? convert(out, layout, bytes->chars) : FERRULE_E_MEMORY;
    if (status) {
        frl_release(bytes->context, out->data);
        out->data = NULL;
    }
    return status;
}

ferrule_status frl_array_decode(frl_tensor *out, frl_text *bytes) {
    frl_layout layout;
    ferrule_status status = read_header(&layout, bytes);
    if (!status) status = frl_layout_check(&layout, bytes->length);
    if (status) return status;
    *out = (frl_tensor){frl_layout_dtype(&layout), layout.shape};
    if (frl_layout_is_native(&layout)) {
        // The usual case needs no second copy in memory.
        out->data =
            memmove(bytes->chars, bytes->chars + layout.offset, (size_t)frl_tensor_bytes(out));
        *bytes = (frl_text){.context = bytes->context};
        return FERRULE_OK;
    }
    return frl_array_copy(out, &layout, bytes);
}
