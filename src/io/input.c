#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { MOST_BYTES_A_READ = 1 << 30 }; // zlib counts in an int.

static ferrule_status refuse(const frl_input *input) {
    return frl_fail(FERRULE_E_SYSTEM, "cannot read '%s': %s", input->path, strerror(errno));
}

static ferrule_status check_stream(const frl_input *input) {
    int code = Z_OK;
    gzerror(input->stream, &code);
    if (code == Z_OK) return FERRULE_OK;
    if (code == Z_ERRNO) return refuse(input);
    if (code == Z_MEM_ERROR) return frl_fail(FERRULE_E_MEMORY, "%s: out of memory", input->path);
    return frl_fail(FERRULE_E_FORMAT, "%s: this gzip file is %s; fetch or make it again",
                    input->path, code == Z_BUF_ERROR ? "cut off" : "damaged");
}

// Reads until there are at least `size_bytes`, or no more.
static ferrule_status read_up_to(frl_input *input, int64_t size_bytes) {
    frl_text *bytes = &input->bytes;
    ferrule_status status =
        frl_reserve(input->context, &bytes->chars, &bytes->capacity, size_bytes + 1, 1);
    while (!status && bytes->length < size_bytes && !gzeof(input->stream)) {
        int64_t room = frl_min(bytes->capacity - bytes->length - 1, MOST_BYTES_A_READ);
        int count = gzread(input->stream, bytes->chars + bytes->length, (unsigned)room);
        status = check_stream(input);
        bytes->length += frl_max(count, 0);
        bytes->chars[bytes->length] = '\0';
    }
    return status;
}

ferrule_status frl_input_open(frl_input *input, const ferrule_context *context, const char *path) {
    *input = (frl_input){context, path, .plain_size = -1, .bytes.context = context};
    struct stat about;
    if (stat(path, &about) != 0) return refuse(input);
    input->is_folder = S_ISDIR(about.st_mode);
    if (input->is_folder) return FERRULE_OK;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return refuse(input);
    input->stream = gzdopen(descriptor, "rb");
    if (!input->stream) {
        close(descriptor);
        return frl_fail(FERRULE_E_MEMORY, "%s: out of memory", path);
    }
    ferrule_status status = read_up_to(input, FRL_HEAD_SIZE);
    if (!status && S_ISREG(about.st_mode) && gzdirect(input->stream))
        input->plain_size = about.st_size;
    return status;
}

// Memory grows with what has arrived, never with what a header promises.
ferrule_status frl_input_load(frl_input *input) {
    if (input->is_folder) {
        errno = EISDIR;
        return refuse(input);
    }
    ferrule_status status = FERRULE_OK;
    while (!status && !gzeof(input->stream))
        status = read_up_to(input, frl_max(input->plain_size, input->bytes.length) + 1);
    return status;
}

void frl_input_close(frl_input *input) {
    if (input->stream) gzclose(input->stream);
    input->stream = NULL;
    frl_text_free(&input->bytes);
}

bool frl_starts_with(const frl_text *bytes, const char *magic, size_t size_bytes) {
    return bytes->length >= (int64_t)size_bytes && memcmp(bytes->chars, magic, size_bytes) == 0;
}
