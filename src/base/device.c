#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it declares RTLD_DEFAULT.
#include "base/device.h"

#include "base/context.h"
#include "base/number.h"

#include <dlfcn.h>
#include <string.h>

#define CUDA_MODULE "libferrule_cuda.so"

static ferrule_status read_name(const char **file, int *number, const char *name) {
    int64_t chosen = 0;
    bool is_numbered = strncmp(name, "cuda:", 5) == 0 && frl_parse_integer(&chosen, name + 5) &&
                       chosen >= 0 && chosen <= INT16_MAX;
    *number = (int)chosen;
    *file = is_numbered || strcmp(name, "cuda") == 0 ? CUDA_MODULE : name;
    if (*file != name || strchr(name, '/')) return FERRULE_OK;
    return frl_fail(
        FERRULE_E_OPTION,
        "'device' must be cpu, cuda, cuda:N or the path of " CUDA_MODULE ", not '%.100s'", name);
}

// A module is never unloaded, since a vendor's libraries leave threads and exit handlers behind.
static ferrule_status load(const frl_driver **out, const char *file) {
    // It is looked up, since to name it would make glibc warn at the link of every static program.
    void *(*open_module)(const char *, int) =
        (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    if (!open_module)
        return frl_fail(FERRULE_E_SYSTEM, "a wholly static program cannot load the CUDA module; "
                                          "link the C library dynamically, or use the device cpu");
    void *module = open_module(file, RTLD_NOW | RTLD_LOCAL);
    if (!module)
        return frl_fail(FERRULE_E_SYSTEM,
                        "the CUDA module cannot be loaded: %s; build it with 'make cuda', and have "
                        "it, cuBLAS and cuDNN where the loader looks, or use the device cpu",
                        dlerror());
    *out = dlsym(module, "ferrule_driver");
    if (*out && strcmp((*out)->version, FRL_VERSION) == 0) return FERRULE_OK;
    return frl_fail(FERRULE_E_SYSTEM,
                    "'%s' is not a module of Ferrule " FRL_VERSION "; build the two together",
                    file);
}

ferrule_status frl_device_open(frl_device **out, const ferrule_context *context, const char *name,
                               bool tf32, bool records) {
    *out = NULL;
    if (strcmp(name, "cpu") == 0) return FERRULE_OK;
    const char *file = NULL;
    const frl_driver *driver = NULL;
    frl_driver_options options = {.tf32 = tf32};
    ferrule_status status = read_name(&file, &options.number, name);
    if (!status) status = load(&driver, file);
    if (status) return status;
    frl_device *device = frl_allocate(context, 1, sizeof *device);
    if (!device) return FERRULE_E_MEMORY;
    char text[FRL_MESSAGE_SIZE] = "";
    *device = (frl_device){driver, driver->open(text, &options), .records = records,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!device->queue) {
        frl_release(context, device);
        return frl_fail(FERRULE_E_SYSTEM, "%s, or use the device cpu", text);
    }
    frl_format(device->name, sizeof device->name, "%s", text);
    *out = device;
    return FERRULE_OK;
}

void frl_device_close(frl_device *device, const ferrule_context *context) {
    if (!device) return;
    device->driver->close(device->queue);
    pthread_mutex_destroy(&device->lock);
    frl_release(context, device);
}

void frl_device_enter(frl_device *device) {
    pthread_mutex_lock(&device->lock);
    device->driver->enter(device->queue);
}

void frl_device_leave_quietly(frl_device *device) {
    device->driver->leave(device->queue);
    pthread_mutex_unlock(&device->lock);
}

ferrule_status frl_device_leave(frl_device *device, ferrule_status status) {
    const char *failure = device->driver->failure(device->queue);
    if (failure)
        status = frl_fail(FERRULE_E_SYSTEM,
                          "%s has failed: %s; what it held is lost, so start again with a new "
                          "context, from the last checkpoint",
                          device->name, failure);
    frl_device_leave_quietly(device);
    return status;
}

void frl_device_wait(frl_device *device) {
    device->driver->wait(device->queue);
    device->waits++;
}

void *frl_device_allocate(frl_device *device, frl_memory_kind kind, int64_t size_bytes) {
    void *block = device->driver->allocate(device->queue, kind, frl_max(size_bytes, 1));
    if (!block)
        frl_error_set("out of memory: could not allocate %lld bytes %s %s; lower the batch, or "
                      "train with a 'memory_limit'",
                      (long long)size_bytes, kind == FRL_DEVICE_MEMORY ? "on" : "pinned for",
                      device->name);
    return block;
}

void frl_device_release(frl_device *device, frl_memory_kind kind, void *block) {
    if (!block) return;
    frl_device_wait(device);
    device->driver->release(device->queue, kind, block);
}
