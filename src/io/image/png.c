// PNG, by libspng, which expands palettes, depths, interlacing and transparent colours.
#include "io/image/image.h"

#include <spng.h>

enum { MOST_METADATA_BYTES = 1 << 26 };

static ferrule_status refuse(int error) {
    if (error == SPNG_ECHUNK_LIMITS)
        return frl_fail(FERRULE_E_FORMAT, "this PNG's metadata is over the limit of %d MiB",
                        MOST_METADATA_BYTES >> 20);
    if (error == SPNG_EMEM) return frl_fail(FERRULE_E_MEMORY, "out of memory");
    if (error == SPNG_IO_EOF) return frl_fail(FERRULE_E_FORMAT, "this PNG is cut off");
    return frl_fail(FERRULE_E_FORMAT, "this PNG is damaged (%s)", spng_strerror(error));
}

static ferrule_status read_png(frl_image *image, spng_ctx *png, FILE *file) {
    struct spng_ihdr header = {0};
    int error = spng_set_chunk_limits(png, MOST_METADATA_BYTES, MOST_METADATA_BYTES);
    if (!error) error = spng_set_png_file(png, file);
    if (!error) error = spng_get_ihdr(png, &header);
    if (error) return refuse(error);
    bool is_grey = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE ||
                   header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA;
    ferrule_status status =
        frl_image_declare(image, (frl_image_size){header.height, header.width, is_grey ? 1 : 3});
    if (status) return status;
    struct spng_exif exif = {0};
    error = spng_get_exif(png, &exif);
    if (error && error != SPNG_ECHUNKAVAIL) return refuse(error);
    if (!error) image->orientation = frl_exif_orientation((uint8_t *)exif.data, exif.length);
    if (!image->pixels) return FERRULE_OK;
    error = spng_decode_image(png, image->pixels, (size_t)header.height * header.width * 4,
                              SPNG_FMT_RGBA8, SPNG_DECODE_TRNS);
    return error ? refuse(error) : FERRULE_OK;
}

ferrule_status frl_decode_png(frl_image *image, FILE *file, int64_t least_side) {
    (void)least_side;
    spng_ctx *png = spng_ctx_new(0);
    if (!png) return refuse(SPNG_EMEM);
    ferrule_status status = read_png(image, png, file);
    spng_ctx_free(png);
    return status;
}
