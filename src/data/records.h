// The rows of a table, in about the room that their text takes, in memory or on disk.
#ifndef FRL_DATA_RECORDS_H
#define FRL_DATA_RECORDS_H

#include "base/store.h"
#include "data/cell.h"

typedef struct {
    frl_store cells, ends; // The second has where each row ends in the first.
    int64_t count, longest_bytes;
    frl_text row; // The one that is being added.
} frl_records;

// Past `most_bytes` they go to disk.
frl_records frl_records_empty(const ferrule_context *context, int64_t most_bytes);
void frl_records_free(frl_records *records);

// A row is its line in the file, and then any number of cells. Those that it lacks are missing. In
// memory, a row that fails leaves the others as they were.
void frl_records_begin_row(frl_records *records, int64_t line);
void frl_records_add_cell(frl_records *records, const frl_cell *cell);
ferrule_status frl_records_end_row(frl_records *records);

// As frl_store_finish.
ferrule_status frl_records_finish(frl_records *records);

// These two need no cursor, but are for records in memory alone.
frl_cell frl_records_cell(const frl_records *records, int64_t row, int64_t column);
int64_t frl_records_line(const frl_records *records, int64_t row);

// One thread's reader. It keeps its first failure, after which every cell is missing.
typedef struct {
    const frl_records *records;
    frl_store_view cells, ends;
    int64_t width, row, line;
    const char **starts; // Of each cell of the row in hand that has been reached, and the next.
    const char *end;
    int64_t reached;
    ferrule_status status;
} frl_cursor;

// For rows of up to `width` cells. Free the cursor even if this fails.
ferrule_status frl_cursor_init(frl_cursor *cursor, const frl_records *records, int64_t width);
void frl_cursor_free(frl_cursor *cursor);

// From disk, a cell's text is good only until another row is read.
frl_cell frl_cursor_cell(frl_cursor *cursor, int64_t row, int64_t column);
int64_t frl_cursor_line(frl_cursor *cursor, int64_t row);

#endif
