#include "data/encoder_json.h"

#include "data/date.h"

#include <string.h>

static json_t *column_to_json(const frl_column *column) {
    json_t *object = column->name ? json_pack("{ss sI}", "name", column->name, "position",
                                              (json_int_t)column->position)
                                  : json_object();
    if (!column->categorical) {
        frl_json_set(&object, "mean", json_real(column->mean));
        frl_json_set(&object, "deviation", json_real(column->deviation));
        json_t *parts = column->date_parts ? json_array() : NULL;
        for (int i = 0; i < FRL_DATE_PARTS; i++)
            if (column->date_parts & 1U << i)
                frl_json_append(&parts, json_string(frl_date_part_names[i]));
        if (column->date_parts) frl_json_set(&object, "dates", parts);
        return object;
    }
    json_t *categories = json_array();
    for (int64_t i = 0; i < column->category_count; i++)
        frl_json_append(&categories, json_string(column->categories[i].text));
    frl_json_set(&object, "categories", categories);
    frl_json_set(&object, "drops_rare", json_boolean(column->drops_rare));
    if (!column->rows) return object;
    json_t *rows = json_array();
    for (int64_t i = 0; i < column->category_count; i++)
        frl_json_append(&rows, json_integer(column->rows[i]));
    frl_json_set(&object, "rows", rows);
    return object;
}

json_t *frl_encoder_to_json(const frl_encoder *encoder) {
    json_t *columns = json_array();
    for (int64_t i = 0; i < encoder->count; i++)
        frl_json_append(&columns, column_to_json(&encoder->columns[i]));
    json_t *object = json_pack("{sI sI sb so}", "table_width", (json_int_t)encoder->table_width,
                               "target_position", (json_int_t)encoder->target_position, "named",
                               encoder->named, "columns", columns);
    if (encoder->by_steps) frl_json_set(&object, "by_steps", json_true());
    if (encoder->hiding > 0) frl_json_set(&object, "hiding", json_real(encoder->hiding));
    const frl_vocabulary *vocabulary = &encoder->vocabulary;
    if (!vocabulary->kind) return object;
    json_t *tokens = json_array();
    for (int64_t i = 1; i < vocabulary->count; i++)
        frl_json_append(&tokens, json_string(vocabulary->tokens[i]));
    frl_json_set(&object, frl_choice_name(frl_token_kinds, (int)vocabulary->kind), tokens);
    return object;
}

static ferrule_status refuse(void) {
    return frl_fail(FERRULE_E_FORMAT, "its preprocessing does not fit its network");
}

static ferrule_status read_categories(frl_column *column, const ferrule_context *context,
                                      json_t *list) {
    column->categorical = true;
    column->categories = frl_allocate(context, (int64_t)json_array_size(list), sizeof(frl_cell));
    if (!column->categories) return FERRULE_E_MEMORY;
    ferrule_status status = json_array_size(list) ? FERRULE_OK : refuse();
    for (size_t i = 0; i < json_array_size(list) && !status; i++) {
        const char *text = json_string_value(json_array_get(list, i));
        frl_cell cell = frl_cell_parse(text);
        bool in_order = i == 0 || frl_cell_compare(&column->categories[i - 1], &cell) < 0;
        status = text && in_order ? frl_column_add_category(column, context, &cell) : refuse();
    }
    return status;
}

static ferrule_status read_rows(frl_column *column, const ferrule_context *context, json_t *list) {
    if (!list) return FERRULE_OK;
    column->rows = frl_allocate(context, column->category_count, sizeof *column->rows);
    if (!column->rows) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < column->category_count; i++) {
        column->rows[i] = json_integer_value(json_array_get(list, (size_t)i));
        if (column->rows[i] < 1) return refuse();
    }
    return FERRULE_OK;
}

static bool read_date_parts(frl_column *column, json_t *list) {
    size_t known = 0;
    for (int part = 0; part < FRL_DATE_PARTS; part++) {
        const char *name = json_string_value(json_array_get(list, known));
        if (!name || strcmp(name, frl_date_part_names[part]) != 0) continue;
        column->date_parts |= 1U << part;
        known++;
    }
    return !list || (known > 0 && known == json_array_size(list));
}

