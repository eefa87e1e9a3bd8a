#include "backend/cpu/cpu.h"

#include <string.h>

// Each is kernels/ compiled for one instruction set.
extern const frl_backend frl_baseline_backend, frl_avx2_backend, frl_avx512_backend,
    frl_neon_backend;

enum { MOST_BACKENDS = 3 };

// Those that this processor runs, best first.
static int list_usable(const frl_backend *usable[MOST_BACKENDS]) {
    int count = 0;
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        usable[count++] = &frl_avx512_backend;
    if (avx2) usable[count++] = &frl_avx2_backend;
#elif defined(__aarch64__)
    usable[count++] = &frl_neon_backend;
#endif
    usable[count++] = &frl_baseline_backend;
    return count;
}

ferrule_status frl_cpu_backend(const frl_backend **out, const char *isa) {
    const frl_backend *usable[MOST_BACKENDS];
    int count = list_usable(usable);
    for (int i = 0; i < count; i++) {
        if (strcmp(isa, "auto") != 0 && strcmp(isa, usable[i]->isa) != 0) continue;
        *out = usable[i];
        return FERRULE_OK;
    }
    return frl_fail(FERRULE_E_OPTION,
                    "this processor does not have the instruction set '%s'; use isa=auto, which "
                    "here is %s",
                    isa, usable[0]->isa);
}
