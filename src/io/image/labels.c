#include "io/image/labels.h"

#include "base/number.h"
#include "base/sort.h"
#include "base/unicode.h"

#include <string.h>

// Numbers the folders in the order in which they come.
static ferrule_status list_folders(frl_names *folders, int32_t *labels, const frl_names *paths) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < paths->count && !status; i++) {
        const char *path = frl_names_get(paths, i);
        char folder[FRL_PATH_SIZE];
        frl_format(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
        if (!folders->count || strcmp(folder, frl_names_get(folders, folders->count - 1)) != 0)
            status = frl_names_add(folders, folder);
        labels[i] = (int32_t)folders->count - 1;
    }
    return status;
}

// As a table's classes are ordered, so that 2 comes before 10.
static bool precedes(const void *folders, int64_t a, int64_t b) {
    frl_cell first = frl_cell_parse(frl_names_get(folders, a));
    frl_cell second = frl_cell_parse(frl_names_get(folders, b));
    return frl_cell_compare(&first, &second) < 0;
}

static ferrule_status check_folder(const frl_names *folders, const int64_t *order, int64_t index) {
    const char *name = frl_names_get(folders, order[index]);
    if (!frl_utf8_is_valid(name))
        return frl_fail(FERRULE_E_DATA, "the name of the folder '%s' is not UTF-8; rename it",
                        name);
    if (index == 0 || precedes(folders, order[index - 1], order[index])) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA,
                    "the folders '%s' and '%s' name one class; merge or rename them",
                    frl_names_get(folders, order[index - 1]), name);
}

static ferrule_status order_classes(frl_source *source, int32_t *labels, const frl_names *folders) {
    int64_t *order = frl_allocate(folders->text.context, 2 * folders->count, sizeof *order);
    if (!order) return FERRULE_E_MEMORY;
    int64_t *ranks = order + folders->count;
    for (int64_t i = 0; i < folders->count; i++) order[i] = i;
    frl_sort(order, folders->count, precedes, folders);
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < folders->count && !status; i++) {
        ranks[order[i]] = i;
        status = check_folder(folders, order, i);
        if (!status) status = frl_names_add(&source->class_names, frl_names_get(folders, order[i]));
    }
    for (int64_t i = 0; i < source->example_names.count; i++) labels[i] = (int32_t)ranks[labels[i]];
    frl_release(folders->text.context, order);
    return status;
}

ferrule_status frl_label_by_folder(ferrule_data *data) {
    const frl_names *paths = &data->source->example_names;
    int32_t *labels = frl_allocate(data->context, paths->count, sizeof *labels);
    if (!labels) return FERRULE_E_MEMORY;
    ferrule_status status = frl_data_add(
        data, &(frl_array){.name = "y",
                           .tensor = {FERRULE_INT32, FERRULE_SHAPE(paths->count), labels},
                           .owned = true,
                           .has_class_names = true});
    if (status) return status;
    frl_names folders = {.text.context = data->context};
    status = list_folders(&folders, labels, paths);
    if (!status) status = order_classes(data->source, labels, &folders);
    frl_names_free(&folders);
    return status ? frl_fail_in_data(status, data) : status;
}
