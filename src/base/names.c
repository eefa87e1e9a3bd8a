#include "base/names.h"

#include "base/sort.h"

#include <string.h>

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

void frl_names_sort(frl_names *names) {
    frl_sort(names->starts, names->count, name_precedes, names->text.chars);
}
