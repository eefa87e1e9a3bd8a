#include "plan/mirrors.h"

#include "base/context.h"

#include <assert.h>

void frl_mirror_fetch(frl_mirror *mirror, frl_device *device) {
    if (mirror->state != FRL_DEVICE_IS_AHEAD) return;
    frl_device_wait(device); // If that work fails, the host's values are left whole.
    device->driver->fetch(device->queue, mirror->host, mirror->address, mirror->size_bytes);
    frl_device_wait(device);
    mirror->state = FRL_BOTH_ARE_LEVEL;
}

ferrule_status frl_mirror_send(frl_mirror *mirror, frl_device *device, void *host,
                               int64_t size_bytes) {
    assert(mirror->host == host || mirror->state != FRL_DEVICE_IS_AHEAD);
    if (size_bytes > mirror->size_bytes) {
        frl_mirror_fetch(mirror, device);
        frl_device_release(device, FRL_DEVICE_MEMORY, mirror->address);
        *mirror = (frl_mirror){host, frl_device_allocate(device, FRL_DEVICE_MEMORY, size_bytes)};
        if (!mirror->address) return FERRULE_E_MEMORY;
        mirror->size_bytes = size_bytes;
    }
    if (mirror->host == host && mirror->state != FRL_HOST_IS_AHEAD) return FERRULE_OK;
    frl_device_wait(device); // Work in the queue may be reading the old values.
    device->driver->send(device->queue, mirror->address, host, mirror->size_bytes);
    mirror->host = host;
    mirror->state = FRL_BOTH_ARE_LEVEL;
    return FERRULE_OK;
}

static ferrule_status bring_back(frl_mirrors *mirrors, const ferrule_context *context,
                                 bool will_write) {
    frl_device *device = frl_context_or_default(context)->device;
    if (!device || !mirrors) return FERRULE_OK;
    frl_device_enter(device);
    for (int region = 0; region < FRL_MAX_REGIONS; region++) {
        frl_mirror_fetch(&mirrors->regions[region], device);
        if (will_write) mirrors->regions[region].state = FRL_HOST_IS_AHEAD;
    }
    return frl_device_leave(device, FERRULE_OK);
}

ferrule_status frl_mirrors_fetch(frl_mirrors *mirrors, const ferrule_context *context) {
    return bring_back(mirrors, context, false);
}

ferrule_status frl_mirrors_reclaim(frl_mirrors *mirrors, const ferrule_context *context) {
    return bring_back(mirrors, context, true);
}

void frl_mirrors_clear(frl_mirrors *mirrors, const ferrule_context *context) {
    frl_device *device = frl_context_or_default(context)->device;
    if (!device) return;
    frl_device_enter(device);
    for (int region = 0; region < FRL_MAX_REGIONS; region++) {
        frl_device_release(device, FRL_DEVICE_MEMORY, mirrors->regions[region].address);
        mirrors->regions[region] = (frl_mirror){0};
    }
    frl_device_leave_quietly(device);
}
