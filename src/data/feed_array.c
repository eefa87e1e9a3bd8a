// Feeding from arrays, with their lengths and masks.
#include "data/feeder.h"

#include "data/classes.h"
#include "data/companion.h"
#include "data/fit.h"

#include <math.h>

static ferrule_status fail_in_array(ferrule_status status, const frl_feed *feed,
                                    const frl_array *array) {
    return frl_fail_in_data(frl_fail_in(status, "array '%s'", array->name), feed->data);
}

static ferrule_status accept_classes(frl_channel *channel, ferrule_shape given) {
    const frl_port *port = channel->port;
    ferrule_shape needed = frl_port_outer_shape(port, &port->shape);
    if (frl_shapes_agree(&given, &needed)) return frl_port_accept(&channel->shape, port, &given);
    frl_port indices = *port;
    indices.shape.rank--;
    indices.channels_first = false;
    ferrule_shape shape = frl_port_inner_shape(port, &given);
    if (shape.rank == port->shape.rank && frl_shape_channels(&shape) == 1) shape.rank--;
    if (!frl_port_accept(&channel->shape, &indices, &shape)) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE,
                    "layer '%s' gives %s, so it needs targets of that shape, or classes of shape "
                    "%s, but they have shape %s",
                    port->name, frl_shape_text(&needed).chars, frl_shape_text(&indices.shape).chars,
                    frl_shape_text(&given).chars);
}

static ferrule_status accept_shape(const frl_feed *feed, frl_channel *channel) {
    const frl_port *port = channel->port;
    const frl_array *array = channel->array;
    ferrule_shape given = frl_array_shape(array, port->channels_first);
    if (array->may_end_in_target && given.sizes[0] - 1 == frl_shape_count(&port->shape))
        given.sizes[0]--;
    ferrule_status status = FERRULE_OK;
    bool as_given = feed->is_preview && port->kind != FRL_PORT_INPUT;
    if (as_given) {
        channel->shape = frl_port_inner_shape(port, &given);
    } else {
        status = port->kind == FRL_PORT_CLASSES ? accept_classes(channel, given)
                                                : frl_port_accept(&channel->shape, port, &given);
    }
    if (status) return status;
    frl_example *example = &channel->example;
    *example = frl_example_of(port, array->tensor.dtype, &channel->shape);
    if (array->holds_images) example->plane = 0;
    if (as_given) example->as_indices = given.rank < port->shape.rank;
    channel->as_indices = example->as_indices;
    channel->has_steps = frl_example_positions(example) > 0 && port->shape.sizes[0] != 1;
    if (!array->starts) return FERRULE_OK;
    example->plane /= example->length; // Each frame is turned alone.
    if (channel->has_steps && example->length == array->tensor.shape.sizes[1]) return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "it holds sequences, but '%s' has no such axis of steps",
                    port->name);
}

// Where some inputs vary in length, those are the sequences; otherwise, all that have steps are.
static bool takes_common_lengths(const frl_feed *feed, const frl_channel *channel) {
    if (channel->port->kind != FRL_PORT_INPUT || !channel->has_steps) return false;
    for (int64_t i = 0; i < feed->ports->input_count; i++)
        if (frl_port_varies(&feed->ports->items[i])) return frl_port_varies(channel->port);
    return true;
}

