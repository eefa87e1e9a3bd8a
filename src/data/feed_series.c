// Feeding stretches of a table's rows: whole sequences, or windows with the rows that follow them.
#include "data/feeder.h"

#include <math.h>

static const frl_stretches *stretches_of(const frl_feed *feed) {
    return &feed->data->source->stretches;
}

static frl_cell target_cell(const frl_feed *feed, const frl_channel *channel, int64_t row) {
    return frl_feed_cell(feed, row, channel->positions[0]);
}

// The rows that a port reads for an example. A sequence's one label is the last that it gives.
static frl_stretch rows_of(const frl_feed *feed, const frl_channel *channel, int64_t example) {
    frl_stretch rows = *frl_data_stretch(feed->data, example);
    if (channel->port->kind == FRL_PORT_INPUT || channel->has_steps) return rows;
    int64_t end = rows.first + rows.steps, horizon = stretches_of(feed)->horizon;
    if (horizon) return (frl_stretch){end, frl_min(horizon, rows.series_end - end)};
    while (end > rows.first && !frl_table_has_target(feed, channel, end - 1)) end--;
    return (frl_stretch){end - 1, end > rows.first};
}

static ferrule_status shape_input(const frl_feed *feed, frl_channel *channel) {
    const frl_stretches *stretches = stretches_of(feed);
    const frl_table *table = &feed->data->source->table;
    const frl_port *port = channel->port;
    if (table->is_positional && table->header.width != port->encoder.table_width)
        return frl_fail(
            FERRULE_E_SHAPE, "it has %lld dimensions, but the model was trained on %lld",
            (long long)table->header.width - 1, (long long)port->encoder.table_width - 1);
    channel->shape = port->shape;
    if (frl_port_varies(port)) channel->shape.sizes[0] = stretches->longest;
    if (stretches->longest > channel->shape.sizes[0])
        return frl_fail(FERRULE_E_SHAPE,
                        "input '%s' takes up to %lld steps, but an example has %lld; give it null "
                        "for that size, or shorter examples",
                        port->name, (long long)port->shape.sizes[0], (long long)stretches->longest);
    channel->has_steps = true;
    channel->mask_rank = stretches->shortest < channel->shape.sizes[0] ? 2 : 0;
    return FERRULE_OK;
}

static ferrule_status shape_target(const frl_feed *feed, frl_channel *channel) {
    const frl_port *port = channel->port;
    int64_t horizon = stretches_of(feed)->horizon, steps = feed->channels[0].shape.sizes[0];
    channel->shape = port->shape;
    channel->shape.rank -= channel->as_indices;
    channel->has_steps = !horizon && port->shape.rank == 2;
    if (channel->has_steps && frl_port_varies(port)) channel->shape.sizes[0] = steps;
    int64_t needed = horizon ? horizon : channel->has_steps ? steps : 1;
    if (frl_shape_count(&channel->shape) == needed &&
        (needed == 1 || channel->shape.sizes[0] == needed))
        return FERRULE_OK;
    if (horizon > 1 && port->kind == FRL_PORT_CLASSES && port->shape.rank == 1)
        return frl_fail(FERRULE_E_SHAPE,
                        "the target '%s' holds classes, of which layer '%s' gives one for each "
                        "window; set 'horizon' to 1, or give it %lld steps with repeat_vector",
                        port->encoder.columns[0].name, port->name, (long long)horizon);
    if (horizon)
        return frl_fail(FERRULE_E_SHAPE,
                        "layer '%s' gives shape %s, but the horizon is %lld, and each of those "
                        "steps needs one answer; change one or the other",
                        port->name, frl_shape_text(&port->shape).chars, (long long)horizon);
    return frl_fail(FERRULE_E_SHAPE,
                    "layer '%s' gives shape %s, but the target needs one answer for each sequence, "
                    "or for each step; leave \"units\" out of the description, or correct it",
                    port->name, frl_shape_text(&port->shape).chars);
}

static ferrule_status drop_examples_without_target(frl_feed *feed, frl_channel *channel) {
    const ferrule_context *context = feed->data->context;
    frl_rows kept;
    if (frl_rows_start(&kept, context, feed->rows.span)) return FERRULE_E_MEMORY;
    int64_t first_line = 0, needed = frl_shape_count(&channel->shape);
    FRL_FOR_ROWS (example, &feed->rows) {
        frl_stretch rows = rows_of(feed, channel, example);
        int64_t present = 0;
        for (int64_t row = rows.first; row < rows.first + rows.steps; row++)
            present += frl_table_has_target(feed, channel, row);
        if (present && present < needed) channel->mask_rank = 2;
        if (!present && !first_line) first_line = frl_feed_line(feed, example);
        if (present) frl_rows_add(&kept, example);
    }
    frl_feed_keep(feed, &kept, channel, stretches_of(feed)->horizon ? "windows" : "sequences",
                  first_line);
    return FERRULE_OK;
}

