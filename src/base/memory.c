#include "base/context.h"

#include <string.h>

void *frl_allocate_raw(const ferrule_context *context, int64_t count, size_t element_size) {
    context = frl_context_or_default(context);
    int64_t size = 0;
    unsigned char *block = NULL;
    if (count >= 0 && frl_checked_multiply(&size, count, (int64_t)element_size) &&
        size < PTRDIFF_MAX - FRL_ALIGNMENT)
        block = context->allocate(context->allocator_user, (size_t)size + FRL_ALIGNMENT);
    if (!block) {
        frl_error_set("out of memory: could not allocate %.0f bytes",
                      (double)count * (double)element_size);
        return NULL;
    }
    // The byte before the aligned address says how far back the block starts.
    size_t shift = FRL_ALIGNMENT - (uintptr_t)block % FRL_ALIGNMENT;
    block[shift - 1] = (unsigned char)shift;
    return block + shift;
}

void *frl_allocate(const ferrule_context *context, int64_t count, size_t element_size) {
    void *block = frl_allocate_raw(context, count, element_size);
    return block ? memset(block, 0, (size_t)count * element_size) : NULL;
}

void frl_release(const ferrule_context *context, void *block) {
    if (!block) return;
    context = frl_context_or_default(context);
    unsigned char *aligned = block;
    context->release(context->allocator_user, aligned - aligned[-1]);
}

char *frl_copy_string(const ferrule_context *context, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = frl_allocate_raw(context, (int64_t)size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

ferrule_status frl_reserve(const ferrule_context *context, void *array_address, int64_t *capacity,
                           int64_t needed, size_t element_size) {
    if (needed <= *capacity) return FERRULE_OK;
    int64_t grown = frl_max(needed, frl_max(8, 2 * *capacity));
    void *old = NULL, *fresh = frl_allocate_raw(context, grown, element_size);
    if (!fresh) return FERRULE_E_MEMORY;
    memcpy(&old, array_address, sizeof old);
    if (old) memcpy(fresh, old, (size_t)*capacity * element_size);
    frl_release(context, old);
    memcpy(array_address, &fresh, sizeof fresh);
    *capacity = grown;
    return FERRULE_OK;
}
