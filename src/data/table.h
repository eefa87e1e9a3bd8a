// A table of raw cells. What they mean is for a model's encoders to say.
#ifndef FRL_DATA_TABLE_H
#define FRL_DATA_TABLE_H

#include "base/fields.h"
#include "data/records.h"

// The options of ferrule_data_new_table.
typedef struct {
    char target[FRL_PATH_SIZE / 4], ignore[FRL_PATH_SIZE], categorical[FRL_PATH_SIZE];
    char missing[FRL_PATH_SIZE / 4], weight[FRL_PATH_SIZE / 4], route[FRL_PATH_SIZE];
    double hiding;
} frl_table_options;

extern const frl_field frl_table_fields[];

// The columns of a table or of one record.
typedef struct {
    const char *const *names; // NULL where they are known only by position.
    int64_t width;
} frl_header;

// The column that has this name exactly or, failing that, loosely; or -1.
int64_t frl_header_find(const frl_header *header, const char *name);

typedef enum { FRL_ROLE_AUTO, FRL_ROLE_IGNORED, FRL_ROLE_CATEGORICAL } frl_role;

enum { FRL_MOST_COLUMNS = 1 << 20 };

// How the file was written, for people to check. A table that came from none has no separator.
typedef struct {
    char separator, decimal; // The second is 0 if no number had one.
    const char *encoding, *date_order;
    bool is_gzipped;
    int64_t first_line, comment_lines, blank_lines, total_line;
} frl_dialect;

typedef struct {
    const ferrule_context *context;
    frl_header header;
    char **names; // "1", "2", ... if the header has none.
    frl_role *roles;
    int64_t target; // -1 unless an option named one.
    int64_t weight; // The same for the column that weighs each row.
    char *route;    // NULL, or that option.
    double hiding;
    bool is_positional; // Its names are made up, so only its width can tell it from another.
    frl_cell *missing;  // What stands for a missing value, besides the usual.
    int64_t missing_count;
    int64_t rows;        // There may be more records.
    frl_records records; // In memory, if its rows are the steps of sequences.
    frl_dialect dialect;
} frl_table;

// A blank name becomes the column's number, and a repeated one gains it. Free the table even if
// this fails.
ferrule_status frl_table_init(frl_table *table, const ferrule_context *context,
                              const frl_header *header, const frl_table_options *options);
void frl_table_free(frl_table *table);

// The column that the value of an option names or numbers.
ferrule_status frl_table_find_column(int64_t *out, const frl_table *table, const char *option,
                                     const char *name);

// The column to predict: that which was named, or else the last that is not left out.
int64_t frl_table_target(const frl_table *table);

// Takes the values in a list, with commas between them, as missing.
ferrule_status frl_table_set_missing(frl_table *table, const char *list);

// Row i becomes what was row order[i].
ferrule_status frl_table_reorder(frl_table *table, const int64_t *order);

// Copies one row of UTF-8 cells. On failure the table is as it was.
ferrule_status frl_table_append(frl_table *table, const char *const *cells, int64_t line);

// The cell, or a missing one if its value stands for that.
static inline frl_cell frl_table_screen(const frl_table *table, frl_cell cell) {
    for (int64_t i = 0; i < table->missing_count; i++)
        if (frl_cell_compare(&cell, &table->missing[i]) == 0) return frl_cell_parse(NULL);
    return cell;
}

// As frl_cursor_init and frl_cursor_cell.
static inline ferrule_status frl_table_cursor(frl_cursor *out, const frl_table *table) {
    return frl_cursor_init(out, &table->records, table->header.width);
}

static inline frl_cell frl_table_read(const frl_table *table, frl_cursor *cursor, int64_t row,
                                      int64_t column) {
    return frl_table_screen(table, frl_cursor_cell(cursor, row, column));
}

// These two are for a table in memory.
static inline frl_cell frl_table_cell(const frl_table *table, int64_t row, int64_t column) {
    return frl_table_screen(table, frl_records_cell(&table->records, row, column));
}

static inline int64_t frl_table_line(const frl_table *table, int64_t row) {
    return frl_records_line(&table->records, row);
}

#endif
