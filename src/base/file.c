#include "base/file.h"

#include "base/folder.h"
#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static ferrule_status refuse(const char *action, const char *path) {
    return frl_fail(FERRULE_E_SYSTEM, "cannot %s '%s': %s", action, path, strerror(errno));
}

ferrule_status frl_file_read(frl_text *out, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return refuse("read", path);
    struct stat about;
    int64_t expected = fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode) ? about.st_size : 0;
    ferrule_status status = FERRULE_OK;
    // Two bytes more than expected: the terminator, and room for the read that finds the end.
    for (int64_t needed = out->length + expected + 2; !status; needed = out->length + 2) {
        status = frl_reserve(out->context, &out->chars, &out->capacity, needed, 1);
        if (status) break;
        ssize_t count =
            read(descriptor, out->chars + out->length, (size_t)(out->capacity - out->length - 1));
        if (count < 0 && errno != EINTR) status = refuse("read", path);
        out->length += frl_max(count, 0);
        out->chars[out->length] = '\0';
        if (count == 0) break;
    }
    close(descriptor);
    return status;
}

int64_t frl_file_peek(void *head, size_t *length, const char *path) {
    struct stat about;
    bool is_regular = stat(path, &about) == 0 && S_ISREG(about.st_mode);
    int descriptor = is_regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    *length = descriptor < 0 ? 0 : (size_t)frl_max(read(descriptor, head, *length), 0);
    if (descriptor >= 0) close(descriptor);
    return is_regular ? about.st_size : -1;
}

static bool map(frl_file_image *out, const char *path) {
    struct stat about;
    // Merely to open a pipe would use it up.
    if (stat(path, &about) != 0 || !S_ISREG(about.st_mode)) return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    void *bytes = fstat(descriptor, &about) == 0 && (uint64_t)about.st_size < PTRDIFF_MAX
                      ? mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    if (bytes != MAP_FAILED) *out = (frl_file_image){bytes, (size_t)about.st_size, true};
    return bytes != MAP_FAILED;
}

ferrule_status frl_file_image_open(frl_file_image *out, const ferrule_context *context,
                                   const char *path, bool maps) {
    *out = (frl_file_image){0};
    if (maps && map(out, path)) return FERRULE_OK;
    frl_text text = {.context = context};
    ferrule_status status = frl_file_read(&text, path);
    if (status) frl_text_free(&text);
    if (!status) *out = (frl_file_image){text.chars, (size_t)text.length};
    return status;
}

void frl_file_image_close(frl_file_image *image, const ferrule_context *context) {
    if (image->is_mapped) munmap((void *)image->bytes, image->size_bytes);
    if (!image->is_mapped) frl_release(context, (void *)image->bytes);
    *image = (frl_file_image){0};
}

// Waits for the lock, and tells whether the file still has its name: the writer that held the lock
// may have renamed it away.
static bool lock(int descriptor, const char *partial) {
    while (flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    struct stat held, named;
    return fstat(descriptor, &held) != 0 ||
           (stat(partial, &named) == 0 && named.st_ino == held.st_ino);
}

// Removes a partial file once no writer holds it. Returns whether the name has been freed.
static bool remove_partial(const char *partial) {
    const int flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int descriptor = open(partial, O_WRONLY | flags); // Over NFS, only such a one can be locked.
    if (descriptor < 0 && errno == EACCES) descriptor = open(partial, O_RDONLY | flags);
    if (descriptor < 0) return errno == ENOENT;
    bool is_gone = !lock(descriptor, partial) || unlink(partial) == 0;
    int cause = errno;
    close(descriptor);
    errno = cause;
    return is_gone;
}

// It is always a new file, since one that was left behind may be read-only, or another user's.
static int open_partial(const char *partial) {
    for (;;) {
        int descriptor = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor < 0 && (errno != EEXIST || !remove_partial(partial))) return -1;
        if (descriptor < 0) continue;
        if (lock(descriptor, partial)) return descriptor;
        close(descriptor);
    }
}

