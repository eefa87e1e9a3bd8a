#include "data/feeder.h"

#include "data/sample_weights.h"

enum { USUAL_BATCH = 1024 };

int64_t frl_ports_count_targets(const frl_ports *ports) {
    int64_t count = 0;
    for (int64_t i = ports->input_count; i < ports->count; i++)
        count += ports->items[i].kind != FRL_PORT_FEATURES;
    return count;
}

int64_t frl_ports_count_losses(const frl_ports *ports) {
    int64_t count = 0;
    for (int64_t i = ports->input_count; i < ports->count; i++)
        count += frl_port_has_loss(&ports->items[i]);
    return count;
}

static const frl_feeder *feeder_of(const frl_source *source) {
    if (source->corpus.kind) return &frl_text_feeder;
    if (!source->is_table) return &frl_array_feeder;
    return source->stretches.count ? &frl_series_feeder : &frl_table_feeder;
}

static ferrule_status start(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                            frl_purpose purpose) {
    *feed = (frl_feed){
        .data = data, .ports = ports, .feeder = feeder_of(data->source), .purpose = purpose};
    const frl_rows rows = frl_data_rows(data);
    feed->channels = frl_allocate(data->context, ports->count, sizeof *feed->channels);
    feed->hand = frl_allocate(data->context, 1, sizeof *feed->hand);
    if (!feed->channels || !feed->hand) return FERRULE_E_MEMORY;
    feed->channel_count = ports->count;
    ferrule_status status = frl_rows_copy(&feed->rows, data->context, &rows);
    if (!status && data->source->is_table)
        status = frl_table_cursor(&feed->hand->cursor, &data->source->table);
    if (status) return status;
    return frl_reserve(data->context, &feed->hand->picked, &feed->hand->capacity,
                       frl_clamp(rows.count, 1, USUAL_BATCH), sizeof(int64_t));
}

const int64_t *frl_feed_pick(const frl_feed *feed, const frl_rows *rows, int64_t first,
                             int64_t count) {
    frl_feed_hand *hand = feed->hand;
    if (frl_reserve(feed->data->context, &hand->picked, &hand->capacity, count, sizeof(int64_t)))
        return NULL;
    for (int64_t i = 0; i < count; i++)
        hand->picked[i] =
            i ? frl_rows_next(rows, hand->picked[i - 1] + 1) : frl_rows_at(rows, first);
    return hand->picked;
}

int64_t frl_feed_line(const frl_feed *feed, int64_t row) {
    const ferrule_data *data = feed->data;
    return frl_cursor_line(&feed->hand->cursor, data->source->stretches.count
                                                    ? frl_data_stretch(data, row)->first
                                                    : row);
}

// A read that failed gave missing cells, so it is the cause of whatever came of those.
static ferrule_status after_reading(const frl_feed *feed, ferrule_status status) {
    if (!feed->hand || !feed->hand->cursor.status) return status;
    frl_error_set("cannot read its rows back from a temporary file");
    return frl_fail_in_data(feed->hand->cursor.status, feed->data);
}

static ferrule_status connect(frl_feed *feed, int64_t port) {
    frl_channel *channel = &feed->channels[port];
    channel->port = &feed->ports->items[port];
    if (channel->port->has_own_target) {
        channel->view = frl_port_as_fed(channel->port);
        channel->port = &channel->view;
    }
    return feed->feeder->connect(feed, channel);
}

ferrule_status frl_feed_preview(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                                int64_t port) {
    ferrule_status status = start(feed, data, ports, FRL_FOR_TRAINING);
    feed->is_preview = true;
    for (int64_t i = 0; i < ports->count && !status; i++)
        if (i < ports->input_count || i == port) status = connect(feed, i);
    return status;
}

static bool have_same_steps(const frl_channel *a, const frl_channel *b) {
    return a->port && b->port && a->has_steps && b->has_steps &&
           a->shape.sizes[0] == b->shape.sizes[0] &&
           frl_port_varies(a->port) == frl_port_varies(b->port);
}

// Only the network knows how long a prediction is, unless it is as long as an input.
static bool can_trim(const frl_feed *feed) {
    for (int64_t i = feed->ports->input_count; i < feed->channel_count; i++) {
        const frl_channel *target = &feed->channels[i];
        bool follows = !target->has_steps || !frl_port_varies(&feed->ports->items[i]);
        for (int64_t j = 0; j < feed->ports->input_count; j++)
            follows |= have_same_steps(target, &feed->channels[j]);
        if (!follows) return false;
    }
    return true;
}

