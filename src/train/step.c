// A run over a data set, a step at a time.
#include "base/number.h"
#include "train/threshold.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

bool frl_has_run_out(const ferrule_trainer *trainer) {
    return trainer->has_data &&
           (trainer->progress.epoch >= trainer->pretraining_epochs + trainer->settings.epochs ||
            trainer->progress.converged || frl_is_finished_early(trainer));
}

// A request to stop is heeded at the end of a step, so that the checkpoint is written.
bool ferrule_trainer_done(const ferrule_trainer *trainer) {
    return !trainer || trainer->watch.has_ended || frl_has_run_out(trainer);
}

// `epoch` counts from 1.
static ferrule_status explain(ferrule_status status, const ferrule_trainer *trainer,
                              int64_t epoch) {
    if (status != FERRULE_E_NUMERIC) return status;
    bool kept =
        trainer->has_checkpoint || (trainer->run.resume && trainer->run.checkpoint[0] && epoch > 1);
    return frl_fail(
        status,
        "training stopped in epoch %lld: %s; lower the learning rate, or scale the data%s%s%s",
        (long long)epoch, ferrule_last_error(), kept ? "; '" : "",
        kept ? trainer->run.checkpoint : "", kept ? "' holds the last good checkpoint" : "");
}

// Weights that are still finite may be so large that the loss is not, so they are also tried on the
// latest batch.
static ferrule_status try_weights(ferrule_trainer *trainer) {
    ferrule_status status = frl_check_weights(trainer);
    if (!status) status = frl_state_claim(trainer);
    if (status || trainer->team.was_idle) return status;
    return frl_network_find_loss(frl_trainer_network(trainer));
}

static void close_epoch(ferrule_trainer *trainer) {
    frl_progress *progress = &trainer->progress;
    frl_thresholds_move(frl_trainer_network(trainer));
    progress->epoch++;
    progress->shuffles++;
    progress->position = 0;
    progress->loss_sum = (frl_loss_sum){0};
    frl_trainer_shuffle(trainer);
}

// Until a validation has chosen the best weights, the model's own are those that it started with.
static ferrule_status keep_latest(ferrule_trainer *trainer) {
    if (!trainer->latest || trainer->progress.best.epoch) return FERRULE_OK;
    ferrule_status status = frl_model_own_weights(trainer->model);
    if (!status)
        memcpy(trainer->model->weights->values, trainer->latest,
               (size_t)frl_model_weight_bytes(trainer->model));
    return status;
}

// A request to stop may come to any rank, at any moment, so all act on one reading of it.
static ferrule_status hear_stop(bool *stops, ferrule_trainer *trainer, ferrule_status status) {
    *stops = trainer->is_stopping;
    return status ? status : frl_group_any(trainer->team.group, status, "ending a step", stops);
}

static ferrule_status follow_step(ferrule_trainer *trainer, int64_t count, bool ends_epoch) {
    ferrule_status status = frl_watch_end_step(trainer, count);
    if (trainer->team.is_in_round) return status;
    double loss = 0;
    // Otherwise the next step's loss shows bad weights, and sooner than a pass over them would.
    bool is_tried = frl_checkpoint_is_due(trainer, ends_epoch) || frl_has_run_out(trainer);
    if (!status && trainer->run.checkpoint_seconds > 0)
        status = frl_group_any(trainer->team.group, status, "timing a checkpoint", &is_tried);
    if (!status && is_tried) status = try_weights(trainer);
    if (!status && ends_epoch) {
        status = frl_judge_epoch(trainer);
    } else if (!status && frl_is_due(frl_steps_done(trainer), trainer->run.validate_steps)) {
        status = frl_validate(trainer, &loss);
    }
    frl_progress_store(trainer->model, &trainer->progress);
    bool stops = false;
    status = hear_stop(&stops, trainer, status);
    bool ends_run = frl_has_run_out(trainer) || stops;
    bool saves = *trainer->run.checkpoint && (is_tried || ends_run);
    if (!status && (saves || ends_run) && !is_tried) status = try_weights(trainer);
    if (!status && (saves || ends_run)) status = keep_latest(trainer);
    if (!status && saves) status = frl_checkpoint(trainer);
    if (!status && ends_epoch)
        status = hear_stop(&stops, trainer, frl_notify(trainer, FERRULE_EPOCH_DONE));
    if (status || !(ends_run || stops)) return status;
    if (!ends_run) status = keep_latest(trainer); // That listener has stopped the run.
    if (!status && *trainer->run.checkpoint && !trainer->is_saved) status = frl_checkpoint(trainer);
    return status ? status : frl_watch_end_run(trainer);
}

static ferrule_status learn(ferrule_trainer *trainer, int64_t count) {
    frl_progress *progress = &trainer->progress;
    const frl_team *team = &trainer->team;
    frl_loss_sum sum = {0};
    ferrule_status status = frl_trainer_prepare(trainer, &trainer->feed);
    if (!status) status = frl_watch_begin_step(trainer);
    if (!status) status = frl_state_claim(trainer);
    if (status) return status;
    const int64_t *rows = frl_order_take(&trainer->order, progress->position, count);
    status = team->group && !team->summing
                 ? frl_round_learn(&sum, trainer, rows, count)
                 : frl_learn_from(&sum, trainer, &trainer->feed, rows, count);
    if (status) return status;
    progress->steps++;
    progress->position += count;
    frl_loss_sum_join(&progress->loss_sum, &sum);
    status = frl_round_settle(trainer);
    progress->loss =
        frl_loss_sum_mean(&progress->loss_sum, frl_trainer_network(trainer), progress->position);
    return status;
}

ferrule_status ferrule_trainer_step(ferrule_trainer *trainer) {
    if (!trainer) return frl_fail_null();
    ferrule_status status = frl_trainer_check_call(trainer, true);
    if (status) return status;
    if (ferrule_trainer_done(trainer))
        return frl_fail(FERRULE_E_USAGE, "the run is over; make a new trainer to train more");
    frl_team *team = &trainer->team;
    if (team->has_failed)
        return frl_fail(FERRULE_E_USAGE,
                        "after a failure the ranks may differ; resume from the checkpoint");
    frl_progress *progress = &trainer->progress;
    int64_t epoch = progress->epoch + 1;
    int64_t count =
        frl_min(frl_examples_per_step(trainer), progress->examples - progress->position);
    status = learn(trainer, count);
    bool ends_epoch = progress->position == progress->examples;
    if (ends_epoch) close_epoch(trainer);
    frl_progress_store(trainer->model, progress);
    *trainer->watch.divergence = '\0';
    if (!status) status = follow_step(trainer, count, ends_epoch);
    if (status || !team->is_in_round)
        status = frl_group_conclude(team->group, status, FRL_TRAINER_CALL);
    team->has_failed = team->group && status;
    status = explain(status, trainer, epoch);
    if (status == FERRULE_E_NUMERIC)
        frl_format(trainer->watch.divergence, FRL_MESSAGE_SIZE, "%s", ferrule_last_error());
    return status;
}
