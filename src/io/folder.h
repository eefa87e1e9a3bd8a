// What a folder holds.
#ifndef FRL_IO_FOLDER_H
#define FRL_IO_FOLDER_H

#include "base/names.h"

// Adds the regular files of a folder, less the hidden ones, in the order of their bytes.
ferrule_status frl_folder_list(frl_names *names, const char *path);

// The same for the folders in it.
ferrule_status frl_folder_list_folders(frl_names *names, const char *path);

#endif
