#include "data/table.h"

#include "base/number.h"
#include "base/random.h"
#include "base/suggest.h"
#include "base/unicode.h"

#include <string.h>

const frl_field frl_table_fields[] = {
    {FRL_FIELD(frl_table_options, target), FRL_TEXT, "", "The column to predict."},
    {FRL_FIELD(frl_table_options, ignore), FRL_TEXT, "", "Columns to leave out."},
    {FRL_FIELD(frl_table_options, categorical), FRL_TEXT, "", "Columns that hold categories."},
    {FRL_FIELD(frl_table_options, missing), FRL_TEXT, "", "Values that stand for a missing one."},
    {FRL_FIELD(frl_table_options, weight), FRL_TEXT, "", "The column that weighs each row's loss."},
    {FRL_FIELD(frl_table_options, route), FRL_TEXT, "", "The columns that each input takes."},
    {FRL_FIELD(frl_table_options, hiding), FRL_REAL(0, 1e6), "0.5",
     "In about how many of its rows each identifier is hidden in an epoch."},
    {0},
};

int64_t frl_header_find(const frl_header *header, const char *name) {
    if (!header->names) return -1;
    for (int64_t i = 0; i < header->width; i++)
        if (header->names[i] && strcmp(header->names[i], name) == 0) return i;
    for (int64_t i = 0; i < header->width; i++)
        if (header->names[i] &&
            frl_loosely_equal(header->names[i], strlen(header->names[i]), name, strlen(name)))
            return i;
    return -1;
}

// A name wins over a number, since a column may be called "2".
ferrule_status frl_table_find_column(int64_t *out, const frl_table *table, const char *option,
                                     const char *name) {
    *out = frl_header_find(&table->header, name);
    if (*out >= 0) return FERRULE_OK;
    frl_suggestion suggestion = {.given = name};
    if (frl_parse_integer(out, name + strspn(name, " ")) && *out >= 1 &&
        *out <= table->header.width) {
        --*out;
        return FERRULE_OK;
    }
    if (!table->header.names)
        return frl_fail(FERRULE_E_DATA,
                        "%s is '%s', but the table has no header; give a number from 1 to %lld",
                        option, name, (long long)table->header.width);
    for (int64_t i = 0; i < table->header.width; i++)
        frl_suggestion_offer(&suggestion, table->names[i]);
    return frl_fail(FERRULE_E_DATA, "%s is '%s', which is none of the %lld columns; %s", option,
                    name, (long long)table->header.width, frl_suggestion_hint(&suggestion));
}

static ferrule_status assign_role(frl_table *table, const char *option, const char *list,
                                  frl_role role) {
    while (*list) {
        char name[FRL_PATH_SIZE];
        // The rest of the list may be one name that has commas in it.
        size_t length =
            frl_header_find(&table->header, list) >= 0 ? strlen(list) : strcspn(list, ",");
        frl_format(name, sizeof name, "%.*s", (int)length, list);
        list += length + (list[length] == ',');
        int64_t column = 0;
        ferrule_status status = frl_table_find_column(&column, table, option, name);
        if (status) return status;
        table->roles[column] = role;
    }
    return FERRULE_OK;
}

static ferrule_status assign_weight(frl_table *table, const char *name) {
    ferrule_status status = frl_table_find_column(&table->weight, table, "weight", name);
    if (status) return status;
    table->roles[table->weight] = FRL_ROLE_IGNORED;
    if (table->weight != table->target) return FERRULE_OK;
    return frl_fail(FERRULE_E_DATA, "weight and target are both '%s'; choose two columns", name);
}

// The slot of a hash set that holds `name`, or else the empty one where it belongs.
static const char **find_slot(const char **slots, int64_t count, const char *name) {
    uint64_t index = frl_random_key(0, name) % (uint64_t)count;
    while (slots[index] && strcmp(slots[index], name) != 0) index = (index + 1) % (uint64_t)count;
    return &slots[index];
}

static ferrule_status name_column(frl_table *table, int64_t column, const char *given,
                                  const char **taken) {
    frl_cell cell = frl_cell_parse(given);
    if (!frl_utf8_is_valid(cell.text))
        return frl_fail(FERRULE_E_DATA, "the name of column %lld is not UTF-8",
                        (long long)column + 1);
    int64_t slots = 2 * table->header.width;
    frl_text name = {.context = table->context};
    frl_text_append_bytes(&name, cell.text, cell.length);
    while (!name.status && (!name.length || *find_slot(taken, slots, name.chars)))
        frl_text_format(&name, "%s%lld", name.length ? "_" : "", (long long)column + 1);
    table->names[column] = name.chars;
    if (!name.status) *find_slot(taken, slots, name.chars) = name.chars;
    return name.status;
}

