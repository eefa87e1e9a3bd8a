// IDX, the format of MNIST: two zero bytes, a type, a rank, then sizes and values, all big-endian.
#include "io/array/layout.h"

#include "io/input.h"

typedef struct {
    char code, kind;
    int size;
} idx_type;

static const idx_type *find_type(char code) {
    static const idx_type types[] = {{0x08, 'u', 1}, {0x09, 'i', 1}, {0x0B, 'i', 2},
                                     {0x0C, 'i', 4}, {0x0D, 'f', 4}, {0x0E, 'f', 8}};
    for (size_t i = 0; i < FRL_COUNT(types); i++)
        if (types[i].code == code) return &types[i];
    return NULL;
}

bool frl_idx_recognize(const frl_text *bytes) {
    return bytes->length >= 4 && frl_starts_with(bytes, "\0\0", 2) && find_type(bytes->chars[2]) &&
           bytes->chars[3] >= 1 && bytes->chars[3] <= FERRULE_MAX_RANK;
}

ferrule_status frl_idx_read_header(frl_layout *out, const frl_text *bytes) {
    const idx_type *type = find_type(bytes->chars[2]);
    const unsigned char *header = (const unsigned char *)bytes->chars;
    *out = (frl_layout){type->kind, type->size, .big_endian = true, .shape.rank = header[3],
                        .offset = 4 + INT64_C(4) * header[3]};
    if (bytes->length < out->offset)
        return frl_fail(FERRULE_E_FORMAT, "it is cut off in its header; fetch or make it again");
    for (int64_t i = 4; i < out->offset; i++)
        out->shape.sizes[i / 4 - 1] = out->shape.sizes[i / 4 - 1] << 8 | header[i];
    return FERRULE_OK;
}