static ferrule_status connect_padding(const frl_feed *feed, frl_channel *channel) {
    const ferrule_data *data = feed->data;
    const frl_port *port = channel->port;
    bool is_input = port->kind == FRL_PORT_INPUT;
    const frl_array *lengths =
        frl_companion_find(data, channel->array, port->name, is_input, "lengths");
    if (!lengths && takes_common_lengths(feed, channel)) lengths = frl_data_array(data, "lengths");
    channel->lengths = lengths;
    channel->example.is_ragged = lengths || channel->array->starts;
    if (lengths && (!channel->has_steps || frl_array_example_size(lengths) != 1 || lengths->starts))
        return fail_in_array(
            channel->has_steps
                ? frl_fail(FERRULE_E_SHAPE, "it must hold one number for each example")
                : frl_fail(FERRULE_E_SHAPE, "'%s' has no axis of steps; remove it", port->name),
            feed, lengths);
    channel->mask = frl_companion_find(data, channel->array, port->name, is_input, "mask");
    if (!channel->mask) return FERRULE_OK;
    ferrule_shape given = frl_shape_example(&channel->mask->tensor.shape);
    ferrule_status status =
        channel->mask->starts && channel->example.plane && given.rank == port->shape.rank
            ? frl_fail(FERRULE_E_SHAPE, "with channels first, a packed mask cannot have channels")
            : frl_example_expect_mask(&channel->example, channel->mask->tensor.dtype, &given);
    return status ? fail_in_array(status, feed, channel->mask) : status;
}

// How many leading axes of an input's padding a target shares.
static int shared_depth(const frl_channel *target, const frl_channel *input) {
    if (!target->has_steps || !input->has_steps || target->port->has_own_steps) return 0;
    int depth =
        input->port->has_padding ? frl_example_positions(&input->example) : input->mask_rank - 1;
    int shared = 0;
    while (shared < depth && shared < frl_example_positions(&target->example) &&
           target->shape.sizes[shared] == input->shape.sizes[shared] &&
           target->port->shape.sizes[shared] == input->port->shape.sizes[shared])
        shared++;
    return shared;
}

static bool is_masked_whole(const frl_channel *channel) {
    return channel->example.mask.exists && channel->example.mask.depth == 0;
}

// Whether the network moves the input's real steps to the front on their way to the target.
static bool is_gathered(const frl_channel *target, const frl_channel *input) {
    return target->port->gathers_steps &&
           (input->mask_rank == 2 ||
            (input->port->has_padding && frl_example_positions(&input->example) == 1));
}

// A target with lengths of its own has steps of its own, however many the inputs have.
static ferrule_status follow_inputs(const frl_feed *feed, frl_channel *target) {
    frl_example *example = &target->example;
    example->leaders =
        frl_allocate(feed->data->context, feed->ports->input_count, sizeof(const frl_example *));
    if (!example->leaders) return FERRULE_E_MEMORY;
    example->may_be_absent = true;
    for (int64_t i = 0; i < feed->ports->input_count; i++) {
        const frl_channel *input = &feed->channels[i];
        example->may_be_absent &= is_masked_whole(input);
        bool is_apart = target->lengths || (target->mask && is_gathered(target, input));
        int depth = is_apart ? 0 : shared_depth(target, input);
        if (!depth) continue;
        if (!example->leader_count || depth < example->led_depth) example->led_depth = depth;
        example->leaders[example->leader_count++] = &input->example;
    }
    return FERRULE_OK;
}

static ferrule_status connect(frl_feed *feed, frl_channel *channel) {
    const frl_port *port = channel->port;
    bool is_input = port->kind == FRL_PORT_INPUT;
    int64_t peers = is_input ? feed->ports->input_count : frl_ports_count_targets(feed->ports);
    ferrule_status status =
        frl_find_array(&channel->array, feed->data, port->name, is_input, peers == 1);
    if (!status && channel->array->has_class_names && !is_input && !feed->is_preview)
        status = frl_classes_connect(feed, channel);
    if (status) return status;
    status = accept_shape(feed, channel);
    if (status) return fail_in_array(status, feed, channel->array);
    status = connect_padding(feed, channel);
    if (!status && !is_input) status = follow_inputs(feed, channel);
    if (status) return status;
    channel->mask_rank = frl_example_mask_rank(&channel->example);
    channel->staging = frl_array_staging(feed->data->context, channel->array);
    if (channel->mask)
        channel->mask_staging = frl_array_staging(feed->data->context, channel->mask);
    return channel->staging && (channel->mask_staging || !channel->mask) ? FERRULE_OK
                                                                         : FERRULE_E_MEMORY;
}

