// A device's copies of the regions that hold stored values. The plans that run on the same regions
// share them, and any thread may: they change only under the device's lock.
//
// A copy stays on the device from run to run, and may get ahead of the host's. So whoever reads the
// host's must first fetch, and whoever writes it must first reclaim. With no device, every function
// here that takes a context does nothing.
#ifndef FRL_PLAN_MIRRORS_H
#define FRL_PLAN_MIRRORS_H

#include "base/device.h"
#include "op/graph.h"

#define FRL_REGION(region) (1U << (region))
#define FRL_ALL_REGIONS (~0U)

typedef struct {
    void *host;
    char *address;
    int64_t size_bytes;
    enum { FRL_HOST_IS_AHEAD, FRL_BOTH_ARE_LEVEL, FRL_DEVICE_IS_AHEAD } state;
} frl_mirror;

// A zeroed one is empty.
typedef struct {
    frl_mirror regions[FRL_MAX_REGIONS];

    // The regions that the host uses freely: each run sends those that it reads, and fetches those
    // that it changes. Fetch before adding to them.
    unsigned fleeting;
} frl_mirrors;

// These two accept NULL.
ferrule_status frl_mirrors_fetch(frl_mirrors *mirrors, const ferrule_context *context);
ferrule_status frl_mirrors_reclaim(frl_mirrors *mirrors, const ferrule_context *context);

// Drops whatever has not been fetched.
void frl_mirrors_clear(frl_mirrors *mirrors, const ferrule_context *context);

// The rest are for a plan, which holds the lock.

// Gives the device the first `size_bytes` at `host`, unless it has them or newer ones.
ferrule_status frl_mirror_send(frl_mirror *mirror, frl_device *device, void *host,
                               int64_t size_bytes);
void frl_mirror_fetch(frl_mirror *mirror, frl_device *device);

#endif
