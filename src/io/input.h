// A file or folder on its way in. A gzipped file is seen only unpacked, and a pipe is read once.
#ifndef FRL_IO_INPUT_H
#define FRL_IO_INPUT_H

#include "base/text.h"

// How much of a file is there to tell its format by.
#define FRL_HEAD_SIZE 4096

typedef struct {
    const ferrule_context *context;
    const char *path;
    bool is_folder;
    int64_t plain_size; // Of a regular file that is not gzipped, which can be reopened; or else -1.
    frl_text bytes;     // The head, until frl_input_load adds the rest.
    struct gzFile_s *stream;
} frl_input;

// Failures here name the path, which must outlive the input. Close it even if opening fails.
ferrule_status frl_input_open(frl_input *input, const ferrule_context *context, const char *path);
ferrule_status frl_input_load(frl_input *input);
void frl_input_close(frl_input *input);

// Whether a file starts with `size_bytes` bytes of `magic`.
bool frl_starts_with(const frl_text *bytes, const char *magic, size_t size_bytes);

#endif
