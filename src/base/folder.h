// What a folder holds, and making one.
#ifndef FRL_BASE_FOLDER_H
#define FRL_BASE_FOLDER_H

#include "base/names.h"

// Adds the regular files of a folder, less the hidden ones, in the order of their bytes.
ferrule_status frl_folder_list(frl_names *names, const char *path);

// The same for the folders in it.
ferrule_status frl_folder_list_folders(frl_names *names, const char *path);

// Calls `visit` with the name of all that a folder holds, in no order. One that cannot be read has
// nothing.
void frl_folder_visit(const char *path, void (*visit)(void *user, const char *name), void *user);

// Makes whichever folders of `path` are not there yet.
ferrule_status frl_folder_make(const char *path);

#endif
