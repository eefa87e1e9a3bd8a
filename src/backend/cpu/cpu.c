#include "backend/cpu/cpu.h"

#include "backend/reference/reference.h"

ferrule_status frl_cpu_backend(const frl_backend **out, const char *isa) {
    (void)isa;
    *out = &frl_reference_backend;
    return FERRULE_OK;
}
