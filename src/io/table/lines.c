#include "io/table/lines.h"

#include <string.h>

enum { READ_AT_ONCE = 1 << 18, SAMPLED_LINES = 512, PATIENCE_MILLISECONDS = 200 };

static ferrule_status fail_in_input(ferrule_status status, const frl_lines *lines) {
    return status ? frl_fail_in(status, "%s", lines->input->path) : status;
}

static ferrule_status refuse_length(int64_t line) {
    return frl_fail(FERRULE_E_FORMAT,
                    "line %lld is longer than the limit of %d MiB; if this is a table, check its "
                    "line ends",
                    (long long)line, FRL_MOST_ROW_BYTES >> 20);
}

// Drops what the scanner has passed, and adds at least a line unless there is none.
static ferrule_status read_more(frl_lines *lines) {
    frl_input *input = lines->input;
    frl_text *text = &lines->text;
    const int64_t left = text->length - (lines->scanner.at - text->chars);
    memmove(text->chars, lines->scanner.at, (size_t)left + 1);
    text->length = left;
    ferrule_status status = FERRULE_OK;
    for (;;) {
        lines->has_ended = input->has_ended;
        status = frl_decode_lines(text, &lines->decoder, &input->bytes, lines->has_ended);
        if (!status && lines->decoder.waiting > FRL_MOST_ROW_BYTES)
            status = refuse_length(lines->decoder.lines + 1);
        status = fail_in_input(status, lines);
        if (status || text->length > left || lines->has_ended) break;
        status = frl_input_read(input, READ_AT_ONCE);
        if (status) break;
    }
    lines->scanner.at = text->chars;
    return status;
}

ferrule_status frl_lines_open(frl_lines *lines, frl_input *input, bool is_eager) {
    *lines = (frl_lines){input, frl_decoder_for(input->context, input->path),
                         .text.context = input->context};
    frl_text_append(&lines->text, "");
    lines->scanner = (frl_scanner){lines->text.chars, 1};
    ferrule_status status = lines->text.status;
    while (
        !status && !lines->has_ended && lines->decoder.lines < SAMPLED_LINES &&
        lines->text.length < FRL_MOST_ROW_BYTES &&
        !(is_eager && lines->decoder.lines > 1 && frl_input_is_idle(input, PATIENCE_MILLISECONDS)))
        status = read_more(lines);
    return status;
}

void frl_lines_free(frl_lines *lines) {
    frl_decoder_free(&lines->decoder);
    frl_text_free(&lines->text);
}

ferrule_status frl_lines_next(frl_record *record, frl_lines *lines) {
    for (int64_t comments = 0, blanks = 0;;) {
        ferrule_status status = frl_scan(record, &lines->scanner);
        record->comments = comments += record->comments;
        record->blanks = blanks += record->blanks;
        const char *end = status ? lines->text.chars + lines->text.length : lines->scanner.at;
        bool is_long = (status || record->count) && end - record->start.at > FRL_MOST_ROW_BYTES;
        if (is_long && !status) status = refuse_length(record->start.line);
        if (lines->has_ended || is_long || (status ? !record->is_open : record->count > 0))
            return fail_in_input(status, lines);
        if (status) lines->scanner = record->start; // Its quote may close in what is to come.
        status = read_more(lines);
        if (status) return status;
    }
}

bool frl_lines_are_idle(const frl_lines *lines) {
    return !*lines->scanner.at && !lines->has_ended && frl_input_is_idle(lines->input, 0);
}
