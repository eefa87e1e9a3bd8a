#include "data/fit.h"

#include "base/group.h"
#include "base/suggest.h"
#include "data/companion.h"
#include "data/feeder.h"

// Returns false to refuse the example, with the message set.
typedef bool visitor(void *state, const frl_example *example, const frl_run *run);

static ferrule_status visit_real_values(const frl_feed *feed, frl_channel *channel,
                                        const frl_group *group, visitor *visit, void *state) {
    const frl_share share = frl_group_share(group, feed->rows.count);
    FRL_FOR_SOME_ROWS (row, &feed->rows, share.first, share.count) {
        ferrule_status status = frl_channel_read(feed, channel, row);
        if (status) return status;
        frl_run run = {.limit = frl_shape_count(&channel->shape)};
        while (frl_example_next_run(&channel->example, &run))
            if (!visit(state, &channel->example, &run))
                return frl_fail_in_example(FERRULE_E_DATA, feed->data, channel->array, row);
    }
    return FERRULE_OK;
}

static bool add_to_scaling(void *state, const frl_example *example, const frl_run *run) {
    frl_running *channels = state;
    int64_t count = frl_shape_channels(&example->port->shape);
    bool pixels = example->port->kind == FRL_PORT_INPUT && example->dtype == FERRULE_UINT8 &&
                  !example->port->takes_bytes;
    for (int64_t i = run->start; i < run->end; i++) {
        double value = frl_example_get(example, i);
        if (frl_example_is_filler(example, i) ||
            frl_running_add(&channels[i % count], pixels ? value / 255 : value))
            continue;
        frl_error_set("it holds %g, which cannot be scaled; replace or remove it", value);
        return false;
    }
    return true;
}

ferrule_status frl_measure_array(frl_running *channels, const frl_feed *feed, int64_t port) {
    return visit_real_values(feed, &feed->channels[port], NULL, add_to_scaling, channels);
}

static ferrule_status merge_scaling(void *user, const void *bytes, int64_t size_bytes) {
    frl_running *channels = user;
    const frl_running *others = bytes;
    for (int64_t i = 0; i < size_bytes / (int64_t)sizeof *others; i++)
        if (!frl_running_merge(&channels[i], &others[i]))
            return frl_fail(FERRULE_E_DATA, "the values are too large to scale; make them smaller");
    return FERRULE_OK;
}

static ferrule_status measure_shares(frl_running *channels, int64_t count, const frl_feed *feed,
                                     int64_t port, frl_group *group) {
    ferrule_status status =
        visit_real_values(feed, &feed->channels[port], group, add_to_scaling, channels);
    if (status || !group) return status;
    frl_text own = {.context = group->context};
    frl_text_append_bytes(&own, channels, (size_t)count * sizeof *channels);
    memset(channels, 0, (size_t)count * sizeof *channels);
    status = frl_group_visit(group, FERRULE_OK, "merging a scaling", &own, merge_scaling, channels);
    frl_text_free(&own);
    return status;
}

ferrule_status frl_fit_array(frl_encoder *out, const ferrule_data *data, const frl_ports *ports,
                             int64_t port) {
    int64_t count = frl_shape_channels(&ports->items[port].shape);
    frl_running *channels = frl_allocate(data->context, count, sizeof *channels);
    *out = (frl_encoder){.columns = frl_allocate(data->context, count, sizeof(frl_column))};
    frl_feed feed = {0};
    ferrule_status status =
        channels && out->columns ? frl_feed_preview(&feed, data, ports, port) : FERRULE_E_MEMORY;
    if (!status) status = measure_shares(channels, count, &feed, port, data->fitters);
    for (; out->count < count && !status; out->count++) {
        const frl_running *channel = &channels[out->count];
        out->columns[out->count].mean = channel->mean;
        out->columns[out->count].deviation = channel->count ? frl_running_deviation(channel) : 1;
    }
    frl_feed_free(&feed);
    frl_release(data->context, channels);
    return status;
}

static bool add_to_survey(void *state, const frl_example *example, const frl_run *run) {
    frl_survey *survey = state;
    int64_t width = frl_shape_channels(&survey->shape);
    double sum = 0;
    for (int64_t i = run->start; i < run->end; i++) {
        double value = frl_example_get(example, i);
        bool is_whole = value >= 0 && value < FRL_LARGEST_SIZE && value == floor(value);
        survey->is_whole &= is_whole;
        if (is_whole) survey->classes = frl_max(survey->classes, (int64_t)value + 1);
        sum = (i % width ? sum : 0) + value;
        survey->is_distribution &= value >= 0 && (i % width < width - 1 || fabs(sum - 1) < 1e-3);
    }
    return true;
}