static ferrule_status read_length(frl_channel *channel, int64_t row) {
    int64_t staging = 0, steps = channel->example.length;
    const void *value = NULL;
    ferrule_status status = frl_array_example(&value, channel->lengths, row, &staging);
    if (status) return status;
    double length = frl_element_get(channel->lengths->tensor.dtype, value, 0);
    if (!(length >= 0 && length <= (double)steps && length == floor(length)))
        return frl_fail(FERRULE_E_DATA,
                        "%g is not a length of '%s', which has %lld steps; give a whole number up "
                        "to that",
                        length, channel->array->name, (long long)steps);
    channel->example.length = (int64_t)length;
    return FERRULE_OK;
}

static ferrule_status read_mask(frl_channel *channel, int64_t row) {
    const frl_array *array = channel->mask;
    frl_mask *mask = &channel->example.mask;
    ferrule_status status = frl_array_example(&mask->values, array, row, channel->mask_staging);
    if (status) return status;
    int64_t steps = frl_array_steps(array, row);
    if (array->starts && steps < channel->example.length)
        return frl_fail(FERRULE_E_DATA, "it has %lld steps, but '%s' has %lld", (long long)steps,
                        channel->array->name, (long long)channel->example.length);
    int64_t count = steps * frl_shape_product(&array->tensor.shape, 2, array->tensor.shape.rank);
    for (int64_t i = 0; i < count; i++) {
        double mark = frl_element_get(mask->dtype, mask->values, i);
        if (mark != 0 && mark != 1)
            return frl_fail(FERRULE_E_DATA,
                            "it holds %g, but a mask is 1 for what is real and 0 for padding",
                            mark);
    }
    return FERRULE_OK;
}

static ferrule_status read_values(const frl_feed *feed, frl_channel *channel, int64_t row) {
    ferrule_status status =
        frl_array_example(&channel->example.values, channel->array, row, channel->staging);
    if (status) return frl_fail_in_example(status, feed->data, channel->array, row);
    if (!channel->positions) return FERRULE_OK;
    channel->class_index = (int32_t)channel->positions[*(const int32_t *)channel->example.values];
    channel->example.values = &channel->class_index;
    return FERRULE_OK;
}

static ferrule_status read_own_padding(const frl_feed *feed, frl_channel *channel, int64_t row) {
    channel->example.length = channel->array->starts ? frl_array_steps(channel->array, row)
                              : channel->shape.rank  ? channel->shape.sizes[0]
                                                     : 1;
    ferrule_status status = channel->lengths ? read_length(channel, row) : FERRULE_OK;
    if (status) return frl_fail_in_example(status, feed->data, channel->lengths, row);
    status = channel->mask ? read_mask(channel, row) : FERRULE_OK;
    return status ? frl_fail_in_example(status, feed->data, channel->mask, row) : status;
}

static bool is_left_out(const frl_channel *channel) {
    const frl_mask *mask = &channel->example.mask;
    return is_masked_whole(channel) && frl_element_get(mask->dtype, mask->values, 0) == 0;
}

static ferrule_status read_padding(const frl_feed *feed, frl_channel *channel, int64_t row) {
    frl_example *example = &channel->example;
    ferrule_status status = read_own_padding(feed, channel, row);
    if (!example->leader_count && !example->may_be_absent) return status;
    bool absent = true;
    for (int64_t i = 0; i < feed->ports->input_count && !status; i++) {
        frl_channel *input = &feed->channels[i];
        status = read_own_padding(feed, input, row);
        if (!status && input->port->has_padding) status = read_values(feed, input, row);
        absent = absent && !status && is_left_out(input);
    }
    if (absent) example->length = 0;
    return status;
}

ferrule_status frl_channel_read(const frl_feed *feed, frl_channel *channel, int64_t row) {
    ferrule_status status = read_padding(feed, channel, row);
    return status ? status : read_values(feed, channel, row);
}

static ferrule_status extent(int64_t *out, const frl_feed *feed, frl_channel *channel,
                             int64_t row) {
    ferrule_status status = read_padding(feed, channel, row);
    if (!status) *out = frl_example_extent(&channel->example);
    return status;
}

