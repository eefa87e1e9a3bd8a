// How a file stores an array, and the tensor that this becomes.
#ifndef FRL_IO_ARRAY_LAYOUT_H
#define FRL_IO_ARRAY_LAYOUT_H

#include "data/data.h"
#include "io/input.h"

typedef struct {
    char kind; // As in NumPy: 'f' real, 'i' signed, 'u' unsigned or 'b' Boolean. 'B' is bfloat16.
    int element_size;
    bool big_endian, column_major, has_strides;
    ferrule_shape shape;
    int64_t strides[FERRULE_MAX_RANK]; // In elements.
    int64_t offset;                    // Of the first element.
} frl_layout;

static inline bool frl_host_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

// Each of these reads a header, and fails with FERRULE_E_DATA for an array that is sound but is not
// of numbers.
enum { FRL_LONGEST_ARRAY_HEADER = 1 << 16 };

bool frl_npy_recognize(const frl_text *bytes);
ferrule_status frl_npy_read_header(frl_layout *out, const frl_text *bytes);
bool frl_idx_recognize(const frl_text *bytes);
ferrule_status frl_idx_read_header(frl_layout *out, const frl_text *bytes);

// What Java's DataOutputStream wrote. Past its end it gives zeros.
typedef struct {
    const frl_text *bytes;
    int64_t at;
    bool is_cut;
} frl_java_stream;

int64_t frl_java_integer(frl_java_stream *stream, int size_bytes);
void frl_java_text(char out[FRL_NAME_SIZE], frl_java_stream *stream);

// The last two move past a whole array. The caller releases `out->data`.
bool frl_nd4j_recognize(const frl_text *bytes, int64_t start);
ferrule_status frl_nd4j_read_header(frl_layout *out, frl_java_stream *stream);
ferrule_status frl_nd4j_read(frl_tensor *out, frl_java_stream *stream);

// Makes a tensor of an array that lies within `bytes`. The caller releases `out->data`.
ferrule_status frl_array_copy(frl_tensor *out, const frl_layout *layout, const frl_text *bytes);

// Starts an .npy file of reals or signed integers, in this machine's byte order.
void frl_npy_write_header(frl_text *out, ferrule_dtype dtype, const ferrule_shape *shape);

// Reads a whole .npy, IDX or ND4J file. The caller releases `out->data`, which may have been taken
// from `bytes`, leaving that empty.
ferrule_status frl_array_decode(frl_tensor *out, frl_text *bytes);

// The type that the values become, and whether they are stored just so.
ferrule_dtype frl_layout_dtype(const frl_layout *layout);
bool frl_layout_is_native(const frl_layout *layout);

// Refuses a shape that is not one of examples or, unless it is negative, that a file's size belies.
ferrule_status frl_layout_check(const frl_layout *layout, int64_t file_size);

// Gives `out` the type and the values of an array file. More than `most_bytes` stay on disk, if
// they are in rows. Failures name the input. Free the array even if this fails.
ferrule_status frl_array_read(frl_array *out, frl_input *input, int64_t most_bytes);
ferrule_status frl_array_read_file(frl_array *out, const ferrule_context *context, const char *path,
                                   int64_t most_bytes);

#endif
