// Decodes a list of image files into one array, on the context's threads.
#ifndef FRL_IO_IMAGE_ALBUM_H
#define FRL_IO_IMAGE_ALBUM_H

#include "base/names.h"
#include "io/format.h"

// Makes `out` bytes [images, height, width, channels], on disk if they are over `most_bytes`.
// Sizes that the options leave at 0 come from the images. Each unreadable file is logged and, if
// the options allow that, dropped from `paths`. `origin` is for messages.
ferrule_status frl_album_read(frl_array *out, frl_names *paths, const char *origin,
                              const frl_image_options *options, int64_t most_bytes);

#endif
