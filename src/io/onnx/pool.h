// The memory of one conversion, which is all freed at its end. So a failure, however deep, can jump
// straight out, and the rules for the many operators need no checks between their steps.
#ifndef FRL_IO_ONNX_POOL_H
#define FRL_IO_ONNX_POOL_H

#include "base/context.h"
#include "io/onnx/schema.h"

#include <setjmp.h>

// Start one as `onnx_pool pool = {.context = context}`.
typedef struct {
    const ferrule_context *context;
    struct onnx_block *blocks;
    char *spare;
    int64_t spare_bytes;
    jmp_buf *escape;
    ferrule_status status;
} onnx_pool;

// Runs `work`, and returns the status with which it stopped, if it did. These may nest.
ferrule_status frl_onnx_try(onnx_pool *pool, void (*work)(void *user), void *user);

// Leaves the innermost work. The message must be set.
_Noreturn void frl_onnx_stop(onnx_pool *pool, ferrule_status status);

// Stops unless `status` is success.
void frl_onnx_require(onnx_pool *pool, ferrule_status status);

// The rest stop if memory runs out. New elements are zeros.
void *frl_onnx_allocate(onnx_pool *pool, int64_t count, size_t element_size);
void *frl_onnx_copy(onnx_pool *pool, const void *bytes, size_t size_bytes);

// Returns an array with the `count` elements of `array` and room for one more. Nothing else may
// have made or grown that array.
void *frl_onnx_grow(onnx_pool *pool, void *array, size_t count, size_t element_size);

char *frl_onnx_print(onnx_pool *pool, const char *format, ...) FERRULE_FORMAT(2);
char *frl_onnx_vprint(onnx_pool *pool, const char *format, va_list arguments);

// An empty message, and one that is read from bytes, or NULL if they are not such a message.
void *frl_onnx_message(onnx_pool *pool, const ProtobufCMessageDescriptor *kind);
void *frl_onnx_unpack(onnx_pool *pool, const ProtobufCMessageDescriptor *kind, const void *bytes,
                      size_t size_bytes);

void frl_onnx_pool_free(onnx_pool *pool);

#endif
