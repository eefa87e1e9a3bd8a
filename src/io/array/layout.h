// How a file stores an array, and the tensor that this becomes.
#ifndef FRL_IO_ARRAY_LAYOUT_H
#define FRL_IO_ARRAY_LAYOUT_H

#include "tensor/tensor.h"

typedef struct {
    char kind; // As in NumPy: 'f' real, 'i' signed, 'u' unsigned or 'b' Boolean.
    int element_size;
    bool big_endian, column_major;
    ferrule_shape shape;
    int64_t offset; // Of the first element.
} frl_layout;

static inline bool frl_host_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

// Each of these reads a header, and fails with FERRULE_E_DATA for an array that is sound but is not
// of numbers.
bool frl_npy_recognize(const frl_text *bytes);
ferrule_status frl_npy_read_header(frl_layout *out, const frl_text *bytes);
bool frl_idx_recognize(const frl_text *bytes);
ferrule_status frl_idx_read_header(frl_layout *out, const frl_text *bytes);

// Starts an .npy file of reals or signed integers, in this machine's byte order.
void frl_npy_write_header(frl_text *out, ferrule_dtype dtype, const ferrule_shape *shape);

// Reads a whole .npy or IDX file. The caller releases `out->data`, which may have been taken from
// `bytes`, leaving that empty.
ferrule_status frl_array_decode(frl_tensor *out, frl_text *bytes);

// The same from a path, which failures name.
ferrule_status frl_array_read_file(frl_tensor *out, const ferrule_context *context,
                                   const char *path);

#endif
