#include "data/feed.h"

#include "data/fit.h"

#include <math.h>

int64_t frl_ports_count_targets(const frl_ports *ports) {
    int64_t count = 0;
    for (int64_t i = ports->input_count; i < ports->count; i++)
        count += ports->items[i].kind != FRL_PORT_FEATURES;
    return count;
}

static ferrule_status connect_array(frl_channel *channel, const ferrule_data *data, bool only) {
    const frl_port *port = channel->port;
    ferrule_status status =
        frl_find_array(&channel->array, data, port->name, port->kind == FRL_PORT_INPUT, only);
    if (status) return status;
    channel->staging = frl_array_staging(data->context, channel->array);
    if (!channel->staging) return FERRULE_E_MEMORY;
    ferrule_shape given = frl_shape_example(&channel->array->tensor.shape);
    if (channel->array->may_end_in_target && given.sizes[0] - 1 == frl_shape_count(&port->shape))
        given.sizes[0]--;
    if (port->kind == FRL_PORT_CLASSES && !frl_shapes_agree(&given, &port->shape)) {
        frl_port indices = *port;
        indices.shape.rank--;
        if (given.rank == port->shape.rank && frl_shape_channels(&given) == 1) given.rank--;
        channel->as_indices = true;
        status = frl_port_accept(&channel->shape, &indices, &given);
        if (status)
            frl_error_set(
                "layer '%s' gives %s, so it needs targets of that shape, or classes of shape "
                "%s, but they have shape %s",
                port->name, frl_shape_text(&port->shape).chars,
                frl_shape_text(&indices.shape).chars, frl_shape_text(&given).chars);
    } else {
        status = frl_port_accept(&channel->shape, port, &given);
    }
    return status ? frl_fail_in_data(frl_fail_in(status, "array '%s'", channel->array->name), data)
                  : status;
}

static ferrule_status connect_table(frl_channel *channel, const ferrule_data *data) {
    const frl_port *port = channel->port;
    const frl_table *table = &data->source->table;
    if (!port->encoder.table_width) {
        frl_error_set(
            "this is a table, but the model has not been trained on one; give it arrays, or "
            "train its description on a table");
        return frl_fail_in_data(FERRULE_E_DATA, data);
    }
    channel->as_indices = port->kind == FRL_PORT_CLASSES;
    channel->shape = channel->as_indices ? (ferrule_shape){0} : port->shape;
    channel->positions = frl_allocate(data->context, port->encoder.count, sizeof(int64_t));
    if (!channel->positions) return FERRULE_E_MEMORY;
    if (port->kind != FRL_PORT_INPUT && table->target >= 0) {
        channel->positions[0] = table->target;
        return FERRULE_OK;
    }
    ferrule_status status = frl_encoder_locate(channel->positions, &port->encoder, &table->header);
    return status ? frl_fail_in_data(status, data) : status;
}

static ferrule_status check_values(const frl_channel *channel, const void *values) {
    const frl_port *port = channel->port;
    ferrule_dtype dtype = channel->array->tensor.dtype;
    int64_t count = frl_shape_count(&channel->shape), classes = frl_shape_channels(&port->shape);
    bool bounded = port->kind == FRL_PORT_CLASSES || port->kind == FRL_PORT_BINARY;
    bool may_be_missing = port->kind == FRL_PORT_INPUT && port->encoder.table_width;
    for (int64_t i = 0; i < count && (bounded || frl_dtype_is_real(dtype)); i++) {
        double value = frl_element_get(dtype, values, i);
        if (!isfinite(value) && !(may_be_missing && isnan(value)))
            return frl_fail(FERRULE_E_DATA, "it holds %s; replace or remove that value",
                            isnan(value) ? "NaN" : "infinity");
        if (channel->as_indices && (value < 0 || value >= (double)classes || value != floor(value)))
            return frl_fail(FERRULE_E_DATA,
                            "%g is not a class of layer '%s', whose %lld are numbered from 0",
                            value, port->name, (long long)classes);
        if (bounded && !channel->as_indices && (value < 0 || value > 1))
            return frl_fail(FERRULE_E_DATA,
                            "the target %g is not between 0 and 1, as the loss of layer '%s' needs",
                            value, port->name);
    }
    return FERRULE_OK;
}