// Nothing can be predicted from no steps, so only an example that counts for nothing may have none.
static ferrule_status check_not_empty(const frl_feed *feed, frl_channel *input, int64_t row) {
    if (is_left_out(input) || frl_example_extent(&input->example)) return FERRULE_OK;
    bool counts = feed->purpose == FRL_FOR_PREDICTION;
    for (int64_t i = feed->ports->input_count; i < feed->channel_count && !counts; i++) {
        frl_channel *target = &feed->channels[i];
        if (!target->port) continue;
        ferrule_status status = read_own_padding(feed, target, row);
        if (status) return status;
        frl_example alone = target->example;
        alone.leader_count = 0;
        counts = frl_example_extent(&alone) > 0;
    }
    if (!counts) return FERRULE_OK;
    frl_error_set("it is all padding; remove the example, or mask it whole");
    return frl_fail_in_example(FERRULE_E_DATA, feed->data, input->array, row);
}

// Steps that are moved line up with their targets only if they were at the front already.
static ferrule_status check_alignment(const frl_feed *feed, const frl_channel *target) {
    for (int64_t i = 0; i < feed->ports->input_count && target->example.leader_count; i++) {
        const frl_channel *input = &feed->channels[i];
        if (!is_gathered(target, input) || !shared_depth(target, input)) continue;
        frl_run run = {.limit = frl_shape_count(&input->example.shape)};
        if (frl_example_next_run(&input->example, &run) &&
            (run.start > 0 || frl_example_next_run(&input->example, &run)))
            return frl_fail(FERRULE_E_DATA,
                            "'%s' is padded before its end, but layer '%s' gives its real steps "
                            "first; pad at the end, or "
                            "put the targets first and give them lengths of their own",
                            input->port->name, target->port->name);
    }
    return FERRULE_OK;
}

static ferrule_status check_row(const frl_feed *feed, frl_channel *channel, int64_t row) {
    const frl_example *example = &channel->example;
    ferrule_status status = check_alignment(feed, channel);
    if (!status) status = frl_example_check(example);
    const frl_example *leader = example->leader_count == 1 ? example->leaders[0] : NULL;
    if (!status && channel->array->starts && leader && example->length &&
        example->length < frl_example_extent(leader))
        status = frl_fail(FERRULE_E_DATA, "it has %lld steps, but input '%s' has %lld",
                          (long long)example->length, leader->port->name,
                          (long long)frl_example_extent(leader));
    if (status) return frl_fail_in_example(status, feed->data, channel->array, row);
    bool may_be_empty = channel->port->kind == FRL_PORT_INPUT && channel->mask_rank > 1;
    return may_be_empty ? check_not_empty(feed, channel, row) : FERRULE_OK;
}

static ferrule_status check(frl_feed *feed, frl_channel *channel) {
    ferrule_status status = channel == feed->channels ? frl_companions_check(feed) : FERRULE_OK;
    bool is_target = channel->port->kind != FRL_PORT_INPUT, counts = !is_target;
    if (channel->array->read) return status;
    FRL_FOR_ROWS (row, &feed->rows) {
        if (status) break;
        status = frl_channel_read(feed, channel, row);
        if (!status) status = check_row(feed, channel, row);
        counts = counts || (!status && frl_example_extent(&channel->example));
    }
    if (status || counts || frl_ports_count_targets(feed->ports) > 1) return status;
    frl_error_set("all of it is masked; a mask is 1 for what is real and 0 for padding");
    return fail_in_array(FERRULE_E_DATA, feed, channel->array);
}

static ferrule_status fill(const frl_feed *feed, frl_channel *channel, int64_t row,
                           const frl_place *place) {
    ferrule_status status = frl_channel_read(feed, channel, row);
    // Indices are checked again, since the caller may have changed them.
    if (!status && (channel->array->read || channel->as_indices))
        status = check_row(feed, channel, row);
    if (!status)
        frl_example_write(&channel->example, place->values, place->mask, place->slot,
                          place->first_step);
    return status;
}

const frl_feeder frl_array_feeder = {connect, check, extent, fill};