static ferrule_status read_column(frl_column *column, const ferrule_context *context,
                                  json_t *object, int64_t table_width) {
    const char *name = NULL;
    json_int_t position = 0;
    json_t *categories = NULL;
    int drops_rare = 0;
    ferrule_status status =
        frl_json_unpack(object, "{s?s s?I s?F s?F s?o s?b}", "name", &name, "position", &position,
                        "mean", &column->mean, "deviation", &column->deviation, "categories",
                        &categories, "drops_rare", &drops_rare);
    if (status == FERRULE_E_MEMORY) return status;
    if (status ||
        (table_width ? !name || position < 0 || position >= table_width : categories != NULL))
        return refuse();
    column->position = position;
    column->drops_rare = drops_rare;
    if (name) column->name = frl_copy_string(context, name);
    if (name && !column->name) return FERRULE_E_MEMORY;
    if (!read_date_parts(column, json_object_get(object, "dates")) ||
        (column->date_parts && (categories || !table_width)))
        return refuse();
    if (!categories) return column->deviation > 0 ? FERRULE_OK : refuse();
    status = read_categories(column, context, categories);
    return status ? status : read_rows(column, context, json_object_get(object, "rows"));
}

static ferrule_status read_vocabulary(frl_vocabulary *out, const ferrule_context *context,
                                      json_t *object) {
    frl_tokens kind = json_object_get(object, "words") ? FRL_WORDS : FRL_CHARACTERS;
    json_t *list = json_object_get(object, frl_choice_name(frl_token_kinds, (int)kind));
    if (!list) return FERRULE_OK;
    ferrule_status status =
        frl_vocabulary_init(out, context, kind, (int64_t)json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list) && !status; i++) {
        const char *text = json_string_value(json_array_get(list, i));
        status = text && (i == 0 || strcmp(out->tokens[i], text) < 0)
                     ? frl_vocabulary_add(out, context, (frl_token){text, strlen(text)})
                     : refuse();
    }
    return status;
}

// Either all of its columns are identifiers, each with room in the layers that read it, or none is.
static bool fits_identifiers(const frl_port *port) {
    const frl_encoder *encoder = &port->encoder;
    for (int64_t i = 0; i < encoder->count; i++) {
        const frl_column *column = &encoder->columns[i];
        if (column->rows ? column->category_count >= frl_port_index_limit(port, i)
                         : port->index_limit > 0)
            return false;
    }
    return port->index_limit || encoder->hiding == 0;
}

static bool fits_port(const frl_port *port) {
    const frl_encoder *encoder = &port->encoder;
    bool has_classes = frl_port_has_classes(port), is_input = port->kind == FRL_PORT_INPUT;
    ferrule_shape shape = frl_port_as_fed(port).shape;
    int64_t width = frl_encoder_width(encoder), channels = frl_shape_channels(&shape);
    int64_t size = encoder->by_steps ? channels : frl_shape_count(&shape);
    if (!fits_identifiers(port)) return false;
    if (encoder->vocabulary.kind)
        return !width && !encoder->table_width &&
               frl_port_takes_tokens(port, encoder->vocabulary.count);
    if (port->index_limit && encoder->by_steps) return false;
    if (!encoder->table_width) return !width || (!has_classes && width == channels);
    if (is_input) return width == size && (!encoder->by_steps || port->shape.rank == 2);
    if (encoder->count != 1 || encoder->columns[0].categorical != has_classes ||
        encoder->columns[0].date_parts)
        return false;
    return port->kind == FRL_PORT_CLASSES
               ? (encoder->by_steps || port->shape.rank == 1) && width <= size
               : (encoder->by_steps || size == 1) && width == (has_classes ? 2 : 1);
}

ferrule_status frl_encoder_from_json(frl_port *port, const ferrule_context *context,
                                     json_t *object) {
    frl_encoder *encoder = &port->encoder;
    json_int_t width = 0, target = 0;
    json_t *columns = NULL;
    int named = 0;
    ferrule_status status =
        frl_json_unpack(object, "{sI sI sb so}", "table_width", &width, "target_position", &target,
                        "named", &named, "columns", &columns);
    if (status == FERRULE_E_MEMORY) return status;
    if (status || target < 0 || width < 0 || (width && target >= width)) return refuse();
    *encoder = (frl_encoder){.table_width = width, .target_position = target, .named = named};
    encoder->by_steps = json_is_true(json_object_get(object, "by_steps"));
    encoder->hiding = json_number_value(json_object_get(object, "hiding"));
    encoder->columns = frl_allocate(context, (int64_t)json_array_size(columns), sizeof(frl_column));
    if (!encoder->columns) return FERRULE_E_MEMORY;
    encoder->count = (int64_t)json_array_size(columns);
    for (int64_t i = 0; i < encoder->count; i++) {
        status =
            read_column(&encoder->columns[i], context, json_array_get(columns, (size_t)i), width);
        if (status) return status;
    }
    status = read_vocabulary(&encoder->vocabulary, context, object);
    return status || fits_port(port) ? status : refuse();
}