static ferrule_status refuse_partial(const char *partial, const char *path) {
    ferrule_status status = refuse("write", path);
    struct stat about;
    if (lstat(partial, &about) != 0) return status;
    return frl_fail(status, "cannot write '%s': '%s' is in the way; remove that", path, partial);
}

ferrule_status frl_output_open(frl_output *output, const char *path) {
    *output = (frl_output){.descriptor = -1};
    struct stat about;
    bool exists = stat(path, &about) == 0;
    // Following a link replaces the file that it names, and keeps the link.
    if (!(exists && S_ISREG(about.st_mode) && realpath(path, output->path)) &&
        (!*path || frl_format(output->path, sizeof output->path, "%s", path) >= FRL_PATH_SIZE)) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        return refuse("write", path);
    }
    if (exists && !S_ISREG(about.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return output->descriptor < 0 ? refuse("write", path) : FERRULE_OK;
    }
    frl_format(output->partial, sizeof output->partial, "%s" FRL_PARTIAL_SUFFIX, output->path);
    output->descriptor = open_partial(output->partial);
    if (output->descriptor < 0) return refuse_partial(output->partial, path);
    if (exists) (void)fchmod(output->descriptor, about.st_mode & 0777); // Some disks have no modes.
    return FERRULE_OK;
}

ferrule_status frl_output_open_growing(frl_output *output, const char *path, bool keeps) {
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (keeps ? 0 : O_TRUNC);
    *output = (frl_output){.descriptor = open(path, flags, 0666), .is_growing = true};
    if (output->descriptor < 0) return refuse("write", path);
    frl_format(output->path, sizeof output->path, "%s", path);
    return FERRULE_OK;
}

void frl_output_write(frl_output *output, const void *bytes, size_t count) {
    size_t done = 0;
    while (done < count && !output->status) {
        ssize_t written = write(output->descriptor, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR) output->status = refuse("write", output->path);
        if (written > 0) done += (size_t)written;
    }
    if (!output->status || !output->is_growing || !done) return;
    off_t end = lseek(output->descriptor, 0, SEEK_END);
    if (end < 0 || ftruncate(output->descriptor, end - (off_t)done) != 0) return; // As in a pipe.
}

// Makes the rename last through a power cut, where the file system allows.
static void sync_folder(const char *path) {
    char folder[FRL_PATH_SIZE] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) frl_format(folder, sizeof folder, "%.*s", (int)(slash - path + 1), path);
    int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    (void)fsync(descriptor);
    close(descriptor);
}

ferrule_status frl_output_commit(frl_output *output) {
    if (!output->status && output->partial[0]) {
        if (fsync(output->descriptor) == 0 && rename(output->partial, output->path) == 0) {
            output->partial[0] = '\0';
            sync_folder(output->path);
        } else {
            output->status = refuse("write", output->path);
        }
    }
    frl_output_abandon(output);
    return output->status;
}

void frl_output_abandon(frl_output *output) {
    if (output->partial[0]) unlink(output->partial);
    close(output->descriptor);
}

ferrule_status frl_output_check(const char *path) {
    struct stat about;
    if (stat(path, &about) == 0 && S_ISFIFO(about.st_mode)) // To close it would end its reader.
        return access(path, W_OK) == 0 ? FERRULE_OK : refuse("write", path);
    frl_output output;
    ferrule_status status = frl_output_open(&output, path);
    if (status) return status;
    if (output.partial[0]) frl_output_write(&output, "", 1); // A full disk still takes a name.
    frl_output_abandon(&output);
    return output.status;
}

void frl_output_clear(const char *path) {
    char partial[FRL_PATH_SIZE + 16];
    frl_format(partial, sizeof partial, "%s" FRL_PARTIAL_SUFFIX, path);
    (void)remove_partial(partial);
}

void frl_visit_neighbors(const char *path, void (*visit)(void *user, const char *name),
                         void *user) {
    char name[FRL_PATH_SIZE] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) frl_format(name, sizeof name, "%.*s", (int)(slash - path) + 1, path);
    frl_folder_visit(name, visit, user);
}

bool frl_file_remove(const char *path) {
    return unlink(path) == 0 || errno == ENOENT;
}
