// Decodes a list of image files into one array, on the context's threads.
#ifndef FRL_IO_IMAGE_ALBUM_H
#define FRL_IO_IMAGE_ALBUM_H

#include "base/names.h"
#include "io/format.h"

// Makes `out` bytes [images, height, width, channels], which the caller releases even on failure.
// Sizes that the options leave at 0 come from the images. Each unreadable file is logged and, if
// the options allow that, dropped from `paths`. `origin` is for messages.
ferrule_status frl_album_read(frl_tensor *out, frl_names *paths, const char *origin,
                              const frl_image_options *options);

#endif
