// How a data set was understood, as a report.
#include "data/clues.h"

#include "base/json.h"
#include "base/number.h"

typedef struct {
    int64_t sample;
} inspect_options;

static const frl_field fields[] = {
    {FRL_FIELD(inspect_options, sample), FRL_POSITIVE, FRL_AUTO, "The most examples to look at."},
    {0}};

static json_t *dialect_to_json(const frl_table *table) {
    static const frl_choice separators[] = {{"comma", ','},
                                            {"semicolon", ';'},
                                            {"tab", '\t'},
                                            {"bar", '|'},
                                            {"space", ' '},
                                            {"colon", ':'},
                                            {0}};
    const frl_dialect *dialect = &table->dialect;
    return json_pack("{ss ss sb sb ss? ss? sI sI sI sb}", "separator",
                     frl_choice_name(separators, dialect->separator), "encoding", dialect->encoding,
                     "gzip", dialect->is_gzipped, "header", table->header.names != NULL, "decimal",
                     !dialect->decimal         ? NULL
                     : dialect->decimal == ',' ? "comma"
                                               : "point",
                     "dates", dialect->date_order, "first_line", (json_int_t)dialect->first_line,
                     "comment_lines", (json_int_t)dialect->comment_lines, "blank_lines",
                     (json_int_t)dialect->blank_lines, "total_row", dialect->total_line > 0);
}

static json_t *value_to_json(const frl_value_count *value) {
    return json_pack("{ss% sI}", "name", value->cell.text, value->cell.length, "count",
                     (json_int_t)value->count);
}

static const frl_value_count *commonest(const frl_counter *values) {
    const frl_value_count *best = values->items;
    for (const frl_value_count *at = best; at < values->items + values->count; at++)
        if (at->count > best->count) best = at;
    return best;
}

static const char *role_of(const frl_source *source, const frl_census *column) {
    if (column->use == FRL_AS_TARGET) return "target";
    if (column->column == source->table.weight) return "weight";
    if (source->stretches.has_names && column->column == source->stretches.name_column)
        return "sequence";
    return source->table.roles[column->column] == FRL_ROLE_IGNORED ? "ignored" : "input";
}

static void add_values(json_t **object, const frl_census *column) {
    if (column->kind == FRL_CATEGORIES) {
        frl_json_set(object, "distinct", json_integer(column->values.count));
        if (column->values.has_forgotten) frl_json_set(object, "has_more", json_true());
        if (column->values.count)
            frl_json_set(object, "commonest", value_to_json(commonest(&column->values)));
        return;
    }
    const frl_extent *extent =
        column->kind == FRL_DATES ? frl_census_dates(column) : &column->of_numbers;
    if (extent->running.count == 0) return;
    frl_json_set(object, "min", frl_json_number(extent->lowest));
    frl_json_set(object, "mean", frl_json_number(extent->running.mean));
    frl_json_set(object, "max", frl_json_number(extent->highest));
}

static const char *kind_name(const frl_census *column) {
    if (column->numbers + column->words + column->marks == 0) return "empty";
    if (column->kind == FRL_DATES) return column->of_dates.running.count ? "dates" : "times";
    return column->kind == FRL_NUMBERS ? "numbers" : "categories";
}

static json_t *column_to_json(const frl_census *column, const frl_clues *clues,
                              const ferrule_data *data) {
    int64_t missing = column->missing + (column->kind == FRL_CATEGORIES ? 0 : column->marks);
    json_t *object = json_pack(
        "{ss ss ss sI sb sb}", "name", data->source->table.names[column->column], "role",
        role_of(data->source, column), "kind", kind_name(column), "missing", (json_int_t)missing,
        "identifier", clues->identifies, "gives_target_away", clues->gives_away);
    add_values(&object, column);
    if (!isnan(clues->odd_value)) frl_json_set(&object, "odd_value", json_real(clues->odd_value));
    ferrule_status status = frl_census_check(column, data);
    if (status)
        frl_json_set(&object, "fault",
                     status == FERRULE_E_DATA ? json_string(ferrule_last_error()) : NULL);
    return object;
}

// A few whole numbers may be classes too.
static void add_classes(json_t **report, const frl_census *target) {
    enum { FEW = 20 };
    const frl_counter *values = &target->values;
    if (target->kind == FRL_NUMBERS && values->count != 2 &&
        (target->has_fraction || values->count > FEW))
        return;
    json_t *classes = json_array();
    for (int64_t i = 0; i < values->count; i++)
        frl_json_append(&classes, value_to_json(&values->items[i]));
    frl_json_set(report, "classes", classes);
}

