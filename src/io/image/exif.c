// Exif is a TIFF header and directories of 12-byte entries. The orientation is in the first.
#include "io/image/image.h"

enum { HEADER_SIZE = 8, ENTRY_SIZE = 12, ORIENTATION_TAG = 0x0112, LONG_TYPE = 4 };

static size_t read_number(const uint8_t *at, int size_bytes, bool big_endian) {
    size_t value = 0;
    for (int i = 0; i < size_bytes; i++)
        value = value << 8 | at[big_endian ? i : size_bytes - 1 - i];
    return value;
}

int frl_exif_orientation(const uint8_t *bytes, size_t size_bytes) {
    if (size_bytes < HEADER_SIZE) return 1;
    bool big = bytes[0] == 'M';
    size_t at = read_number(bytes + 4, 4, big);
    if (read_number(bytes + 2, 2, big) != 42 || at > size_bytes - 2) return 1;
    size_t count = read_number(bytes + at, 2, big);
    for (at += 2; count && size_bytes - at >= ENTRY_SIZE; count--, at += ENTRY_SIZE) {
        if (read_number(bytes + at, 2, big) != ORIENTATION_TAG) continue;
        bool is_long = read_number(bytes + at + 2, 2, big) == LONG_TYPE;
        size_t value = read_number(bytes + at + 8, is_long ? 4 : 2, big);
        return value >= 1 && value <= 8 ? (int)value : 1;
    }
    return 1;
}
