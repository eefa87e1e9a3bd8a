// Brings an array into memory or, if it is large, leaves it on disk: in its own file where that has
// the values just as they are wanted, and otherwise in a temporary one.
#include "io/array/layout.h"

#include <string.h>

enum { PIECE_BYTES = 1 << 20 };

static ferrule_status fail_in_input(ferrule_status status, const frl_input *input) {
    return status ? frl_fail_in(status, "%s", input->path) : status;
}

// Any other fault of a header is left for frl_array_decode to explain.
static bool is_large(frl_layout *layout, const frl_text *head, int64_t most_bytes) {
    bool is_known = frl_npy_recognize(head)   ? !frl_npy_read_header(layout, head)
                    : frl_idx_recognize(head) ? !frl_idx_read_header(layout, head)
                                              : false;
    return is_known && !layout->column_major && !frl_layout_check(layout, -1) &&
           frl_shape_count(&layout->shape) * (int64_t)frl_dtype_size(frl_layout_dtype(layout)) >
               most_bytes;
}

// Moves the whole values that have been read into the store.
static ferrule_status store_piece(frl_store *store, frl_layout piece, frl_text *bytes) {
    piece.shape = FERRULE_SHAPE((bytes->length - piece.offset) / piece.element_size);
    const int64_t used = piece.offset + piece.shape.sizes[0] * piece.element_size;
    frl_tensor converted = {0};
    ferrule_status status = FERRULE_OK;
    if (frl_layout_is_native(&piece)) {
        status =
            frl_store_append(store, bytes->chars + piece.offset, (size_t)(used - piece.offset));
    } else if (!(status = frl_array_copy(&converted, &piece, bytes))) {
        status = frl_store_append(store, converted.data, (size_t)frl_tensor_bytes(&converted));
    }
    frl_release(bytes->context, converted.data);
    memmove(bytes->chars, bytes->chars + used, (size_t)(bytes->length -= used));
    return status;
}

static ferrule_status copy_to_disk(frl_store *store, frl_input *input, const frl_layout *layout) {
    const int64_t end = layout->offset + frl_shape_count(&layout->shape) * layout->element_size;
    frl_layout piece = *layout;
    int64_t size = input->bytes.length;
    for (;; piece.offset = 0) {
        ferrule_status status = fail_in_input(store_piece(store, piece, &input->bytes), input);
        if (status) return status;
        if (input->has_ended || size > end) break;
        size -= input->bytes.length;
        status = frl_input_fill(input, PIECE_BYTES);
        if (status) return status;
        size += input->bytes.length;
    }
    return fail_in_input(frl_layout_check(layout, size), input);
}

ferrule_status frl_array_read(frl_array *out, frl_input *input, int64_t most_bytes) {
    frl_layout layout;
    out->owned = true;
    ferrule_status status = frl_input_fill(input, FRL_LONGEST_ARRAY_HEADER);
    // The rest of a file is not read only to be refused.
    if (!status && frl_npy_recognize(&input->bytes))
        status = fail_in_input(frl_npy_read_header(&layout, &input->bytes), input);
    if (status) return status;
    if (!is_large(&layout, &input->bytes, most_bytes)) {
        status = frl_input_load(input);
        return status ? status
                      : fail_in_input(frl_array_decode(&out->tensor, &input->bytes), input);
    }
    out->tensor = (frl_tensor){frl_layout_dtype(&layout), layout.shape};
    if (input->plain_size < 0 || !frl_layout_is_native(&layout)) {
        frl_store store = frl_store_empty(input->context, 0);
        status = copy_to_disk(&store, input, &layout);
        if (status) frl_store_free(&store);
        return status ? status : fail_in_input(frl_array_adopt(out, &store), input);
    }
    status = frl_layout_check(&layout, input->plain_size);
    if (!status)
        status = frl_store_of_file(&out->store, input->context, input->descriptor, layout.offset,
                                   frl_tensor_bytes(&out->tensor));
    return fail_in_input(status, input);
}

ferrule_status frl_array_read_file(frl_array *out, const ferrule_context *context, const char *path,
                                   int64_t most_bytes) {
    frl_input input;
    ferrule_status status = frl_input_open(&input, context, path);
    if (!status) status = frl_array_read(out, &input, most_bytes);
    frl_input_close(&input);
    return status;
}
