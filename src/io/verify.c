// Compares a model's results with those that its source framework recorded.
#include "data/scaling.h"
#include "model/model.h"
#include "model/state.h"

#include <ferrule/io.h>
#include <math.h>
#include <string.h>

enum { BATCH = 32 };

typedef struct {
    double tolerance;
} verify_options;

static const frl_field fields[] = {
    {FRL_FIELD(verify_options, tolerance), FRL_REAL(0, 1e30), FRL_AUTO, "The most that passes."},
    {0},
};

typedef struct {
    const frl_array *array;
    int32_t entry;
    const frl_port *port; // NULL unless it is an output.
    frl_value value, mask;
    ferrule_shape shape; // Of one of our examples, as the array should have it.
    // With the channels last in the array, and first. Infinite where the shapes rule that out.
    double differences[2];
} comparison;

typedef struct {
    const ferrule_model *model;
    const ferrule_data *data;
    frl_ports ports;
    frl_feed feed;
    frl_network network;
    frl_states states;
    comparison *items; // In the order of the layers.
    int64_t count;
} verifier;

// An imported layer may have become several: NAME, and after it NAME/TYPE. NAME/2 is another call.
static int32_t find_result(const frl_description *description, const char *name) {
    int32_t entry = frl_description_find(description, name);
    size_t length = strlen(name);
    for (; entry >= 0 && entry + 1 < description->count; entry++) {
        const char *next = description->entries[entry + 1].name;
        if (strncmp(next, name, length) != 0 || next[length] != '/' ||
            strchr("0123456789", next[length + 1]))
            break;
    }
    return entry;
}

static bool is_fed(const frl_feed *feed, const frl_array *array) {
    for (const frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++)
        if (at->array == array || at->mask == array || at->lengths == array) return true;
    return false;
}

// The entry whose result an array holds, or -1.
static int32_t entry_of(const verifier *work, const frl_array *array) {
    const frl_network *network = &work->network;
    if (is_fed(&work->feed, array) || array->starts || array->read) return -1;
    int32_t entry = find_result(network->description, array->name);
    if (entry >= 0 || network->terminal_count != network->input_count + 1) return entry;
    const frl_array *only = frl_data_array(work->data, "predictions");
    if (!only) only = frl_data_usual_array(work->data, false);
    return array == only ? network->terminals[network->input_count].entry : -1;
}

static void add_comparison(verifier *work, const frl_array *array, int32_t entry) {
    frl_network *network = &work->network;
    comparison item = {array, entry, NULL, network->results[entry].value,
                       network->results[entry].mask};
    for (int64_t i = network->input_count; i < network->terminal_count; i++) {
        const frl_terminal *output = &network->terminals[i];
        if (output->entry == entry)
            item = (comparison){array, entry, &work->ports.items[i], output->value, output->mask};
    }
    frl_keep(&network->graph, item.value);
    frl_keep(&network->graph, item.mask);
    int64_t place = work->count++;
    for (; place > 0 && work->items[place - 1].entry > entry; place--)
        work->items[place] = work->items[place - 1];
    work->items[place] = item;
}

static ferrule_status prepare(verifier *work) {
    const ferrule_model *model = work->model;
    const frl_source *source = work->data->source;
    if (!source->array_count || !ferrule_data_count(work->data))
        return frl_fail(FERRULE_E_DATA, "it has no arrays of examples; give an .npz file");
    ferrule_status status = frl_ports_mirror(&work->ports, model->context, &model->ports);
    // The source was given these very numbers.
    for (int64_t i = 0; i < work->ports.input_count && !status; i++)
        work->ports.items[i].takes_bytes |= !model->adapted;
    if (!status) status = frl_feed_init(&work->feed, work->data, &work->ports, FRL_FOR_PREDICTION);
    work->feed.trims = false;
    if (!status)
        status = frl_network_build(&work->network, &model->description, &model->parameters,
                                   &(frl_build_options){.pieces = FRL_KEPT, .feed = &work->feed});
    if (status) return status;
    work->items = frl_allocate(model->context, source->array_count, sizeof *work->items);
    if (!work->items) return FERRULE_E_MEMORY;
    for (int64_t i = 0; i < source->array_count; i++) {
        int32_t entry = entry_of(work, &source->arrays[i]);
        if (entry >= 0) add_comparison(work, &source->arrays[i], entry);
    }
    if (work->count) return frl_network_plan_outputs(&work->network);
    return frl_fail(FERRULE_E_DATA, "it has no recorded results; name each array after its layer, "
                                    "or a model's only output 'y'");
}

