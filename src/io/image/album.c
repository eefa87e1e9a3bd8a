#include "io/image/album.h"

#include "base/number.h"
#include "base/sort.h"
#include "io/image/image.h"

#include <string.h>

enum {
    LONGEST_DEFAULT_SIDE = 64,
    MOST_SCRATCH_BYTES = 1 << 30,
    GROUP_BYTES = 1 << 24,
    MOST_SIDE = 8192
};

typedef struct {
    frl_image header;
    bool failed;
} entry;

typedef struct {
    const ferrule_context *context;
    frl_names *paths;
    entry *entries;
    frl_image_size size;
    uint8_t *pixels, *scratch;
    int64_t image_bytes, scratch_bytes; // For each image, and for each thread.
    int64_t threads, group;             // The second is the images that are decoded at a time.
    int64_t first, kept; // The first of those in hand, and how many have been readable.
    char first_fault[FRL_MESSAGE_SIZE];
} album;

static void inspect_task(const void *job, int64_t index, int worker) {
    const album *all = job;
    (void)worker;
    entry *own = &all->entries[index];
    own->failed = frl_image_inspect(&own->header, frl_names_get(all->paths, index)) != FERRULE_OK;
    if (own->failed) own->header = (frl_image){0};
}

static ferrule_status read_one(const album *all, int64_t index, int worker) {
    const char *path = frl_names_get(all->paths, index);
    frl_image header = all->entries[index].header;
    if (header.size.channels)
        return frl_image_read(all->pixels + (index - all->first) * all->image_bytes, all->size,
                              path, &header, all->scratch + worker * all->scratch_bytes);
    ferrule_status status = frl_image_inspect(&header, path);
    return status ? status : frl_fail(FERRULE_E_FORMAT, "it changed while it was being read");
}

static void read_task(const void *job, int64_t index, int worker) {
    const album *all = job;
    all->entries[all->first + index].failed =
        read_one(all, all->first + index, worker) != FERRULE_OK;
}

static void run_tasks(const album *all, int64_t count, frl_task_function *task,
                      bool on_all_threads) {
    frl_pool *pool = on_all_threads ? frl_pool_acquire(all->context->pool) : NULL;
    frl_parallel(pool, count, task, all);
    frl_pool_release(pool);
}

static bool is_smaller(const void *user, int64_t a, int64_t b) {
    const entry *entries = user;
    frl_image_size first = entries[a].header.size, second = entries[b].header.size;
    int64_t difference = first.height * first.width - second.height * second.width;
    return difference ? difference < 0 : a < b;
}

// That of the median image, shrunk if it is large, and in colour if any is.
static ferrule_status find_usual_size(frl_image_size *out, const album *all) {
    int64_t *order = frl_allocate(all->context, all->paths->count, sizeof *order), count = 0;
    if (!order) return FERRULE_E_MEMORY;
    int64_t channels = 1;
    for (int64_t i = 0; i < all->paths->count; i++) {
        if (!all->entries[i].failed) order[count++] = i;
        channels = frl_max(channels, all->entries[i].header.size.channels);
    }
    frl_sort(order, count, is_smaller, all->entries);
    frl_image_size size = frl_image_upright_size(&all->entries[order[count / 2]].header);
    frl_release(all->context, order);
    int64_t side = frl_max(LONGEST_DEFAULT_SIDE, frl_max(size.height, size.width));
    *out = (frl_image_size){frl_max(1, (size.height * LONGEST_DEFAULT_SIDE + side / 2) / side),
                            frl_max(1, (size.width * LONGEST_DEFAULT_SIDE + side / 2) / side),
                            channels};
    return FERRULE_OK;
}

// One side alone keeps the usual proportions.
static ferrule_status choose_size(album *all, const frl_image_options *options) {
    frl_image_size usual, *size = &all->size;
    ferrule_status status = find_usual_size(&usual, all);
    if (status) return status;
    *size = (frl_image_size){options->height, options->width, options->channels};
    if (!size->channels) size->channels = usual.channels;
    if (!size->height && !size->width) size->width = usual.width;
    if (!size->height) size->height = frl_divide_up(size->width * usual.height, usual.width);
    if (!size->width) size->width = frl_divide_up(size->height * usual.width, usual.height);
    return FERRULE_OK;
}

