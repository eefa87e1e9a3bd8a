// Bytes that are written once and then read in any order, by any number of threads. They stay in
// memory up to a limit, and past it move to a temporary file that has no name.
#ifndef FRL_BASE_STORE_H
#define FRL_BASE_STORE_H

#include "base/text.h"

// Start one with frl_store_empty. It keeps its first failure, after which appending does nothing.
typedef struct {
    frl_text bytes; // All of them or, on disk, those not yet written.
    int64_t size_bytes, most_bytes;
    bool is_on_disk;
    int descriptor;
    int64_t offset; // Of the first byte in the file.
} frl_store;

static inline frl_store frl_store_empty(const ferrule_context *context, int64_t most_bytes) {
    return (frl_store){.bytes.context = context, .most_bytes = most_bytes};
}

// A part of a file that is open already, which the caller may then close.
ferrule_status frl_store_of_file(frl_store *out, const ferrule_context *context, int descriptor,
                                 int64_t offset, int64_t size_bytes);

ferrule_status frl_store_append(frl_store *store, const void *bytes, size_t size_bytes);

// Call it between the last append and the first read of a store that may be on disk.
ferrule_status frl_store_finish(frl_store *store);

void frl_store_free(frl_store *store);

ferrule_status frl_store_read(void *out, const frl_store *store, int64_t offset,
                              int64_t size_bytes);

// One reader's view of a store, which reads ahead as long as it is moved along in order.
typedef struct {
    const frl_store *store;
    char *bytes;
    int64_t start, length, capacity;
} frl_store_view;

// `longest` is the most that will be asked for at once. Release `bytes` afterwards.
ferrule_status frl_store_view_init(frl_store_view *view, const frl_store *store, int64_t longest);

// The bytes are good until the next call or, for a store in memory, for as long as it lasts.
ferrule_status frl_store_look(const char **out, frl_store_view *view, int64_t offset,
                              int64_t size_bytes);

#endif
