// The context, and all allocation. Every function here takes NULL as the default context.
#ifndef FRL_BASE_CONTEXT_H
#define FRL_BASE_CONTEXT_H

#include "base/error.h"
#include "base/pool.h"

typedef enum { FRL_BACKEND_CPU, FRL_BACKEND_REFERENCE } frl_backend_choice;

typedef enum { FRL_EXTENSION_LAYER, FRL_EXTENSION_OP, FRL_EXTENSION_METRIC } frl_extension_kind;

// The start of something that a program has added to a context, which frees it.
typedef struct frl_extension {
    struct frl_extension *next;
    frl_extension_kind kind;
    char name[FRL_NAME_SIZE];
} frl_extension;

struct ferrule_context {
    ferrule_allocate_function *allocate;
    ferrule_release_function *release;
    void *allocator_user;
    ferrule_log_function *log;
    void *log_user;
    frl_pool *pool; // NULL with one thread.
    int64_t threads;
    frl_backend_choice backend;
    char isa[16];
    bool winograd;
    struct frl_device *device; // NULL unless plans run on one.
    frl_extension *extensions;
    struct frl_group *group; // NULL unless it has joined other ranks.
};

const ferrule_context *frl_context_or_default(const ferrule_context *context);

// NULL if there is none by that name.
const void *frl_extension_find(const ferrule_context *context, frl_extension_kind kind,
                               const char *name);

// Returns `count` zeroed elements on an FRL_ALIGNMENT boundary, or NULL with the message set, so
// that the caller need only return FERRULE_E_MEMORY.
void *frl_allocate(const ferrule_context *context, int64_t count, size_t element_size);

// The same without the zeroing, which would make every page resident.
void *frl_allocate_raw(const ferrule_context *context, int64_t count, size_t element_size);

void frl_release(const ferrule_context *context, void *block);

char *frl_copy_string(const ferrule_context *context, const char *text);

// Makes room for `needed` elements in the array that `array_address` points to, keeping its
// contents. New elements are not zeroed. On failure the array is as it was.
ferrule_status frl_reserve(const ferrule_context *context, void *array_address, int64_t *capacity,
                           int64_t needed, size_t element_size);

void frl_log(const ferrule_context *context, ferrule_log_level level, const char *format, ...)
    FERRULE_FORMAT(3);

#endif
