// The passes of which a step is made.
#include "base/random.h"
#include "base/system.h"
#include "train/augment.h"
#include "train/dials.h"
#include "train/solver.h"
#include "train/threshold.h"
#include "train/trainer.h"

#include <math.h>

// Pretraining a layer is a run of its own, as far as schedules go.
void frl_turn_dials(ferrule_trainer *trainer) {
    const frl_train_settings *settings = &trainer->settings;
    const frl_progress *progress = &trainer->progress;
    bool pretrains = progress->epoch < trainer->pretraining_epochs;
    int64_t first = pretrains ? progress->epoch - progress->epoch % settings->pretrain_epochs
                              : trainer->pretraining_epochs;
    int64_t steps_per_epoch = frl_steps_per_epoch(trainer);
    trainer->now = (frl_moment){.step = frl_steps_done(trainer) - first * steps_per_epoch,
                                .epoch = progress->epoch - first,
                                .steps_per_epoch = steps_per_epoch,
                                .epochs = pretrains                   ? settings->pretrain_epochs
                                          : settings->schedule_epochs ? settings->schedule_epochs
                                                                      : settings->epochs,
                                .reductions = progress->reductions};
    frl_dials_turn(&trainer->program, &trainer->now, progress->updates + 1);
}

// A listener may have given the weights to a predictor.
static ferrule_status notify_in_step(ferrule_trainer *trainer, ferrule_event event) {
    if (!(trainer->watch.events & event)) return FERRULE_OK;
    ferrule_status status = frl_notify(trainer, event);
    return status ? status : frl_state_claim(trainer);
}

ferrule_status frl_pass_load(ferrule_trainer *trainer, const frl_feed *feed, const int64_t *rows,
                             int64_t count) {
    frl_network *network = frl_trainer_network(trainer);
    double start = frl_seconds();
    trainer->phase = FRL_IDLE;
    ferrule_status status =
        frl_states_load(&trainer->cutter.states, network, trainer->regions, feed, rows, count);
    if (!status && trainer->image_room)
        frl_augment(network, &trainer->settings, frl_epoch_key(trainer, "augment"), rows,
                    trainer->image_room);
    trainer->watch.loading_seconds += frl_seconds() - start;
    return status;
}

ferrule_status frl_pass_forward(ferrule_trainer *trainer, int64_t draw, int64_t first_example) {
    frl_network *network = frl_trainer_network(trainer);
    // A later draw has a seed of its own, so the number of them changes no later step.
    uint64_t seed = (uint64_t)trainer->progress.seed;
    if (draw) seed = frl_random_bits(seed, (uint64_t)draw) >> 1;
    frl_network_set_clock(network, (int64_t)seed, trainer->progress.steps,
                          first_example + trainer->team.first_example);
    trainer->phase = FRL_IDLE;
    ferrule_status status = frl_team_forward(trainer);
    if (status) return status;
    trainer->phase = FRL_WENT_FORWARD;
    if (trainer->watch.is_measuring && first_example == 0)
        frl_statistics_take_activations(&trainer->watch.statistics, &trainer->program);
    status = notify_in_step(trainer, FERRULE_FORWARD_DONE);
    if (!trainer->team.hears_forward) return status;
    return frl_group_agree(trainer->team.summing, status, "going backward", NULL, 0);
}

ferrule_status frl_pass_backward(ferrule_trainer *trainer, double keep, double gain) {
    frl_network *network = frl_trainer_network(trainer);
    if (!trainer->settings.truncate && !frl_team_stands_in(&trainer->team))
        frl_states_keep(&trainer->cutter.states, network);
    frl_dials_gather(&trainer->program, keep, gain);
    ferrule_status status = frl_team_backward(trainer);
    if (status) return status;
    frl_thresholds_note(network, trainer->team.summing);
    trainer->model->untouched = false;
    trainer->phase = FRL_WENT_BACKWARD;
    return notify_in_step(trainer, FERRULE_BACKWARD_DONE);
}

static ferrule_status run_whole(frl_routine *routine) {
    frl_plan *plan = &routine->plan;
    return plan->step_count ? frl_plan_run(plan, 0, plan->step_count) : FERRULE_OK;
}

ferrule_status frl_pass_update(ferrule_trainer *trainer) {
    frl_program *program = &trainer->program;
    frl_watch *watch = &trainer->watch;
    ferrule_status status = notify_in_step(trainer, FERRULE_GRADIENTS_READY);
    if (status) return status;
    if (watch->is_measuring)
        frl_statistics_before_update(&watch->statistics, program, trainer->gradients,
                                     frl_trained_weights(trainer));
    status = trainer->solver ? frl_solver_search(trainer->solver, trainer)
                             : run_whole(&program->updating);
    if (!status) status = run_whole(&program->constraining);
    if (watch->is_measuring && !status)
        frl_statistics_after_update(&watch->statistics, program, frl_trained_weights(trainer));
    watch->is_measuring = false;
    trainer->progress.updates += !status;
    trainer->model->untouched = false;
    return status;
}

