// Training on the caller's batches: a whole step at a time, or a pass at a time.
#include "data/scaling.h"
#include "train/threshold.h"
#include "train/trainer.h"

#include <ferrule/learn.h>

#include <math.h>
#include <string.h>

// A stream has no epochs, after which thresholds otherwise move.
enum { STEPS_PER_THRESHOLD = 100 };

static ferrule_status check_call(const ferrule_trainer *trainer) {
    ferrule_status status = frl_trainer_check_call(trainer, false);
    if (status || !trainer->watch.has_ended) return status;
    return frl_fail(FERRULE_E_USAGE, "the run was stopped; make a new trainer to train more");
}

// Free the feed even if this fails.
static ferrule_status take_batch(frl_feed *feed, ferrule_trainer *trainer,
                                 const ferrule_data *batch, bool may_take_errors) {
    ferrule_model *model = trainer->model;
    if (ferrule_data_count(batch) == 0)
        return frl_fail(FERRULE_E_DATA, "the batch has no examples");
    if (!model->adapted) trainer->progress.scaled_from_stream = trainer->settings.rescale > 0;
    ferrule_status status = ferrule_model_adapt(model, batch);
    if (status) return status;
    bool takes_errors =
        may_take_errors && (trainer->run.own_errors || !frl_ports_count_losses(&model->ports));
    status = frl_feed_init(feed, batch, &model->ports,
                           takes_errors ? FRL_FOR_PREDICTION : FRL_FOR_TRAINING);
    if (status) return status;
    feed->hiding_key = frl_epoch_key(trainer, "identifiers");
    trainer->batch = feed->rows.count;
    return frl_trainer_prepare(trainer, feed);
}

// Copies all that a step can change to the snapshot, or back from it.
static void exchange(ferrule_trainer *trainer, bool restores) {
    ferrule_model *model = trainer->model;
    const struct {
        void *values;
        int64_t size_bytes;
    } parts[] = {{&trainer->progress, sizeof trainer->progress},
                 {model->weights->values, frl_model_weight_bytes(model)},
                 {model->training.slots.values,
                  model->training.slots.elements * frl_model_element_bytes(model)}};
    int64_t scaling = frl_scaling_size(&model->ports);
    frl_scaling_exchange(trainer->snapshot, &model->ports, restores);
    char *at = (char *)((double *)trainer->snapshot + scaling);
    for (size_t i = 0; i < FRL_COUNT(parts); at += parts[i++].size_bytes)
        if (parts[i].size_bytes)
            memcpy(restores ? parts[i].values : at, restores ? at : parts[i].values,
                   (size_t)parts[i].size_bytes);
}

static ferrule_status take_snapshot(ferrule_trainer *trainer) {
    const ferrule_model *model = trainer->model;
    int64_t size_bytes = frl_scaling_size(&model->ports) * (int64_t)sizeof(double) +
                         (int64_t)sizeof trainer->progress + frl_model_weight_bytes(model) +
                         model->training.slots.elements * frl_model_element_bytes(model);
    if (!trainer->snapshot) trainer->snapshot = frl_allocate_raw(model->context, size_bytes, 1);
    if (!trainer->snapshot) return FERRULE_E_MEMORY;
    exchange(trainer, false);
    return FERRULE_OK;
}

static ferrule_status check_update(const ferrule_trainer *trainer) {
    const ferrule_model *model = trainer->model;
    const frl_slots *slots = &model->training.slots;
    ferrule_status status = frl_check_weights(trainer);
    if (!status && frl_find_non_finite(frl_model_dtype(model), slots->values, slots->elements) >= 0)
        status = frl_fail(FERRULE_E_NUMERIC, "the optimizer's state would be NaN or infinite");
    return status ? status : frl_model_check_storable(model);
}

// Keeps the step that `status` is of, or else undoes it.
static ferrule_status conclude(ferrule_trainer *trainer, ferrule_status status, int64_t examples) {
    frl_progress *progress = &trainer->progress;
    if (!status) status = check_update(trainer);
    frl_gradients_clear(trainer);
    trainer->passes = 0;
    trainer->phase = FRL_IDLE;
    if (status) {
        // A listener may have shared the weights, and then they are no longer ours to restore.
        if (atomic_load(&trainer->model->weights->references) == 1) exchange(trainer, true);
        trainer->watch.rejected++;
        return status != FERRULE_E_NUMERIC
                   ? status
                   : frl_fail(status,
                              "the update was rejected: %s; check the batch, or lower the "
                              "learning rate",
                              ferrule_last_error());
    }
    progress->steps++;
    progress->streamed++;
    progress->loss = trainer->batch_loss;
    if (frl_is_due(progress->streamed, STEPS_PER_THRESHOLD))
        frl_thresholds_move(frl_trainer_network(trainer));
    frl_progress_store(trainer->model, progress);
    status = frl_watch_end_step(trainer, examples);
    bool ends = trainer->is_stopping;
    if (!status && (frl_checkpoint_is_due(trainer, false) || (ends && *trainer->run.checkpoint)))
        status = frl_checkpoint(trainer);
    return status || !ends ? status : frl_watch_end_run(trainer);
}

