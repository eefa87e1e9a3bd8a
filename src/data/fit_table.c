#include "data/fit.h"

#include "base/number.h"
#include "data/census.h"
#include "data/date.h"

#include <math.h>

// One-hot inputs grow with their categories, so a column keeps its commonest ones. Past a few, one
// seen only once is likelier a name or an identifier than something to learn from.
enum { MOST_CATEGORIES = 256, FEW_CATEGORIES = 32 };

static const char *name_of(const frl_census *column, const ferrule_data *data) {
    return data->source->table.names[column->column];
}

static void fit_scale(frl_column *out, const frl_extent *values) {
    out->mean = values->running.mean;
    out->deviation = frl_running_deviation(&values->running);
}

static int64_t count_at_least(const frl_counter *values, int64_t least) {
    int64_t count = 0;
    for (int64_t i = 0; i < values->count; i++) count += values->items[i].count >= least;
    return count;
}

// Keeps the categories that were seen at least `least` times.
static ferrule_status keep_categories(frl_column *out, const frl_counter *values, int64_t least) {
    const ferrule_context *context = values->text.context;
    int64_t count = count_at_least(values, least);
    out->categorical = true;
    out->drops_rare = count < values->count || values->has_forgotten;
    out->categories = frl_allocate(context, count, sizeof(frl_cell));
    ferrule_status status = out->categories ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < values->count && !status; i++)
        if (values->items[i].count >= least)
            status = frl_column_add_category(out, context, &values->items[i].cell);
    return status;
}

static ferrule_status start_encoder(frl_encoder *out, const ferrule_data *data, int64_t room) {
    const frl_table *table = &data->source->table;
    *out = (frl_encoder){.table_width = table->header.width,
                         .target_position = frl_table_target(table),
                         .named = table->header.names != NULL,
                         .by_steps = data->source->stretches.count > 0};
    out->columns = frl_allocate(data->context, room, sizeof(frl_column));
    return out->columns ? FERRULE_OK : FERRULE_E_MEMORY;
}

static frl_column *add_column(frl_encoder *encoder, const frl_census *column,
                              const ferrule_data *data) {
    frl_column *added = &encoder->columns[encoder->count++];
    added->position = column->column;
    added->name = frl_copy_string(data->context, name_of(column, data));
    return added->name ? added : NULL;
}

static ferrule_status leave_out(const frl_census *column, const ferrule_data *data,
                                const char *reason) {
    frl_log(data->context, FERRULE_LOG_WARNING, "column '%s' is left out: %s",
            name_of(column, data), reason);
    return FERRULE_OK;
}

static ferrule_status fit_categories(frl_encoder *encoder, const frl_census *column,
                                     const ferrule_data *data) {
    const frl_counter *values = &column->values;
    frl_census_review(column, data);
    int64_t least = values->count > FEW_CATEGORIES || values->has_forgotten ? 2 : 1;
    while (count_at_least(values, least) > MOST_CATEGORIES) least += 1 + least / 8;
    if (count_at_least(values, least) == 0)
        return leave_out(column, data, "it has too many different values to learn from");
    frl_column *added = add_column(encoder, column, data);
    ferrule_status status = added ? keep_categories(added, values, least) : FERRULE_E_MEMORY;
    if (!status && added->drops_rare)
        frl_log(data->context, FERRULE_LOG_NOTE,
                "column '%s' has %s%lld categories, of which the %lld commonest are used",
                added->name, values->has_forgotten ? "over " : "", (long long)values->count,
                (long long)added->category_count);
    return status;
}

static ferrule_status fit_input(frl_encoder *encoder, const frl_census *column,
                                const ferrule_data *data) {
    ferrule_status status = frl_census_check(column, data);
    if (status) return status;
    if (column->numbers + column->words + column->marks == 0)
        return leave_out(column, data, "it is empty");
    if (column->kind == FRL_CATEGORIES) return fit_categories(encoder, column, data);
    frl_column *added = add_column(encoder, column, data);
    if (!added) return FERRULE_E_MEMORY;
    const frl_extent *dates = frl_census_dates(column);
    fit_scale(added, column->kind == FRL_DATES ? dates : &column->of_numbers);
    if (column->kind == FRL_DATES)
        added->date_parts = frl_date_parts_for(column->cycles, dates->highest - dates->lowest,
                                               dates == &column->of_dates);
    return FERRULE_OK;
}

static ferrule_status fit_identifiers(frl_encoder *encoder, const frl_census *column,
                                      const ferrule_data *data) {
    const frl_counter *values = &column->values;
    frl_column *added = add_column(encoder, column, data);
    if (added) added->rows = frl_allocate(data->context, values->count, sizeof(int64_t));
    if (!added || !added->rows) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < values->count; i++) added->rows[i] = values->items[i].count;
    encoder->hiding = data->source->table.hiding;
    if (values->count) return keep_categories(added, values, 1);
    frl_error_set("column '%s' has no identifiers; fill it, or leave it out", added->name);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

