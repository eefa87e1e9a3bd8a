// Which rows a run trains on and which it holds back. Checkpoints store the fingerprint of that
// choice, so neither may change from one release to the next.
#include "train/trainer.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

enum { MOST_LISTED = 1 << 20 };

// Up to a million rows are shuffled, and the last of them held back. More are dealt with no list.
static ferrule_status shuffle_rows(int64_t **list, ferrule_trainer *trainer, double fraction,
                                   uint64_t key) {
    const ferrule_context *context = trainer->model->context;
    const frl_rows *rows = &trainer->feed.rows;
    *list = frl_allocate_raw(context, rows->count, sizeof **list);
    ferrule_status status =
        *list ? frl_rows_start(&trainer->trained, context, rows->span) : FERRULE_E_MEMORY;
    if (!status) status = frl_rows_start(&trainer->held_back, context, rows->span);
    if (status) return status;
    int64_t count = 0;
    FRL_FOR_ROWS (row, rows) (*list)[count++] = row;
    frl_shuffle(*list, count, key);
    int64_t kept = count - frl_clamp(llround(fraction * (double)count), 1, frl_max(count - 1, 1));
    for (int64_t i = 0; i < count; i++)
        frl_rows_add(i < kept ? &trainer->trained : &trainer->held_back, (*list)[i]);
    frl_rows_finish(&trainer->trained);
    frl_rows_finish(&trainer->held_back);
    return FERRULE_OK;
}

static ferrule_status hold_back(int64_t **list, ferrule_trainer *trainer, double fraction) {
    const frl_feed *feed = &trainer->feed;
    const ferrule_data view = {trainer->model->context, feed->data->source};
    if (fraction == 0) return frl_rows_copy(&trainer->trained, view.context, &feed->rows);
    const uint64_t key = frl_random_key(trainer->run.seed, "validation");
    ferrule_status status = feed->rows.count <= MOST_LISTED && !view.source->stretches.in_time_order
                                ? shuffle_rows(list, trainer, fraction, key)
                                : frl_data_hold_back(&trainer->trained, &trainer->held_back, &view,
                                                     &feed->rows, fraction, key);
    if (status || (trainer->trained.count && trainer->held_back.count)) return status;
    frl_error_set("there are too few examples to hold any back for validation");
    return frl_fail_in_data(FERRULE_E_DATA, feed->data);
}

// Those that are trained on come first.
static int64_t row_at(const ferrule_trainer *trainer, const int64_t *list, int64_t index) {
    if (list) return list[index];
    if (index < trainer->trained.count) return frl_rows_at(&trainer->trained, index);
    return frl_rows_at(&trainer->held_back, index - trainer->trained.count);
}

static ferrule_status hash_example(uint64_t *hash, const ferrule_trainer *trainer, void *room,
                                   int64_t row) {
    const frl_feed *feed = &trainer->feed;
    for (int64_t port = 0; port < feed->channel_count; port++) {
        const frl_channel *channel = &feed->channels[port];
        if (!channel->port || (channel->array && channel->array->read))
            continue; // A callback's may vary.
        frl_tensor tensor = {channel->as_indices ? FERRULE_INT32 : frl_model_dtype(trainer->model),
                             .data = room};
        ferrule_status status = frl_feed_fill(feed, port, &tensor, &row, 1);
        if (status) return status;
        for (int64_t j = 0, count = frl_shape_count(&channel->shape); j < count; j++) {
            float value = (float)frl_get(&tensor, j);
            uint32_t bits = 0;
            memcpy(&bits, &value, sizeof bits);
            *hash = frl_random_bits(*hash, bits);
        }
    }
    return FERRULE_OK;
}

// Enough of the data to tell it from other data: the rows used, and a spread of their values.
static ferrule_status hash_data(int64_t *out, const ferrule_trainer *trainer, const int64_t *list) {
    const frl_feed *feed = &trainer->feed;
    const int64_t count = trainer->trained.count + trainer->held_back.count;
    int64_t largest = 0;
    for (int64_t port = 0; port < feed->channel_count; port++)
        largest = frl_max(largest, frl_shape_count(&feed->channels[port].shape));
    double *room = frl_allocate_raw(trainer->model->context, largest, sizeof *room);
    ferrule_status status = room ? FERRULE_OK : FERRULE_E_MEMORY;
    uint64_t hash = 0;
    for (int64_t i = 0; i < count; i++)
        hash = frl_random_bits(hash, (uint64_t)row_at(trainer, list, i));
    for (int64_t i = 0; i < count && !status; i += frl_divide_up(count, 16))
        status = hash_example(&hash, trainer, room, row_at(trainer, list, i));
    frl_release(trainer->model->context, room);
    *out = (int64_t)(hash >> 16); // Small enough for a double to hold.
    return status;
}

ferrule_status frl_choose_examples(int64_t *hash, ferrule_trainer *trainer, double fraction) {
    int64_t *list = NULL;
    ferrule_status status = hold_back(&list, trainer, fraction);
    if (!status) status = hash_data(hash, trainer, list);
    frl_release(trainer->model->context, list);
    return status;
}
