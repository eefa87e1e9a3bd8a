// Finds the images under a folder.
#ifndef FRL_IO_IMAGE_WALK_H
#define FRL_IO_IMAGE_WALK_H

#include "base/names.h"

// Adds the paths of up to `most` images, each starting with `folder` and a slash; those of one
// folder lie together. A file that is only named like an image is among them, so that its loss is
// reported.
ferrule_status frl_find_images(frl_names *paths, const char *folder, int64_t most);

#endif
