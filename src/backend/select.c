#include "backend/backend.h"

#include "backend/cpu/cpu.h"
#include "backend/device/device.h"
#include "backend/reference/reference.h"

ferrule_status frl_backends_select(frl_backends *out, const ferrule_context *context) {
    context = frl_context_or_default(context);
    *out = (frl_backends){{&frl_reference_backend}};
    if (context->backend == FRL_BACKEND_REFERENCE) return FERRULE_OK;
    const frl_backend **next = out->list;
    if (context->device) *next++ = &frl_device_backend;
    next[1] = &frl_reference_backend;
    return frl_cpu_backend(next, context->isa);
}
