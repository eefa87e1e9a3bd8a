#include "io/image/image.h"

#include "base/path.h"

#include <errno.h>
#include <string.h>

enum {
    MOST_PIXELS = 1 << 27,      // More than any telephone's camera has.
    MOST_PIXELS_A_BYTE = 10000, // Deflate packs at most 1032 bytes into one, of 8 pixels each.
    SIGNATURE_SIZE = 8,
};

#ifndef FRL_WITH_PNG
ferrule_status frl_decode_png(frl_image *image, FILE *file, int64_t least_side) {
    (void)image, (void)file, (void)least_side;
    return frl_fail(FERRULE_E_FORMAT, "this build reads no PNG; build it with -DFERRULE_PNG=ON");
}
#endif

#ifndef FRL_WITH_JPEG
ferrule_status frl_decode_jpeg(frl_image *image, FILE *file, int64_t least_side) {
    (void)image, (void)file, (void)least_side;
    return frl_fail(FERRULE_E_FORMAT, "this build reads no JPEG; build it with -DFERRULE_JPEG=ON");
}
#endif

static frl_image_decoder *find_decoder(const void *head, size_t size_bytes) {
    if (size_bytes < SIGNATURE_SIZE) return NULL;
    if (memcmp(head, "\x89PNG\r\n\x1A\n", SIGNATURE_SIZE) == 0) return frl_decode_png;
    return memcmp(head, "\xFF\xD8\xFF", 3) == 0 ? frl_decode_jpeg : NULL;
}

bool frl_image_has_signature(const void *head, size_t size_bytes) {
    return find_decoder(head, size_bytes) != NULL;
}

ferrule_status frl_image_declare(frl_image *image, frl_image_size size) {
    if (image->pixels && (size.height > image->size.height || size.width > image->size.width))
        return frl_fail(FERRULE_E_FORMAT, "it changed while it was being read");
    image->size = size;
    return FERRULE_OK;
}

static ferrule_status check_size(frl_image_size size, int64_t file_bytes) {
    int64_t pixels = size.height * size.width;
    if (pixels <= MOST_PIXELS && pixels / MOST_PIXELS_A_BYTE <= file_bytes) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT, "it declares %lld by %lld pixels, %s", (long long)size.width,
                    (long long)size.height,
                    pixels > MOST_PIXELS ? "which is over the limit of 134 million"
                                         : "more than so short a file can hold");
}

static ferrule_status decode_file(frl_image *image, FILE *file, int64_t least_side) {
    uint8_t head[SIGNATURE_SIZE];
    size_t length = fread(head, 1, sizeof head, file);
    frl_file_facts facts = frl_stream_facts(file);
    if (ferror(file) || facts.kind == FRL_NO_FILE || fseek(file, 0, SEEK_SET) != 0)
        return frl_fail(FERRULE_E_SYSTEM, "%s", strerror(errno));
    frl_image_decoder *decoder = find_decoder(head, length);
    if (!decoder)
        return frl_fail(FERRULE_E_FORMAT, "it is %s", length ? "neither PNG nor JPEG" : "empty");
    ferrule_status status = decoder(image, file, least_side);
    return status ? status : check_size(image->size, facts.size_bytes);
}

static ferrule_status decode(frl_image *image, const char *path, int64_t least_side) {
    FILE *file = fopen(path, "rbe");
    if (!file) return frl_fail(FERRULE_E_SYSTEM, "%s", strerror(errno));
    ferrule_status status = decode_file(image, file, least_side);
    (void)fclose(file);
    return status;
}

ferrule_status frl_image_inspect(frl_image *out, const char *path) {
    *out = (frl_image){.orientation = 1};
    return decode(out, path, 0);
}

static int64_t row_bytes(const frl_image *image) {
    return 3 * image->size.width * (int64_t)sizeof(float);
}

int64_t frl_image_scratch_bytes(const frl_image *inspected) {
    return row_bytes(inspected) + 4 * inspected->size.height * inspected->size.width;
}

ferrule_status frl_image_read(uint8_t *out, frl_image_size size, const char *path,
                              const frl_image *inspected, void *scratch) {
    frl_image image = *inspected;
    image.pixels = (uint8_t *)scratch + row_bytes(inspected);
    // A decoder's shrinking is coarser than ours, so it stops at twice the size.
    ferrule_status status = decode(&image, path, 2 * frl_max(size.height, size.width));
    if (!status) frl_image_resample(out, size, &image, scratch);
    return status;
}