static ferrule_status rescale(ferrule_trainer *trainer, const frl_feed *feed) {
    frl_progress *progress = &trainer->progress;
    int64_t window = trainer->settings.rescale;
    if (!window) return FERRULE_OK;
    if (!progress->scaled && !progress->scaled_from_stream) progress->scaled = window;
    int64_t before = frl_clamp(window - feed->rows.count, 0, progress->scaled);
    progress->scaled = before + feed->rows.count;
    return frl_rescale(&trainer->model->ports, feed, before, progress->scaled_from_stream);
}

ferrule_status ferrule_trainer_learn(ferrule_trainer *trainer, const ferrule_data *batch) {
    if (!trainer || !batch) return frl_fail_null();
    frl_feed feed = {0};
    frl_loss_sum sum = {0};
    ferrule_status status = check_call(trainer);
    if (!status) status = take_batch(&feed, trainer, batch, false);
    const int64_t *rows = status ? NULL : frl_feed_pick(&feed, &feed.rows, 0, feed.rows.count);
    if (!status && !rows) status = FERRULE_E_MEMORY;
    if (!status) status = frl_watch_begin_step(trainer);
    if (!status) status = frl_state_claim(trainer);
    if (!status) status = take_snapshot(trainer);
    if (!status) {
        if (trainer->passes) frl_gradients_clear(trainer);
        status = rescale(trainer, &feed);
        if (!status) status = frl_learn_from(&sum, trainer, &feed, rows, feed.rows.count);
        status = conclude(trainer, status, feed.rows.count);
    }
    frl_feed_free(&feed);
    return status;
}

ferrule_status ferrule_trainer_forward(ferrule_trainer *trainer, const ferrule_data *batch) {
    if (!trainer || !batch) return frl_fail_null();
    ferrule_status status = check_call(trainer);
    if (!status && trainer->settings.truncate)
        status = frl_fail(FERRULE_E_USAGE, "a pass takes whole sequences; set truncate=0");
    if (status) return status;
    frl_feed feed = {0};
    frl_loss_sum sum = {0};
    trainer->phase = FRL_IDLE;
    status = take_batch(&feed, trainer, batch, true);
    const int64_t *rows = status ? NULL : frl_feed_pick(&feed, &feed.rows, 0, feed.rows.count);
    if (!status && !rows) status = FERRULE_E_MEMORY;
    if (!status && !trainer->passes) status = frl_watch_begin_step(trainer);
    if (!status) status = frl_state_claim(trainer);
    if (!status) frl_turn_dials(trainer);
    if (!status) status = frl_pass_load(trainer, &feed, rows, feed.rows.count);
    if (!status) status = frl_pass_forward(trainer, trainer->passes++, 0);
    bool counts = !status && frl_loss_sum_add(&sum, frl_trainer_network(trainer), NULL,
                                              (double)feed.rows.count);
    trainer->batch_loss =
        counts ? frl_loss_sum_mean(&sum, frl_trainer_network(trainer), feed.rows.count) : NAN;
    frl_feed_free(&feed);
    return status;
}

ferrule_status ferrule_trainer_backward(ferrule_trainer *trainer) {
    if (!trainer) return frl_fail_null();
    ferrule_status status = check_call(trainer);
    if (!status && trainer->phase != FRL_WENT_FORWARD)
        status =
            frl_fail(FERRULE_E_USAGE, "each backward pass needs a forward pass just before it");
    if (!status) status = frl_state_claim(trainer);
    if (!status) status = take_snapshot(trainer);
    if (status) return status;
    status = frl_pass_backward(trainer, 1, 1);
    const ferrule_model *model = trainer->model;
    if (status ||
        frl_find_non_finite(frl_model_dtype(model), trainer->regions[FRL_REGION_STATISTICS],
                            model->parameters.statistic_elements) < 0)
        return status;
    exchange(trainer, true);
    return frl_fail(FERRULE_E_NUMERIC, "the batch would make the running statistics NaN or "
                                       "infinite; check it, and discard the gradients");
}

ferrule_status ferrule_trainer_update(ferrule_trainer *trainer) {
    if (!trainer) return frl_fail_null();
    ferrule_status status = check_call(trainer);
    if (!status && !trainer->program.model)
        status = frl_fail(FERRULE_E_USAGE, "there are no gradients yet; make a forward pass first");
    if (!status && trainer->solver)
        status = frl_fail(FERRULE_E_USAGE, "a solver must find the loss for itself, as it does in "
                                           "ferrule_trainer_learn; choose another optimizer");
    if (!status && !trainer->passes) status = frl_watch_begin_step(trainer);
    if (!status) status = frl_state_claim(trainer);
    if (!status) status = take_snapshot(trainer);
    if (status) return status;
    frl_turn_dials(trainer);
    return conclude(trainer, frl_pass_update(trainer), trainer->batch);
}

ferrule_status ferrule_trainer_discard(ferrule_trainer *trainer) {
    if (!trainer) return frl_fail_null();
    ferrule_status status = check_call(trainer);
    if (!status) frl_gradients_clear(trainer);
    return status;
}
