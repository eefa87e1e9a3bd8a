// Feeding from a table, through the fitted encoders.
#include "data/feeder.h"

#include "data/unseen.h"

frl_cell frl_feed_cell(const frl_feed *feed, int64_t row, int64_t column) {
    return frl_table_read(&feed->data->source->table, &feed->hand->cursor, row, column);
}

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
    frl_cell cell = frl_feed_cell(feed, row, channel->positions[0]);
    if (cell.kind == FRL_CELL_MARK)
        return column->categorical && frl_column_category(column, &cell) >= 0;
    return cell.kind != FRL_CELL_MISSING;
}

void frl_feed_keep(frl_feed *feed, frl_rows *kept, const frl_channel *target, const char *noun,
                   int64_t first_line) {
    frl_rows_finish(kept);
    if (kept->count < feed->rows.count)
        frl_log(feed->data->context, FERRULE_LOG_WARNING,
                "%s left out because they have no '%s'%s: %lld of %lld, the first at line %lld",
                noun, target->port->encoder.columns->name,
                feed->data->source->stretches.count ? " to predict" : "",
                (long long)(feed->rows.count - kept->count), (long long)feed->rows.count,
                (long long)first_line);
    frl_rows_free(&feed->rows, feed->data->context);
    feed->rows = *kept;
}

static ferrule_status drop_rows_without_target(frl_feed *feed, const frl_channel *channel) {
    const ferrule_context *context = feed->data->context;
    frl_rows kept;
    if (frl_rows_start(&kept, context, feed->rows.span)) return FERRULE_E_MEMORY;
    int64_t first_line = 0;
    FRL_FOR_ROWS (row, &feed->rows) {
        bool has_target = frl_table_has_target(feed, channel, row);
        if (has_target) frl_rows_add(&kept, row);
        if (!has_target && !first_line) first_line = frl_feed_line(feed, row);
    }
    frl_feed_keep(feed, &kept, channel, "rows", first_line);
    return FERRULE_OK;
}

static ferrule_status check_classes(const frl_feed *feed, const frl_channel *channel,
                                    const frl_sightings *unknown, int64_t rows) {
    const frl_column *column = channel->port->encoder.columns;
    frl_port_kind kind = channel->port->kind;
    bool must_know =
        kind == FRL_PORT_BINARY ||
        (kind == FRL_PORT_CLASSES && (feed->purpose == FRL_FOR_TRAINING || unknown->count == rows));
    if (!must_know || !unknown->count) return FERRULE_OK;
    frl_error_set("'%s' is not one of the model's %lld classes, such as '%s'; correct the cell, or "
                  "train a new model",
                  unknown->text, (long long)column->category_count, column->categories[0].text);
    return frl_fail_in_cell(FERRULE_E_DATA, feed->data, unknown->line, channel->positions[0]);
}

// Several inputs may take one column of identifiers, of which one note is enough.
static bool is_checked_already(const frl_feed *feed, const frl_channel *channel, int64_t index) {
    if (!channel->port->index_limit) return false;
    for (const frl_channel *earlier = feed->channels; earlier < channel; earlier++)
        for (int64_t i = 0; earlier->port->index_limit && i < earlier->port->encoder.count; i++)
            if (earlier->positions[i] == channel->positions[index]) return true;
    return false;
}

static ferrule_status check_cells(frl_unseen *unseen, const frl_feed *feed,
                                  const frl_channel *channel, const frl_rows *rows) {
    const frl_encoder *encoder = &channel->port->encoder;
    FRL_FOR_ROWS (row, rows) {
        for (int64_t i = 0; i < encoder->count; i++) {
            if (is_checked_already(feed, channel, i)) continue;
            frl_cell cell = frl_feed_cell(feed, row, channel->positions[i]);
            int64_t line = feed->hand->cursor.line;
            ferrule_status status = frl_column_check(&encoder->columns[i], &cell);
            if (status) return frl_fail_in_cell(status, feed->data, line, channel->positions[i]);
            frl_unseen_note(&unseen[i], &encoder->columns[i], &cell, line);
        }
    }
    return check_classes(feed, channel, &unseen->unknown, rows->count);
}

ferrule_status frl_table_check_rows(const frl_feed *feed, const frl_channel *channel,
                                    const frl_rows *rows) {
    const ferrule_context *context = feed->data->context;
    frl_unseen *shared = feed->data->source->unseen;
    if (shared)
        return check_cells(frl_unseen_of(shared, feed->ports, channel - feed->channels), feed,
                           channel, rows);
    frl_unseen *own = frl_allocate(context, channel->port->encoder.count, sizeof *own);
    ferrule_status status = own ? check_cells(own, feed, channel, rows) : FERRULE_E_MEMORY;
    // Training has told already of the spellings that it merged.
    for (int64_t i = 0; own && i < channel->port->encoder.count; i++)
        if (feed->purpose == FRL_FOR_TRAINING) own[i].respelt.count = 0;
    if (!status) frl_unseen_log(own, channel->port, context);
    frl_release(context, own);
    return status;
}

void frl_table_write_row(const frl_feed *feed, const frl_channel *channel, int64_t row,
                         const frl_tensor *to, int64_t index) {
    const frl_port *port = channel->port;
    for (int64_t i = 0; i < port->encoder.count; i++) {
        const frl_column *column = &port->encoder.columns[i];
        frl_cell cell = frl_feed_cell(feed, row, channel->positions[i]);
        if (port->kind != FRL_PORT_INPUT && column->categorical) {
            frl_set(to, index, (double)frl_column_category(column, &cell));
        } else {
            index = frl_column_encode(column, &cell, to, index);
        }
    }
}

static ferrule_status connect(frl_feed *feed, frl_channel *channel) {
    ferrule_status status = frl_table_connect(feed, channel);
    if (status || channel->port->kind == FRL_PORT_INPUT) return status;
    return drop_rows_without_target(feed, channel);
}

static ferrule_status check(frl_feed *feed, frl_channel *channel) {
    return frl_table_check_rows(feed, channel, &feed->rows);
}

static ferrule_status fill(const frl_feed *feed, frl_channel *channel, int64_t row,
                           const frl_place *place) {
    frl_table_write_row(feed, channel, row, place->values,
                        place->slot * frl_shape_count(&channel->shape));
    return FERRULE_OK;
}

const frl_feeder frl_table_feeder = {connect, check, NULL, fill};
