#include "data/clues.h"

#include "base/random.h"
#include "base/sort.h"
#include "base/unicode.h"
#include "data/date.h"

#include <string.h>

enum { MOST_ROWS = 10000, MOST_CELLS = 2000000, LEAST_ROWS = 30 };

// One column of the sample, as numbers. A category is a hash, and a missing cell NaN.
typedef struct {
    const frl_census *census;
    const double *values;
    int64_t *order, count; // Its rows that have a value, by that and then at random.
} sorted;

static double value_of(const frl_cell *cell, frl_column_kind kind) {
    frl_date date;
    if (kind == FRL_DATES) return frl_date_parse(&date, cell) ? date.days : NAN;
    if (cell->kind == FRL_CELL_NUMBER) return cell->number;
    if (kind == FRL_NUMBERS || cell->kind == FRL_CELL_MISSING) return NAN;
    uint64_t hash = 0;
    for (size_t i = 0; i < cell->length; i++)
        hash = frl_random_bits(hash, (uint64_t)frl_ascii_lower(cell->text[i]));
    return (double)(hash >> 11);
}

// Equal values must not stay in the file's order, which may itself follow the target.
static bool precedes(const void *values, int64_t a, int64_t b) {
    const double *all = values;
    if (all[a] != all[b]) return all[a] < all[b];
    return frl_random_bits(0, (uint64_t)a) < frl_random_bits(0, (uint64_t)b);
}

static double sorted_at(const sorted *column, int64_t index) {
    return column->values[column->order[index]];
}

static bool is_named_like_one(const char *name) {
    static const char *const endings[] = {"id", "no", "number", "index", "key", "code"};
    size_t length = strlen(name);
    for (size_t i = 0; i < FRL_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && frl_loosely_equal(name + length - size, size, endings[i], size))
            return true;
    }
    return false;
}

static bool identifies(const sorted *column, const char *name) {
    const frl_census *census = column->census;
    int64_t repeats = 0, falls = 0;
    for (int64_t i = 1; i < column->count; i++) {
        repeats += sorted_at(column, i) == sorted_at(column, i - 1);
        falls += column->order[i] < column->order[i - 1];
    }
    if (census->kind == FRL_CATEGORIES) return 20 * repeats < column->count;
    const frl_extent *numbers = &census->of_numbers;
    return census->kind == FRL_NUMBERS && !census->has_fraction && repeats == 0 &&
           (falls == 0 || is_named_like_one(name) ||
            (census->numbers == column->count &&
             numbers->highest - numbers->lowest < 1.5 * (double)column->count));
}

static double disagreement(const frl_census *target, double a, double b) {
    return target->kind == FRL_CATEGORIES ? a != b : (a - b) * (a - b);
}

// Compares how much the targets of neighbours in this column differ with how much any two do.
static bool gives_away(const sorted *column, const frl_census *target, const double *targets) {
    double near = 0, far = 0, pairs = 0;
    for (int64_t i = 1; i < column->count; i++) {
        if (column->census->kind == FRL_CATEGORIES &&
            sorted_at(column, i) != sorted_at(column, i - 1))
            continue;
        uint64_t any = frl_random_bits(1, (uint64_t)i) % (uint64_t)column->count;
        double own = targets[column->order[i]], last = targets[column->order[i - 1]];
        double other = targets[column->order[any]];
        if (isnan(own + last + other)) continue;
        near += disagreement(target, own, last);
        far += disagreement(target, own, other);
        pairs++;
    }
    return 2 * pairs > (double)column->count && far > 0 && near <= 0.02 * far;
}

// A negative value below others that are not, or nines above a gap that is wider than all the rest.
static double find_odd_value(const sorted *column) {
    const int64_t last = column->count - 1;
    const double lowest = sorted_at(column, 0), highest = sorted_at(column, last);
    int64_t low = 0, high = 0;
    while (low < last && sorted_at(column, low) == lowest) low++;
    while (high < last && sorted_at(column, last - high) == highest) high++;
    const int64_t least = frl_max(3, column->count / 500);
    const double next = sorted_at(column, low), previous = sorted_at(column, last - high);
    if (low >= least && lowest <= -9 && lowest == floor(lowest) && next > lowest / 4 &&
        next < highest)
        return lowest;
    bool is_nines = highest >= 99 && highest + 1 == pow(10, round(log10(highest + 1)));
    return high >= least && is_nines && previous > lowest && highest - previous > previous - lowest
               ? highest
               : NAN;
}

static ferrule_status take_sample(double *values, const frl_rows *rows, const frl_census *columns,
                                  int64_t count, const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    frl_cursor cursor;
    ferrule_status status = frl_table_cursor(&cursor, table);
    FRL_FOR_ROWS (row, rows) {
        for (int64_t i = 0; i < count && !status; i++) {
            frl_cell cell = frl_table_read(table, &cursor, row, columns[i].column);
            values[i * rows->count] = value_of(&cell, columns[i].kind);
        }
        values++;
    }
    if (!status) status = cursor.status;
    frl_cursor_free(&cursor);
    return status;
}

ferrule_status frl_find_clues(frl_clues *out, const frl_census *columns, int64_t count,
                              const frl_census *target, const ferrule_data *data) {
    frl_rows all = frl_data_rows(data), rows;
    ferrule_status status =
        frl_rows_deal(&rows, NULL, data->context, &all, frl_min(MOST_ROWS, MOST_CELLS / count), 0);
    double *values =
        status ? NULL : frl_allocate_raw(data->context, rows.count * count, sizeof *values);
    int64_t *order = values ? frl_allocate_raw(data->context, rows.count, sizeof *order) : NULL;
    status = order ? take_sample(values, &rows, columns, count, data) : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < count && !status; i++) {
        sorted column = {&columns[i], values + i * rows.count, order};
        out[i] = (frl_clues){.odd_value = NAN};
        for (int64_t row = 0; row < rows.count; row++)
            if (!isnan(column.values[row])) order[column.count++] = row;
        if (column.count < LEAST_ROWS) continue;
        frl_sort(order, column.count, precedes, column.values);
        if (columns[i].kind == FRL_NUMBERS) out[i].odd_value = find_odd_value(&column);
        if (&columns[i] == target) continue;
        out[i].identifies = identifies(&column, data->source->table.names[columns[i].column]);
        out[i].gives_away =
            target && gives_away(&column, target, values + (target - columns) * rows.count);
    }
    frl_release(data->context, order);
    frl_release(data->context, values);
    frl_rows_free(&rows, data->context);
    return status;
}
