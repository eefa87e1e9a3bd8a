// One image file, from its bytes to pixels of the size that a network takes. Nothing here calls the
// context's allocator, so any thread may run it.
#ifndef FRL_IO_IMAGE_IMAGE_H
#define FRL_IO_IMAGE_IMAGE_H

#include "base/error.h"

#include <stdio.h>

typedef struct {
    int64_t height, width, channels;
} frl_image_size;

typedef struct {
    frl_image_size size; // As it is stored. There is 1 channel for grey, and 3 for colour.
    int orientation;     // As in Exif, from 1 to 8.
    uint8_t *pixels;     // Red, green, blue and alpha.
} frl_image;

// Reads the header and, unless `pixels` is NULL, the pixels, for which `size` is then the room. A
// decoder may give a smaller image, but with no side under `least_side`.
typedef ferrule_status frl_image_decoder(frl_image *image, FILE *file, int64_t least_side);

frl_image_decoder frl_decode_jpeg, frl_decode_png;

// For decoders: sets the size that a header declares, unless that is more than there is room for.
ferrule_status frl_image_declare(frl_image *image, frl_image_size size);

// The orientation in an Exif block, from its TIFF header on; 1 if it has none.
int frl_exif_orientation(const uint8_t *bytes, size_t size_bytes);

// Whether a file that starts so is a PNG or a JPEG.
bool frl_image_has_signature(const void *head, size_t size_bytes);

// Reads a header, and refuses a size that is beyond reason. Failures do not name the file.
ferrule_status frl_image_inspect(frl_image *out, const char *path);

// The size as a viewer shows it.
frl_image_size frl_image_upright_size(const frl_image *image);

int64_t frl_image_scratch_bytes(const frl_image *inspected);

// Writes [height, width, channels] bytes: upright, over white, and stretched to `size`.
ferrule_status frl_image_read(uint8_t *out, frl_image_size size, const char *path,
                              const frl_image *inspected, void *scratch);

// The last part of that. `row` has room for three floats for each column of the image.
void frl_image_resample(uint8_t *out, frl_image_size size, const frl_image *image, float *row);

#endif
