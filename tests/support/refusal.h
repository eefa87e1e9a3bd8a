// A context whose allocator refuses one chosen call.
#ifndef TESTS_SUPPORT_REFUSAL_H
#define TESTS_SUPPORT_REFUSAL_H

#include "support/support.h"

#include <stdlib.h>

static inline void *allocate_until(void *left, size_t size_bytes) {
    return --*(int *)left == 0 ? NULL : malloc(size_bytes);
}

static inline void release_block(void *user, void *block) {
    (void)user;
    free(block);
}

// Each call counts `*left` down, and that which brings it to 0 is refused.
static inline ferrule_context *new_refusing_context(int *left) {
    ferrule_context *context = NULL;
    EXPECT_OK(
        ferrule_context_new_with_allocator(&context, allocate_until, release_block, left, NULL));
    return context;
}

#endif
