#include "data/data.h"

#include "base/number.h"
#include "tensor/view.h"

#include <string.h>

ferrule_status frl_data_new(ferrule_data **out, const ferrule_context *context, const char *origin,
                            const frl_header *header, const frl_table_options *options) {
    ferrule_data *data = frl_allocate(context, 1, sizeof *data);
    if (!data) return FERRULE_E_MEMORY;
    data->context = context;
    frl_source *source = data->source = frl_allocate(context, 1, sizeof *source);
    if (source) atomic_init(&source->references, 1);
    if (source) source->options.context = context;
    if (source) source->example_names = source->class_names = (frl_names){.text.context = context};
    if (source && origin) source->origin = frl_copy_string(context, origin);
    ferrule_status status = !source || (origin && !source->origin) ? FERRULE_E_MEMORY : FERRULE_OK;
    if (!status && header) {
        source->is_table = true;
        status = frl_table_init(&source->table, context, header, options);
        if (status == FERRULE_E_DATA) status = frl_fail_in_data(status, data);
    }
    if (status) {
        ferrule_data_free(data);
        return status;
    }
    *out = data;
    return FERRULE_OK;
}

void ferrule_data_free(ferrule_data *data) {
    if (!data) return;
    frl_source *source = data->source;
    if (source && atomic_fetch_sub(&source->references, 1) == 1) {
        for (int64_t i = 0; i < source->array_count; i++)
            frl_array_free(&source->arrays[i], data->context);
        if (source->is_table) frl_table_free(&source->table);
        frl_corpus_free(&source->corpus);
        frl_text_free(&source->options);
        frl_names_free(&source->example_names);
        frl_names_free(&source->class_names);
        frl_release(data->context, source->stretches.items);
        frl_release(data->context, source->arrays);
        frl_release(data->context, source->origin);
        frl_release(data->context, source);
    }
    frl_rows_free(&data->part, data->context);
    frl_release(data->context, data);
}

ferrule_status ferrule_data_new(ferrule_data **out, ferrule_context *context) {
    if (!out) return frl_fail_null();
    *out = NULL;
    return frl_data_new(out, context, NULL, NULL, NULL);
}

ferrule_status ferrule_data_new_table(ferrule_data **out, ferrule_context *context,
                                      const char *const *names, size_t count, const char *options,
                                      ...) {
    if (!out) return frl_fail_null();
    *out = NULL;
    if (count < 1 || count > FRL_MOST_COLUMNS)
        return frl_fail(FERRULE_E_USAGE, "a table cannot have %zu columns; the limit is %d", count,
                        FRL_MOST_COLUMNS);
    frl_table_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(context, &(frl_settings){frl_table_fields, &chosen},
                                               1, options, arguments);
    va_end(arguments);
    ferrule_data *data = NULL;
    if (!status)
        status = frl_data_new(&data, context, NULL, &(frl_header){names, (int64_t)count}, &chosen);
    if (status) return status;
    if (chosen.missing[0]) frl_option_append(&data->source->options, "missing", chosen.missing);
    status = data->source->options.status;
    if (status) ferrule_data_free(data);
    *out = status ? NULL : data;
    return status;
}

int64_t ferrule_data_count(const ferrule_data *data) {
    if (!data) return 0;
    const frl_source *source = data->source;
    if (data->part.bits) return data->part.count;
    if (source->stretches.count) return source->stretches.count;
    if (source->is_table) return source->table.rows;
    return source->array_count ? source->arrays[0].tensor.shape.sizes[0] : 0;
}

int64_t frl_data_example_bytes(const ferrule_data *data) {
    const frl_source *source = data->source;
    if (!source->origin || source->stretches.count) return 0;
    if (source->is_table)
        return source->table.records.cells.size_bytes / frl_max(source->table.rows, 1);
    int64_t size_bytes = 0;
    for (const frl_array *at = source->arrays; at < source->arrays + source->array_count; at++)
        size_bytes += frl_array_example_size(at) * (int64_t)frl_dtype_size(at->tensor.dtype);
    return size_bytes;
}

static ferrule_status check_can_grow(const ferrule_data *data, bool as_table) {
    if (data->source->stretches.count)
        return frl_fail(FERRULE_E_USAGE, "a data set cannot grow once it is cut into sequences");
    if (data->source->is_table != as_table)
        return frl_fail(FERRULE_E_USAGE, "a data set holds arrays or records, not both");
    if (data->part.bits || atomic_load(&data->source->references) > 1)
        return frl_fail(FERRULE_E_USAGE, "a data set cannot grow once it is split");
    return FERRULE_OK;
}

ferrule_status ferrule_data_add_record(ferrule_data *data, const char *const *cells) {
    if (!data || !cells) return frl_fail_null();
    frl_table *table = &data->source->table;
    ferrule_status status = check_can_grow(data, true);
    return status ? status : frl_table_append(table, cells, table->rows + 1);
}

const frl_array *frl_data_array(const ferrule_data *data, const char *name) {
    for (int64_t i = 0; i < data->source->array_count; i++)
        if (strcmp(data->source->arrays[i].name, name) == 0) return &data->source->arrays[i];
    return NULL;
}

// The last of each is what numpy.savez calls an array that was given no name.
static const char *const usual_names[2][7] = {
    {"y", "Y", "labels", "targets", "target", "arr_1"},
    {"x", "X", "images", "features", "data", "arr_0"},
};

