#include "train/trainer.h"

#include "base/file.h"
#include "base/number.h"
#include "base/random.h"
#include "train/augment.h"

#include <math.h>
#include <string.h>

// Moves a seeded choice of the feed's rows to its end, and returns how many are left before them.
static int64_t hold_back(ferrule_trainer *trainer) {
    const frl_train_settings *settings = &trainer->settings;
    frl_feed *feed = &trainer->feed;
    double fraction =
        isnan(settings->validation) ? (settings->patience ? 0.1 : 0) : settings->validation;
    if (fraction == 0) return feed->count;
    const frl_stretches *stretches = &feed->data->source->stretches;
    if (stretches->in_time_order) {
        int64_t kept = frl_stretches_hold_back(stretches, feed->rows, &feed->count, fraction);
        return kept < feed->count ? kept : 0;
    }
    frl_shuffle(feed->rows, feed->count, frl_random_key(trainer->run.seed, "validation"));
    return feed->count -
           frl_clamp(llround(fraction * (double)feed->count), 1, frl_max(feed->count - 1, 1));
}

// Enough of the data to tell it from other data: the rows used, and a spread of their values.
static ferrule_status hash_data(int64_t *out, ferrule_trainer *trainer) {
    const frl_feed *feed = &trainer->feed;
    frl_network *network = trainer->settings.truncate ? &trainer->cutter.whole : &trainer->network;
    uint64_t hash = 0;
    for (int64_t i = 0; i < feed->count; i++) hash = frl_random_bits(hash, (uint64_t)feed->rows[i]);
    for (int64_t i = 0; i < feed->count; i += frl_divide_up(feed->count, 16)) {
        for (int64_t port = 0; port < network->terminal_count; port++) {
            const frl_channel *channel = &feed->channels[port];
            if (!channel->port || (channel->array && channel->array->read))
                continue; // A callback's may vary.
            const frl_tensor *tensor =
                frl_plan_tensor(&network->plan, frl_network_fed(network, port));
            ferrule_status status = frl_feed_fill(feed, port, tensor, &feed->rows[i], 1);
            if (status) return status;
            for (int64_t j = 0, count = frl_shape_count(&channel->shape); j < count; j++) {
                float value = (float)frl_get(tensor, j);
                uint32_t bits = 0;
                memcpy(&bits, &value, sizeof bits);
                hash = frl_random_bits(hash, bits);
            }
        }
    }
    *out = (int64_t)(hash >> 16); // Small enough for a double to hold.
    return FERRULE_OK;
}

static ferrule_status find_place(ferrule_trainer *trainer, int64_t examples) {
    frl_progress *progress = &trainer->progress;
    int64_t hash = 0;
    ferrule_status status = hash_data(&hash, trainer);
    if (status) return status;
    *progress = frl_progress_load(trainer->model);
    if (!trainer->run.resume || progress->examples == 0) {
        frl_progress_restart(progress);
        progress->examples = examples;
        progress->data_hash = hash;
        progress->seed = trainer->run.seed;
    } else if (progress->seed != trainer->run.seed) {
        return frl_fail(FERRULE_E_USAGE,
                        "cannot resume: the run had seed %lld, not %lld; give that one",
                        (long long)progress->seed, (long long)trainer->run.seed);
    } else if (progress->examples != examples || progress->data_hash != hash ||
               progress->position >= examples) {
        return frl_fail(
            FERRULE_E_DATA,
            "cannot resume: these %lld examples are not the %lld that the run trained on; give the "
            "same data and hold out the same share, or train the saved model without resuming",
            (long long)examples, (long long)progress->examples);
    }
    return FERRULE_OK;
}

static void warn_of_stretched_schedule(const ferrule_trainer *trainer) {
    const frl_train_settings *settings = &trainer->settings;
    frl_train_settings before;
    if (!trainer->run.resume || (trainer->progress.epoch == 0 && trainer->progress.position == 0) ||
        settings->schedule == FRL_CONSTANT || settings->schedule_epochs ||
        frl_settings_read(&(frl_settings){frl_train_fields, &before}, 1,
                          frl_text_string(&trainer->model->description.train)) ||
        before.epochs == settings->epochs)
        return;
    frl_log(trainer->model->context, FERRULE_LOG_WARNING,
            "the schedule was laid out for %lld epochs and now spans %lld, so this run will differ "
            "from an unbroken one; set 'schedule_epochs' from the start to avoid that",
            (long long)before.epochs, (long long)settings->epochs);
}

static ferrule_status arrange_slots(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    const char *names[FRL_MOST_OPTIMIZER_SLOTS];
    frl_slot slots[FRL_MOST_OPTIMIZER_SLOTS + 1] = {0};
    int count = frl_optimizer_slots(names, &trainer->settings);
    for (int i = 0; i < count; i++) {
        frl_format(slots[i].name, sizeof slots[i].name, "%s", names[i]);
        if (!frl_slot_find(model, &slots[i])) trainer->progress.updates = 0;
    }
    slots[count] = (frl_slot){"latest", true, NULL};
    bool has_latest = frl_slot_find(model, &slots[count]) && trainer->run.resume;
    ferrule_status status =
        frl_slots_arrange(model, slots, count + (trainer->settings.patience > 0));
    if (status) return status;
    for (int i = 0; i < count; i++)
        trainer->regions[FRL_REGION_STATE + i] = model->training.slots[i].values;
    trainer->latest = frl_slot_find(model, &slots[count]);
    if (trainer->latest && !has_latest) {
        ferrule_dtype dtype = frl_model_dtype(model);
        frl_convert(dtype, trainer->latest, dtype, model->weights->values,
                    frl_slot_elements(model, true));
        trainer->progress.best_epoch = 0;
    }
    return FERRULE_OK;
}

