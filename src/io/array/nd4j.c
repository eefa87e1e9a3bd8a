// ND4J's stream of an array: a buffer of sizes and strides, then one of values, all big-endian. A
// buffer is its mode, its count, its type and its elements.
#include "io/array/layout.h"

#include "io/input.h"

typedef struct {
    const char *name;
    char kind;
    int size;
} element_type;

static const element_type types[] = {{"FLOAT", 'f', 4},    {"DOUBLE", 'f', 8}, {"HALF", 'f', 2},
                                     {"BFLOAT16", 'B', 2}, {"INT", 'i', 4},    {"LONG", 'i', 8},
                                     {"SHORT", 'i', 2},    {"BYTE", 'i', 1},   {"UBYTE", 'u', 1},
                                     {"UINT16", 'u', 2},   {"UINT32", 'u', 4}, {"UINT64", 'u', 8},
                                     {"BOOL", 'b', 1}};

int64_t frl_java_integer(frl_java_stream *stream, int size_bytes) {
    stream->is_cut |= stream->bytes->length - stream->at < size_bytes;
    if (stream->is_cut) return 0;
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * size_bytes - 1);
    for (int i = 0; i < size_bytes; i++)
        bits = bits << 8 | (unsigned char)stream->bytes->chars[stream->at++];
    return (int64_t)((bits ^ sign) - sign);
}

void frl_java_text(char out[FRL_NAME_SIZE], frl_java_stream *stream) {
    int64_t length = frl_java_integer(stream, 2);
    stream->is_cut |=
        length < 0 || length >= FRL_NAME_SIZE || length > stream->bytes->length - stream->at;
    if (stream->is_cut) length = 0;
    if (length) memcpy(out, stream->bytes->chars + stream->at, (size_t)length);
    out[length] = '\0';
    stream->at += length;
}

// The size of a buffer's count, or 0 if no buffer starts here.
static int read_mode(frl_java_stream *stream) {
    static const char *const modes[] = {"JAVACPP", "HEAP", "DIRECT", "LONG_SHAPE",
                                        "MIXED_DATA_TYPES"};
    char mode[FRL_NAME_SIZE];
    frl_java_text(mode, stream);
    for (size_t i = 0; i < FRL_COUNT(modes); i++)
        if (strcmp(mode, modes[i]) == 0) return i < 3 ? 4 : 8;
    return 0;
}

bool frl_nd4j_recognize(const frl_text *bytes, int64_t start) {
    return read_mode(&(frl_java_stream){bytes, start}) != 0;
}

static ferrule_status refuse(void) {
    return frl_fail(FERRULE_E_FORMAT,
                    "an ND4J array is cut off or damaged; fetch or save it again");
}

// Leaves the stream at the first element.
static ferrule_status start_buffer(const element_type **type, int64_t *count,
                                   frl_java_stream *stream) {
    int count_size = read_mode(stream);
    if (!count_size) return refuse();
    *count = frl_java_integer(stream, count_size);
    char name[FRL_NAME_SIZE];
    frl_java_text(name, stream);
    for (*type = types; *type < types + FRL_COUNT(types); ++*type)
        if (strcmp((*type)->name, name) == 0)
            return *count >= 0 && *count <= (stream->bytes->length - stream->at) / (*type)->size
                       ? FERRULE_OK
                       : refuse();
    if (stream->is_cut) return refuse();
    return frl_fail(FERRULE_E_FORMAT,
                    "an ND4J array is %s, which is not supported; save it as "
                    "plain numbers",
                    name);
}

// Its "order" is not to be trusted, so the strides alone place the elements.
ferrule_status frl_nd4j_read_header(frl_layout *out, frl_java_stream *stream) {
    const element_type *type = NULL;
    int64_t count = 0;
    ferrule_status status = start_buffer(&type, &count, stream);
    if (status) return status;
    int64_t end = stream->at + count * type->size, rank = frl_java_integer(stream, type->size);
    if (type->kind != 'i' || rank < 0 || rank > FERRULE_MAX_RANK || count < 2 * rank + 1)
        return refuse();
    *out = (frl_layout){.big_endian = true, .has_strides = true, .shape.rank = (int)rank};
    for (int axis = 0; axis < rank; axis++)
        out->shape.sizes[axis] = frl_java_integer(stream, type->size);
    for (int axis = 0; axis < rank; axis++)
        out->strides[axis] = frl_java_integer(stream, type->size);
    stream->at = end;
    status = start_buffer(&type, &count, stream);
    if (status) return status;
    if (frl_shape_check(&out->shape, false) || frl_shape_count(&out->shape) > count)
        return refuse();
    int64_t last = 0;
    for (int axis = 0; axis < rank; axis++) {
        int64_t steps = out->shape.sizes[axis] - 1, *stride = &out->strides[axis];
        if (steps == 0) *stride = 0;
        if (steps && (*stride < 0 || *stride > (count - 1 - last) / steps)) return refuse();
        last += steps * *stride;
    }
    out->kind = type->kind;
    out->element_size = type->size;
    out->offset = stream->at;
    stream->at += count * type->size;
    return FERRULE_OK;
}

ferrule_status frl_nd4j_read(frl_tensor *out, frl_java_stream *stream) {
    frl_layout layout;
    ferrule_status status = frl_nd4j_read_header(&layout, stream);
    return status ? status : frl_array_copy(out, &layout, stream->bytes);
}
