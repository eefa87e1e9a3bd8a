// A table of raw cells in memory. What they mean is for a model's encoders to say.
#ifndef FRL_DATA_TABLE_H
#define FRL_DATA_TABLE_H

#include "base/fields.h"
#include "data/cell.h"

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

typedef struct {
    int64_t start; // In the table's text.
    double number;
    uint32_t length;
    frl_cell_kind kind;
} frl_stored_cell;

typedef struct {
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
    int64_t rows;
    frl_text text;
    frl_stored_cell *cells;
    int64_t *lines; // Where each row starts in its file.
    int64_t cell_capacity, line_capacity;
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

// Takes the values in a list, with commas between them, as missing in the rows that are to come.
ferrule_status frl_table_set_missing(frl_table *table, const char *list);

// Row i becomes what was row order[i].
ferrule_status frl_table_reorder(frl_table *table, const int64_t *order);

// Makes room for `rows` rows in all.
ferrule_status frl_table_reserve(frl_table *table, int64_t rows);

// Copies one row of UTF-8 cells. On failure the table is as it was.
ferrule_status frl_table_append(frl_table *table, const char *const *cells, int64_t line);

static inline frl_cell frl_table_cell(const frl_table *table, int64_t row, int64_t column) {
    const frl_stored_cell *cell = &table->cells[row * table->header.width + column];
    return (frl_cell){cell->kind, table->text.chars + cell->start, cell->length, cell->number};
}

#endif
