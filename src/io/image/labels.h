// The classes that folders give to the images in them.
#ifndef FRL_IO_IMAGE_LABELS_H
#define FRL_IO_IMAGE_LABELS_H

#include "data/data.h"

// Adds the array "y", and its class names, to a set whose examples have paths for names. Those of
// one folder must lie together.
ferrule_status frl_label_by_folder(ferrule_data *data);

#endif
