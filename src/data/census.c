#include "data/census.h"

#include "base/sort.h"
#include "base/unicode.h"

ferrule_status frl_census_init(frl_census *out, const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    *out = (frl_census){.data = data, .table = table, .column = frl_table_target(table)};
    out->rows = frl_allocate_raw(data->context, 2 * ferrule_data_count(data), sizeof *out->rows);
    if (!out->rows) return FERRULE_E_MEMORY;
    out->counts = out->rows + ferrule_data_count(data);
    return FERRULE_OK;
}

static bool cell_precedes(const void *user, int64_t a, int64_t b) {
    frl_cell left = frl_census_cell(user, a), right = frl_census_cell(user, b);
    int order = frl_cell_compare(&left, &right);
    return order ? order < 0 : a < b;
}

void frl_census_tally(frl_census *column, bool numbers_only) {
    int64_t present = 0;
    for (int64_t i = 0; i < ferrule_data_count(column->data); i++) {
        int64_t row = frl_data_row(column->data, i);
        frl_cell_kind kind = frl_census_cell(column, row).kind;
        if (numbers_only ? kind == FRL_CELL_NUMBER : kind != FRL_CELL_MISSING)
            column->rows[present++] = row;
    }
    frl_sort(column->rows, present, cell_precedes, column);
    column->distinct = 0;
    frl_cell previous = {0};
    for (int64_t i = 0; i < present; i++) {
        frl_cell cell = frl_census_cell(column, column->rows[i]);
        if (i == 0 || frl_cell_compare(&cell, &previous) != 0) {
            column->rows[column->distinct] = column->rows[i];
            column->counts[column->distinct++] = 0;
        }
        column->counts[column->distinct - 1]++;
        previous = cell;
    }
}

ferrule_status frl_census_holds_numbers(bool *out, const frl_census *column) {
    int64_t numbers = 0, words = 0, marks = 0, first_word = 0;
    *out = false;
    if (column->table->roles[column->column] == FRL_ROLE_CATEGORICAL) return FERRULE_OK;
    for (int64_t i = 0; i < ferrule_data_count(column->data); i++) {
        int64_t row = frl_data_row(column->data, i);
        frl_cell_kind kind = frl_census_cell(column, row).kind;
        numbers += kind == FRL_CELL_NUMBER;
        marks += kind == FRL_CELL_MARK;
        if (kind == FRL_CELL_TEXT && words++ == 0) first_word = row;
    }
    *out = numbers > words || numbers + words + marks == 0;
    if (!*out || !words) return FERRULE_OK;
    frl_cell cell = frl_census_cell(column, first_word);
    frl_error_set(
        "'%.*s' is not a number, though %lld of this column's %lld values are; correct the "
        "cell, or name the column in the option 'categorical' or 'ignore'",
        FRL_CELL_ARGUMENTS(cell), (long long)numbers, (long long)numbers + words);
    return frl_fail_in_cell(FERRULE_E_DATA, column->data, first_word, column->column);
}

// Whether a cell is one number with a short sign or unit beside it: "$12.50", "(3)" or "70 kg".
static bool is_amount(const frl_cell *cell, bool *has_fraction) {
    enum { LONGEST_SIGN = 4, LONGEST_UNIT = 6 };
    const char *at = cell->text, *end = at + cell->length;
    for (; at < end && !frl_ascii_is_digit(*at); at++)
        if (frl_ascii_lower(*at) >= 'a' && frl_ascii_lower(*at) <= 'z') return false;
    if (at == end || at - cell->text > LONGEST_SIGN) return false;
    int points = 0;
    for (; at < end && (frl_ascii_is_digit(*at) || *at == '.' || *at == ','); at++)
        points += *at == '.' && at + 1 < end && frl_ascii_is_digit(at[1]);
    bool sound = points <= 1 && end - at <= LONGEST_UNIT;
    for (; at < end; at++) sound &= !frl_ascii_is_digit(*at);
    *has_fraction |= sound && points;
    return sound;
}

// A few whole amounts, such as "<=50K" and ">50K", are the names of bands.
static void review_amounts(const frl_census *column) {
    enum { MOST_BANDS = 12 };
    int64_t amounts = 0;
    bool has_fraction = false;
    frl_cell example = {0};
    for (int64_t i = 0; i < column->distinct; i++) {
        frl_cell cell = frl_census_cell(column, column->rows[i]);
        if (cell.kind == FRL_CELL_TEXT && is_amount(&cell, &has_fraction) && amounts++ == 0)
            example = cell;
    }
    if (2 * amounts >= column->distinct && (has_fraction || amounts > MOST_BANDS))
        frl_log(column->data->context, FERRULE_LOG_WARNING,
                "column '%s' is taken as categories, since '%.*s' is not a plain number; if it "
                "holds amounts, remove their units and signs",
                column->table->names[column->column], FRL_CELL_ARGUMENTS(example));
}

static void review_spellings(const frl_census *column) {
    enum { MOST_COMPARED = 1000 };
    for (int64_t i = 0; i < column->distinct && column->distinct <= MOST_COMPARED; i++) {
        frl_cell a = frl_census_cell(column, column->rows[i]);
        for (int64_t j = 0; j < i && a.length > 1; j++) { // "a" and "A" may well differ.
            frl_cell b = frl_census_cell(column, column->rows[j]);
            if (!frl_loosely_equal(a.text, a.length, b.text, b.length)) continue;
            frl_log(column->data->context, FERRULE_LOG_WARNING,
                    "column '%s' has both '%.*s' (line %lld) and '%.*s' (line %lld), which count "
                    "as different categories",
                    column->table->names[column->column], FRL_CELL_ARGUMENTS(b),
                    (long long)column->table->lines[column->rows[j]], FRL_CELL_ARGUMENTS(a),
                    (long long)column->table->lines[column->rows[i]]);
            return;
        }
    }
}

void frl_census_review(const frl_census *column) {
    if (column->table->roles[column->column] != FRL_ROLE_CATEGORICAL) review_amounts(column);
    review_spellings(column);
}
