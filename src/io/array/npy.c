// NumPy's .npy: a magic string, a version, a length, and then a Python dictionary such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
#include "io/array/layout.h"

#include "base/unicode.h"
#include "io/input.h"

#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, HEADER_ALIGNMENT = 64 };

typedef struct {
    const char *at, *end;
} cursor;

static ferrule_status refuse_header(void) {
    return frl_fail(FERRULE_E_FORMAT, "its header is cut off or damaged; fetch or make it again");
}

static void skip_spaces(cursor *text) {
    while (text->at < text->end && frl_ascii_is_space(*text->at)) text->at++;
}

static bool take(cursor *text, const char *token) {
    skip_spaces(text);
    size_t length = strlen(token);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, token, length) != 0)
        return false;
    text->at += length;
    return true;
}

static bool take_string(char out[FRL_NAME_SIZE], cursor *text) {
    if (!take(text, "'") && !take(text, "\"")) return false;
    const char *close = memchr(text->at, text->at[-1], (size_t)(text->end - text->at));
    if (!close || close - text->at >= FRL_NAME_SIZE) return false;
    memcpy(out, text->at, (size_t)(close - text->at));
    out[close - text->at] = '\0';
    text->at = close + 1;
    return true;
}

static bool take_size(int64_t *out, cursor *text) {
    skip_spaces(text);
    const char *start = text->at;
    for (*out = 0; text->at < text->end && frl_ascii_is_digit(*text->at); text->at++)
        if (!frl_checked_multiply(out, *out, 10) || !frl_checked_add(out, *out, *text->at - '0'))
            return false;
    if (text->at == start) return false;
    take(text, "L"); // Python 2 marked its long integers.
    return true;
}

static ferrule_status read_shape(frl_layout *out, cursor *text) {
    if (!take(text, "(")) return refuse_header();
    for (out->shape.rank = 0; !take(text, ")"); take(text, ",")) {
        if (out->shape.rank == FERRULE_MAX_RANK)
            return frl_fail(FERRULE_E_DATA, "it has more than %d axes; merge some with reshape",
                            FERRULE_MAX_RANK);
        if (!take_size(&out->shape.sizes[out->shape.rank++], text)) return refuse_header();
    }
    return FERRULE_OK;
}

static ferrule_status refuse_type(const char *type) {
    if (type[0] == 'O')
        return frl_fail(FERRULE_E_DATA,
                        "it holds pickled Python objects; save numbers instead, with "
                        "array.astype('float32'), after padding any rows to one length");
    if (type[0] == 'U' || type[0] == 'S')
        return frl_fail(FERRULE_E_DATA,
                        "it holds text; number its classes, with numpy.unique(array, "
                        "return_inverse=True)[1], or save a CSV table");
    return frl_fail(FERRULE_E_DATA,
                    "its type '%s' is not supported; save it with array.astype('float32')", type);
}

static ferrule_status read_type(frl_layout *out, cursor *text) {
    static const char *const known[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    char description[FRL_NAME_SIZE];
    if (take(text, "["))
        return frl_fail(FERRULE_E_DATA,
                        "it holds records with named fields; save a plain array, with "
                        "numpy.lib.recfunctions.structured_to_unstructured, or a CSV table");
    if (!take_string(description, text)) return refuse_header();
    const char *type = description + strspn(description, "<>|=");
    out->big_endian = description[0] == '>' || (description[0] != '<' && frl_host_is_big_endian());
    for (size_t i = 0; i < FRL_COUNT(known); i++) {
        if (strcmp(type, known[i]) != 0) continue;
        out->kind = known[i][0];
        out->element_size = known[i][1] - '0';
        return FERRULE_OK;
    }
    return refuse_type(type);
}

static ferrule_status read_order(frl_layout *out, cursor *text) {
    out->column_major = take(text, "True");
    return out->column_major || take(text, "False") ? FERRULE_OK : refuse_header();
}

static ferrule_status read_dictionary(frl_layout *out, cursor text) {
    static const struct {
        const char *key;
        ferrule_status (*read)(frl_layout *out, cursor *text);
    } entries[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};
    unsigned seen = 0;
    if (!take(&text, "{")) return refuse_header();
    for (; !take(&text, "}"); take(&text, ",")) {
        char key[FRL_NAME_SIZE];
        if (!take_string(key, &text) || !take(&text, ":")) return refuse_header();
        size_t i = 0;
        while (i < FRL_COUNT(entries) && strcmp(entries[i].key, key) != 0) i++;
        ferrule_status status =
            i < FRL_COUNT(entries) ? entries[i].read(out, &text) : refuse_header();
        if (status) return status;
        seen |= 1U << i;
    }
    return seen == (1U << FRL_COUNT(entries)) - 1 ? FERRULE_OK : refuse_header();
}

bool frl_npy_recognize(const frl_text *bytes) {
    return frl_starts_with(bytes, MAGIC, MAGIC_SIZE);
}

ferrule_status frl_npy_read_header(frl_layout *out, const frl_text *bytes) {
    const unsigned char *header = (const unsigned char *)bytes->chars;
    if (bytes->length < MAGIC_SIZE + 6) return refuse_header();
    int version = header[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return frl_fail(FERRULE_E_FORMAT,
                        "it has .npy version %d, but this build reads 1 to 3; save it again with "
                        "numpy.save",
                        version);
    int64_t start = MAGIC_SIZE + (version == 1 ? 4 : 6), length = 0;
    for (int64_t i = start - 1; i >= MAGIC_SIZE + 2; i--) length = length << 8 | header[i];
    *out = (frl_layout){.offset = start + length};
    if (out->offset > FRL_LONGEST_ARRAY_HEADER)
        return frl_fail(FERRULE_E_FORMAT,
                        "its header is damaged, or over the limit of %d KiB; save a plain array "
                        "again with numpy.save",
                        FRL_LONGEST_ARRAY_HEADER >> 10);
    if (out->offset > bytes->length) return refuse_header();
    return read_dictionary(out, (cursor){bytes->chars + start, bytes->chars + out->offset});
}

void frl_npy_write_header(frl_text *out, ferrule_dtype dtype, const ferrule_shape *shape) {
    frl_text_append_bytes(out, MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
    frl_text_format(out, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                    frl_host_is_big_endian() ? '>' : '<', frl_dtype_is_real(dtype) ? 'f' : 'i',
                    frl_dtype_size(dtype));
    for (int axis = 0; axis < shape->rank; axis++)
        frl_text_format(out, "%s%lld", axis ? ", " : "", (long long)shape->sizes[axis]);
    frl_text_append(out, shape->rank == 1 ? ",), }" : "), }");
    int64_t padding = frl_round_up(out->length + 1, HEADER_ALIGNMENT) - out->length;
    frl_text_format(out, "%*s", (int)padding, "\n");
    if (out->status) return;
    int64_t length = out->length - MAGIC_SIZE - 4;
    unsigned char *header = (unsigned char *)out->chars;
    header[MAGIC_SIZE + 2] = (unsigned char)(length & 255);
    header[MAGIC_SIZE + 3] = (unsigned char)(length >> 8);
}
