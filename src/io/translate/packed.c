#include "io/translate/packed.h"

#include "base/json.h"

#include <string.h>

ferrule_status frl_check_inflation(const frl_import *import, double size_bytes) {
    if (size_bytes / 1e6 <= (double)import->options.inflated_megabytes) return FERRULE_OK;
    return frl_fail(FERRULE_E_FORMAT,
                    "it unpacks to %.1f megabytes, which is over the limit of %lld; if you trust "
                    "it, raise the option 'inflated_megabytes'",
                    size_bytes / 1e6, (long long)import->options.inflated_megabytes);
}

ferrule_status frl_packed_open(frl_packed *packed, const frl_import *import) {
    *packed = (frl_packed){.names.text.context = import->context};
    ferrule_status status =
        frl_archive_open_bytes(&packed->archive, &packed->names, &import->input->bytes);
    return status ? status
                  : frl_check_inflation(import, frl_archive_unpacked_bytes(&packed->archive));
}

void frl_packed_close(frl_packed *packed) {
    frl_archive_close(&packed->archive);
    frl_names_free(&packed->names);
}

static int64_t find_member(const frl_packed *packed, const char *name) {
    for (int64_t i = 0; i < packed->names.count; i++)
        if (strcmp(frl_names_get(&packed->names, i), name) == 0) return i;
    return -1;
}

bool frl_packed_has(const frl_packed *packed, const char *name) {
    return find_member(packed, name) >= 0;
}

ferrule_status frl_packed_read(frl_text *out, const frl_packed *packed, const char *name) {
    int64_t index = find_member(packed, name);
    if (index < 0)
        return frl_fail(FERRULE_E_FORMAT, "the archive has no %s; save the model again", name);
    int64_t json_bytes =
        strstr(name, ".json") ? frl_archive_member_bytes(&packed->archive, index) : 0;
    ferrule_status status = frl_json_check_size(json_bytes);
    if (!status) status = frl_archive_read(out, &packed->archive, index);
    return status ? frl_fail_in(status, "%s", name) : status;
}
