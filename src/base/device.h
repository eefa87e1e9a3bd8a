// A context's device: a loaded module, and the lock by which threads take turns at its one queue.
#ifndef FRL_BASE_DEVICE_H
#define FRL_BASE_DEVICE_H

#include "base/driver.h"

#include <pthread.h>

typedef struct frl_device {
    const frl_driver *driver;
    frl_queue *queue;
    char name[FRL_NAME_SIZE];
    bool records; // Work that comes round again is replayed.
    pthread_mutex_t lock;
    int64_t waits; // How often the queue has been drained.
} frl_device;

// `name` is as the context's option `device`. For the CPU there is no device, and `*out` is NULL.
ferrule_status frl_device_open(frl_device **out, const ferrule_context *context, const char *name,
                               bool tf32, bool records);
void frl_device_close(frl_device *device, const ferrule_context *context);

// The driver, and the functions below, may be called only between these two. Leaving gives the
// device's failure, if it has had one, and otherwise `status`.
void frl_device_enter(frl_device *device);
ferrule_status frl_device_leave(frl_device *device, ferrule_status status);

static inline bool frl_device_has_failed(const frl_device *device) {
    return device->driver->failure(device->queue) != NULL;
}

void frl_device_wait(frl_device *device);

// NULL, with the message set, if there is no room.
void *frl_device_allocate(frl_device *device, frl_memory_kind kind, int64_t size_bytes);

// Waits for any work that may be using the block. Accepts NULL.
void frl_device_release(frl_device *device, frl_memory_kind kind, void *block);

// Leaves after tidying up, where the message of an earlier failure must stay.
void frl_device_leave_quietly(frl_device *device);

#endif