static ferrule_status survey_channel(frl_survey *out, const frl_feed *feed, frl_channel *channel) {
    *out = (frl_survey){.shape = channel->shape, .is_whole = true, .classes = 2};
    out->is_distribution = !channel->as_indices && frl_shape_channels(&out->shape) > 1 &&
                           channel->mask_rank <= out->shape.rank;
    ferrule_status status = visit_real_values(feed, channel, NULL, add_to_survey, out);
    out->names_classes =
        out->is_distribution || (out->is_whole && !frl_dtype_is_real(channel->example.dtype));
    if (channel->array->has_class_names) // A part of the data may lack the last.
        out->classes = frl_max(out->classes, feed->data->source->class_names.count);
    if (out->is_distribution) out->classes = frl_shape_channels(&out->shape);
    return status;
}

ferrule_status frl_survey_array(frl_survey *out, const ferrule_data *data, const frl_ports *ports,
                                int64_t port) {
    frl_feed feed;
    ferrule_status status = frl_feed_preview(&feed, data, ports, port);
    if (!status) status = survey_channel(out, &feed, &feed.channels[port]);
    frl_feed_free(&feed);
    return status;
}

static bool add_to_fields(void *state, const frl_example *example, const frl_run *run) {
    double *sizes = state;
    int64_t count = frl_shape_channels(&example->shape);
    for (int64_t i = run->start; i < run->end; i++) {
        double index = floor(frl_example_get(example, i));
        if (index < FRL_LARGEST_SIZE) sizes[i % count] = fmax(sizes[i % count], index + 1);
    }
    return true;
}

ferrule_status frl_survey_fields(double *sizes, const ferrule_data *data, const frl_ports *ports,
                                 int64_t port) {
    for (int64_t i = 0; i < frl_shape_channels(&ports->items[port].shape); i++) sizes[i] = 1;
    frl_feed feed;
    ferrule_status status = frl_feed_preview(&feed, data, ports, port);
    if (!status)
        status = visit_real_values(&feed, &feed.channels[port], NULL, add_to_fields, sizes);
    frl_feed_free(&feed);
    return status;
}

ferrule_shape frl_input_shape_for(const ferrule_data *data, const frl_array *array,
                                  const char *name, bool as_indices, bool channels_first) {
    bool turned = channels_first && !as_indices;
    ferrule_shape shape = frl_array_shape(array, turned);
    if (shape.rank == 0) return FERRULE_SHAPE(1);
    if (turned) shape = frl_shape_channels_last(&shape);
    if (as_indices && shape.rank == 2 && shape.sizes[1] == 1) shape.rank--;
    const frl_array *mask = frl_companion_find(data, array, name, true, "mask");
    bool is_ragged = array->starts || frl_companion_find(data, array, name, true, "lengths") ||
                     (shape.rank + as_indices <= 2 && mask && frl_array_example_size(mask) > 1);
    // Common lengths are those of a flat input only if there is no other that they could be for.
    const frl_array *usual = frl_data_usual_array(data, true);
    if (frl_data_array(data, "lengths") && shape.sizes[0] > 1)
        is_ragged |= shape.rank + as_indices > 1 || usual == array;
    if (is_ragged && shape.rank == 1 && !as_indices) shape.sizes[shape.rank++] = 1;
    if (is_ragged) shape.sizes[0] = FERRULE_FREE;
    return turned ? frl_shape_channels_first(&shape) : shape;
}

ferrule_status frl_find_array(const frl_array **out, const ferrule_data *data, const char *name,
                              bool is_input, bool only) {
    const frl_source *source = data->source;
    const char *usual = is_input ? "x" : "y";
    *out = frl_data_array(data, name);
    if (!*out && only) *out = frl_data_usual_array(data, is_input);
    int64_t others = 0, last = 0;
    for (int64_t i = 0; i < source->array_count; i++)
        if (!frl_companion_suffix(source->arrays[i].name)) others++, last = i;
    if (!*out && only && is_input && others == 1) *out = &source->arrays[last];
    if (*out) return FERRULE_OK;
    frl_suggestion present = {.given = ""};
    for (int64_t i = 0; i < source->array_count; i++)
        frl_suggestion_offer(&present, source->arrays[i].name);
    frl_error_set("%s '%s' needs an array of that name%s%s%s, but there %s%s",
                  is_input ? "input" : "the target of layer", name, only ? " or '" : "",
                  only ? usual : "", only ? "'" : "",
                  source->array_count ? "are only: " : "are none", present.list);
    return frl_fail_in_data(FERRULE_E_DATA, data);
}
