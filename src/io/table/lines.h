// A table's records as they arrive, from a text of any length.
#ifndef FRL_IO_TABLE_LINES_H
#define FRL_IO_TABLE_LINES_H

#include "io/encoding.h"
#include "io/input.h"
#include "io/table/scanner.h"

enum { FRL_MOST_ROW_BYTES = 16 << 20 };

typedef struct {
    frl_input *input;
    frl_decoder decoder;
    frl_text text;       // Whole lines.
    frl_scanner scanner; // In those.
    bool has_ended;      // The text has the last of them.
} frl_lines;

// Reads enough to tell how the table is written or, if it is `eager`, what a pipe has for now. Free
// the lines even if this fails. Failures here and below name the input.
ferrule_status frl_lines_open(frl_lines *lines, frl_input *input, bool is_eager);
void frl_lines_free(frl_lines *lines);

// As frl_scan. Reading more moves the text, so no bookmark outlasts this.
ferrule_status frl_lines_next(frl_record *record, frl_lines *lines);

// Whether the next record would have to be waited for.
bool frl_lines_are_idle(const frl_lines *lines);

#endif
