// Tells AddressSanitizer which parts of an arena may be touched; otherwise it sees one big block.
#ifndef FRL_BASE_SANITIZER_H
#define FRL_BASE_SANITIZER_H

#include "base/common.h"

#if defined(__SANITIZE_ADDRESS__)
#define FRL_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FRL_ADDRESS_SANITIZER 1
#endif
#endif

#ifdef FRL_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#else
#define FRL_ADDRESS_SANITIZER 0
#endif

static inline void frl_allow_access(const void *start, int64_t size_bytes, bool allowed) {
#if FRL_ADDRESS_SANITIZER
    (allowed ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start,
                                                                            (size_t)size_bytes);
#else
    (void)start, (void)size_bytes, (void)allowed;
#endif
}

#endif
