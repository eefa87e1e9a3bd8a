// Feeding from a table, through the fitted encoders.
#include "data/feeder.h"

ferrule_status frl_table_connect(const frl_feed *feed, frl_channel *channel) {
    const ferrule_data *data = feed->data;
    const frl_port *port = channel->port;
    const frl_table *table = &data->source->table;
    if (!port->encoder.table_width) {
        frl_error_set(
            "this is a table, but the model has not been trained on one; give it arrays, or "
            "train its description on a table");
        return frl_fail_in_data(FERRULE_E_DATA, data);
    }
    if (port->encoder.by_steps != (data->source->stretches.count > 0)) {
        frl_error_set("%s", port->encoder.by_steps
                                ? "the model takes sequences, but each row here is an example; set "
                                  "the option 'sequence' or 'window'"
                                : "these are sequences, but the model takes single rows; train its "
                                  "description on sequences");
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

bool frl_table_has_target(const frl_feed *feed, const frl_channel *channel, int64_t row) {
    const frl_column *column = channel->port->encoder.columns;
    frl_cell cell = frl_table_cell(&feed->data->source->table, row, channel->positions[0]);
    if (cell.kind == FRL_CELL_MARK)
        return column->categorical && frl_column_category(column, &cell) >= 0;
    return cell.kind != FRL_CELL_MISSING;
}

static void drop_rows_without_target(frl_feed *feed, const frl_channel *channel) {
    const frl_table *table = &feed->data->source->table;
    const frl_column *column = channel->port->encoder.columns;
    int64_t kept = 0, first_line = 0;
    for (int64_t i = 0; i < feed->count; i++) {
        bool missing = !frl_table_has_target(feed, channel, feed->rows[i]);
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
                                   const int64_t *rows, int64_t count) {
    const frl_table *table = &feed->data->source->table;
    const frl_column *column = &channel->port->encoder.columns[index];
    int64_t position = channel->positions[index], unknown = 0, first_row = 0;
    for (int64_t i = 0; i < count; i++) {
        frl_cell cell = frl_table_cell(table, rows[i], position);
        ferrule_status status = frl_column_check(column, &cell);
        if (status) return frl_fail_in_cell(status, feed->data, rows[i], position);
        if (column->categorical && !column->drops_rare && cell.kind != FRL_CELL_MISSING &&
            frl_column_category(column, &cell) < 0 && unknown++ == 0)
            first_row = rows[i];
    }
    if (!unknown) return FERRULE_OK;
    frl_cell first = frl_table_cell(table, first_row, position);
    frl_port_kind kind = channel->port->kind;
    if (kind == FRL_PORT_BINARY ||
        (kind == FRL_PORT_CLASSES && (feed->purpose == FRL_FOR_TRAINING || unknown == count))) {
        frl_error_set(
            "'%.*s' is not one of the model's %lld classes, such as '%s'; correct the cell, or "
            "train a new model",
            FRL_CELL_ARGUMENTS(first), (long long)column->category_count,
            column->categories[0].text);
        return frl_fail_in_cell(FERRULE_E_DATA, feed->data, first_row, position);
    }
    frl_log(feed->data->context, column->rows ? FERRULE_LOG_NOTE : FERRULE_LOG_WARNING,
            "rows whose '%s' was not seen in training, and which %s: %lld, the first "
            "being '%.*s' at line %lld",
            column->name,
            column->rows             ? "get the fallback"
            : kind == FRL_PORT_INPUT ? "count as missing it"
                                     : "count as wrong answers",
            (long long)unknown, FRL_CELL_ARGUMENTS(first), (long long)table->lines[first_row]);
    return FERRULE_OK;
}

// Several inputs may take one column of identifiers, of which one note is enough.
static bool is_checked_already(const frl_feed *feed, const frl_channel *channel, int64_t index) {
    if (!channel->port->index_limit) return false;
    for (const frl_channel *earlier = feed->channels; earlier < channel; earlier++)
        for (int64_t i = 0; earlier->port->index_limit && i < earlier->port->encoder.count; i++)
            if (earlier->positions[i] == channel->positions[index]) return true;
    return false;
}

ferrule_status frl_table_check_rows(const frl_feed *feed, const frl_channel *channel,
                                    const int64_t *rows, int64_t count) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < channel->port->encoder.count && !status; i++)
        if (!is_checked_already(feed, channel, i))
            status = check_column(feed, channel, i, rows, count);
    return status;
}

void frl_table_write_row(const frl_feed *feed, const frl_channel *channel, int64_t row,
                         const frl_tensor *to, int64_t index) {
    const frl_table *table = &feed->data->source->table;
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

static ferrule_status connect(frl_feed *feed, frl_channel *channel) {
    ferrule_status status = frl_table_connect(feed, channel);
    if (!status && channel->port->kind != FRL_PORT_INPUT) drop_rows_without_target(feed, channel);
    return status;
}

static ferrule_status check(frl_feed *feed, frl_channel *channel) {
    return frl_table_check_rows(feed, channel, feed->rows, feed->count);
}

static ferrule_status fill(const frl_feed *feed, frl_channel *channel, int64_t row,
                           const frl_place *place) {
    frl_table_write_row(feed, channel, row, place->values,
                        place->slot * frl_shape_count(&channel->shape));
    return FERRULE_OK;
}

const frl_feeder frl_table_feeder = {connect, check, NULL, fill};
