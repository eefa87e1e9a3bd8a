// Feeding windows of a text, in which each token's target is the next.
#include "data/feeder.h"

static ferrule_status check_port(const frl_feed *feed, const frl_port *port) {
    const frl_source *source = feed->data->source;
    frl_tokens kind = port->encoder.vocabulary.kind;
    if (!kind)
        return frl_fail(FERRULE_E_DATA, "this is text, but the model has not been trained on any; "
                                        "train its description on text");
    if (kind != source->corpus.kind)
        return frl_fail(FERRULE_E_OPTION,
                        "the model reads %s, not %s; leave out the option 'tokens'",
                        frl_choice_name(frl_token_kinds, (int)kind),
                        frl_choice_name(frl_token_kinds, (int)source->corpus.kind));
    if (frl_port_varies(port) || source->stretches.longest <= port->shape.sizes[0])
        return FERRULE_OK;
    return frl_fail(FERRULE_E_SHAPE, "'%s' has %lld steps, so set the option 'window' to that",
                    port->name, (long long)port->shape.sizes[0]);
}

// A target is a step ahead of its input, and the text's last token has none.
static int64_t steps_of(const frl_feed *feed, const frl_channel *channel, int64_t row) {
    const frl_stretch *window = frl_data_stretch(feed->data, row);
    return frl_min(window->steps,
                   window->series_end - window->first - (channel->port->kind != FRL_PORT_INPUT));
}

static ferrule_status connect(frl_feed *feed, frl_channel *channel) {
    const frl_source *source = feed->data->source;
    const frl_port *port = channel->port;
    ferrule_status status = check_port(feed, port);
    if (status) return frl_fail_in_data(status, feed->data);
    int64_t steps = frl_port_varies(port) ? source->stretches.longest : port->shape.sizes[0];
    channel->shape = FERRULE_SHAPE(steps);
    channel->as_indices = channel->has_steps = true;
    FRL_FOR_ROWS (row, &feed->rows)
        if (steps_of(feed, channel, row) < steps) channel->mask_rank = 2;
    channel->example = frl_example_of(port, FERRULE_INT32, &channel->shape);
    channel->staging = frl_allocate_raw(feed->data->context, steps, sizeof(int32_t));
    channel->positions =
        frl_allocate_raw(feed->data->context, source->corpus.type_count, sizeof(int64_t));
    if (!channel->staging || !channel->positions) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < source->corpus.type_count; i++)
        channel->positions[i] =
            frl_vocabulary_find(&port->encoder.vocabulary, source->corpus.types[i]);
    return FERRULE_OK;
}

static ferrule_status check(frl_feed *feed, frl_channel *channel) {
    if (channel->port->kind != FRL_PORT_INPUT) return FERRULE_OK;
    const frl_corpus *corpus = &feed->data->source->corpus;
    int64_t total = 0, unknown = 0;
    frl_token first = {0};
    FRL_FOR_ROWS (row, &feed->rows) {
        const frl_stretch *window = frl_data_stretch(feed->data, row);
        for (int64_t at = window->first; at < window->first + window->steps; at++, total++)
            if (!channel->positions[corpus->tokens[at]] && unknown++ == 0)
                first = corpus->types[corpus->tokens[at]];
    }
    if (unknown)
        frl_log(feed->data->context,
                corpus->kind == FRL_WORDS ? FERRULE_LOG_NOTE : FERRULE_LOG_WARNING,
                "tokens outside the vocabulary, which all count as " FRL_UNKNOWN_TOKEN
                ": %lld of %lld, the first being '%.*s'",
                (long long)unknown, (long long)total, FRL_CELL_ARGUMENTS(first));
    return FERRULE_OK;
}

static ferrule_status extent(int64_t *out, const frl_feed *feed, frl_channel *channel,
                             int64_t row) {
    *out = steps_of(feed, channel, row);
    return FERRULE_OK;
}

static ferrule_status fill(const frl_feed *feed, frl_channel *channel, int64_t row,
                           const frl_place *place) {
    const int32_t *types = feed->data->source->corpus.tokens +
                           frl_data_stretch(feed->data, row)->first +
                           (channel->port->kind != FRL_PORT_INPUT);
    frl_example *example = &channel->example;
    int32_t *indices = channel->staging;
    example->values = indices;
    example->length = steps_of(feed, channel, row);
    int64_t end = frl_min(example->length, place->first_step + place->values->shape.sizes[1]);
    for (int64_t i = place->first_step; i < end; i++)
        indices[i] = (int32_t)channel->positions[types[i]];
    frl_example_write(example, place->values, place->mask, place->slot, place->first_step);
    return FERRULE_OK;
}

const frl_feeder frl_text_feeder = {connect, check, extent, fill};
