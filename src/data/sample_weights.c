#include "data/sample_weights.h"

#include "data/companion.h"
#include "data/feeder.h"

#include <math.h>

// An array that the model reads for itself is not a weight, whatever its name.
static const frl_array *unless_fed(const frl_feed *feed, const frl_array *array) {
    for (int64_t i = 0; i < feed->channel_count; i++)
        if (feed->channels[i].array == array) return NULL;
    return array;
}

static ferrule_status accept_shape(frl_channel *channel, const frl_port *port) {
    if (!channel->array)
        return frl_fail(FERRULE_E_DATA,
                        "layer '%s' has no target to weigh; remove the array, or name it after "
                        "the target that it is for",
                        port->name);
    ferrule_shape given = frl_shape_example(&channel->weights->tensor.shape);
    while (given.rank && frl_shape_channels(&given) == 1) given.rank--;
    ferrule_shape positions = channel->shape;
    positions.rank = (int)frl_min(given.rank, frl_example_positions(&channel->example));
    channel->weight_rank = given.rank + 1;
    if (frl_shape_equal(&given, &positions)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE,
                    "it has shape %s for each example, but layer '%s' takes one weight for each "
                    "example, or for each of its steps or cells",
                    frl_shape_text(&given).chars, port->name);
}

// Gives the number of weights that the row has.
static ferrule_status read_row(const void **out, int64_t *count, const frl_feed *feed,
                               const frl_channel *channel, int64_t row) {
    const frl_array *array = channel->weights;
    const ferrule_shape *shape = &array->tensor.shape;
    *count = array->starts ? frl_array_steps(array, row) * frl_shape_product(shape, 2, shape->rank)
                           : frl_array_example_size(array);
    ferrule_status status = frl_array_example(out, array, row, channel->weight_staging);
    for (int64_t i = 0; i < *count && !status; i++) {
        double weight = frl_element_get(array->tensor.dtype, *out, i);
        if (!isfinite(weight) || weight < 0)
            status = frl_fail(FERRULE_E_DATA, "it holds %g, but a weight is 0 or more", weight);
    }
    return status ? frl_fail_in_example(status, feed->data, array, row) : FERRULE_OK;
}

static frl_cell weight_cell(const frl_feed *feed, int64_t row) {
    return frl_feed_cell(feed, row, feed->data->source->table.weight);
}

static ferrule_status connect_column(const frl_feed *feed, frl_channel *channel) {
    const frl_source *source = feed->data->source;
    if (source->stretches.count || !channel->port) {
        frl_error_set("the option 'weight' is for a target in each row, but %s; leave it out",
                      channel->port ? "these rows are the steps of sequences"
                                    : "the model has no target");
        return frl_fail_in_data(FERRULE_E_DATA, feed->data);
    }
    channel->weight_rank = 1;
    FRL_FOR_ROWS (row, &feed->rows) {
        frl_cell cell = weight_cell(feed, row);
        if (cell.kind == FRL_CELL_NUMBER && cell.number >= 0) continue;
        frl_error_set("'%.*s' is not a weight; give a number from 0", FRL_CELL_ARGUMENTS(cell));
        return frl_fail_in_cell(FERRULE_E_DATA, feed->data, frl_feed_line(feed, row),
                                source->table.weight);
    }
    return FERRULE_OK;
}

ferrule_status frl_sample_weights_connect(frl_feed *feed, int64_t port) {
    frl_channel *channel = &feed->channels[port];
    const frl_port *output = &feed->ports->items[port];
    const frl_source *source = feed->data->source;
    if (source->is_table && source->table.weight >= 0) return connect_column(feed, channel);
    if (channel->array)
        channel->weights = unless_fed(
            feed, frl_companion_find(feed->data, channel->array, output->name, false, "weight"));
    if (!channel->weights)
        channel->weights = unless_fed(feed, frl_data_array(feed->data, "sample_weight"));
    if (!channel->weights) return FERRULE_OK;
    ferrule_status status = accept_shape(channel, output);
    if (status)
        return frl_fail_in_data(frl_fail_in(status, "array '%s'", channel->weights->name),
                                feed->data);
    channel->weight_staging = frl_array_staging(feed->data->context, channel->weights);
    if (!channel->weight_staging) return FERRULE_E_MEMORY;
    FRL_FOR_ROWS (row, &feed->rows) {
        if (status || channel->weights->read) break;
        const void *values = NULL;
        int64_t count = 0;
        status = read_row(&values, &count, feed, channel, row);
    }
    return status;
}

ferrule_status frl_sample_weights_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                                       const int64_t *rows, int64_t count) {
    const frl_channel *channel = &feed->channels[port];
    int64_t size = frl_tensor_count(to) / count;
    for (int64_t i = 0; i < count; i++) {
        if (!channel->weights) {
            frl_set(to, i, weight_cell(feed, rows[i]).number);
            continue;
        }
        const void *values = NULL;
        int64_t stored = 0;
        ferrule_status status = read_row(&values, &stored, feed, channel, rows[i]);
        if (status) return status;
        for (int64_t j = 0; j < size; j++)
            frl_set(to, i * size + j,
                    j < stored ? frl_element_get(channel->weights->tensor.dtype, values, j) : 0);
    }
    return FERRULE_OK;
}