// Axes of size 1 change nothing about the order of the values.
static bool shapes_match(const ferrule_shape *a, const ferrule_shape *b) {
    for (int i = 0, j = 0;; i++, j++) {
        while (i < a->rank && a->sizes[i] == 1) i++;
        while (j < b->rank && b->sizes[j] == 1) j++;
        if (i == a->rank || j == b->rank) return i == a->rank && j == b->rank;
        if (a->sizes[i] != b->sizes[j]) return false;
    }
}

static double difference_of(double ours, double recorded) {
    if (ours == recorded || (isnan(ours) && isnan(recorded))) return 0;
    double difference = fabs(ours - recorded) / fmax(1, fabs(recorded));
    return isnan(difference) ? INFINITY : difference;
}

static bool is_padding(const frl_tensor *mask, const ferrule_shape *shape, int64_t index) {
    int64_t position = 0;
    for (int axis = 0; mask && axis < mask->shape.rank; axis++) {
        int64_t inner = frl_shape_product(shape, axis + 1, shape->rank);
        position = position * mask->shape.sizes[axis] +
                   index / inner % shape->sizes[axis] % mask->shape.sizes[axis];
    }
    return mask && frl_get(mask, position) == 0;
}

// An output has the model's layout. Within a model, either may be the source's.
static ferrule_status compare_batch(comparison *item, const frl_plan *plan, const int64_t *rows,
                                    void *staging) {
    const frl_tensor *ours = frl_plan_tensor(plan, item->value), *recorded = &item->array->tensor;
    const frl_tensor *mask = item->mask ? frl_plan_tensor(plan, item->mask) : NULL;
    ferrule_shape last = frl_shape_example(&ours->shape),
                  given = frl_shape_example(&recorded->shape);
    ferrule_shape shapes[] = {last, last.rank > 1 ? frl_shape_channels_first(&last) : last};
    int layout = item->port && item->port->channels_first;
    item->shape = shapes[layout];
    for (int i = 0; i < 2; i++)
        if (!shapes_match(&shapes[i], &given) || (item->port && i != layout))
            item->differences[i] = INFINITY;
    int64_t size = frl_shape_count(&last), channels = last.rank ? frl_shape_channels(&last) : 1;
    const void *values = NULL;
    for (int64_t i = 0; i < frl_tensor_count(ours); i++) {
        ferrule_status status =
            i % size ? FERRULE_OK
                     : frl_array_example(&values, item->array, rows[i / size], staging);
        if (status) return status;
        if (is_padding(mask, &ours->shape, i)) continue;
        double value = item->port ? frl_port_decode(item->port, ours, i) : frl_get(ours, i);
        int64_t places[] = {i % size, i % channels * (size / channels) + i % size / channels};
        for (int j = 0; j < 2; j++)
            if (isfinite(item->differences[j]))
                item->differences[j] =
                    fmax(item->differences[j],
                         difference_of(value, frl_element_get(recorded->dtype, values, places[j])));
    }
    return FERRULE_OK;
}

