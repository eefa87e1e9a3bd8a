#include "io/folder.h"

#include "base/sort.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

ferrule_status frl_names_add(frl_names *names, const char *name) {
    int64_t start = names->text.length;
    frl_text_append_bytes(&names->text, name, strlen(name) + 1);
    if (names->text.status) return names->text.status;
    ferrule_status status = frl_reserve(names->text.context, &names->starts, &names->capacity,
                                        names->count + 1, sizeof start);
    if (!status) names->starts[names->count++] = start;
    return status;
}

void frl_names_free(frl_names *names) {
    frl_release(names->text.context, names->starts);
    frl_text_free(&names->text);
}

static bool name_precedes(const void *text, int64_t a, int64_t b) {
    return strcmp((const char *)text + a, (const char *)text + b) < 0;
}

static ferrule_status refuse(const char *path) {
    return frl_fail(FERRULE_E_SYSTEM, "cannot read the folder '%s': %s", path, strerror(errno));
}

ferrule_status frl_folder_list(frl_names *names, const char *path) {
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
        if (entry->d_name[0] != '.' &&
            (fstatat(dirfd(folder), entry->d_name, &about, 0) != 0 || S_ISREG(about.st_mode)))
            status = frl_names_add(names, entry->d_name);
    }
    closedir(folder);
    frl_sort(names->starts, names->count, name_precedes, names->text.chars);
    return status;
}
