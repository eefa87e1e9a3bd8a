#include "data/fit.h"

#include "base/number.h"
#include "data/census.h"
#include "data/running.h"

#include <math.h>

// One-hot inputs grow with their categories, so a column keeps its commonest ones. Past a few, one
// seen only once is likelier a name or an identifier than something to learn from.
enum { MOST_CATEGORIES = 256, FEW_CATEGORIES = 32 };

// Leaves the deviation 0 if there are no numbers.
static ferrule_status fit_numbers(frl_column *out, const frl_census *column) {
    frl_running running = {0};
    for (int64_t i = 0; i < ferrule_data_count(column->data); i++) {
        int64_t row = frl_data_row(column->data, i);
        frl_cell cell = frl_census_cell(column, row);
        if (cell.kind == FRL_CELL_NUMBER && !frl_running_add(&running, cell.number)) {
            frl_error_set("'%.*s' is too large to scale; correct the cell",
                          FRL_CELL_ARGUMENTS(cell));
            return frl_fail_in_cell(FERRULE_E_DATA, column->data, row, column->column);
        }
    }
    out->mean = running.mean;
    out->deviation = running.count ? frl_running_deviation(&running) : 0;
    return FERRULE_OK;
}

static int64_t count_at_least(const frl_census *column, int64_t least) {
    int64_t count = 0;
    for (int64_t i = 0; i < column->distinct; i++) count += column->counts[i] >= least;
    return count;
}

// Keeps the tallied categories that were seen at least `least` times.
static ferrule_status keep_categories(frl_column *out, const frl_census *column, int64_t least) {
    const ferrule_context *context = column->data->context;
    int64_t count = count_at_least(column, least);
    out->categorical = true;
    out->drops_rare = count < column->distinct;
    out->categories = frl_allocate(context, count, sizeof(frl_cell));
    ferrule_status status = out->categories ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < column->distinct && !status; i++) {
        frl_cell cell = frl_census_cell(column, column->rows[i]);
        if (column->counts[i] >= least) status = frl_column_add_category(out, context, &cell);
    }
    return status;
}

static ferrule_status start_encoder(frl_encoder *out, const frl_census *target, int64_t room) {
    const frl_header *header = &target->table->header;
    *out = (frl_encoder){.table_width = header->width,
                         .target_position = target->column,
                         .named = header->names != NULL,
                         .by_steps = target->data->source->stretches.count > 0};
    out->columns = frl_allocate(target->data->context, room, sizeof(frl_column));
    return out->columns ? FERRULE_OK : FERRULE_E_MEMORY;
}

static frl_column *add_column(frl_encoder *encoder, const frl_census *column) {
    frl_column *added = &encoder->columns[encoder->count++];
    added->position = column->column;
    added->name = frl_copy_string(column->data->context, column->table->names[column->column]);
    return added->name ? added : NULL;
}

static ferrule_status fit_input(frl_encoder *encoder, frl_census *column) {
    const char *name = column->table->names[column->column];
    bool numeric = false;
    frl_column numbers = {0};
    ferrule_status status = frl_census_holds_numbers(&numeric, column);
    if (!status && numeric) status = fit_numbers(&numbers, column);
    if (status) return status;
    int64_t least = 1;
    if (!numeric) {
        frl_census_tally(column, false);
        frl_census_review(column);
        if (column->distinct > FEW_CATEGORIES) least = 2;
        while (count_at_least(column, least) > MOST_CATEGORIES) least += 1 + least / 8;
    }
    if (numeric ? numbers.deviation == 0 : count_at_least(column, least) == 0) {
        frl_log(column->data->context, FERRULE_LOG_WARNING, "column '%s' is left out: %s", name,
                numeric || !column->distinct ? "it is empty"
                                             : "it has too many different values to learn from");
        return FERRULE_OK;
    }
    frl_column *added = add_column(encoder, column);
    if (!added) return FERRULE_E_MEMORY;
    added->mean = numbers.mean;
    added->deviation = numbers.deviation;
    if (!numeric) status = keep_categories(added, column, least);
    if (!status && added->drops_rare)
        frl_log(column->data->context, FERRULE_LOG_NOTE,
                "column '%s' has %lld categories, of which the %lld commonest are used", name,
                (long long)column->distinct, (long long)added->category_count);
    return status;
}

