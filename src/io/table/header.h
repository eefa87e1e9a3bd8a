// Where a table begins, below any titles, and whether it begins with the names of its columns.
#ifndef FRL_IO_TABLE_HEADER_H
#define FRL_IO_TABLE_HEADER_H

#include "io/format.h"
#include "io/table/sample.h"

typedef struct {
    frl_scanner scanner; // At the header, or else at the first row.
    bool has_header;
    bool is_guess;  // No word of the header stands over numbers, so it may be a row.
    int64_t titles; // The records above it.
} frl_table_start;

// The sample must not be empty.
ferrule_status frl_find_header(frl_table_start *out, const frl_sample *sample,
                               frl_header_choice choice);

#endif
