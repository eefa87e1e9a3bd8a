#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it declares O_TMPFILE.
#include "base/store.h"

#include "base/descriptor.h"
#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WRITTEN_AT_ONCE = 1 << 20, READ_AHEAD = 1 << 16 };

// /tmp is often in memory, and /var/tmp is not.
static const char *temporary_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static ferrule_status refuse_write(frl_store *store) {
    return store->bytes.status = frl_fail(
               FERRULE_E_SYSTEM,
               "cannot keep the data in a temporary file in '%s': %s; set TMPDIR to a folder with "
               "room, or raise the option 'data_megabytes'",
               temporary_folder(), strerror(errno));
}

static int open_nameless(const char *folder) {
#ifdef O_TMPFILE
    int nameless = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (nameless >= 0) return nameless;
#endif
    char path[FRL_PATH_SIZE];
    frl_format(path, sizeof path, "%s/ferrule-XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0) unlink(path);
    return descriptor;
}

static ferrule_status flush(frl_store *store) {
    if (!store->is_on_disk) {
        store->descriptor = open_nameless(temporary_folder());
        if (store->descriptor < 0) return refuse_write(store);
        store->is_on_disk = true;
    }
    for (int64_t done = 0; done < store->bytes.length;) {
        ssize_t count = write(store->descriptor, store->bytes.chars + done,
                              (size_t)(store->bytes.length - done));
        if (count < 0 && errno != EINTR) return refuse_write(store);
        done += frl_max(count, 0);
    }
    if (store->bytes.capacity > 4 * (int64_t)WRITTEN_AT_ONCE) frl_text_free(&store->bytes);
    frl_text_clear(&store->bytes);
    return FERRULE_OK;
}

ferrule_status frl_store_of_file(frl_store *out, const ferrule_context *context, int descriptor,
                                 int64_t offset, int64_t size_bytes) {
    *out = (frl_store){.bytes.context = context,
                       .size_bytes = size_bytes,
                       .descriptor = frl_descriptor_copy(descriptor),
                       .offset = offset};
    out->is_on_disk = out->descriptor >= 0;
    return out->is_on_disk ? FERRULE_OK
                           : frl_fail(FERRULE_E_SYSTEM, "cannot keep it open: %s", strerror(errno));
}

ferrule_status frl_store_append(frl_store *store, const void *bytes, size_t size_bytes) {
    int64_t room = store->is_on_disk ? WRITTEN_AT_ONCE : store->most_bytes;
    if (!store->bytes.status && store->bytes.length + (int64_t)size_bytes > room) flush(store);
    frl_text_append_bytes(&store->bytes, bytes, size_bytes);
    if (!store->bytes.status) store->size_bytes += (int64_t)size_bytes;
    return store->bytes.status;
}

ferrule_status frl_store_finish(frl_store *store) {
    if (store->bytes.status || !store->is_on_disk || flush(store)) return store->bytes.status;
    frl_text_free(&store->bytes);
    return FERRULE_OK;
}

void frl_store_free(frl_store *store) {
    if (store->is_on_disk) close(store->descriptor);
    frl_text_free(&store->bytes);
    *store = frl_store_empty(store->bytes.context, store->most_bytes);
}

ferrule_status frl_store_read(void *out, const frl_store *store, int64_t offset,
                              int64_t size_bytes) {
    if (!store->is_on_disk) {
        memcpy(out, store->bytes.chars + offset, (size_t)size_bytes);
        return FERRULE_OK;
    }
    int64_t count =
        frl_descriptor_read_at(out, store->descriptor, store->offset + offset, size_bytes);
    if (count < 0)
        return frl_fail(FERRULE_E_SYSTEM, "cannot read it from the disk: %s", strerror(errno));
    if (count < size_bytes)
        return frl_fail(FERRULE_E_SYSTEM, "its file was cut short while in use; start again");
    return FERRULE_OK;
}

ferrule_status frl_store_view_init(frl_store_view *view, const frl_store *store, int64_t longest) {
    *view = (frl_store_view){store, .capacity = frl_max(longest, READ_AHEAD)};
    if (!store->is_on_disk) return FERRULE_OK;
    view->bytes = frl_allocate_raw(store->bytes.context, view->capacity, 1);
    return view->bytes ? FERRULE_OK : FERRULE_E_MEMORY;
}

ferrule_status frl_store_look(const char **out, frl_store_view *view, int64_t offset,
                              int64_t size_bytes) {
    enum { NEARBY = 4096 };
    const frl_store *store = view->store;
    if (!store->is_on_disk) {
        *out = store->bytes.chars + offset;
        return FERRULE_OK;
    }
    int64_t end = view->start + view->length;
    if (offset < view->start || offset + size_bytes > end) {
        bool is_in_order = offset >= view->start && offset <= end + NEARBY;
        int64_t length =
            is_in_order ? frl_min(view->capacity, store->size_bytes - offset) : size_bytes;
        view->start = offset;
        view->length = 0;
        ferrule_status status = frl_store_read(view->bytes, store, offset, length);
        if (status) return status;
        view->length = length;
    }
    *out = view->bytes + (offset - view->start);
    return FERRULE_OK;
}
