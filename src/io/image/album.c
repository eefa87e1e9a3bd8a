#include "io/image/album.h"

#include "base/number.h"
#include "base/sort.h"
#include "io/image/image.h"

#include <string.h>

enum { LONGEST_DEFAULT_SIDE = 64, MOST_SCRATCH_BYTES = 1 << 30 };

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
        return frl_image_read(all->pixels + index * all->image_bytes, all->size, path, &header,
                              all->scratch + worker * all->scratch_bytes);
    ferrule_status status = frl_image_inspect(&header, path);
    return status ? status : frl_fail(FERRULE_E_FORMAT, "it changed while it was being read");
}

static void read_task(const void *job, int64_t index, int worker) {
    const album *all = job;
    all->entries[index].failed = read_one(all, index, worker) != FERRULE_OK;
}

static void run_tasks(const album *all, frl_task_function *task, bool on_all_threads) {
    frl_pool *pool = on_all_threads ? frl_pool_acquire(all->context->pool) : NULL;
    frl_parallel(pool, all->paths->count, task, all);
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

static ferrule_status check_budget(const album *all, const char *origin, int64_t megabytes) {
    frl_image_size size = all->size;
    double needed = (double)all->paths->count * (double)size.height * (double)size.width *
                    (double)size.channels / 1e6;
    if (needed <= (double)megabytes) return FERRULE_OK;
    return frl_fail(FERRULE_E_MEMORY,
                    "%s: images are held in memory, and %lld of shape [%lld, %lld, %lld] take %.0f "
                    "MB; make them smaller, or raise the option 'image_megabytes' from %lld",
                    origin, (long long)all->paths->count, (long long)size.height,
                    (long long)size.width, (long long)size.channels, needed, (long long)megabytes);
}

static ferrule_status read_all(album *all) {
    for (int64_t i = 0; i < all->paths->count; i++)
        all->scratch_bytes =
            frl_max(all->scratch_bytes,
                    frl_round_up(frl_image_scratch_bytes(&all->entries[i].header), FRL_ALIGNMENT));
    int64_t threads = all->context->threads;
    if (all->paths->count == 1 || threads * all->scratch_bytes > MOST_SCRATCH_BYTES) threads = 1;
    all->image_bytes = all->size.height * all->size.width * all->size.channels;
    all->pixels = frl_allocate_raw(all->context, all->paths->count * all->image_bytes, 1);
    all->scratch = frl_allocate_raw(all->context, threads * all->scratch_bytes, 1);
    if (!all->pixels || !all->scratch) return FERRULE_E_MEMORY;
    run_tasks(all, read_task, threads > 1);
    return FERRULE_OK;
}

// A message stays with the thread that met the failure, so this one tries those files again.
static ferrule_status drop_unreadable(album *all, const char *origin, bool skips) {
    frl_names *paths = all->paths;
    int64_t kept = 0, total = paths->count;
    char first[FRL_MESSAGE_SIZE] = "";
    for (int64_t i = 0; i < total; i++) {
        const char *path = frl_names_get(paths, i);
        ferrule_status status = all->entries[i].failed ? read_one(all, i, 0) : FERRULE_OK;
        if (status == FERRULE_E_MEMORY || (status && total == 1))
            return frl_fail_in(status, "cannot read '%s'", path);
        if (status) {
            if (kept == i) frl_format(first, sizeof first, "'%s': %s", path, ferrule_last_error());
            frl_log(all->context, FERRULE_LOG_WARNING, "cannot read '%s': %s", path,
                    ferrule_last_error());
            continue;
        }
        memmove(all->pixels + kept * all->image_bytes, all->pixels + i * all->image_bytes,
                (size_t)all->image_bytes);
        paths->starts[kept++] = paths->starts[i];
    }
    paths->count = kept;
    if (kept == total) return FERRULE_OK;
    if (!skips || !kept)
        return frl_fail(FERRULE_E_FORMAT,
                        "%s: %lld of %lld images cannot be read, the first being %s; replace "
                        "them%s",
                        origin, (long long)(total - kept), (long long)total, first,
                        kept ? ", or set the option 'unreadable' to skip" : "");
    frl_log(all->context, FERRULE_LOG_WARNING,
            "images left out because they cannot be read: %lld of %lld", (long long)(total - kept),
            (long long)total);
    return FERRULE_OK;
}

ferrule_status frl_album_read(frl_tensor *out, frl_names *paths, const char *origin,
                              const frl_image_options *options) {
    album all = {frl_context_or_default(paths->text.context), paths};
    all.entries = frl_allocate(all.context, paths->count, sizeof *all.entries);
    if (!all.entries) return FERRULE_E_MEMORY;
    run_tasks(&all, inspect_task, true);
    ferrule_status status = choose_size(&all, options);
    if (!status) status = check_budget(&all, origin, options->image_megabytes);
    if (!status) status = read_all(&all);
    if (!status) status = drop_unreadable(&all, origin, options->unreadable == FRL_SKIP_UNREADABLE);
    *out = (frl_tensor){
        FERRULE_UINT8,
        FERRULE_SHAPE(paths->count, all.size.height, all.size.width, all.size.channels),
        all.pixels};
    frl_release(all.context, all.scratch);
    frl_release(all.context, all.entries);
    return status;
}
