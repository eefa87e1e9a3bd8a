// Lists of names, such as those in a folder or an archive.
#ifndef FRL_BASE_NAMES_H
#define FRL_BASE_NAMES_H

#include "base/text.h"

// Start one as `frl_names names = {.text.context = context}`.
typedef struct {
    frl_text text;   // Each name, terminated.
    int64_t *starts; // In `text`.
    int64_t count, capacity;
} frl_names;

ferrule_status frl_names_add(frl_names *names, const char *name);
void frl_names_free(frl_names *names);

static inline const char *frl_names_get(const frl_names *names, int64_t index) {
    return names->text.chars + names->starts[index];
}

// Into the order of their bytes.
void frl_names_sort(frl_names *names);

#endif
