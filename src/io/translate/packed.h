// Models that are zip archives.
#ifndef FRL_IO_TRANSLATE_PACKED_H
#define FRL_IO_TRANSLATE_PACKED_H

#include "io/archive.h"
#include "io/import.h"

typedef struct {
    frl_archive archive;
    frl_names names;
} frl_packed;

// Refuses a model that unpacks to more than the import allows.
ferrule_status frl_check_inflation(const frl_import *import, double size_bytes);

// Checks that too. Close it even if this fails.
ferrule_status frl_packed_open(frl_packed *packed, const frl_import *import);
void frl_packed_close(frl_packed *packed);

bool frl_packed_has(const frl_packed *packed, const char *name);

// Reads a member, which must be there, into an empty text.
ferrule_status frl_packed_read(frl_text *out, const frl_packed *packed, const char *name);

#endif
