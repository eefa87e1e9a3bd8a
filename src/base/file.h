// Reading a file whole, and replacing one so that it is never seen half written.
#ifndef FRL_BASE_FILE_H
#define FRL_BASE_FILE_H

#include "base/text.h"

// Appends the file's bytes to `out`, which keeps a terminator after them. Pipes work too.
ferrule_status frl_file_read(frl_text *out, const char *path);

// Reads up to `*length` bytes of a regular file, and returns its size. Anything else, which to read
// might use up, gives no bytes and -1.
int64_t frl_file_peek(void *head, size_t *length, const char *path);

// All of a file, aligned and read-only. A zeroed one is empty.
typedef struct {
    const void *bytes;
    size_t size_bytes;
    bool is_mapped; // Otherwise it was read, into the context's memory.
} frl_file_image;

// Maps the file if `maps` and that can be done, and otherwise reads it.
ferrule_status frl_file_image_open(frl_file_image *out, const ferrule_context *context,
                                   const char *path, bool maps);
void frl_file_image_close(frl_file_image *image, const ferrule_context *context);

#define FRL_PARTIAL_SUFFIX ".partial"

// A file on its way to `path`. The bytes go to PATH.partial, which is locked against other writers,
// and which the next writer removes if this process is killed.
typedef struct {
    char path[FRL_PATH_SIZE], partial[FRL_PATH_SIZE + 16]; // No partial file for a device or pipe.
    int descriptor;
    bool is_growing;
    ferrule_status status; // The first failure; later writes do nothing.
} frl_output;

// After this succeeds, end with frl_output_commit or frl_output_abandon.
ferrule_status frl_output_open(frl_output *output, const char *path);
void frl_output_write(frl_output *output, const void *bytes, size_t count);

// For a file that is read as it grows: the bytes go straight to the end of `path`, which is first
// emptied unless `keeps`. A write that fails is taken back whole. End with frl_output_abandon,
// which then only closes it.
ferrule_status frl_output_open_growing(frl_output *output, const char *path, bool keeps);

// Syncs and renames, or abandons the file if any write failed.
ferrule_status frl_output_commit(frl_output *output);
void frl_output_abandon(frl_output *output);

// Fails as frl_output_open and a first write would, and leaves nothing behind.
ferrule_status frl_output_check(const char *path);

// Removes what a killed writer of `path` has left, if it can.
void frl_output_clear(const char *path);

// Calls `visit` with the name of each file in the folder that holds `path`, in no order. A folder
// that cannot be read has none.
void frl_visit_neighbors(const char *path, void (*visit)(void *user, const char *name), void *user);

// Returns whether the file is now gone.
bool frl_file_remove(const char *path);

#endif
