// Listeners, and what the options ask to be done after each step.
#include "base/number.h"
#include "base/system.h"
#include "train/trainer.h"

#include <ferrule/weights.h>

#include <math.h>

ferrule_status ferrule_trainer_listen(ferrule_trainer *trainer, unsigned events,
                                      ferrule_listener_function *listen,
                                      void (*release)(void *user), void *user) {
    ferrule_status status = trainer && listen ? FERRULE_OK : frl_fail_null();
    if (!status && (trainer->watch.is_calling || trainer->passes))
        status = frl_fail(FERRULE_E_USAGE, "a listener can only be added between steps");
    if (!status)
        status = frl_reserve(trainer->model->context, &trainer->watch.listeners,
                             &trainer->watch.listener_capacity, trainer->watch.listener_count + 1,
                             sizeof(frl_listener));
    if (status) {
        if (release) release(user);
        return status;
    }
    frl_watch *watch = &trainer->watch;
    watch->listeners[watch->listener_count++] = (frl_listener){events, listen, release, user};
    watch->events |= events;
    return FERRULE_OK;
}

void ferrule_trainer_stop(ferrule_trainer *trainer) {
    if (trainer) trainer->is_stopping = true;
}

ferrule_model *ferrule_trainer_model(const ferrule_trainer *trainer) {
    return trainer ? trainer->model : NULL;
}

ferrule_status frl_notify(ferrule_trainer *trainer, ferrule_event event) {
    frl_watch *watch = &trainer->watch;
    ferrule_status status = FERRULE_OK;
    watch->is_calling = true;
    for (int64_t i = 0; i < watch->listener_count && !status; i++) {
        frl_listener *listener = &watch->listeners[i];
        bool had_started = listener->has_started;
        listener->has_started |= event == FERRULE_RUN_STARTED;
        if (!(listener->events & event) || had_started == (event == FERRULE_RUN_STARTED)) continue;
        frl_error_set("a listener failed"); // Unless it says more.
        status = listener->listen(listener->user, trainer, event);
    }
    watch->is_calling = false;
    return status;
}

static bool wants_statistics(const ferrule_trainer *trainer) {
    return trainer->watch.events & FERRULE_STATISTICS_READY &&
           (frl_steps_done(trainer) == 0 ||
            frl_is_due(frl_steps_done(trainer) + 1, trainer->run.statistics_steps));
}

ferrule_status frl_watch_begin_step(ferrule_trainer *trainer) {
    frl_watch *watch = &trainer->watch;
    if (watch->start_time == 0) watch->start_time = watch->checkpoint_time = frl_seconds();
    trainer->is_saved = false;
    watch->is_measuring = false;
    ferrule_status status = frl_notify(trainer, FERRULE_RUN_STARTED);
    if (!status && trainer->has_data && trainer->progress.position == 0)
        status = frl_notify(trainer, FERRULE_EPOCH_STARTED);
    if (status || !wants_statistics(trainer)) return status;
    status = frl_statistics_begin(&watch->statistics, trainer->model, frl_steps_done(trainer) + 1);
    watch->is_measuring = !status;
    return status;
}

static void log_step(const ferrule_trainer *trainer) {
    const frl_watch *watch = &trainer->watch;
    char left[64] = "";
    if (trainer->has_data)
        frl_format(left, sizeof left, ", %lld s left",
                   llround(ferrule_trainer_figure(trainer, "seconds_left")));
    // Whole numbers and frl_real_text read the same in every locale.
    double unit = pow(10, 4 - ceil(log10(fabs(trainer->batch_loss))));
    double loss = isnormal(unit) ? round(trainer->batch_loss * unit) / unit : trainer->batch_loss;
    frl_log(trainer->model->context, FERRULE_LOG_NOTE,
            "step %lld: loss %s, %lld examples/s, %lld%% of the time loading%s",
            (long long)frl_steps_done(trainer), frl_real_text(loss).chars,
            llround((double)watch->examples / watch->seconds),
            llround(100 * watch->loading_seconds / watch->seconds), left);
}

static ferrule_status collect_score(ferrule_trainer *trainer) {
    frl_watch *watch = &trainer->watch;
    ferrule_status status =
        frl_reserve(trainer->model->context, &watch->scores, &watch->score_capacity,
                    watch->score_count + 2, sizeof(double));
    if (status) return status;
    watch->scores[watch->score_count++] = (double)frl_steps_done(trainer);
    watch->scores[watch->score_count++] = trainer->batch_loss;
    return FERRULE_OK;
}

static void heed_limits(ferrule_trainer *trainer) {
    const char *limit = trainer->watch.seconds >= trainer->run.max_seconds ? "max_seconds"
                        : trainer->batch_loss > trainer->run.max_loss      ? "max_loss"
                                                                           : NULL;
    if (!limit) return;
    frl_log(trainer->model->context, FERRULE_LOG_NOTE, "stopping at step %lld, because of '%s'",
            (long long)frl_steps_done(trainer), limit);
    trainer->is_stopping = true;
}

ferrule_status frl_watch_end_step(ferrule_trainer *trainer, int64_t examples) {
    frl_watch *watch = &trainer->watch;
    const frl_run_options *run = &trainer->run;
    int64_t step = frl_steps_done(trainer);
    watch->steps++;
    watch->examples += examples;
    watch->seconds = fmax(frl_seconds() - watch->start_time, 1e-9);
    heed_limits(trainer);
    if (frl_is_due(step, run->log_steps)) log_step(trainer);
    ferrule_status status =
        frl_is_due(step, run->collect_steps) ? collect_score(trainer) : FERRULE_OK;
    if (!status && frl_is_due(step, run->publish_steps))
        status = ferrule_model_publish(trainer->model);
    if (!status) status = frl_notify(trainer, FERRULE_STEP_DONE);
    if (status || watch->statistics.step != step || !watch->statistics.is_whole) return status;
    watch->statistics.loss = trainer->batch_loss;
    return frl_notify(trainer, FERRULE_STATISTICS_READY);
}

ferrule_status frl_watch_end_run(ferrule_trainer *trainer) {
    if (trainer->watch.has_ended) return FERRULE_OK;
    trainer->watch.has_ended = true;
    ferrule_status status = frl_notify(trainer, FERRULE_RUN_STARTED);
    frl_limit_end_run(trainer);
    return status ? status : frl_notify(trainer, FERRULE_RUN_DONE);
}

void frl_watch_free(ferrule_trainer *trainer) {
    frl_watch *watch = &trainer->watch;
    const ferrule_context *context = trainer->model->context;
    if (watch->listener_count) { // The caller may not yet have read why the run failed.
        char message[FRL_MESSAGE_SIZE];
        frl_format(message, sizeof message, "%s", ferrule_last_error());
        if (frl_watch_end_run(trainer))
            frl_log(context, FERRULE_LOG_WARNING, "%s", ferrule_last_error());
        frl_error_set("%s", message);
    }
    for (int64_t i = 0; i < watch->listener_count; i++)
        if (watch->listeners[i].release) watch->listeners[i].release(watch->listeners[i].user);
    frl_release(context, watch->listeners);
    frl_release(context, watch->scores);
    frl_statistics_free(&watch->statistics, context);
}
