#include "io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static ferrule_status refuse(const char *path) {
    return frl_fail(FERRULE_E_SYSTEM, "cannot read the folder '%s': %s", path, strerror(errno));
}

static ferrule_status list(frl_names *names, const char *path, mode_t kind) {
    DIR *folder = opendir(path);
    if (!folder) return refuse(path);
    ferrule_status status = FERRULE_OK;
    while (!status) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry && errno) status = refuse(path);
        if (!entry) break;
        struct stat about;
        // A broken link stays in, so that whoever needs it says that it cannot be read.
        if (fstatat(dirfd(folder), entry->d_name, &about, 0) != 0) about.st_mode = S_IFREG;
        if (entry->d_name[0] != '.' && (about.st_mode & S_IFMT) == kind)
            status = frl_names_add(names, entry->d_name);
    }
    closedir(folder);
    frl_names_sort(names);
    return status;
}

ferrule_status frl_folder_list(frl_names *names, const char *path) {
    return list(names, path, S_IFREG);
}

ferrule_status frl_folder_list_folders(frl_names *names, const char *path) {
    return list(names, path, S_IFDIR);
}
