#include "io/onnx/pool.h"

#include "base/number.h"

#include <stdalign.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 16 };

struct onnx_block {
    struct onnx_block *next;
    alignas(max_align_t) char contents[];
};

ferrule_status frl_onnx_try(onnx_pool *pool, void (*work)(void *user), void *user) {
    jmp_buf escape, *outer = pool->escape;
    pool->escape = &escape;
    if (setjmp(escape) == 0) {
        work(user);
        pool->status = FERRULE_OK;
    }
    pool->escape = outer;
    return pool->status;
}

void frl_onnx_stop(onnx_pool *pool, ferrule_status status) {
    pool->status = status;
    longjmp(*pool->escape, 1);
}

void frl_onnx_require(onnx_pool *pool, ferrule_status status) {
    if (status) frl_onnx_stop(pool, status);
}

// NULL if memory runs out.
static void *take(onnx_pool *pool, int64_t size_bytes) {
    size_bytes = frl_round_up(frl_max(size_bytes, 1), alignof(max_align_t));
    if (size_bytes > pool->spare_bytes) {
        bool is_alone = size_bytes > BLOCK_BYTES / 4;
        struct onnx_block *block = frl_allocate(
            pool->context, (int64_t)sizeof *block + (is_alone ? size_bytes : BLOCK_BYTES), 1);
        if (!block) return NULL;
        block->next = pool->blocks;
        pool->blocks = block;
        if (is_alone) return block->contents;
        pool->spare = block->contents;
        pool->spare_bytes = BLOCK_BYTES;
    }
    pool->spare += size_bytes;
    pool->spare_bytes -= size_bytes;
    return pool->spare - size_bytes;
}

void *frl_onnx_allocate(onnx_pool *pool, int64_t count, size_t element_size) {
    int64_t size_bytes = 0;
    if (!frl_checked_multiply(&size_bytes, count, (int64_t)element_size) ||
        size_bytes > INT64_MAX / 2)
        frl_onnx_stop(pool, frl_fail(FERRULE_E_MEMORY, "out of memory"));
    void *block = take(pool, size_bytes);
    if (!block) frl_onnx_stop(pool, FERRULE_E_MEMORY);
    return block;
}

void *frl_onnx_copy(onnx_pool *pool, const void *bytes, size_t size_bytes) {
    void *copy = frl_onnx_allocate(pool, 1, size_bytes);
    return size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

// Its room doubles whenever the count reaches a power of two.
void *frl_onnx_grow(onnx_pool *pool, void *array, size_t count, size_t element_size) {
    if (count & (count - 1)) return array;
    void *larger = frl_onnx_allocate(pool, frl_max(2 * (int64_t)count, 1), element_size);
    return count ? memcpy(larger, array, count * element_size) : larger;
}

char *frl_onnx_vprint(onnx_pool *pool, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = frl_vformat(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = frl_onnx_allocate(pool, 1, size);
    frl_vformat(text, size, format, arguments);
    return text;
}

char *frl_onnx_print(onnx_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = frl_onnx_vprint(pool, format, arguments);
    va_end(arguments);
    return text;
}

void *frl_onnx_message(onnx_pool *pool, const ProtobufCMessageDescriptor *kind) {
    void *message = frl_onnx_allocate(pool, 1, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

typedef struct {
    onnx_pool *pool;
    size_t budget_bytes; // Parts that are given again and again are merged, at ever greater cost.
    bool was_refused;
} unpacking;

static void *allocate_part(void *user, size_t size_bytes) {
    unpacking *job = user;
    if (size_bytes > job->budget_bytes) return NULL;
    job->budget_bytes -= size_bytes;
    void *block = take(job->pool, (int64_t)size_bytes);
    job->was_refused |= !block;
    return block;
}

static void keep_part(void *user, void *block) {
    (void)user;
    (void)block;
}

void *frl_onnx_unpack(onnx_pool *pool, const ProtobufCMessageDescriptor *kind, const void *bytes,
                      size_t size_bytes) {
    unpacking job = {pool, 64 * size_bytes + BLOCK_BYTES};
    ProtobufCAllocator allocator = {allocate_part, keep_part, &job};
    void *message = protobuf_c_message_unpack(kind, &allocator, size_bytes, bytes);
    if (job.was_refused) frl_onnx_stop(pool, FERRULE_E_MEMORY);
    return message;
}

void frl_onnx_pool_free(onnx_pool *pool) {
    while (pool->blocks) {
        struct onnx_block *first = pool->blocks;
        pool->blocks = first->next;
        frl_release(pool->context, first);
    }
    *pool = (onnx_pool){.context = pool->context, .escape = pool->escape};
}
