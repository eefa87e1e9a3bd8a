#include "model/safetensors.h"

#include "model/description.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const frl_choice dtypes[] = {{"F32", FERRULE_FLOAT32},
                                    {"F64", FERRULE_FLOAT64},
                                    {"F16", FERRULE_FLOAT16},
                                    {"BF16", FERRULE_BFLOAT16},
                                    {0}};

bool frl_safetensors_recognize(const void *bytes, size_t size_bytes) {
    const unsigned char *start = bytes;
    return size_bytes > FRL_SAFETENSORS_PREFIX_BYTES && memcmp(start + 4, "\0\0\0\0{", 5) == 0;
}

ferrule_status frl_safetensors_open(frl_safetensors *archive, const void *bytes,
                                    size_t size_bytes) {
    *archive = (frl_safetensors){0};
    uint64_t header_bytes = 0;
    memcpy(&header_bytes, bytes, sizeof header_bytes);
    size_bytes -= FRL_SAFETENSORS_PREFIX_BYTES;
    if (header_bytes > size_bytes)
        return frl_fail(FERRULE_E_FORMAT, "it is cut off within its header");
    archive->header_text = (const char *)bytes + FRL_SAFETENSORS_PREFIX_BYTES;
    archive->header_bytes = (size_t)header_bytes;
    archive->data = (const unsigned char *)archive->header_text + header_bytes;
    archive->data_bytes = size_bytes - archive->header_bytes;
    ferrule_status status =
        frl_json_parse(&archive->header, archive->header_text, archive->header_bytes);
    if (status == FERRULE_E_FORMAT) return frl_fail_in(status, "its header is damaged");
    if (status) return status;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(archive->header, name, entry) {
        json_int_t end =
            json_integer_value(json_array_get(json_object_get(entry, "data_offsets"), 1));
        if (end > 0 && (uint64_t)end > archive->data_bytes)
            return frl_fail(FERRULE_E_FORMAT, "it is cut off before the end of tensor '%s'", name);
    }
    return FERRULE_OK;
}

void frl_safetensors_close(frl_safetensors *archive) {
    json_decref(archive->header);
}

const char *frl_safetensors_metadata(const frl_safetensors *archive, const char *key) {
    return json_string_value(
        json_object_get(json_object_get(archive->header, "__metadata__"), key));
}

// The end of the list if the name is not known.
static const frl_choice *find_type(const char *name) {
    const frl_choice *type = dtypes;
    while (type->name && strcmp(type->name, name) != 0) type++;
    return type;
}

bool frl_safetensors_is_half(const frl_safetensors *archive, const char *name) {
    const char *type_name =
        json_string_value(json_object_get(json_object_get(archive->header, name), "dtype"));
    return type_name && frl_dtype_is_half((ferrule_dtype)find_type(type_name)->value);
}

static bool has_shape(const json_t *list, const ferrule_shape *shape) {
    bool equal = json_array_size(list) == (size_t)shape->rank;
    for (int axis = 0; axis < shape->rank && equal; axis++)
        equal = json_integer_value(json_array_get(list, (size_t)axis)) == shape->sizes[axis];
    return equal;
}

ferrule_status frl_safetensors_find(frl_tensor *out, const frl_safetensors *archive,
                                    const char *name, const ferrule_shape *wanted) {
    const json_t *entry = json_object_get(archive->header, name);
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    const char *type_name = json_string_value(json_object_get(entry, "dtype"));
    if (!type_name || !shape || !json_is_integer(json_array_get(offsets, 0)) ||
        !json_is_integer(json_array_get(offsets, 1)))
        return frl_fail(FERRULE_E_FORMAT, "it has no tensor '%s'", name);
    json_int_t start = json_integer_value(json_array_get(offsets, 0)),
               end = json_integer_value(json_array_get(offsets, 1));
    const frl_choice *type = find_type(type_name);
    ferrule_dtype dtype = (ferrule_dtype)type->value;
    *out = (frl_tensor){dtype, *wanted};
    if (!type->name || !has_shape(shape, wanted) || start < 0 || end < start ||
        end - start != frl_tensor_bytes(out))
        return frl_fail(FERRULE_E_FORMAT, "its tensor '%s' is not floating-point of shape %s", name,
                        frl_shape_text(wanted).chars);
    out->data = (void *)(archive->data + start);
    return FERRULE_OK;
}

ferrule_status frl_safetensors_read(const frl_safetensors *archive, const char *name,
                                    const frl_tensor *to) {
    frl_tensor stored;
    ferrule_status status = frl_safetensors_find(&stored, archive, name, &to->shape);
    if (status) return status;
    ferrule_dtype dtype = stored.dtype;
    int64_t count = frl_tensor_count(to), size = (int64_t)frl_dtype_size(dtype);
    if (dtype == to->dtype) {
        memcpy(to->data, stored.data, (size_t)(count * size));
        return FERRULE_OK;
    }
    for (int64_t i = 0; i < count; i++) {
        union {
            uint16_t half;
            float single;
            double wide;
        } aligned;
        memcpy(&aligned, frl_element(dtype, stored.data, i), (size_t)size);
        if (dtype == FERRULE_FLOAT64 && fabs(aligned.wide) > FLT_MAX)
            return frl_fail(FERRULE_E_NUMERIC,
                            "its tensor '%s' is too large for float32; load it as float64", name);
        frl_set(to, i, frl_element_get(dtype, &aligned, 0));
    }
    return FERRULE_OK;
}

void frl_safetensors_declare(json_t **header, const char *name, const frl_tensor *tensor,
                             int64_t *offset_bytes) {
    json_int_t start = *offset_bytes;
    *offset_bytes += frl_tensor_bytes(tensor);
    frl_json_set(header, name,
                 json_pack("{ss so s[II]}", "dtype", frl_choice_name(dtypes, (int)tensor->dtype),
                           "shape", frl_shape_to_json(&tensor->shape), "data_offsets", start,
                           (json_int_t)*offset_bytes));
}