// All that can be refused has been checked, so the model now takes on this run's settings.
static ferrule_status commit(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    frl_text section = {.context = model->context};
    frl_settings_write(&section, frl_train_fields, &trainer->settings);
    ferrule_status status = section.status ? section.status : frl_model_own_weights(model);
    if (!status && model->description.options.seed != trainer->run.seed) {
        model->description.options.seed = trainer->run.seed;
        if (model->untouched) status = frl_model_initialize(model);
    }
    if (!status) status = arrange_slots(trainer);
    if (status) {
        frl_text_free(&section);
        return status;
    }
    warn_of_stretched_schedule(trainer);
    frl_text_free(&model->description.train);
    model->description.train = section;
    frl_progress_store(model, &trainer->progress);
    return FERRULE_OK;
}

static ferrule_status hold_out(ferrule_trainer *trainer, const ferrule_data *data) {
    if (trainer->settings.holdout == 0) return FERRULE_OK;
    ferrule_data *held_out = NULL;
    ferrule_status status = ferrule_data_split(&trainer->kept, &held_out, data,
                                               trainer->settings.holdout, trainer->run.seed);
    ferrule_data_free(held_out);
    return status;
}

static ferrule_status bind_largest(ferrule_trainer *trainer) {
    if (trainer->settings.truncate)
        return frl_cutter_init(&trainer->cutter, &trainer->network, trainer->regions,
                               trainer->model, &trainer->feed, trainer->batch,
                               trainer->settings.truncate);
    frl_network_resize(&trainer->network, &trainer->feed, trainer->batch);
    return frl_network_bind(&trainer->network, trainer->regions);
}

static ferrule_status prepare(ferrule_trainer *trainer, const ferrule_data *data) {
    ferrule_model *model = trainer->model;
    frl_feed *feed = &trainer->feed;
    ferrule_status status =
        trainer->run.checkpoint[0] ? frl_output_check(trainer->run.checkpoint) : FERRULE_OK;
    if (!status) status = ferrule_model_adapt(model, data);
    if (!status) status = frl_feed_init(feed, data, &model->ports, FRL_FOR_TRAINING);
    if (!status)
        status =
            frl_augment_prepare(&trainer->image_room, model->context, &trainer->settings, feed);
    if (status) return status;
    int64_t examples = hold_back(trainer);
    if (examples == 0)
        return frl_fail_in_data(
            frl_fail(FERRULE_E_DATA, "there are too few examples to hold any back for validation"),
            data);
    trainer->batch = frl_min(trainer->settings.batch, examples);
    trainer->order = frl_allocate_raw(model->context, examples, sizeof *trainer->order);
    status = trainer->order ? frl_training_step_build(&trainer->network, &trainer->rates, model,
                                                      &trainer->settings, feed)
                            : FERRULE_E_MEMORY;
    if (!status && examples < feed->count)
        status = frl_evaluator_init(&trainer->validator, model, feed,
                                    frl_min(frl_max(trainer->batch, 64), feed->count - examples));
    if (status) return status;
    // The optimizer's state does not exist yet, and nothing runs until it does.
    for (int region = FRL_ARENA + 1; region < FRL_MAX_REGIONS; region++)
        trainer->regions[region] = model->weights->values;
    status = bind_largest(trainer);
    if (!status) status = find_place(trainer, examples);
    if (!status) status = commit(trainer);
    if (!status) frl_trainer_shuffle(trainer);
    return status;
}

static ferrule_status trainer_new(ferrule_trainer **out, ferrule_model *model,
                                  const ferrule_data *data, const char *options,
                                  va_list arguments) {
    if (model->has_trainer)
        return frl_fail(FERRULE_E_USAGE, "the model has a trainer already; free that one first");
    ferrule_trainer *trainer = frl_allocate(model->context, 1, sizeof *trainer);
    if (!trainer) return FERRULE_E_MEMORY;
    trainer->model = model;
    trainer->batch_loss = trainer->learning_rate = NAN;
    ferrule_status status =
        frl_train_settings_read(&trainer->settings, &trainer->run, NULL, model, options, arguments);
    if (!status) status = hold_out(trainer, data);
    if (!status) status = prepare(trainer, trainer->kept ? trainer->kept : data);
    if (status) {
        ferrule_trainer_free(trainer);
        return status;
    }
    model->has_trainer = true;
    *out = trainer;
    return FERRULE_OK;
}

ferrule_status ferrule_trainer_new(ferrule_trainer **out, ferrule_model *model,
                                   const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = trainer_new(out, model, data, options, arguments);
    va_end(arguments);
    return status;
}

void ferrule_trainer_free(ferrule_trainer *trainer) {
    if (!trainer) return;
    trainer->model->has_trainer = false;
    frl_evaluator_free(&trainer->validator);
    frl_cutter_free(&trainer->cutter);
    frl_network_free(&trainer->network);
    frl_feed_free(&trainer->feed);
    ferrule_data_free(trainer->kept);
    frl_release(trainer->model->context, trainer->image_room);
    frl_release(trainer->model->context, trainer->order);
    frl_release(trainer->model->context, trainer);
}

ferrule_status ferrule_model_fit(ferrule_model *model, const ferrule_data *data,
                                 const char *options, ...) {
    if (!model || !data) return frl_fail_null();
    ferrule_trainer *trainer = NULL;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = trainer_new(&trainer, model, data, options, arguments);
    va_end(arguments);
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
    return status;
}