static ferrule_status compare_all(verifier *work) {
    const frl_feed *feed = &work->feed;
    frl_network *network = &work->network;
    int64_t batch = network->carries.rows ? network->carries.rows : BATCH;
    frl_weights *weights = NULL;
    ferrule_status status = frl_model_served_weights(&weights, work->model);
    if (status) return status;
    void *regions[FRL_MAX_REGIONS] = {0};
    frl_model_regions(regions, work->model, weights->values);
    for (int64_t first = 0; first < feed->rows.count && !status; first += batch) {
        int64_t count = frl_min(batch, feed->rows.count - first);
        const int64_t *rows = frl_feed_pick(feed, &feed->rows, first, count);
        status = rows ? frl_states_load(&work->states, network, regions, feed, rows, count)
                      : FERRULE_E_MEMORY;
        if (!status) status = frl_plan_run(&network->plan, 0, network->plan.step_count);
        if (status) break;
        frl_states_keep(&work->states, network);
        for (int64_t i = 0; i < work->count && !status; i++) {
            void *staging = frl_array_staging(work->model->context, work->items[i].array);
            status = staging ? compare_batch(&work->items[i], &network->plan, rows, staging)
                             : FERRULE_E_MEMORY;
            frl_release(work->model->context, staging);
        }
    }
    frl_weights_release(weights, work->model->context);
    return status;
}

static double difference_in(const comparison *item) {
    return fmin(item->differences[0], item->differences[1]);
}

static json_t *report_array(const comparison *item, double tolerance) {
    ferrule_shape recorded = frl_shape_example(&item->array->tensor.shape);
    json_t *object = json_object();
    frl_json_set(&object, "name", json_string(item->array->name));
    frl_json_set(&object, "agrees", json_boolean(difference_in(item) <= tolerance));
    frl_json_set(&object, "max_difference", frl_json_number(difference_in(item)));
    frl_json_set(&object, "shape", frl_shape_to_json(&item->shape));
    frl_json_set(&object, "recorded_shape", frl_shape_to_json(&recorded));
    return object;
}

static json_t *report(const verifier *work, double tolerance) {
    json_t *object = json_object(), *arrays = json_array(), *unused = json_array();
    const char *first = NULL;
    double largest = 0;
    int64_t differing = 0;
    for (const comparison *item = work->items; item < work->items + work->count; item++) {
        frl_json_append(&arrays, report_array(item, tolerance));
        largest = fmax(largest, difference_in(item));
        if (difference_in(item) > tolerance && !differing++) first = item->array->name;
    }
    const frl_source *source = work->data->source;
    for (const frl_array *at = source->arrays; at < source->arrays + source->array_count; at++)
        if (!is_fed(&work->feed, at) && entry_of(work, at) < 0)
            frl_json_append(&unused, json_string(at->name));
    frl_json_set(&object, "examples", json_integer(work->feed.rows.count));
    frl_json_set(&object, "tolerance", frl_json_number(tolerance));
    frl_json_set(&object, "max_difference", frl_json_number(largest));
    frl_json_set(&object, "differing", json_integer(differing));
    frl_json_set(&object, "first_differing", first ? json_string(first) : json_null());
    frl_json_set(&object, "arrays", arrays);
    frl_json_set(&object, "unused", unused);
    return object;
}

ferrule_status ferrule_model_verify(ferrule_report **out, const ferrule_model *model,
                                    const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    verify_options chosen;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status =
        frl_settings_vread(model->context, &(frl_settings){fields, &chosen}, 1, options, arguments);
    va_end(arguments);
    if (!status) status = frl_model_check_complete(model);
    if (status) return status;
    if (isnan(chosen.tolerance)) chosen.tolerance = frl_model_is_half(model) ? 1e-2 : 1e-4;
    verifier work = {model, data};
    status = prepare(&work);
    if (status && !work.feed.data) status = frl_fail_in_data(status, data);
    if (!status) status = compare_all(&work);
    if (!status) status = frl_report_new(out, model->context, report(&work, chosen.tolerance));
    frl_release(model->context, work.items);
    frl_states_free(&work.states);
    frl_network_free(&work.network);
    frl_feed_free(&work.feed);
    frl_ports_mirror_free(&work.ports, model->context);
    return status;
}