static ferrule_status check_array(const frl_feed *feed, const frl_channel *channel) {
    for (int64_t i = 0; i < feed->count && !channel->array->read; i++) {
        const void *values = NULL;
        ferrule_status status = frl_array_example(&values, channel->array, feed->rows[i], NULL);
        if (!status) status = check_values(channel, values);
        if (status) return frl_fail_in_example(status, feed->data, channel->array, feed->rows[i]);
    }
    return FERRULE_OK;
}

static void drop_rows_without_target(frl_feed *feed, const frl_channel *channel) {
    const frl_table *table = &feed->data->source->table;
    const frl_column *column = channel->port->encoder.columns;
    int64_t kept = 0, first_line = 0;
    for (int64_t i = 0; i < feed->count; i++) {
        frl_cell cell = frl_table_cell(table, feed->rows[i], channel->positions[0]);
        bool missing = cell.kind == FRL_CELL_MISSING ||
                       (cell.kind == FRL_CELL_MARK &&
                        (!column->categorical || frl_column_category(column, &cell) < 0));
        if (!missing) feed->rows[kept++] = feed->rows[i];
        if (missing && !first_line) first_line = table->lines[feed->rows[i]];
    }
    if (kept < feed->count)
        frl_log(feed->data->context, FERRULE_LOG_WARNING,
                "rows left out because they have no '%s': %lld of %lld, the first at line %lld",
                column->name, (long long)(feed->count - kept), (long long)feed->count,
                (long long)first_line);
    feed->count = kept;
}

static ferrule_status check_column(const frl_feed *feed, const frl_channel *channel, int64_t index,
                                   frl_purpose purpose) {
    const frl_table *table = &feed->data->source->table;
    const frl_column *column = &channel->port->encoder.columns[index];
    int64_t position = channel->positions[index], unknown = 0, first_row = 0;
    for (int64_t i = 0; i < feed->count; i++) {
        frl_cell cell = frl_table_cell(table, feed->rows[i], position);
        ferrule_status status = frl_column_check(column, &cell);
        if (status) return frl_fail_in_cell(status, feed->data, feed->rows[i], position);
        if (column->categorical && !column->drops_rare && cell.kind != FRL_CELL_MISSING &&
            frl_column_category(column, &cell) < 0 && unknown++ == 0)
            first_row = feed->rows[i];
    }
    if (!unknown) return FERRULE_OK;
    frl_cell first = frl_table_cell(table, first_row, position);
    frl_port_kind kind = channel->port->kind;
    if (kind == FRL_PORT_BINARY ||
        (kind == FRL_PORT_CLASSES && (purpose == FRL_FOR_TRAINING || unknown == feed->count))) {
        frl_error_set(
            "'%.*s' is not one of the model's %lld classes, such as '%s'; correct the cell, or "
            "train a new model",
            FRL_CELL_ARGUMENTS(first), (long long)column->category_count,
            column->categories[0].text);
        return frl_fail_in_cell(FERRULE_E_DATA, feed->data, first_row, position);
    }
    frl_log(feed->data->context, FERRULE_LOG_WARNING,
            "rows whose '%s' was not seen in training, and which count as %s: %lld, the first "
            "being '%.*s' at line %lld",
            column->name, kind == FRL_PORT_INPUT ? "missing it" : "wrong answers",
            (long long)unknown, FRL_CELL_ARGUMENTS(first), (long long)table->lines[first_row]);
    return FERRULE_OK;
}

static ferrule_status check_channel(const frl_feed *feed, const frl_channel *channel,
                                    frl_purpose purpose) {
    if (channel->array) return check_array(feed, channel);
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < channel->port->encoder.count && !status; i++)
        status = check_column(feed, channel, i, purpose);
    return status;
}

