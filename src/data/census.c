#include "data/census.h"

#include "base/unicode.h"
#include "data/date.h"

// The different values that are counted among all the inputs, and at least in each.
enum { MOST_VALUES = 1 << 18, LEAST_VALUES = 2048 };

static bool extend(frl_extent *extent, double value) {
    if (extent->running.count == 0) extent->first = extent->lowest = extent->highest = value;
    if (value < extent->lowest) extent->lowest = value;
    if (value > extent->highest) extent->highest = value;
    return frl_running_add(&extent->running, value);
}

static void note_first(int64_t *first, int64_t row) {
    if (!*first) *first = row + 1;
}

static void note_cell(frl_census *column, const frl_cell *cell, int64_t row) {
    frl_date date;
    column->missing += cell->kind == FRL_CELL_MISSING;
    column->marks += cell->kind == FRL_CELL_MARK;
    if (cell->kind == FRL_CELL_NUMBER) {
        column->numbers++;
        column->has_fraction = column->has_fraction || cell->number != floor(cell->number);
        if (!extend(&column->of_numbers, cell->number)) note_first(&column->first_huge, row);
        note_first(&column->first_undated, row);
    }
    if (cell->kind != FRL_CELL_TEXT) return;
    column->words++;
    note_first(&column->first_word, row);
    bool is_date = frl_date_parse(&date, cell);
    if (is_date) extend(date.has_day ? &column->of_dates : &column->of_times, date.days);
    if (!is_date || !date.has_day) {
        note_first(&column->first_undated, row);
    } else if (column->cycles != (FRL_DATE_YEAR | FRL_DATE_WEEK | FRL_DATE_DAY)) {
        column->cycles |= frl_date_differences(date.days, column->of_dates.first);
    }
}

void frl_census_clear(frl_census *column) {
    frl_counter_free(&column->values);
    *column = (frl_census){column->column, column->use, .counts_numbers = column->counts_numbers,
                           .values = column->values};
}

static ferrule_status survey_share(frl_census *columns, int64_t count, const ferrule_data *data,
                                   const bool *is_done, const frl_group *group) {
    const frl_table *table = &data->source->table;
    const frl_rows rows = frl_data_rows(data);
    const frl_share share = frl_group_share(group, rows.count);
    frl_cursor cursor;
    ferrule_status status = frl_table_cursor(&cursor, table);
    FRL_FOR_SOME_ROWS (row, &rows, share.first, share.count) {
        for (int64_t i = 0; i < count && !status; i++) {
            if (is_done[i]) continue;
            frl_cell cell = frl_table_read(table, &cursor, row, columns[i].column);
            note_cell(&columns[i], &cell, row);
            if (cell.kind == FRL_CELL_NUMBER ? columns[i].counts_numbers
                                             : cell.kind != FRL_CELL_MISSING)
                status = frl_counter_add(&columns[i].values, &cell, cursor.line, 1);
        }
        if (!status && cursor.status) status = frl_fail_in_data(cursor.status, data);
        if (status) break;
    }
    frl_cursor_free(&cursor);
    return status;
}

// Goes through the rows for the columns that are not done. What a counter forgets, and where a sum
// overflows, depend on the order of the rows, so for such a column every rank reads them all.
static ferrule_status survey(frl_census *columns, int64_t count, const ferrule_data *data,
                             bool *is_done) {
    ferrule_status status = survey_share(columns, count, data, is_done, data->fitters);
    if (status || !data->fitters) return status;
    status = frl_census_merge_ranks(columns, count, is_done, data->fitters);
    bool needs_more = false;
    for (int64_t i = 0; i < count && !status; i++) {
        is_done[i] |= !columns[i].values.has_forgotten && !columns[i].first_huge;
        if (!is_done[i]) frl_census_clear(&columns[i]);
        needs_more |= !is_done[i];
    }
    return status || !needs_more ? status : survey_share(columns, count, data, is_done, NULL);
}

static bool is_told(const frl_census *column, const ferrule_data *data) {
    return column->use == FRL_AS_IDENTIFIERS ||
           data->source->table.roles[column->column] == FRL_ROLE_CATEGORICAL;
}

// Times alone count only if all are, since scores and lengths of time look much like them.
static frl_column_kind kind_of(const frl_census *column, const ferrule_data *data) {
    int64_t values = column->numbers + column->words;
    if (is_told(column, data)) return FRL_CATEGORIES;
    if (column->numbers > column->words || values + column->marks == 0) return FRL_NUMBERS;
    bool has_dates = 2 * column->of_dates.running.count > values ||
                     (values && column->of_times.running.count == values);
    return has_dates && column->use == FRL_AS_INPUT ? FRL_DATES : FRL_CATEGORIES;
}

static void start(frl_census *column, const ferrule_data *data, int64_t columns,
                  bool counts_numbers) {
    int64_t most = column->use == FRL_AS_IDENTIFIERS ? INT32_MAX - 1
                   : column->use == FRL_AS_TARGET    ? FRL_MOST_TABLE_CLASSES
                                                     : frl_max(MOST_VALUES / columns, LEAST_VALUES);
    *column = (frl_census){column->column, column->use, .counts_numbers = counts_numbers,
                           .values = {.text.context = data->context, .most = most}};
}

