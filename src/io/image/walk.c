#include "io/image/walk.h"

#include "base/folder.h"
#include "base/path.h"
#include "data/cell.h"
#include "io/image/image.h"

#include <string.h>

static bool is_named_like_an_image(const char *name) {
    static const char *const endings[] = {".png",  ".jpg", ".jpeg", ".gif",  ".bmp",
                                          ".webp", ".tif", ".tiff", ".heic", ".avif"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < FRL_COUNT(endings); i++)
        if (frl_loosely_equal(dot, strlen(dot), endings[i], strlen(endings[i]))) return true;
    return false;
}

static bool starts_like_an_image(const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    char head[8];
    size_t length = fread(head, 1, sizeof head, file);
    (void)fclose(file);
    return frl_image_has_signature(head, length);
}

// Whether a link has led back to a folder on the way here, which starts `root_length` bytes in.
static bool is_loop(char *path, size_t root_length) {
    frl_file_facts own = frl_path_facts(path);
    bool found = false;
    for (char *slash = path + root_length; slash && *slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        found |= frl_is_same_file(own, frl_path_facts(path));
        *slash = '/';
    }
    return found;
}

typedef struct {
    frl_names *images, folders; // The folders are a queue, which starts with the root.
    frl_text folder, path;
    int64_t most;
} walker;

static ferrule_status visit(walker *walk, bool for_folders) {
    frl_names names = {.text.context = walk->path.context};
    ferrule_status status =
        (for_folders ? frl_folder_list_folders : frl_folder_list)(&names, walk->folder.chars);
    for (int64_t i = 0; i < names.count && walk->images->count < walk->most && !status; i++) {
        frl_text_clear(&walk->path);
        frl_text_format(&walk->path, "%s/%s", walk->folder.chars, frl_names_get(&names, i));
        char *path = walk->path.chars;
        status = walk->path.status;
        if (!status && (for_folders ? !is_loop(path, strlen(frl_names_get(&walk->folders, 0)))
                                    : is_named_like_an_image(frl_names_get(&names, i)) ||
                                          starts_like_an_image(path)))
            status = frl_names_add(for_folders ? &walk->folders : walk->images, path);
    }
    frl_names_free(&names);
    return status;
}

ferrule_status frl_find_images(frl_names *paths, const char *folder, int64_t most) {
    frl_text empty = {.context = paths->text.context};
    walker walk = {paths, {empty}, empty, empty, most};
    ferrule_status status = frl_names_add(&walk.folders, folder);
    for (int64_t i = 0; i < walk.folders.count && paths->count < most && !status; i++) {
        frl_text_clear(&walk.folder);
        frl_text_append(&walk.folder, frl_names_get(&walk.folders, i));
        status = walk.folder.status;
        if (!status) status = visit(&walk, false);
        if (!status) status = visit(&walk, true);
    }
    frl_names_free(&walk.folders);
    frl_text_free(&walk.folder);
    frl_text_free(&walk.path);
    return status;
}