bool frl_is_usual_name(const char *name, bool is_input) {
    for (const char *const *usual = usual_names[is_input]; *usual; usual++)
        if (strcmp(*usual, name) == 0) return true;
    return false;
}

const frl_array *frl_data_usual_array(const ferrule_data *data, bool is_input) {
    const frl_array *array = NULL;
    for (const char *const *usual = usual_names[is_input]; *usual && !array; usual++)
        array = frl_data_array(data, *usual);
    return array;
}

static ferrule_status check_array(const ferrule_data *data, const frl_array *array) {
    const ferrule_shape *shape = &array->tensor.shape;
    ferrule_status status = check_can_grow(data, false);
    if (!status) status = frl_shape_check(shape, false);
    if (status) return status;
    if (!frl_dtype_is_valid(array->tensor.dtype))
        return frl_fail(FERRULE_E_USAGE, "%d is not an element type", (int)array->tensor.dtype);
    if (shape->rank == 0)
        return frl_fail(FERRULE_E_SHAPE, "it needs a first axis that counts examples");
    if (frl_data_array(data, array->name)) return frl_fail(FERRULE_E_USAGE, "that name is taken");
    if (data->source->array_count && shape->sizes[0] != ferrule_data_count(data))
        return frl_fail(FERRULE_E_SHAPE,
                        "it has %lld examples, but '%s' has %lld; give each the same number",
                        (long long)shape->sizes[0], data->source->arrays[0].name,
                        (long long)ferrule_data_count(data));
    return FERRULE_OK;
}

ferrule_status frl_data_add(ferrule_data *data, const frl_array *array) {
    frl_source *source = data->source;
    ferrule_status status = check_array(data, array);
    if (!status)
        status = frl_reserve(data->context, &source->arrays, &source->array_capacity,
                             source->array_count + 1, sizeof *array);
    if (status) {
        frl_array lost = *array;
        frl_array_free(&lost, data->context);
        return frl_fail_in_data(frl_fail_in(status, "array '%s'", array->name), data);
    }
    source->arrays[source->array_count++] = *array;
    return FERRULE_OK;
}

static ferrule_status add_named(ferrule_data *data, const char *name, frl_array array) {
    if (frl_format(array.name, sizeof array.name, "%s", name) < sizeof array.name)
        return frl_data_add(data, &array);
    frl_array_free(&array, data->context);
    return frl_fail(FERRULE_E_USAGE, "an array's name must be under %d bytes", FRL_NAME_SIZE);
}

ferrule_status ferrule_data_add_array(ferrule_data *data, const char *name, ferrule_dtype dtype,
                                      ferrule_shape shape, const void *values) {
    if (!data || !name || !values) return frl_fail_null();
    return add_named(data, name, (frl_array){.tensor = {dtype, shape, (void *)values}});
}

ferrule_status ferrule_data_add_callback(ferrule_data *data, const char *name, ferrule_dtype dtype,
                                         ferrule_shape shape, ferrule_example_function *read,
                                         void *user) {
    if (!data || !name || !read) return frl_fail_null();
    return add_named(data, name,
                     (frl_array){.tensor = {dtype, shape, NULL}, .read = read, .user = user});
}

ferrule_status ferrule_data_add_tensor(ferrule_data *data, const char *name,
                                       ferrule_tensor tensor) {
    if (!data || !name) return frl_fail_null();
    ferrule_status status = frl_view_check(&tensor, __func__);
    if (status) return status;
    void *values = frl_allocate_raw(data->context, frl_view_bytes(&tensor), 1);
    if (!values) return FERRULE_E_MEMORY;
    frl_view_gather(values, &tensor);
    return add_named(data, name,
                     (frl_array){.tensor = {tensor.dtype, tensor.shape, values}, .owned = true});
}

ferrule_status ferrule_data_add_sequences(ferrule_data *data, const char *name, ferrule_dtype dtype,
                                          ferrule_shape shape, const void *frames,
                                          const int64_t *starts, size_t count) {
    if (!data || !name || !frames || !starts) return frl_fail_null();
    if (count > FRL_LARGEST_SIZE)
        return frl_fail(FERRULE_E_USAGE, "a data set cannot have %zu sequences", count);
    frl_array array = {.tensor = {dtype, shape, (void *)frames}};
    frl_tensor offsets = {FERRULE_INT64, FERRULE_SHAPE((int64_t)count + 1), (void *)starts};
    ferrule_status status = frl_array_pack(&array, data->context, &offsets);
    return status ? frl_fail_in(status, "array '%s'", name) : add_named(data, name, array);
}

ferrule_status frl_fail_in_data(ferrule_status status, const ferrule_data *data) {
    return data->source->origin ? frl_fail_in(status, "%s", data->source->origin) : status;
}

ferrule_status frl_fail_in_cell(ferrule_status status, const ferrule_data *data, int64_t line,
                                int64_t column) {
    const frl_table *table = &data->source->table;
    char name[FRL_NAME_SIZE] = "";
    if (table->header.names) frl_format(name, sizeof name, " ('%.100s')", table->names[column]);
    frl_error_prefix("%s %lld, column %lld%s", data->source->origin ? "line" : "row",
                     (long long)line, (long long)column + 1, name);
    return frl_fail_in_data(status, data);
}

ferrule_status frl_fail_in_example(ferrule_status status, const ferrule_data *data,
                                   const frl_array *array, int64_t row) {
    return frl_fail_in_data(
        frl_fail_in(status, "array '%s', index %lld", array->name, (long long)row), data);
}