ferrule_status frl_table_init(frl_table *table, const ferrule_context *context,
                              const frl_header *header, const frl_table_options *options) {
    *table = (frl_table){.context = context,
                         .header.width = header->width,
                         .target = -1,
                         .weight = -1,
                         .hiding = options->hiding,
                         .records = frl_records_empty(context, INT64_MAX)};
    table->names = frl_allocate(context, header->width, sizeof *table->names);
    table->roles = frl_allocate(context, header->width, sizeof *table->roles);
    const char **taken = frl_allocate(context, 2 * header->width, sizeof *taken);
    ferrule_status status = table->names && table->roles && taken ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < header->width && !status; i++)
        status = name_column(table, i, header->names ? header->names[i] : NULL, taken);
    frl_release(context, taken);
    if (header->names) table->header.names = (const char *const *)table->names;
    if (!status && options->target[0])
        status = frl_table_find_column(&table->target, table, "target", options->target);
    if (!status)
        status = assign_role(table, "categorical", options->categorical, FRL_ROLE_CATEGORICAL);
    if (!status) status = assign_role(table, "ignore", options->ignore, FRL_ROLE_IGNORED);
    if (!status && options->weight[0]) status = assign_weight(table, options->weight);
    if (!status && options->route[0]) {
        table->route = frl_copy_string(context, options->route);
        if (!table->route) return FERRULE_E_MEMORY;
    }
    return status ? status : frl_table_set_missing(table, options->missing);
}

int64_t frl_table_target(const frl_table *table) {
    int64_t last = table->header.width - 1;
    while (last > 0 && table->roles[last] == FRL_ROLE_IGNORED) last--;
    return table->target >= 0 ? table->target : last;
}

// The cells and their text share one block.
ferrule_status frl_table_set_missing(frl_table *table, const char *list) {
    size_t size = strlen(list) + 1;
    if (size == 1) return FERRULE_OK;
    table->missing = frl_allocate(table->context, (int64_t)size, sizeof(frl_cell) + 1);
    if (!table->missing) return FERRULE_E_MEMORY;
    char *text = memcpy(table->missing + size, list, size);
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        length = strcspn(text + at, ",");
        text[at + length] = '\0';
        table->missing[table->missing_count++] = frl_cell_parse(text + at);
    }
    return FERRULE_OK;
}

void frl_table_free(frl_table *table) {
    const ferrule_context *context = table->context;
    for (int64_t i = 0; table->names && i < table->header.width; i++)
        frl_release(context, table->names[i]);
    frl_release(context, table->names);
    frl_release(context, table->roles);
    frl_release(context, table->route);
    frl_release(context, table->missing);
    frl_records_free(&table->records);
}

ferrule_status frl_table_append(frl_table *table, const char *const *cells, int64_t line) {
    frl_records_begin_row(&table->records, line);
    for (int64_t i = 0; i < table->header.width; i++) {
        frl_cell cell = frl_cell_parse(cells[i]);
        if (cell.kind == FRL_CELL_TEXT && !frl_utf8_is_valid(cell.text))
            return frl_fail(FERRULE_E_DATA, "the cell in column '%s' is not UTF-8 text",
                            table->names[i]);
        frl_records_add_cell(&table->records, &cell);
    }
    ferrule_status status = frl_records_end_row(&table->records);
    table->rows += !status;
    return status;
}

ferrule_status frl_table_reorder(frl_table *table, const int64_t *order) {
    frl_records moved = frl_records_empty(table->context, INT64_MAX);
    frl_cursor cursor;
    ferrule_status status = frl_table_cursor(&cursor, table);
    for (int64_t i = 0; i < table->rows && !status; i++) {
        frl_records_begin_row(&moved, frl_cursor_line(&cursor, order[i]));
        for (int64_t column = 0; column < table->header.width; column++) {
            frl_cell cell = frl_cursor_cell(&cursor, order[i], column);
            frl_records_add_cell(&moved, &cell);
        }
        status = frl_records_end_row(&moved);
    }
    frl_cursor_free(&cursor);
    frl_records_free(status ? &moved : &table->records);
    if (!status) table->records = moved;
    return status;
}