static ferrule_status fit_identifiers(frl_encoder *encoder, frl_census *column) {
    frl_census_tally(column, false);
    frl_column *added = add_column(encoder, column);
    if (added) added->rows = frl_allocate(column->data->context, column->distinct, sizeof(int64_t));
    if (!added || !added->rows) return FERRULE_E_MEMORY;
    memcpy(added->rows, column->counts, (size_t)column->distinct * sizeof(int64_t));
    encoder->hiding = column->table->hiding;
    if (column->distinct) return keep_categories(added, column, 1);
    frl_error_set("column '%s' has no identifiers; fill it, or leave it out", added->name);
    return frl_fail_in_data(FERRULE_E_DATA, column->data);
}

ferrule_status frl_fit_table_route(frl_encoder *out, const ferrule_data *data,
                                   const frl_route *route) {
    frl_census column;
    ferrule_status status = frl_census_init(&column, data);
    if (!status) status = start_encoder(out, &column, route->count);
    for (int64_t i = 0; i < route->count && !status; i++) {
        column.column = route->columns[i];
        status = (route->takes_identifiers ? fit_identifiers : fit_input)(out, &column);
    }
    frl_release(data->context, column.rows);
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

static ferrule_status survey_column(frl_survey *out, bool *numeric, frl_census *column) {
    ferrule_status status = frl_census_holds_numbers(numeric, column);
    if (status) return status;
    frl_census_tally(column, *numeric);
    *out = (frl_survey){.names_classes = !*numeric || column->distinct == 2,
                        .is_whole = true,
                        .classes = column->distinct};
    for (int64_t i = 0; i < column->distinct && *numeric; i++) {
        double number = frl_census_cell(column, column->rows[i]).number;
        out->is_whole &= number == floor(number);
    }
    if (column->distinct >= (*numeric ? 1 : 2)) return FERRULE_OK;
    frl_error_set("the target column '%s' has %s; choose another with the option 'target'",
                  column->table->names[column->column],
                  column->distinct ? "only one class" : "no values");
    return frl_fail_in_data(FERRULE_E_DATA, column->data);
}

ferrule_status frl_survey_table(frl_survey *out, const ferrule_data *data) {
    frl_census column;
    bool numeric = false;
    ferrule_status status = frl_census_init(&column, data);
    if (!status) status = survey_column(out, &numeric, &column);
    int64_t horizon = data->source->stretches.horizon;
    if (!status && horizon > 1 && numeric) out->shape = FERRULE_SHAPE(horizon);
    frl_release(data->context, column.rows);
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

static ferrule_status fit_target(frl_encoder *out, frl_census *column, bool as_classes,
                                 int64_t units) {
    frl_survey survey;
    bool numeric = false;
    ferrule_status status = survey_column(&survey, &numeric, column);
    if (!status) status = start_encoder(out, column, 1);
    if (status) return status;
    frl_column *target = add_column(out, column);
    if (!target) return FERRULE_E_MEMORY;
    if (numeric && !as_classes) return fit_numbers(target, column);
    if (!numeric) frl_census_review(column);
    bool are_indices =
        numeric && survey.is_whole && frl_census_cell(column, column->rows[0]).number >= 0 &&
        frl_census_cell(column, column->rows[column->distinct - 1]).number < (double)units;
    return are_indices ? number_classes(target, column->data->context, units)
                       : keep_categories(target, column, 1);
}

ferrule_status frl_fit_table_target(frl_encoder *out, const ferrule_data *data, bool as_classes,
                                    int64_t units) {
    frl_census column;
    ferrule_status status = frl_census_init(&column, data);
    if (!status) status = fit_target(out, &column, as_classes, units);
    frl_release(data->context, column.rows);
    return status;
}

ferrule_status frl_survey_labels(bool *vary, const ferrule_data *data) {
    frl_census column;
    ferrule_status status = frl_census_init(&column, data);
    *vary = false;
    for (int64_t i = 0; i < ferrule_data_count(data) && !status && !*vary; i++) {
        const frl_stretch *rows = frl_data_stretch(data, frl_data_row(data, i));
        frl_cell label = {FRL_CELL_MISSING};
        for (int64_t row = rows->first; row < rows->first + rows->steps; row++) {
            frl_cell cell = frl_census_cell(&column, row);
            if (cell.kind == FRL_CELL_MISSING) continue;
            *vary |= label.kind != FRL_CELL_MISSING && frl_cell_compare(&cell, &label) != 0;
            label = cell;
        }
    }
    frl_release(data->context, column.rows);
    return status;
}