// Inputs' numbers are not counted at first, since nearly always they are not categories.
ferrule_status frl_census_take(frl_census *columns, int64_t count, const ferrule_data *data) {
    for (frl_census *column = columns; column < columns + count; column++)
        start(column, data, count, column->use != FRL_AS_INPUT || is_told(column, data));
    bool *is_done = frl_allocate(data->context, count, sizeof *is_done), needs_more = false;
    ferrule_status status = is_done ? survey(columns, count, data, is_done) : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < count && !status; i++) {
        is_done[i] = kind_of(&columns[i], data) != FRL_CATEGORIES || columns[i].counts_numbers ||
                     columns[i].numbers == 0;
        if (is_done[i]) continue;
        frl_counter_free(&columns[i].values);
        start(&columns[i], data, count, true);
        needs_more = true;
    }
    if (!status && needs_more) status = survey(columns, count, data, is_done);
    frl_release(data->context, is_done);
    for (frl_census *column = columns; column < columns + count && !status; column++) {
        column->kind = kind_of(column, data);
        status = frl_counter_finish(&column->values, column->kind != FRL_CATEGORIES,
                                    is_told(column, data) ? NULL : &column->spellings);
    }
    return status;
}

void frl_census_free(frl_census *columns, int64_t count) {
    for (int64_t i = 0; columns && i < count; i++) frl_counter_free(&columns[i].values);
}

ferrule_status frl_census_check(const frl_census *column, const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    const bool of_numbers = column->kind == FRL_NUMBERS;
    const int64_t dates = column->of_dates.running.count;
    int64_t stray = of_numbers                           ? column->first_word
                    : column->kind == FRL_DATES && dates ? column->first_undated
                                                         : 0;
    int64_t row = (stray ? stray : of_numbers ? column->first_huge : 0) - 1;
    if (row < 0) return FERRULE_OK;
    frl_cursor cursor;
    ferrule_status status = frl_table_cursor(&cursor, table);
    if (!status) {
        frl_cell cell = frl_table_read(table, &cursor, row, column->column);
        frl_error_set("'%.*s' is too large to scale; correct the cell", FRL_CELL_ARGUMENTS(cell));
        if (stray)
            frl_error_set("'%.*s' is not a %s, though %lld of this column's %lld values are; "
                          "correct the cell, or name it in the option 'missing', or the column in "
                          "'categorical' or 'ignore'",
                          FRL_CELL_ARGUMENTS(cell), of_numbers ? "number" : "date",
                          (long long)(of_numbers ? column->numbers : dates),
                          (long long)column->numbers + column->words);
        status = frl_fail_in_cell(FERRULE_E_DATA, data, cursor.line, column->column);
    }
    frl_cursor_free(&cursor);
    return status;
}

// Whether a cell is one number with a short sign or unit beside it: "<5" or "70 kg".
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
static void review_amounts(const frl_census *column, const ferrule_data *data) {
    enum { MOST_BANDS = 12 };
    int64_t amounts = 0;
    bool has_fraction = false;
    frl_cell example = {0};
    for (int64_t i = 0; i < column->values.count; i++) {
        const frl_cell *cell = &column->values.items[i].cell;
        if (cell->kind == FRL_CELL_TEXT && is_amount(cell, &has_fraction) && amounts++ == 0)
            example = *cell;
    }
    if (2 * amounts >= column->values.count && (has_fraction || amounts > MOST_BANDS))
        frl_log(data->context, FERRULE_LOG_WARNING,
                "column '%s' is taken as categories, since '%.*s' is not a plain number; if it "
                "holds amounts, remove their units and signs",
                data->source->table.names[column->column], FRL_CELL_ARGUMENTS(example));
}

// Unicode spells é as one character or as e and an accent, and nobody can see which.
static void review_accents(const frl_census *column, const ferrule_data *data) {
    const frl_value_count *apart = NULL;
    bool has_joined = false;
    for (int64_t i = 0; i < column->values.count; i++) {
        const frl_cell *cell = &column->values.items[i].cell;
        has_joined |= memchr(cell->text, 0xC3, cell->length) != NULL;
        if (!apart && memchr(cell->text, 0xCC, cell->length)) apart = &column->values.items[i];
    }
    if (apart && has_joined)
        frl_log(
            data->context, FERRULE_LOG_WARNING,
            "column '%s' stores accents both in their letters and apart, as in '%.*s', so names "
            "that look the same may differ; convert the file to Unicode's form NFC",
            data->source->table.names[column->column], FRL_CELL_ARGUMENTS(apart->cell));
}

void frl_census_review(const frl_census *column, const ferrule_data *data) {
    const frl_spellings *spellings = &column->spellings;
    if (!is_told(column, data)) review_amounts(column, data);
    review_accents(column, data);
    if (spellings->count)
        frl_log(data->context, FERRULE_LOG_NOTE,
                "column '%s': '%.*s' (line %lld) counts as '%.*s'%s; to keep such spellings apart, "
                "name the column in the option 'categorical'",
                data->source->table.names[column->column],
                FRL_CELL_ARGUMENTS(spellings->merged.cell), (long long)spellings->merged.line,
                FRL_CELL_ARGUMENTS(spellings->kept.cell),
                spellings->count > 1 ? ", and others likewise" : "");
}