static ferrule_status connect(frl_feed *feed, frl_channel *channel) {
    bool is_input = channel->port->kind == FRL_PORT_INPUT;
    ferrule_status status = frl_table_connect(feed, channel);
    if (status) return status;
    status = is_input ? shape_input(feed, channel) : shape_target(feed, channel);
    if (status) return frl_fail_in_data(status, feed->data);
    return is_input ? FERRULE_OK : drop_examples_without_target(feed, channel);
}

static ferrule_status check_one_label(const frl_feed *feed, const frl_channel *channel,
                                      int64_t example) {
    int64_t last = rows_of(feed, channel, example).first;
    frl_cell label = target_cell(feed, channel, last);
    for (int64_t row = frl_data_stretch(feed->data, example)->first; row < last; row++) {
        frl_cell cell = target_cell(feed, channel, row);
        if (!frl_table_has_target(feed, channel, row) || frl_cell_compare(&cell, &label) == 0)
            continue;
        frl_error_set(
            "it is '%.*s', but '%.*s' later in the sequence, and layer '%s' gives one "
            "answer for each; correct it, or set \"return_sequences\" for one at each step",
            FRL_CELL_ARGUMENTS(cell), FRL_CELL_ARGUMENTS(label), channel->port->name);
        return frl_fail_in_cell(FERRULE_E_DATA, feed->data,
                                frl_table_line(&feed->data->source->table, row),
                                channel->positions[0]);
    }
    return FERRULE_OK;
}

// Rising examples read rising rows, so each row is looked at once.
static ferrule_status check(frl_feed *feed, frl_channel *channel) {
    bool is_input = channel->port->kind == FRL_PORT_INPUT;
    bool has_one_label = !is_input && !channel->has_steps && !stretches_of(feed)->horizon;
    frl_rows read;
    ferrule_status status =
        frl_rows_start(&read, feed->data->context, feed->data->source->table.rows);
    int64_t row = 0;
    FRL_FOR_ROWS (example, &feed->rows) {
        if (status) break;
        frl_stretch rows = rows_of(feed, channel, example);
        for (row = frl_max(row, rows.first); row < rows.first + rows.steps; row++)
            if (is_input || frl_table_has_target(feed, channel, row)) frl_rows_add(&read, row);
        if (has_one_label) status = check_one_label(feed, channel, example);
    }
    if (!status) frl_rows_finish(&read);
    if (!status) status = frl_table_check_rows(feed, channel, &read);
    frl_rows_free(&read, feed->data->context);
    return status;
}

static ferrule_status extent(int64_t *out, const frl_feed *feed, frl_channel *channel,
                             int64_t row) {
    *out = rows_of(feed, channel, row).steps;
    return FERRULE_OK;
}

static ferrule_status fill(const frl_feed *feed, frl_channel *channel, int64_t example,
                           const frl_place *place) {
    const frl_tensor *to = place->values;
    bool is_input = channel->port->kind == FRL_PORT_INPUT;
    int64_t size = frl_shape_product(&to->shape, 1, to->shape.rank);
    int64_t width = is_input ? frl_tensor_channels(to) : 1, steps = size / width;
    frl_stretch rows = rows_of(feed, channel, example);
    for (int64_t step = 0; step < steps; step++) {
        int64_t row = rows.first + place->first_step + step, at = place->slot * steps + step;
        bool is_real =
            row < rows.first + rows.steps && (is_input || frl_table_has_target(feed, channel, row));
        if (is_real) {
            frl_table_write_row(feed, channel, row, to, at * width);
        } else {
            frl_clear(to, at * width, width);
        }
        if (place->mask) frl_set(place->mask, at, is_real);
    }
    return FERRULE_OK;
}

const frl_feeder frl_series_feeder = {connect, check, extent, fill};

double frl_feed_last_value_error(const frl_feed *feed) {
    const frl_channel *target = feed->channels + feed->channel_count - 1;
    while (target > feed->channels && !target->port) target--;
    if (!stretches_of(feed)->horizon || target->port->kind != FRL_PORT_VALUES) return NAN;
    double squares = 0, count = 0;
    FRL_FOR_ROWS (example, &feed->rows) {
        frl_stretch rows = rows_of(feed, target, example);
        int64_t first = frl_data_stretch(feed->data, example)->series_first;
        int64_t last = rows.first - 1;
        while (last >= first && target_cell(feed, target, last).kind != FRL_CELL_NUMBER) last--;
        double guess = last < first ? target->port->encoder.columns[0].mean
                                    : target_cell(feed, target, last).number;
        for (int64_t row = rows.first; row < rows.first + rows.steps; row++) {
            if (!frl_table_has_target(feed, target, row)) continue;
            double error = target_cell(feed, target, row).number - guess;
            squares += error * error;
            count++;
        }
    }
    return sqrt(squares / count);
}