// If no target is real, even an optimizer's momentum and decay must not move the weights.
ferrule_status frl_pass_rows(bool *counted, frl_loss_sum *sum, ferrule_trainer *trainer,
                             const frl_feed *feed, const int64_t *rows, int64_t count) {
    const frl_network *network = frl_trainer_network(trainer);
    frl_team *team = &trainer->team;
    const int64_t most =
        frl_min(frl_examples_per_pass(trainer) * frl_group_size(team->summing), trainer->batch);
    ferrule_status status = FERRULE_OK;
    double total = 0;
    trainer->watch.evaluations++;
    for (int64_t first = 0, size = 0; first < count && !status; first += size) {
        size = frl_min(most, count - first);
        frl_share own = frl_team_deal(trainer, size);
        team->is_last_pass = first + size == count;
        status = frl_pass_load(trainer, feed, rows + first + own.first, own.count);
        if (!status) status = frl_pass_forward(trainer, 0, first);
        if (status) break;
        if (frl_loss_sum_add(sum, network, team->parts, (double)size)) {
            double weight = size == count ? 1 : frl_batch_weight(network, team->parts, size);
            status =
                frl_pass_backward(trainer, total / (total + weight), weight / (total + weight));
            total += weight;
        } else if (team->summing && team->is_last_pass && total > 0) {
            frl_buckets_sum(trainer, network->plan.step_count);
            status = frl_group_check(team->summing);
        }
    }
    *counted = total > 0;
    return status;
}

static ferrule_status learn_in_pieces(frl_loss_sum *sum, ferrule_trainer *trainer,
                                      const frl_feed *feed, const int64_t *rows, int64_t count) {
    frl_network *network = frl_trainer_network(trainer);
    frl_cutter *cutter = &trainer->cutter;
    frl_share own = frl_team_deal(trainer, count);
    trainer->team.is_last_pass = true;
    ferrule_status status =
        frl_cutter_load(cutter, network, trainer->regions, feed, rows + own.first, own.count);
    status = frl_team_lengthen(trainer, status, &cutter->steps);
    for (int64_t first = 0; first < cutter->steps && !status; first += cutter->length) {
        double share =
            (double)frl_min(cutter->length, cutter->steps - first) / (double)cutter->steps;
        frl_turn_dials(trainer);
        status = frl_cutter_cut(cutter, network, trainer->regions, first);
        if (!status) status = frl_pass_forward(trainer, first / cutter->length, 0);
        if (status) break;
        frl_states_keep(&cutter->states, network);
        if (!frl_loss_sum_add(sum, network, trainer->team.parts, share * (double)count)) continue;
        status = frl_pass_backward(trainer, 0, 1);
        if (!status) status = frl_pass_update(trainer);
    }
    return status;
}

ferrule_status frl_learn_from(frl_loss_sum *sum, ferrule_trainer *trainer, const frl_feed *feed,
                              const int64_t *rows, int64_t count) {
    ferrule_status status = FERRULE_OK;
    bool counted = false;
    frl_turn_dials(trainer);
    if (trainer->settings.truncate) {
        status = learn_in_pieces(sum, trainer, feed, rows, count);
    } else if (trainer->solver) {
        status = frl_solver_begin(&counted, sum, trainer->solver, trainer, feed, rows, count);
    } else {
        status = frl_pass_rows(&counted, sum, trainer, feed, rows, count);
    }
    if (!status && counted) status = frl_pass_update(trainer);
    trainer->batch_loss =
        status ? NAN : frl_loss_sum_mean(sum, frl_trainer_network(trainer), count);
    if (status) frl_gradients_clear(trainer);
    return status;
}

void frl_gradients_clear(ferrule_trainer *trainer) {
    if (!trainer->gradients || !trainer->program.options.gathers) return;
    if (frl_mirrors_reclaim(&trainer->mirrors, trainer->model->context)) return; // It stays failed.
    frl_clear(&(frl_tensor){frl_model_dtype(trainer->model), .data = trainer->gradients}, 0,
              trainer->program.buffer_elements);
}

ferrule_status frl_check_weights(const ferrule_trainer *trainer) {
    const ferrule_model *model = trainer->model;
    ferrule_status status = frl_model_fetch(model);
    if (status) return status;
    const char *name = frl_model_find_non_finite(model, frl_trained_weights(trainer));
    if (!name) return FERRULE_OK;
    frl_error_set("an update left NaN or infinity in '%s'", name);
    return frl_fail_in_entry(
        FERRULE_E_NUMERIC,
        &model->description.entries[frl_parameters_find(&model->parameters, name)->layer]);
}
