#include "base/context.h"

#include "base/device.h"
#include "base/fields.h"
#include "base/group.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>

static void *system_allocate(void *user, size_t size_bytes) {
    (void)user;
    return frl_system_allocate(size_bytes);
}

static void system_release(void *user, void *block) {
    (void)user;
    free(block);
}

static const ferrule_context default_context = {.allocate = system_allocate,
                                                .release = system_release,
                                                .threads = 1,
                                                .isa = "auto",
                                                .winograd = true};

static const frl_choice backends[] = {
    {"cpu", FRL_BACKEND_CPU}, {"reference", FRL_BACKEND_REFERENCE}, {0}};

static const frl_field fields[] = {
    {FRL_FIELD(ferrule_context, threads), FRL_INTEGER(0, 1024), "1", "Threads that compute."},
    {FRL_FIELD(ferrule_context, backend), FRL_CHOICE(backends), "cpu", "Who runs the ops."},
    {FRL_FIELD(ferrule_context, isa), FRL_TEXT, "auto", "The CPU back end's instruction set."},
    {FRL_FIELD(ferrule_context, winograd), FRL_BOOLEAN, "true", "Whether convolutions may use it."},
    {0},
};

typedef struct {
    char device[FRL_PATH_SIZE];
    bool tf32, replay;
} device_options;

static const frl_field device_fields[] = {
    {FRL_FIELD(device_options, device), FRL_TEXT, "cpu", "Where plans run."},
    {FRL_FIELD(device_options, tf32), FRL_BOOLEAN, "false", "Whether a GPU may multiply in it."},
    {FRL_FIELD(device_options, replay), FRL_BOOLEAN, "true", "Whether a GPU's work is recorded."},
    {0},
};

const char *ferrule_version(void) {
    return FRL_VERSION;
}

const ferrule_context *frl_context_or_default(const ferrule_context *context) {
    return context ? context : &default_context;
}

static ferrule_status context_new(ferrule_context **out, ferrule_context settings,
                                  const char *options, va_list arguments) {
    device_options wanted;
    const frl_settings targets[] = {{fields, &settings}, {device_fields, &wanted}};
    ferrule_status status =
        frl_settings_vread(&settings, targets, FRL_COUNT(targets), options, arguments);
    if (status) return status;
    if (settings.backend == FRL_BACKEND_REFERENCE && strcmp(wanted.device, "cpu") != 0)
        return frl_fail(FERRULE_E_OPTION,
                        "the reference back end runs on the CPU; leave out 'backend' or 'device'");
    if (settings.threads == 0) settings.threads = frl_usable_processors();
    ferrule_context *context = frl_allocate(&settings, 1, sizeof *context);
    if (!context) return FERRULE_E_MEMORY;
    *context = settings;
    if (context->threads > 1) status = frl_pool_new(&context->pool, context, (int)context->threads);
    if (!status)
        status =
            frl_device_open(&context->device, context, wanted.device, wanted.tf32, wanted.replay);
    if (status) {
        ferrule_context_free(context);
        return status;
    }
    *out = context;
    return FERRULE_OK;
}

ferrule_status ferrule_context_new(ferrule_context **out, const char *options, ...) {
    if (!out) return frl_fail_null();
    *out = NULL;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = context_new(out, default_context, options, arguments);
    va_end(arguments);
    return status;
}

ferrule_status ferrule_context_new_with_allocator(ferrule_context **out,
                                                  ferrule_allocate_function *allocate,
                                                  ferrule_release_function *release, void *user,
                                                  const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !allocate || !release) return frl_fail_null();
    ferrule_context settings = {.allocate = allocate, .release = release, .allocator_user = user};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = context_new(out, settings, options, arguments);
    va_end(arguments);
    return status;
}

void ferrule_context_free(ferrule_context *context) {
    if (!context) return;
    frl_group_free(context->group);
    frl_device_close(context->device, context);
    frl_pool_free(context->pool, context);
    while (context->extensions) {
        frl_extension *first = context->extensions;
        context->extensions = first->next;
        frl_release(context, first);
    }
    frl_release(context, context);
}

const void *frl_extension_find(const ferrule_context *context, frl_extension_kind kind,
                               const char *name) {
    const frl_extension *extension = frl_context_or_default(context)->extensions;
    while (extension && (extension->kind != kind || strcmp(extension->name, name) != 0))
        extension = extension->next;
    return extension;
}

void ferrule_context_set_log(ferrule_context *context, ferrule_log_function *log, void *user) {
    if (!context) return;
    context->log = log;
    context->log_user = user;
}

void frl_log(const ferrule_context *context, ferrule_log_level level, const char *format, ...) {
    if (!context || !context->log) return;
    char message[FRL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(message, format, arguments);
    va_end(arguments);
    context->log(context->log_user, level, message);
}
