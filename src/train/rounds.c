// With `average_steps`, ranks learn apart for a round of steps, in which they exchange nothing.
#include "train/trainer.h"

#include <math.h>

ferrule_status frl_round_learn(frl_loss_sum *sum, ferrule_trainer *trainer, const int64_t *rows,
                               int64_t count) {
    frl_team *team = &trainer->team;
    frl_share share = frl_group_share(team->group, count);
    if (!team->is_in_round) {
        team->settled = trainer->progress.loss_sum;
        team->own = (frl_loss_sum){0};
        team->own_examples = 0;
        team->is_in_round = true;
    }
    trainer->batch_loss = NAN;
    team->was_idle = share.count == 0;
    if (team->was_idle) return FERRULE_OK;
    team->first_example = share.first;
    ferrule_status status =
        frl_learn_from(sum, trainer, &trainer->feed, rows + share.first, share.count);
    frl_loss_sum_join(&team->own, sum);
    team->own_examples += share.count;
    sum->plain *= (double)count / (double)share.count;
    return status;
}

// A checkpoint or a validation is of one model, so it ends a round too.
static bool ends_round(const ferrule_trainer *trainer) {
    const frl_progress *progress = &trainer->progress;
    const frl_run_options *run = &trainer->run;
    int64_t step = frl_steps_done(trainer);
    return progress->position == progress->examples ||
           frl_is_due(progress->position / frl_examples_per_step(trainer),
                      trainer->settings.average_steps) ||
           frl_is_due(step, run->validate_steps) ||
           (*run->checkpoint && frl_is_due(step, run->checkpoint_steps));
}

// The optimizer's state is averaged too, so that one checkpoint holds all that any rank has.
static void average(ferrule_trainer *trainer, double portion) {
    const ferrule_model *model = trainer->model;
    const frl_parameters *table = &model->parameters;
    frl_group *group = trainer->team.group;
    ferrule_dtype dtype = frl_model_dtype(model);
    int64_t state =
        model->training.slots.elements - (trainer->latest ? frl_parameters_elements(table) : 0);
    frl_start_mean(group, (frl_tensor){dtype, FERRULE_SHAPE(state), model->training.slots.values},
                   portion);
    frl_buckets_average(trainer, 0, portion);
    // Some statistics have no mean, such as the scores that a threshold is to be set from.
    frl_group_broadcast(group,
                        frl_element(dtype, frl_trained_weights(trainer), table->trainable_elements),
                        table->statistic_elements * frl_model_element_bytes(model), 0);
}

ferrule_status frl_round_settle(ferrule_trainer *trainer) {
    frl_team *team = &trainer->team;
    frl_progress *progress = &trainer->progress;
    if (!team->is_in_round || !ends_round(trainer)) return FERRULE_OK;
    team->is_in_round = false;
    struct {
        double examples, updates;
        frl_loss_sum loss;
    } all = {(double)team->own_examples,
             frl_is_first_rank(team->group) ? (double)progress->updates : 0, team->own};
    ferrule_status status = frl_group_agree(team->group, FERRULE_OK, "averaging", (double *)&all,
                                            sizeof all / sizeof(double));
    if (status) return status;
    average(trainer, (double)team->own_examples / all.examples);
    progress->updates = (int64_t)all.updates;
    progress->loss_sum = team->settled;
    frl_loss_sum_join(&progress->loss_sum, &all.loss);
    trainer->model->untouched = false;
    return frl_group_check(team->group);
}