static ferrule_status take_memory(album *all, const char *origin) {
    const frl_image_size size = all->size;
    if (size.height > MOST_SIDE || size.width > MOST_SIDE)
        return frl_fail(FERRULE_E_OPTION,
                        "%s: the images would be resized to %lld by %lld, but the limit is %d a "
                        "side; lower the options 'height' and 'width'",
                        origin, (long long)size.height, (long long)size.width, MOST_SIDE);
    for (int64_t i = 0; i < all->paths->count; i++)
        all->scratch_bytes =
            frl_max(all->scratch_bytes,
                    frl_round_up(frl_image_scratch_bytes(&all->entries[i].header), FRL_ALIGNMENT));
    all->threads = all->context->threads;
    if (all->paths->count == 1 || all->threads * all->scratch_bytes > MOST_SCRATCH_BYTES)
        all->threads = 1;
    all->image_bytes = size.height * size.width * size.channels;
    all->group = frl_min(frl_max(GROUP_BYTES / all->image_bytes, all->threads), all->paths->count);
    all->pixels = frl_allocate_raw(all->context, all->group * all->image_bytes, 1);
    all->scratch = frl_allocate_raw(all->context, all->threads * all->scratch_bytes, 1);
    return all->pixels && all->scratch ? FERRULE_OK : FERRULE_E_MEMORY;
}

// A message stays with the thread that met the failure, so this one tries such a file again.
static ferrule_status keep_if_readable(frl_store *store, album *all, int64_t index) {
    const char *path = frl_names_get(all->paths, index);
    ferrule_status status = all->entries[index].failed ? read_one(all, index, 0) : FERRULE_OK;
    if (status == FERRULE_E_MEMORY || (status && all->paths->count == 1))
        return frl_fail_in(status, "cannot read '%s'", path);
    if (!status) {
        all->paths->starts[all->kept++] = all->paths->starts[index];
        return frl_store_append(store, all->pixels + (index - all->first) * all->image_bytes,
                                (size_t)all->image_bytes);
    }
    if (all->kept == index)
        frl_format(all->first_fault, sizeof all->first_fault, "'%s': %s", path,
                   ferrule_last_error());
    frl_log(all->context, FERRULE_LOG_WARNING, "cannot read '%s': %s", path, ferrule_last_error());
    return FERRULE_OK;
}

static ferrule_status read_all(frl_store *store, album *all) {
    ferrule_status status = FERRULE_OK;
    for (; all->first < all->paths->count && !status; all->first += all->group) {
        int64_t count = frl_min(all->group, all->paths->count - all->first);
        run_tasks(all, count, read_task, all->threads > 1);
        for (int64_t i = 0; i < count && !status; i++)
            status = keep_if_readable(store, all, all->first + i);
    }
    return status;
}

static ferrule_status drop_unreadable(album *all, const char *origin, bool skips) {
    const int64_t kept = all->kept, total = all->paths->count;
    all->paths->count = kept;
    if (kept == total) return FERRULE_OK;
    if (!skips || !kept)
        return frl_fail(FERRULE_E_FORMAT,
                        "%s: %lld of %lld images cannot be read, the first being %s; replace "
                        "them%s",
                        origin, (long long)(total - kept), (long long)total, all->first_fault,
                        kept ? ", or set the option 'unreadable' to skip" : "");
    frl_log(all->context, FERRULE_LOG_WARNING,
            "images left out because they cannot be read: %lld of %lld", (long long)(total - kept),
            (long long)total);
    return FERRULE_OK;
}

ferrule_status frl_album_read(frl_array *out, frl_names *paths, const char *origin,
                              const frl_image_options *options, int64_t most_bytes) {
    album all = {frl_context_or_default(paths->text.context), paths};
    all.entries = frl_allocate(all.context, paths->count, sizeof *all.entries);
    if (!all.entries) return FERRULE_E_MEMORY;
    run_tasks(&all, paths->count, inspect_task, true);
    frl_store store = frl_store_empty(paths->text.context, most_bytes);
    ferrule_status status = choose_size(&all, options);
    if (!status) status = take_memory(&all, origin);
    if (!status) status = read_all(&store, &all);
    if (!status) status = drop_unreadable(&all, origin, options->unreadable == FRL_SKIP_UNREADABLE);
    out->tensor = (frl_tensor){FERRULE_UINT8, FERRULE_SHAPE(paths->count, all.size.height,
                                                            all.size.width, all.size.channels)};
    if (!status) status = frl_array_adopt(out, &store);
    frl_store_free(&store);
    frl_release(all.context, all.pixels);
    frl_release(all.context, all.scratch);
    frl_release(all.context, all.entries);
    return status;
}
