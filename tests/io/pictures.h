// Writes PNG and JPEG files into the temporary folder, with the codecs' own encoders.
#ifndef TESTS_IO_PICTURES_H
#define TESTS_IO_PICTURES_H

#include "support/support.h"

#include <stdio.h>

#include <jpeglib.h>
#include <spng.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    uint32_t height, width;
    const void *rows; // As the format packs them.
    int kind;         // A colour type of PNG's, or a colour space of libjpeg's.
    uint8_t depth, orientation;
    bool in_passes; // Interlaced, or progressive.
} picture;

// Makes the folders on the way, too.
static inline FILE *create_file(const char *name) {
    path_text path = temporary_path(name);
    for (char *slash = path.chars; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.chars, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path.chars, "wb");
    EXPECT(file, "cannot write %s", path.chars);
    return file;
}

// A palette is red, half-transparent blue and green.
static inline path_text write_png(const char *name, picture image) {
    static const size_t samples[] = {1, 0, 3, 1, 2, 0, 4};
    char exif[26] = "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0";
    exif[18] = (char)image.orientation;
    struct spng_ihdr header = {image.width, image.height, image.depth ? image.depth : 8,
                               (uint8_t)image.kind, .interlace_method = image.in_passes};
    FILE *file = create_file(name);
    spng_ctx *png = spng_ctx_new(SPNG_CTX_ENCODER);
    int error = spng_set_png_file(png, file);
    error |= spng_set_ihdr(png, &header);
    if (image.orientation) error |= spng_set_exif(png, &(struct spng_exif){sizeof exif, exif});
    if (image.kind == SPNG_COLOR_TYPE_INDEXED) {
        error |=
            spng_set_plte(png, &(struct spng_plte){3, {{255, 0, 0}, {0, 0, 255}, {0, 255, 0}}});
        error |= spng_set_trns(
            png, &(struct spng_trns){.n_type3_entries = 2, .type3_alpha = {255, 128}});
    }
    size_t size = (image.width * samples[image.kind] * header.bit_depth + 7) / 8 * image.height;
    error |= spng_encode_image(png, image.rows, size, SPNG_FMT_RAW, SPNG_ENCODE_FINALIZE);
    spng_ctx_free(png);
    EXPECT(fclose(file) == 0 && !error, "%s: %s", name, spng_strerror(error));
    return temporary_path(name);
}

static inline path_text write_jpeg(const char *name, picture image) {
    uint8_t exif[32] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01";
    exif[25] = image.orientation;
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    FILE *file = create_file(name);
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_height = image.height;
    jpeg.image_width = image.width;
    jpeg.in_color_space = (J_COLOR_SPACE)image.kind;
    jpeg.input_components = image.kind == JCS_GRAYSCALE ? 1 : image.kind == JCS_CMYK ? 4 : 3;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    if (image.in_passes) jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    if (image.orientation) jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (size_t y = 0; y < image.height; y++) {
        JSAMPROW row = (JSAMPROW)image.rows + y * image.width * (size_t)jpeg.input_components;
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    EXPECT(fclose(file) == 0, "cannot write %s", name);
    return temporary_path(name);
}

#endif
