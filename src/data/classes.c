#include "data/classes.h"

#include <math.h>

static int64_t count_classes(const frl_port *port) {
    return port->kind == FRL_PORT_BINARY ? 2 : frl_shape_channels(&port->shape);
}

// A model with no names of its own knows its classes by their numbers.
static int64_t find_class(const frl_port *port, const char *name) {
    frl_cell cell = frl_cell_parse(name);
    const frl_column *column = port->encoder.columns;
    if (!port->encoder.count) {
        bool is_index = cell.kind == FRL_CELL_NUMBER && cell.number == floor(cell.number) &&
                        cell.number >= 0 && cell.number < (double)count_classes(port);
        return is_index ? (int64_t)cell.number : -1;
    }
    if (cell.kind == FRL_CELL_MISSING) cell.kind = FRL_CELL_TEXT; // A folder may be called "NA".
    return frl_column_category(column, &cell);
}

static ferrule_status check_port(const frl_port *port, const ferrule_data *data) {
    if (frl_port_gives_one_class(port)) return FERRULE_OK;
    frl_error_set("each image has one class, but layer '%s' does not choose one; give it shape "
                  "[%lld] and the loss cross_entropy",
                  port->name, (long long)data->source->class_names.count);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

static ferrule_status keep_names(frl_encoder *out, const ferrule_data *data) {
    const frl_names *names = &data->source->class_names;
    frl_column *column = frl_allocate(data->context, 1, sizeof *column);
    if (!column) return FERRULE_E_MEMORY;
    *out = (frl_encoder){.columns = column, .count = 1, .table_width = 1};
    column->categorical = true;
    column->name = frl_copy_string(data->context, "folder");
    column->categories = frl_allocate(data->context, names->count, sizeof(frl_cell));
    ferrule_status status = column->name && column->categories ? FERRULE_OK : FERRULE_E_MEMORY;
    for (int64_t i = 0; i < names->count && !status; i++) {
        frl_cell cell = frl_cell_parse(frl_names_get(names, i));
        status = frl_column_add_category(column, data->context, &cell);
    }
    return status;
}

ferrule_status frl_classes_fit(frl_port *port, const ferrule_data *data) {
    const frl_names *names = &data->source->class_names;
    ferrule_status status = check_port(port, data);
    if (status) return status;
    if (names->count == count_classes(port)) return keep_names(&port->encoder, data);
    bool are_indices = names->count > 1;
    for (int64_t i = 0; i < names->count; i++)
        are_indices &= find_class(port, frl_names_get(names, i)) >= 0;
    if (are_indices) return FERRULE_OK;
    if (names->count == 1) {
        frl_error_set("'%s' is the only class; give a folder that holds one for each class",
                      frl_names_get(names, 0));
    } else {
        frl_error_set("there are %lld class folders, but layer '%s' tells %lld classes apart; "
                      "leave \"units\" out of the description, or correct it",
                      (long long)names->count, port->name, (long long)count_classes(port));
    }
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

ferrule_status frl_classes_connect(const frl_feed *feed, frl_channel *channel) {
    const frl_names *names = &feed->data->source->class_names;
    const frl_port *port = channel->port;
    ferrule_status status = check_port(port, feed->data);
    if (status) return status;
    channel->positions = frl_allocate(feed->data->context, names->count, sizeof(int64_t));
    if (!channel->positions) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < names->count; i++) {
        channel->positions[i] = find_class(port, frl_names_get(names, i));
        if (channel->positions[i] >= 0) continue;
        const char *known = frl_port_class_name(port, 0);
        frl_error_set("the folder '%s' is not one of the model's %lld classes, such as '%s'; "
                      "rename or remove it, or train a new model",
                      frl_names_get(names, i), (long long)count_classes(port), known ? known : "0");
        return frl_fail_in_data(FERRULE_E_DATA, feed->data);
    }
    return FERRULE_OK;
}
