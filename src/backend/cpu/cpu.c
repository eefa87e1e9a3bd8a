#include "backend/cpu/cpu.h"

#include "base/suggest.h"

#include <stdlib.h>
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

static ferrule_status refuse(const char *isa, const char *remedy, const frl_backend *best) {
    static const char *const names[] = {"baseline", "avx2", "avx512", "neon"};
    frl_suggestion suggestion = {.given = isa};
    for (size_t i = 0; i < FRL_COUNT(names); i++) {
        if (strcmp(isa, names[i]) == 0)
            return frl_fail(FERRULE_E_OPTION,
                            "this processor does not have the instruction set '%s'; %s, which here "
                            "is %s",
                            isa, remedy, best->isa);
        frl_suggestion_offer(&suggestion, names[i]);
    }
    return frl_fail(FERRULE_E_OPTION, "there is no instruction set '%.100s'; %s", isa,
                    frl_suggestion_hint(&suggestion));
}

ferrule_status frl_cpu_backend(const frl_backend **out, const char *isa) {
    const frl_backend *usable[MOST_BACKENDS];
    int count = list_usable(usable);
    const char *forced = strcmp(isa, "auto") == 0 ? getenv("FERRULE_ISA") : NULL;
    if (forced && *forced) isa = forced;
    for (int i = 0; i < count; i++) {
        if (strcmp(isa, "auto") != 0 && strcmp(isa, usable[i]->isa) != 0) continue;
        *out = usable[i];
        return FERRULE_OK;
    }
    if (!forced) return refuse(isa, "use isa=auto", usable[0]);
    return frl_fail_in(refuse(isa, "unset it for the best", usable[0]),
                       "the environment variable FERRULE_ISA");
}
