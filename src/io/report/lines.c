// Each record as a line of JSON, which is in the file as soon as it is made.
#include "io/report/writer.h"

#include "base/descriptor.h"
#include "base/file.h"
#include "base/path.h"

#include <stdio.h>

typedef struct {
    frl_output file;
    frl_text line;
} line_writer;

// The step with which a line of ours starts, or -1 for any other text.
static long long step_of(const char *line) {
    static const char start[] = "{\"step\":";
    long long step = 0;
    if (strncmp(line, start, strlen(start)) != 0) return -1;
    const char *digits = line + strlen(start);
    for (const char *at = digits; *at >= '0' && *at <= '9' && at < digits + 18; at++)
        step = 10 * step + (*at - '0');
    return step;
}

// A run that was killed went on beyond its checkpoint, and may have left half a line.
static void cut_after(const frl_output *file, int64_t step) {
    bool is_file = frl_descriptor_facts(file->descriptor).kind == FRL_REGULAR_FILE;
    FILE *stream = is_file ? fopen(file->path, "rbe") : NULL;
    if (!stream) return;
    int64_t kept = 0;
    bool starts_line = true;
    for (char piece[4096]; fgets(piece, sizeof piece, stream);) {
        if (starts_line && step_of(piece) > step) break;
        starts_line = strchr(piece, '\n') != NULL;
        if (starts_line) kept = ftello(stream);
    }
    bool is_read = !ferror(stream);
    // Should this fail, some steps are there twice.
    if (fclose(stream) == 0 && is_read) (void)frl_descriptor_truncate(file->descriptor, kept);
}

static ferrule_status open_lines(void *state, const frl_destination *to) {
    line_writer *writer = state;
    writer->line.context = to->context;
    ferrule_status status = frl_output_open_growing(&writer->file, to->path, to->step > 0);
    if (!status && to->step > 0) cut_after(&writer->file, to->step);
    return status;
}

static ferrule_status write_line(void *state, json_t *record) {
    line_writer *writer = state;
    frl_text_clear(&writer->line);
    ferrule_status status = frl_json_write(&writer->line, json_incref(record));
    frl_text_append(&writer->line, "\n");
    if (status || writer->line.status) return FERRULE_E_MEMORY;
    frl_output_write(&writer->file, writer->line.chars, (size_t)writer->line.length);
    return writer->file.status;
}

static void close_lines(void *state) {
    line_writer *writer = state;
    if (writer->file.descriptor >= 0) frl_output_abandon(&writer->file);
    frl_text_free(&writer->line);
}

const frl_writer frl_line_writer = {sizeof(line_writer), open_lines, write_line, close_lines};