static ferrule_status connect(frl_feed *feed, const frl_ports *ports, frl_purpose purpose) {
    int64_t targets = frl_ports_count_targets(ports);
    if (!targets && purpose != FRL_FOR_PREDICTION)
        return frl_fail(FERRULE_E_USAGE,
                        "the model has no loss; end it with an 'output' or a 'loss' layer");
    for (int64_t i = 0; i < ports->count; i++) {
        bool is_input = i < ports->input_count;
        if (!is_input &&
            (purpose == FRL_FOR_PREDICTION || ports->items[i].kind == FRL_PORT_FEATURES))
            continue;
        frl_channel *channel = &feed->channels[i];
        channel->port = &ports->items[i];
        ferrule_status status = feed->data->source->is_table
                                    ? connect_table(channel, feed->data)
                                    : connect_array(channel, feed->data,
                                                    (is_input ? ports->input_count : targets) == 1);
        if (status) return status;
        if (!is_input && !channel->array) drop_rows_without_target(feed, channel);
    }
    return FERRULE_OK;
}

ferrule_status frl_feed_init(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                             frl_purpose purpose) {
    *feed = (frl_feed){.data = data, .count = ferrule_data_count(data)};
    feed->channels = frl_allocate(data->context, ports->count, sizeof *feed->channels);
    feed->rows = frl_allocate_raw(data->context, feed->count, sizeof *feed->rows);
    if (!feed->channels || !feed->rows) return FERRULE_E_MEMORY;
    feed->channel_count = ports->count;
    for (int64_t i = 0; i < feed->count; i++) feed->rows[i] = frl_data_row(data, i);
    ferrule_status status = connect(feed, ports, purpose);
    if (!status && !feed->count && purpose != FRL_FOR_PREDICTION)
        status =
            frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples with a target"), data);
    for (int64_t i = 0; i < ports->count && !status; i++)
        if (feed->channels[i].port) status = check_channel(feed, &feed->channels[i], purpose);
    return status;
}

void frl_feed_free(frl_feed *feed) {
    if (!feed->data) return;
    const ferrule_context *context = feed->data->context;
    for (int64_t i = 0; i < feed->channel_count; i++) {
        frl_release(context, feed->channels[i].staging);
        frl_release(context, feed->channels[i].positions);
    }
    frl_release(context, feed->channels);
    frl_release(context, feed->rows);
    *feed = (frl_feed){0};
}

static void fill_from_table(const frl_table *table, const frl_channel *channel,
                            const frl_tensor *to, int64_t index, int64_t row) {
    const frl_port *port = channel->port;
    for (int64_t i = 0; i < port->encoder.count; i++) {
        const frl_column *column = &port->encoder.columns[i];
        frl_cell cell = frl_table_cell(table, row, channel->positions[i]);
        if (port->kind != FRL_PORT_INPUT && column->categorical) {
            frl_set(to, index, (double)frl_column_category(column, &cell));
        } else {
            index = frl_column_encode(column, &cell, to, index);
        }
    }
}

ferrule_status frl_feed_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                             const int64_t *rows, int64_t count) {
    const frl_channel *channel = &feed->channels[port];
    const frl_array *array = channel->array;
    int64_t size = frl_shape_count(&channel->shape);
    for (int64_t i = 0; i < count; i++) {
        if (!array) {
            fill_from_table(&feed->data->source->table, channel, to, i * size, rows[i]);
            continue;
        }
        const void *values = NULL;
        ferrule_status status = frl_array_example(&values, array, rows[i], channel->staging);
        // Classes are checked again, since the caller may have changed them, and they become
        // indices.
        if (!status && (array->read || channel->as_indices)) status = check_values(channel, values);
        if (status) return frl_fail_in_example(status, feed->data, array, rows[i]);
        frl_port_encode(channel->port, to, i * size, array->tensor.dtype, values, size);
    }
    return FERRULE_OK;
}
