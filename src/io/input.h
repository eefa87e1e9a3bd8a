// A file or folder on its way in. A gzipped file is seen only unpacked, and a pipe is read once.
#ifndef FRL_IO_INPUT_H
#define FRL_IO_INPUT_H

#include "base/text.h"

// How much of a file is there to tell its format by.
#define FRL_HEAD_SIZE 4096

typedef struct frl_input frl_input;

// Gives at least a byte, or none at the end, and waits for no more than that.
typedef ferrule_status frl_pull_function(int64_t *count, frl_input *input, void *to, int64_t room);

struct frl_input {
    const ferrule_context *context;
    const char *path; // For messages.
    bool is_folder, is_pipe, is_open, has_ended;
    int64_t plain_size; // Of a regular file that is not gzipped, which can be reopened; or else -1.
    frl_text bytes;     // The head, until more is read. The reader may use some up.
    frl_pull_function *pull;
    int descriptor;
    struct frl_gzip *gzip;
    void *user; // These two are for a member of an archive.
    int64_t promised_bytes;
};

// The path "-" is standard input. Failures here name the path, which must outlive the input. Close
// it even if opening fails.
ferrule_status frl_input_open(frl_input *input, const ferrule_context *context, const char *path);
void frl_input_close(frl_input *input);

// These add to `bytes`: up to `size_bytes` of what has arrived; enough to have that many, if there
// are; and all.
ferrule_status frl_input_read(frl_input *input, int64_t size_bytes);
ferrule_status frl_input_fill(frl_input *input, int64_t size_bytes);
ferrule_status frl_input_load(frl_input *input);

// Whether this is a pipe on which nothing comes for so long. Its writer may be waiting for us.
bool frl_input_is_idle(const frl_input *input, int milliseconds);

// Whether a file starts with `size_bytes` bytes of `magic`.
bool frl_starts_with(const frl_text *bytes, const char *magic, size_t size_bytes);

#endif
