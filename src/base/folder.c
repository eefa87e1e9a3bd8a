#include "base/folder.h"

#include "base/number.h"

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

void frl_folder_visit(const char *path, void (*visit)(void *user, const char *name), void *user) {
    DIR *folder = opendir(path);
    if (!folder) return;
    for (const struct dirent *entry; (entry = readdir(folder));) visit(user, entry->d_name);
    closedir(folder);
}

ferrule_status frl_folder_make(const char *path) {
    for (size_t length = 1; length <= strlen(path); length++) {
        if (path[length] && path[length] != '/') continue;
        char folder[FRL_PATH_SIZE];
        frl_format(folder, sizeof folder, "%.*s", (int)length, path);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST && !path[length])
            return frl_fail(FERRULE_E_SYSTEM, "cannot make the folder '%s': %s", path,
                            strerror(errno));
    }
    return FERRULE_OK;
}
