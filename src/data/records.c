// A cell is its length and kind as one number, then its text. A long number has its value after
// that; a short one is parsed again about as fast. Those first numbers take seven bits a byte.
#include "data/records.h"

#include "base/number.h"

#include <string.h>

enum { KINDS = 4, LONGEST_REPARSED = 12, MOST_COUNT_BYTES = 10 };

static const frl_cell blank = {FRL_CELL_MISSING, ""};

frl_records frl_records_empty(const ferrule_context *context, int64_t most_bytes) {
    return (frl_records){frl_store_empty(context, most_bytes), frl_store_empty(context, most_bytes),
                         .row.context = context};
}

void frl_records_free(frl_records *records) {
    frl_store_free(&records->cells);
    frl_store_free(&records->ends);
    frl_text_free(&records->row);
    records->count = 0;
}

static char *write_count(char *to, uint64_t count) {
    for (; count >= 0x80; count >>= 7) *to++ = (char)(count | 0x80);
    *to++ = (char)count;
    return to;
}

static uint64_t read_count(const char **at) {
    uint64_t count = 0;
    for (int shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*at)++;
        count |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return count;
    }
}

static bool keeps_value(uint64_t head) {
    return head % KINDS == FRL_CELL_NUMBER && head / KINDS > LONGEST_REPARSED;
}

// The end of the row in hand, with room for so many more bytes; or NULL.
static char *make_room(frl_text *row, size_t size_bytes) {
    int64_t needed = row->length + (int64_t)size_bytes;
    if (!row->status && needed > row->capacity)
        row->status = frl_reserve(row->context, &row->chars, &row->capacity, needed, 1);
    return row->status ? NULL : row->chars + row->length;
}

void frl_records_begin_row(frl_records *records, int64_t line) {
    records->row.length = 0;
    records->row.status = FERRULE_OK;
    char *to = make_room(&records->row, MOST_COUNT_BYTES);
    if (to) records->row.length = write_count(to, (uint64_t)line) - to;
}

void frl_records_add_cell(frl_records *records, const frl_cell *cell) {
    char *to = make_room(&records->row, MOST_COUNT_BYTES + cell->length + sizeof cell->number);
    if (!to) return;
    uint64_t head = (uint64_t)cell->length * KINDS + cell->kind;
    to = (char *)memcpy(write_count(to, head), cell->text, cell->length) + cell->length;
    if (keeps_value(head))
        to = (char *)memcpy(to, &cell->number, sizeof cell->number) + sizeof cell->number;
    records->row.length = to - records->row.chars;
}

ferrule_status frl_records_end_row(frl_records *records) {
    frl_store *cells = &records->cells, *ends = &records->ends;
    const int64_t start = cells->size_bytes, end = start + records->row.length;
    ferrule_status status = records->row.status;
    if (!status) status = frl_store_append(cells, records->row.chars, (size_t)records->row.length);
    if (!status) status = frl_store_append(ends, &end, sizeof end);
    if (!status) {
        records->count++;
        records->longest_bytes = frl_max(records->longest_bytes, end - start);
    } else if (!cells->is_on_disk && !ends->is_on_disk) { // A later row may find the memory.
        cells->size_bytes = cells->bytes.length = start;
        cells->bytes.status = ends->bytes.status = FERRULE_OK;
    }
    return status;
}

ferrule_status frl_records_finish(frl_records *records) {
    frl_text_free(&records->row);
    ferrule_status status = frl_store_finish(&records->cells);
    return status ? status : frl_store_finish(&records->ends);
}

static const char *skip_cell(const char *at) {
    uint64_t head = read_count(&at);
    return at + head / KINDS + (keeps_value(head) ? sizeof(double) : 0);
}

static frl_cell read_cell(const char *at) {
    uint64_t head = read_count(&at);
    frl_cell cell = {(frl_cell_kind)(head % KINDS), at, (size_t)(head / KINDS)};
    if (keeps_value(head)) {
        memcpy(&cell.number, at + cell.length, sizeof cell.number);
    } else if (cell.kind == FRL_CELL_NUMBER) {
        frl_parse_real_span(&cell.number, at, cell.length);
    }
    return cell;
}

static const char *row_start(const frl_records *records, int64_t row) {
    const int64_t *ends = (const void *)records->ends.bytes.chars;
    return records->cells.bytes.chars + (row ? ends[row - 1] : 0);
}

frl_cell frl_records_cell(const frl_records *records, int64_t row, int64_t column) {
    const char *at = row_start(records, row), *end = row_start(records, row + 1);
    for (read_count(&at); column > 0 && at < end; column--) at = skip_cell(at);
    return at < end ? read_cell(at) : blank;
}

int64_t frl_records_line(const frl_records *records, int64_t row) {
    const char *at = row_start(records, row);
    return (int64_t)read_count(&at);
}

ferrule_status frl_cursor_init(frl_cursor *cursor, const frl_records *records, int64_t width) {
    *cursor = (frl_cursor){records, .width = width, .row = -1};
    cursor->starts = frl_allocate_raw(records->row.context, width + 1, sizeof *cursor->starts);
    if (!cursor->starts) return FERRULE_E_MEMORY;
    ferrule_status status =
        frl_store_view_init(&cursor->cells, &records->cells, records->longest_bytes);
    return status ? status : frl_store_view_init(&cursor->ends, &records->ends, 0);
}

void frl_cursor_free(frl_cursor *cursor) {
    if (!cursor->records) return;
    const ferrule_context *context = cursor->records->row.context;
    frl_release(context, cursor->starts);
    frl_release(context, cursor->cells.bytes);
    frl_release(context, cursor->ends.bytes);
    *cursor = (frl_cursor){0};
}

static void move_to(frl_cursor *cursor, int64_t row) {
    const int64_t each = sizeof(int64_t), wanted = row ? 2 : 1;
    int64_t bounds[2] = {0};
    const char *at = NULL;
    cursor->status = frl_store_look(&at, &cursor->ends, (row + 1 - wanted) * each, wanted * each);
    if (cursor->status) return;
    memcpy(bounds + 2 - wanted, at, (size_t)(wanted * each));
    cursor->status = frl_store_look(&at, &cursor->cells, bounds[0], bounds[1] - bounds[0]);
    if (cursor->status) return;
    cursor->row = row;
    cursor->end = at + (bounds[1] - bounds[0]);
    cursor->line = (int64_t)read_count(&at);
    cursor->starts[cursor->reached = 0] = at;
}

int64_t frl_cursor_line(frl_cursor *cursor, int64_t row) {
    if (row != cursor->row && !cursor->status) move_to(cursor, row);
    return cursor->line;
}

frl_cell frl_cursor_cell(frl_cursor *cursor, int64_t row, int64_t column) {
    frl_cursor_line(cursor, row);
    if (cursor->status) return blank;
    const char **starts = cursor->starts;
    for (int64_t i = cursor->reached; i < column; cursor->reached = ++i)
        starts[i + 1] = starts[i] < cursor->end ? skip_cell(starts[i]) : cursor->end;
    return starts[column] < cursor->end ? read_cell(starts[column]) : blank;
}