static ferrule_status add_columns(json_t **report, const ferrule_data *rows) {
    const frl_table *table = &rows->source->table;
    const int64_t width = table->header.width, target = frl_table_target(table);
    frl_census *columns = frl_allocate(rows->context, width, sizeof *columns);
    frl_clues *clues = columns ? frl_allocate(rows->context, width, sizeof *clues) : NULL;
    for (int64_t i = 0; clues && i < width; i++)
        columns[i] = (frl_census){i, i == target ? FRL_AS_TARGET : FRL_AS_INPUT};
    ferrule_status status = clues ? frl_census_take(columns, width, rows) : FERRULE_E_MEMORY;
    // What the rows of a series say of their own targets is no fault.
    if (!status)
        status = frl_find_clues(clues, columns, width,
                                rows->source->stretches.count ? NULL : &columns[target], rows);
    json_t *list = json_array();
    for (int64_t i = 0; i < width && !status; i++)
        frl_json_append(&list, column_to_json(&columns[i], &clues[i], rows));
    frl_json_set(report, "columns", list);
    if (!status) add_classes(report, &columns[target]);
    frl_census_free(columns, width);
    frl_release(rows->context, clues);
    frl_release(rows->context, columns);
    return status;
}

static ferrule_status add_table(json_t **report, const ferrule_data *data) {
    const frl_table *table = &data->source->table;
    frl_json_set(report, "rows", json_integer(table->rows));
    frl_json_set(report, "on_disk", json_boolean(table->records.cells.is_on_disk));
    if (table->dialect.separator) frl_json_set(report, "dialect", dialect_to_json(table));
    ferrule_data rows;
    ferrule_status status = frl_data_table_rows(&rows, data);
    if (!status) status = add_columns(report, &rows);
    frl_rows_free(&rows.part, data->context);
    return status;
}

static ferrule_status count_labels(frl_counter *labels, const frl_array *array,
                                   const ferrule_data *data) {
    const frl_rows rows = frl_data_rows(data);
    FRL_FOR_ROWS (row, &rows) {
        const void *value = NULL;
        int64_t staging = 0;
        ferrule_status status = frl_array_example(&value, array, row, &staging);
        if (status) return frl_fail_in_example(status, data, array, row);
        double label = frl_element_get(array->tensor.dtype, value, 0);
        frl_number_text number = frl_real_text(label);
        frl_cell cell = frl_cell_parse(
            array->has_class_names ? frl_names_get(&data->source->class_names, (int64_t)label)
                                   : number.chars);
        status = frl_counter_add(labels, &cell, row, 1);
        if (status) return status;
    }
    return frl_counter_finish(labels, false, NULL);
}

static ferrule_status add_arrays(json_t **report, const ferrule_data *data) {
    const frl_source *source = data->source;
    json_t *list = json_array();
    bool is_on_disk = false;
    for (const frl_array *at = source->arrays; at && at < source->arrays + source->array_count;
         at++) {
        ferrule_shape shape = frl_shape_example(&at->tensor.shape);
        json_t *sizes = json_array();
        for (int axis = 0; axis < shape.rank; axis++)
            frl_json_append(&sizes,
                            at->starts && !axis ? json_null() : json_integer(shape.sizes[axis]));
        frl_json_append(&list, json_pack("{ss ss so}", "name", at->name, "dtype",
                                         frl_dtype_name(at->tensor.dtype), "shape", sizes));
        is_on_disk |= at->store.is_on_disk;
    }
    frl_json_set(report, "on_disk", json_boolean(is_on_disk));
    frl_json_set(report, "arrays", list);
    const frl_array *target = frl_data_usual_array(data, false);
    if (!target || frl_dtype_is_real(target->tensor.dtype) || frl_array_example_size(target) != 1)
        return FERRULE_OK;
    frl_census labels = {.kind = FRL_CATEGORIES,
                         .values = {.text.context = data->context, .most = FRL_MOST_TABLE_CLASSES}};
    ferrule_status status = count_labels(&labels.values, target, data);
    if (!status && !labels.values.has_forgotten) add_classes(report, &labels);
    frl_counter_free(&labels.values);
    return status;
}

ferrule_status ferrule_data_inspect(ferrule_report **out, const ferrule_data *data,
                                    const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !data) return frl_fail_null();
    inspect_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(data->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    if (status) return status;
    const frl_source *source = data->source;
    const frl_rows all = frl_data_rows(data);
    ferrule_data seen = {data->context, data->source};
    status = chosen.sample && chosen.sample < all.count
                 ? frl_rows_deal(&seen.part, NULL, data->context, &all, chosen.sample, 0)
                 : frl_rows_copy(&seen.part, data->context, &all);
    json_t *report = json_pack("{sI sI}", "examples", (json_int_t)all.count, "inspected",
                               (json_int_t)seen.part.count);
    if (source->corpus.kind) {
        frl_json_set(&report, "tokens", json_integer(source->corpus.count));
        frl_json_set(&report, "different_tokens", json_integer(source->corpus.type_count));
    } else if (!status) {
        status = (source->is_table ? add_table : add_arrays)(&report, &seen);
    }
    frl_rows_free(&seen.part, data->context);
    if (!status) return frl_report_new(out, data->context, report);
    json_decref(report);
    return status;
}
