#include "data/scaling.h"

#include "data/feeder.h"
#include "data/fit.h"

#include <string.h>

ferrule_status frl_ports_mirror(frl_ports *out, const ferrule_context *context,
                                const frl_ports *ports) {
    *out = (frl_ports){frl_allocate(context, ports->count, sizeof(frl_port)), ports->input_count};
    if (!out->items) return FERRULE_E_MEMORY;
    for (const frl_port *port = ports->items; out->count < ports->count; port++) {
        frl_port *copy = &out->items[out->count++];
        *copy = *port;
        if (!port->encoder.count) copy->encoder.columns = NULL;
        if (!port->encoder.count) continue;
        copy->encoder.columns = frl_allocate(context, port->encoder.count, sizeof(frl_column));
        if (!copy->encoder.columns) return FERRULE_E_MEMORY;
        memcpy(copy->encoder.columns, port->encoder.columns,
               (size_t)port->encoder.count * sizeof(frl_column));
    }
    return FERRULE_OK;
}

void frl_ports_mirror_free(frl_ports *mirror, const ferrule_context *context) {
    for (int64_t i = 0; i < mirror->count; i++)
        frl_release(context, mirror->items[i].encoder.columns);
    frl_release(context, mirror->items);
}

static double blend(double to, double from, double share) {
    return share == 1 ? from : to + share * (from - to);
}

void frl_scaling_blend(const frl_ports *to, const frl_ports *from, double share) {
    for (int64_t i = 0; i < to->count; i++) {
        for (int64_t j = 0; j < to->items[i].encoder.count; j++) {
            frl_column *own = &to->items[i].encoder.columns[j];
            const frl_column *other = &from->items[i].encoder.columns[j];
            own->mean = blend(own->mean, other->mean, share);
            own->deviation = blend(own->deviation, other->deviation, share);
        }
    }
}

int64_t frl_scaling_size(const frl_ports *ports) {
    int64_t size = 0;
    for (int64_t i = 0; i < ports->count; i++) size += 2 * ports->items[i].encoder.count;
    return size;
}

void frl_scaling_exchange(double *numbers, const frl_ports *ports, bool restores) {
    for (int64_t i = 0; i < ports->count; i++) {
        for (int64_t j = 0; j < ports->items[i].encoder.count; j++, numbers += 2) {
            frl_column *column = &ports->items[i].encoder.columns[j];
            if (restores) {
                column->mean = numbers[0];
                column->deviation = numbers[1];
            } else {
                numbers[0] = column->mean;
                numbers[1] = column->deviation;
            }
        }
    }
}

static ferrule_status measure_table(frl_running *columns, const frl_feed *feed, int64_t port) {
    const frl_channel *channel = &feed->channels[port];
    ferrule_data rows;
    ferrule_status status = frl_data_table_rows(&rows, feed->data);
    const frl_rows all = frl_data_rows(&rows);
    FRL_FOR_ROWS (row, &all) {
        for (int64_t j = 0; j < channel->port->encoder.count && !status; j++) {
            int64_t position = channel->positions[j];
            frl_cell cell = frl_feed_cell(feed, row, position);
            if (cell.kind != FRL_CELL_NUMBER || channel->port->encoder.columns[j].categorical ||
                frl_running_add(&columns[j], cell.number))
                continue;
            status =
                frl_fail_in_cell(frl_fail(FERRULE_E_DATA, "%g is too large to scale", cell.number),
                                 feed->data, feed->hand->cursor.line, position);
        }
    }
    frl_rows_free(&rows.part, feed->data->context);
    return status;
}

ferrule_status frl_rescale(const frl_ports *ports, const frl_feed *feed, int64_t examples,
                           bool began_with_few) {
    ferrule_status status = FERRULE_OK;
    for (int64_t port = 0; port < ports->count && !status; port++) {
        const frl_channel *channel = &feed->channels[port];
        const frl_encoder *encoder = &ports->items[port].encoder;
        if (!channel->port || !encoder->count || channel->port->keeps_scale) continue;
        frl_running *all = frl_allocate(feed->data->context, encoder->count, sizeof *all);
        if (!all) return FERRULE_E_MEMORY;
        int64_t count = examples * frl_shape_rows(&channel->shape);
        for (int64_t i = 0; i < encoder->count; i++) {
            double deviation = encoder->columns[i].deviation;
            if (began_with_few && deviation == 1) deviation = 0;
            all[i] = (frl_running){count, encoder->columns[i].mean,
                                   deviation * deviation * (double)count};
        }
        status = (encoder->table_width ? measure_table : frl_measure_array)(all, feed, port);
        for (int64_t i = 0; i < encoder->count && !status; i++) {
            if (all[i].count == count || encoder->columns[i].categorical) continue;
            encoder->columns[i].mean = all[i].mean;
            encoder->columns[i].deviation = frl_running_deviation(&all[i]);
        }
        frl_release(feed->data->context, all);
    }
    return status;
}