ferrule_status frl_feed_init(frl_feed *feed, const ferrule_data *data, const frl_ports *ports,
                             frl_purpose purpose) {
    ferrule_status status = start(feed, data, ports, purpose);
    bool has_targets = purpose != FRL_FOR_PREDICTION;
    if (!status && has_targets && !frl_ports_count_losses(ports))
        return frl_fail(FERRULE_E_USAGE,
                        "the model has no loss; end it with an 'output' or a 'loss' layer");
    for (int64_t i = 0; i < ports->count && !status; i++)
        if (i < ports->input_count || (has_targets && ports->items[i].kind != FRL_PORT_FEATURES))
            status = connect(feed, i);
    if (!status && !feed->rows.count && has_targets)
        status =
            frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples with a target"), data);
    for (int64_t i = 0; i < ports->count && !status; i++)
        if (feed->channels[i].port) status = feed->feeder->check(feed, &feed->channels[i]);
    for (int64_t i = ports->input_count; i < ports->count && has_targets && !status; i++)
        if (frl_port_has_loss(&ports->items[i])) status = frl_sample_weights_connect(feed, i);
    feed->trims = !status && can_trim(feed);
    return after_reading(feed, status);
}

void frl_feed_free(frl_feed *feed) {
    if (!feed->data) return;
    const ferrule_context *context = feed->data->context;
    for (int64_t i = 0; i < feed->channel_count; i++) {
        frl_release(context, feed->channels[i].staging);
        frl_release(context, feed->channels[i].mask_staging);
        frl_release(context, feed->channels[i].weight_staging);
        frl_release(context, (void *)feed->channels[i].example.leaders);
        frl_release(context, feed->channels[i].positions);
    }
    frl_release(context, feed->channels);
    frl_rows_free(&feed->rows, context);
    if (feed->hand) {
        frl_cursor_free(&feed->hand->cursor);
        frl_release(context, feed->hand->picked);
    }
    frl_release(context, feed->hand);
    *feed = (frl_feed){0};
}

ferrule_status frl_feed_extent(int64_t *out, const frl_feed *feed, int64_t port,
                               const int64_t *rows, int64_t count) {
    const frl_channel *own = &feed->channels[port];
    *out = 1;
    for (frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++) {
        if (!have_same_steps(at, own) || at->example.leader_count) continue;
        if (at->mask_rank < 2) *out = own->shape.sizes[0];
        for (int64_t i = 0; i < count && *out < own->shape.sizes[0]; i++) {
            int64_t extent = 0;
            ferrule_status status = feed->feeder->extent(&extent, feed, at, rows[i]);
            if (status) return status;
            *out = frl_max(*out, extent);
        }
    }
    return FERRULE_OK;
}

ferrule_status frl_feed_fill_steps(const frl_feed *feed, int64_t port, frl_place place,
                                   const int64_t *rows, int64_t count) {
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < count && !status; i++, place.slot++)
        status = feed->feeder->fill(feed, &feed->channels[port], rows[i], &place);
    return after_reading(feed, status);
}

ferrule_status frl_feed_fill(const frl_feed *feed, int64_t port, const frl_tensor *to,
                             const int64_t *rows, int64_t count) {
    frl_tensor whole = {to->dtype, frl_shape_batched(count, &feed->channels[port].shape), to->data};
    return frl_feed_fill_steps(feed, port, (frl_place){.values = &whole}, rows, count);
}

int64_t frl_feed_batch_within_reason(const frl_feed *feed, int64_t batch) {
    enum { MOST_OUTPUT_VALUES = 1 << 23 };
    const frl_channel *input = feed->channels;
    for (int64_t i = feed->ports->input_count; i < feed->channel_count; i++) {
        ferrule_shape shape = feed->ports->items[i].shape;
        if (frl_port_varies(&feed->ports->items[i]) && input->has_steps)
            shape.sizes[0] = input->shape.sizes[0];
        batch = frl_min(batch, MOST_OUTPUT_VALUES / frl_max(frl_shape_count(&shape), 1));
    }
    return frl_clamp(batch, 1, feed->rows.count);
}
