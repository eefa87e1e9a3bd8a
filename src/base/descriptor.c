#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

int frl_descriptor_open(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC);
}

int frl_descriptor_copy(int descriptor) {
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

void frl_descriptor_close(int descriptor) {
    close(descriptor);
}

int64_t frl_descriptor_read(void *out, int descriptor, int64_t room) {
    ssize_t count = 0;
    do count = read(descriptor, out, (size_t)room);
    while (count < 0 && errno == EINTR);
    return count;
}

int64_t frl_descriptor_read_at(void *out, int descriptor, int64_t offset, int64_t size_bytes) {
    int64_t done = 0;
    while (done < size_bytes) {
        ssize_t count =
            pread(descriptor, (char *)out + done, (size_t)(size_bytes - done), offset + done);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return -1;
        done += frl_max(count, 0);
    }
    return done;
}

bool frl_descriptor_is_idle(int descriptor, int milliseconds) {
    struct pollfd wanted = {descriptor, POLLIN};
    return poll(&wanted, 1, milliseconds) == 0;
}

bool frl_descriptor_truncate(int descriptor, int64_t size_bytes) {
    return ftruncate(descriptor, size_bytes) == 0;
}

bool frl_descriptor_is_terminal(int descriptor) {
    return isatty(descriptor);
}

bool frl_stream_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}