ferrule_status frl_fit_table_route(frl_encoder *out, const ferrule_data *data,
                                   const frl_route *route) {
    frl_census *columns = frl_allocate(data->context, route->count, sizeof *columns);
    if (!columns) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < route->count; i++)
        columns[i] = (frl_census){route->columns[i],
                                  route->takes_identifiers ? FRL_AS_IDENTIFIERS : FRL_AS_INPUT};
    ferrule_status status = start_encoder(out, data, route->count);
    if (!status) status = frl_census_take(columns, route->count, data);
    for (int64_t i = 0; i < route->count && !status; i++)
        status = (route->takes_identifiers ? fit_identifiers : fit_input)(out, &columns[i], data);
    frl_census_free(columns, route->count);
    frl_release(data->context, columns);
    if (status || out->count) return status;
    frl_error_set("there is no column to learn from beside the target; check the separator");
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

ferrule_status frl_fit_table_inputs(frl_encoder *out, const ferrule_data *data) {
    int64_t width = data->source->table.header.width;
    frl_route route = {"x", false, frl_allocate(data->context, width, sizeof(int64_t))};
    ferrule_status status = route.columns ? frl_routes_find(&route, 1, data) : FERRULE_E_MEMORY;
    if (!status) status = frl_fit_table_route(out, data, &route);
    frl_release(data->context, route.columns);
    return status;
}

static ferrule_status refuse_target(const frl_census *column, const ferrule_data *data,
                                    const char *fault) {
    frl_error_set("the target column '%s' has %s; choose another with the option 'target'",
                  name_of(column, data), fault);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

// Free the census even if this fails.
static ferrule_status survey_target(frl_survey *out, frl_census *column, const ferrule_data *data) {
    *column = (frl_census){frl_table_target(&data->source->table), FRL_AS_TARGET};
    ferrule_status status = frl_census_take(column, 1, data);
    if (!status) status = frl_census_check(column, data);
    if (status) return status;
    bool numeric = column->kind == FRL_NUMBERS;
    int64_t distinct = column->values.has_forgotten ? FRL_MOST_TABLE_CLASSES : column->values.count;
    *out = (frl_survey){.names_classes = !numeric || distinct == 2,
                        .is_whole = !numeric || !column->has_fraction,
                        .classes = distinct};
    if (distinct >= (numeric ? 1 : 2)) return FERRULE_OK;
    return refuse_target(column, data, distinct ? "only one class" : "no values");
}

static ferrule_status check_classes(const frl_census *column, const ferrule_data *data) {
    _Static_assert(FRL_MOST_TABLE_CLASSES == 100000, "the message gives it");
    if (!column->values.has_forgotten) return FERRULE_OK;
    return refuse_target(column, data, "more classes than the limit of 100,000");
}

ferrule_status frl_survey_table(frl_survey *out, const ferrule_data *data) {
    frl_census column;
    ferrule_status status = survey_target(out, &column, data);
    if (!status && out->names_classes) status = check_classes(&column, data);
    int64_t horizon = data->source->stretches.horizon;
    if (!status && horizon > 1 && column.kind == FRL_NUMBERS) out->shape = FERRULE_SHAPE(horizon);
    frl_census_free(&column, 1);
    return status;
}

static ferrule_status number_classes(frl_column *out, const ferrule_context *context,
                                     int64_t units) {
    out->categorical = true;
    out->categories = frl_allocate(context, units, sizeof(frl_cell));
    ferrule_status status = out->categories ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < units && !status; i++) {
        frl_number_text text = frl_real_text((double)i);
        frl_cell cell = frl_cell_parse(text.chars);
        status = frl_column_add_category(out, context, &cell);
    }
    return status;
}

static ferrule_status fit_target(frl_column *target, const frl_census *column,
                                 const ferrule_data *data, bool as_classes, int64_t units) {
    const frl_extent *numbers = &column->of_numbers;
    bool numeric = column->kind == FRL_NUMBERS;
    if (numeric && !as_classes) {
        fit_scale(target, numbers);
        return FERRULE_OK;
    }
    ferrule_status status = check_classes(column, data);
    if (status) return status;
    if (!numeric) frl_census_review(column, data);
    bool are_indices = numeric && !column->has_fraction && numbers->lowest >= 0 &&
                       numbers->highest < (double)units;
    return are_indices ? number_classes(target, data->context, units)
                       : keep_categories(target, &column->values, 1);
}

ferrule_status frl_fit_table_target(frl_encoder *out, const ferrule_data *data, bool as_classes,
                                    int64_t units) {
    frl_census column;
    frl_survey survey;
    ferrule_status status = survey_target(&survey, &column, data);
    if (!status) status = start_encoder(out, data, 1);
    if (!status)
        status = add_column(out, &column, data)
                     ? fit_target(out->columns, &column, data, as_classes, units)
                     : FERRULE_E_MEMORY;
    frl_census_free(&column, 1);
    return status;
}

bool frl_labels_vary(const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    const frl_rows examples = frl_data_rows(data);
    FRL_FOR_ROWS (example, &examples) {
        const frl_stretch *rows = frl_data_stretch(data, example);
        frl_cell label = {FRL_CELL_MISSING};
        for (int64_t row = rows->first; row < rows->first + rows->steps; row++) {
            frl_cell cell = frl_table_cell(table, row, frl_table_target(table));
            if (cell.kind == FRL_CELL_MISSING) continue;
            if (label.kind != FRL_CELL_MISSING && frl_cell_compare(&cell, &label) != 0) return true;
            label = cell;
        }
    }
    return false;
}
