// What the system says of a file, by its path or while it is open.
#ifndef FRL_BASE_PATH_H
#define FRL_BASE_PATH_H

#include "base/common.h"

#include <stdio.h>

// Where there is no file, or it cannot be reached, errno says why.
typedef enum { FRL_NO_FILE, FRL_REGULAR_FILE, FRL_FOLDER, FRL_PIPE_OR_DEVICE } frl_file_kind;

typedef struct {
    frl_file_kind kind;
    int64_t size_bytes;
    uint64_t device, number;
} frl_file_facts;

// Links are followed.
frl_file_facts frl_path_facts(const char *path);
frl_file_facts frl_descriptor_facts(int descriptor);
frl_file_facts frl_stream_facts(FILE *stream);

static inline bool frl_is_same_file(frl_file_facts a, frl_file_facts b) {
    return a.kind != FRL_NO_FILE && a.kind == b.kind && a.device == b.device &&
           a.number == b.number;
}

// Writes the absolute path that has no links. Returns false if there is no such file.
bool frl_path_resolve(char out[FRL_PATH_SIZE], const char *path);

#endif
