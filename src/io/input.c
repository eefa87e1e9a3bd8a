#include "io/input.h"

#include "base/descriptor.h"
#include "base/path.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

enum { MOST_BYTES_A_READ = 1 << 30, PATIENCE_MILLISECONDS = 200 };

typedef struct frl_gzip {
    z_stream stream;
    bool is_between; // A member has ended, and another may follow.
    unsigned char packed[16 * FRL_HEAD_SIZE];
} frl_gzip;

static ferrule_status refuse(const frl_input *input) {
    return frl_fail(FERRULE_E_SYSTEM, "cannot read '%s': %s", input->path, strerror(errno));
}

static ferrule_status pull_plain(int64_t *count, frl_input *input, void *to, int64_t room) {
    *count = frl_descriptor_read(to, input->descriptor, room);
    return *count < 0 ? refuse(input) : FERRULE_OK;
}

static ferrule_status refuse_gzip(const frl_input *input, int code) {
    if (code == Z_MEM_ERROR) return frl_fail(FERRULE_E_MEMORY, "%s: out of memory", input->path);
    return frl_fail(FERRULE_E_FORMAT, "%s: this gzip file is %s; fetch or make it again",
                    input->path, code == Z_BUF_ERROR ? "cut off" : "damaged");
}

// As gzip itself does, this reads members that were joined, and passes over padding after them.
static ferrule_status pull_gzipped(int64_t *count, frl_input *input, void *to, int64_t room) {
    frl_gzip *gzip = input->gzip;
    z_stream *stream = &gzip->stream;
    stream->next_out = to;
    stream->avail_out = (unsigned)room;
    for (*count = 0; *count == 0; *count = room - stream->avail_out) {
        int64_t got = stream->avail_in;
        if (got == 0) {
            ferrule_status status = pull_plain(&got, input, gzip->packed, sizeof gzip->packed);
            if (status) return status;
            stream->next_in = gzip->packed;
            stream->avail_in = (unsigned)got;
        }
        if (gzip->is_between && (got == 0 || *stream->next_in == 0)) break;
        int code = inflate(stream, Z_NO_FLUSH);
        gzip->is_between = code == Z_STREAM_END;
        if (gzip->is_between) code = inflateReset(stream);
        if (code != Z_OK) return refuse_gzip(input, code);
    }
    return FERRULE_OK;
}

// What has been read so far turns out to be packed.
static ferrule_status start_gzip(frl_input *input) {
    enum { WITH_GZIP_HEADER = 16 };
    frl_gzip *gzip = input->gzip = frl_allocate(input->context, 1, sizeof *gzip);
    if (!gzip) return FERRULE_E_MEMORY;
    int code = inflateInit2(&gzip->stream, MAX_WBITS + WITH_GZIP_HEADER);
    if (code != Z_OK) return refuse_gzip(input, code);
    gzip->stream.next_in = memcpy(gzip->packed, input->bytes.chars, (size_t)input->bytes.length);
    gzip->stream.avail_in = (unsigned)input->bytes.length;
    frl_text_clear(&input->bytes);
    input->pull = pull_gzipped;
    input->has_ended = false;
    return FERRULE_OK;
}

ferrule_status frl_input_read(frl_input *input, int64_t size_bytes) {
    frl_text *bytes = &input->bytes;
    if (input->is_folder) {
        errno = EISDIR;
        return refuse(input);
    }
    int64_t count = 0, room = frl_min(size_bytes, MOST_BYTES_A_READ);
    ferrule_status status = frl_reserve(input->context, &bytes->chars, &bytes->capacity,
                                        bytes->length + size_bytes + 1, 1);
    if (!status && !input->has_ended)
        status = input->pull(&count, input, bytes->chars + bytes->length, room);
    if (status) return status;
    input->has_ended = count == 0;
    bytes->chars[bytes->length += count] = '\0';
    return FERRULE_OK;
}

ferrule_status frl_input_fill(frl_input *input, int64_t size_bytes) {
    ferrule_status status = FERRULE_OK;
    while (!status && !input->has_ended && input->bytes.length < size_bytes)
        status = frl_input_read(input, size_bytes - input->bytes.length);
    return status;
}

// Memory grows with what has arrived, never with what a header promises.
ferrule_status frl_input_load(frl_input *input) {
    ferrule_status status = FERRULE_OK;
    while (!status && !input->has_ended) {
        int64_t wanted = frl_max(input->plain_size + 1, input->bytes.capacity - 1);
        status = frl_input_read(input, frl_max(wanted - input->bytes.length, 1));
    }
    return status;
}

bool frl_input_is_idle(const frl_input *input, int milliseconds) {
    return input->is_pipe && !input->gzip &&
           frl_descriptor_is_idle(input->descriptor, milliseconds);
}

static ferrule_status read_head(frl_input *input) {
    const frl_text *head = &input->bytes;
    ferrule_status status = frl_input_fill(input, 2);
    if (!status && frl_starts_with(head, "\x1F\x8B", 2)) status = start_gzip(input);
    while (!status && !input->has_ended && head->length < FRL_HEAD_SIZE &&
           !(strchr(head->chars, '\n') && frl_input_is_idle(input, PATIENCE_MILLISECONDS)))
        status = frl_input_read(input, FRL_HEAD_SIZE - head->length);
    return status;
}

ferrule_status frl_input_open(frl_input *input, const ferrule_context *context, const char *path) {
    const bool is_standard = strcmp(path, "-") == 0;
    *input = (frl_input){context, is_standard ? "standard input" : path, .plain_size = -1,
                         .bytes.context = context, .pull = pull_plain};
    frl_file_facts file =
        is_standard ? frl_descriptor_facts(FRL_STANDARD_INPUT) : frl_path_facts(path);
    if (file.kind == FRL_NO_FILE) return refuse(input);
    input->is_folder = file.kind == FRL_FOLDER && !is_standard;
    if (input->is_folder) return FERRULE_OK;
    input->descriptor =
        is_standard ? frl_descriptor_copy(FRL_STANDARD_INPUT) : frl_descriptor_open(path);
    if (input->descriptor < 0) return refuse(input);
    input->is_open = true;
    input->is_pipe = file.kind != FRL_REGULAR_FILE;
    ferrule_status status = read_head(input);
    if (!status && !input->is_pipe && !input->gzip && !is_standard)
        input->plain_size = file.size_bytes;
    return status;
}

void frl_input_close(frl_input *input) {
    if (input->gzip) inflateEnd(&input->gzip->stream);
    frl_release(input->context, input->gzip);
    if (input->is_open) frl_descriptor_close(input->descriptor);
    input->gzip = NULL;
    input->is_open = false;
    frl_text_free(&input->bytes);
}

bool frl_starts_with(const frl_text *bytes, const char *magic, size_t size_bytes) {
    return bytes->length >= (int64_t)size_bytes && memcmp(bytes->chars, magic, size_bytes) == 0;
}
