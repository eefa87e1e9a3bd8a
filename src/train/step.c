#include "train/trainer.h"

#include "base/random.h"
#include "train/augment.h"
#include "train/threshold.h"

#include <math.h>
#include <string.h>

// The key of a stream that is new in each epoch.
static uint64_t epoch_key(const ferrule_trainer *trainer, const char *name) {
    const frl_progress *progress = &trainer->progress;
    return frl_random_bits(frl_random_key(progress->seed, name), (uint64_t)progress->shuffles);
}

void frl_trainer_shuffle(ferrule_trainer *trainer) {
    const frl_progress *progress = &trainer->progress;
    memcpy(trainer->order, trainer->feed.rows, (size_t)progress->examples * sizeof *trainer->order);
    trainer->feed.hiding_key = epoch_key(trainer, "identifiers");
    uint64_t key = epoch_key(trainer, "shuffle");
    if (trainer->settings.shuffle) frl_shuffle(trainer->order, progress->examples, key);
}

bool ferrule_trainer_done(const ferrule_trainer *trainer) {
    if (!trainer) return true;
    const frl_progress *progress = &trainer->progress;
    bool stale = trainer->latest && progress->best_epoch &&
                 progress->epoch - progress->best_epoch >= trainer->settings.patience;
    return stale || progress->epoch >= trainer->settings.epochs;
}

static void *trained_weights(const ferrule_trainer *trainer) {
    return trainer->latest ? trainer->latest : trainer->model->weights->values;
}

// `epoch` counts from 1.
static ferrule_status stop_diverged(const ferrule_trainer *trainer, int64_t epoch) {
    bool kept =
        trainer->has_checkpoint || (trainer->run.resume && trainer->run.checkpoint[0] && epoch > 1);
    return frl_fail(
        FERRULE_E_NUMERIC,
        "training stopped in epoch %lld: %s; lower the learning rate, or scale the data%s%s%s",
        (long long)epoch, ferrule_last_error(), kept ? "; '" : "",
        kept ? trainer->run.checkpoint : "", kept ? "' holds the last good checkpoint" : "");
}

// Runs the batch that is loaded as far as its loss, and changes nothing.
static ferrule_status find_loss(frl_network *network) {
    frl_plan_run(&network->plan, 0, network->plan.commit_step);
    double loss = frl_get(frl_plan_tensor(&network->plan, network->loss), 0);
    return isfinite(loss) ? FERRULE_OK : frl_network_explain_fault(network);
}

// Weights that are still finite may be so large that the loss is not, so they are also tried on the
// latest batch.
static ferrule_status check_weights(ferrule_trainer *trainer) {
    const ferrule_model *model = trainer->model;
    const char *name = frl_model_find_non_finite(model, trained_weights(trainer), true);
    if (!name) return find_loss(&trainer->network);
    frl_error_set("an update left NaN or infinity in '%s'", name);
    return frl_fail_in_entry(
        FERRULE_E_NUMERIC,
        &model->description.entries[frl_parameters_find(&model->parameters, name)->layer]);
}

static ferrule_status validate(ferrule_trainer *trainer) {
    frl_progress *progress = &trainer->progress;
    ferrule_model *model = trainer->model;
    ferrule_status status = frl_evaluator_run(
        &progress->validation_loss, &trainer->validator, trained_weights(trainer),
        trainer->feed.rows + progress->examples, trainer->feed.count - progress->examples);
    if (status || !trainer->latest ||
        (progress->best_epoch && progress->validation_loss >= progress->best_loss))
        return status;
    status = frl_model_own_weights(model);
    if (status) return status;
    ferrule_dtype dtype = frl_model_dtype(model);
    frl_convert(dtype, model->weights->values, dtype, trainer->latest,
                frl_slot_elements(model, true));
    progress->best_epoch = progress->epoch;
    progress->best_loss = progress->validation_loss;
    return FERRULE_OK;
}

static ferrule_status finish_epoch(ferrule_trainer *trainer) {
    frl_progress *progress = &trainer->progress;
    frl_thresholds_move(&trainer->network);
    progress->epoch++;
    progress->shuffles++;
    progress->position = 0;
    progress->loss_sum = (frl_loss_sum){0};
    frl_trainer_shuffle(trainer);
    bool saves = trainer->run.checkpoint[0];
    // Otherwise the next step's loss shows bad weights, and sooner than a pass over them would.
    ferrule_status status =
        saves || ferrule_trainer_done(trainer) ? check_weights(trainer) : FERRULE_OK;
    if (!status && trainer->validator.model) status = validate(trainer);
    frl_progress_store(trainer->model, progress);
    if (!status && saves) status = ferrule_model_save(trainer->model, trainer->run.checkpoint);
    trainer->has_checkpoint |= !status && saves;
    return status == FERRULE_E_NUMERIC ? stop_diverged(trainer, progress->epoch) : status;
}

// Trains on what is loaded: a batch, or one of its pieces, which stands for this many examples. If
// no target in it is real, even an optimizer's momentum and decay must not move the weights.
static ferrule_status update(ferrule_trainer *trainer, frl_loss_sum *sum, int64_t piece,
                             double examples) {
    frl_progress *progress = &trainer->progress;
    frl_network *network = &trainer->network;
    frl_plan *plan = &network->plan;
    frl_optimizer_set_rates(frl_plan_tensor(plan, trainer->rates), &trainer->settings,
                            trainer->learning_rate, progress->updates + 1);
    // A later piece draws from a seed of its own, so the number of pieces changes no later batch.
    uint64_t seed = (uint64_t)progress->seed;
    if (piece) seed = frl_random_bits(seed, (uint64_t)piece) >> 1;
    frl_network_set_clock(network, (int64_t)seed, progress->steps);
    if (find_loss(network)) return stop_diverged(trainer, progress->epoch + 1);
    if (trainer->settings.truncate) frl_states_keep(&trainer->cutter.states, network);
    if (!frl_loss_sum_add(sum, network, examples)) return FERRULE_OK;
    frl_plan_run(plan, plan->commit_step, plan->step_count);
    frl_thresholds_note(network);
    trainer->model->untouched = false;
    progress->updates++;
    return FERRULE_OK;
}

static ferrule_status train_on(ferrule_trainer *trainer, frl_loss_sum *sum, const int64_t *rows,
                               int64_t count) {
    frl_network *network = &trainer->network;
    frl_cutter *cutter = &trainer->cutter;
    if (!trainer->settings.truncate) {
        ferrule_status status =
            frl_network_load(network, trainer->regions, &trainer->feed, rows, count);
        if (!status && trainer->image_room)
            frl_augment(network, &trainer->settings, epoch_key(trainer, "augment"), rows,
                        trainer->image_room);
        return status ? status : update(trainer, sum, 0, (double)count);
    }
    ferrule_status status =
        frl_cutter_load(cutter, network, trainer->regions, &trainer->feed, rows, count);
    for (int64_t first = 0; first < cutter->steps && !status; first += cutter->length) {
        double share =
            (double)frl_min(cutter->length, cutter->steps - first) / (double)cutter->steps;
        status = frl_cutter_cut(cutter, network, trainer->regions, first);
        if (!status) status = update(trainer, sum, first / cutter->length, share * (double)count);
    }
    return status;
}

ferrule_status ferrule_trainer_step(ferrule_trainer *trainer) {
    if (!trainer) return frl_fail_null();
    if (ferrule_trainer_done(trainer))
        return frl_fail(FERRULE_E_USAGE, "the run is over; make a new trainer to train more");
    frl_progress *progress = &trainer->progress;
    int64_t count = frl_min(trainer->batch, progress->examples - progress->position);
    ferrule_status status = trainer->latest ? FERRULE_OK : frl_model_own_weights(trainer->model);
    if (status) return status;
    frl_model_regions(trainer->regions, trainer->model, trained_weights(trainer));
    int64_t steps_per_epoch = frl_divide_up(progress->examples, trainer->batch);
    trainer->learning_rate = frl_learning_rate(
        &trainer->settings, progress->epoch * steps_per_epoch + progress->position / trainer->batch,
        steps_per_epoch);
    frl_loss_sum sum = {0};
    status = train_on(trainer, &sum, trainer->order + progress->position, count);
    trainer->batch_loss = status ? NAN : frl_loss_sum_mean(&sum, &trainer->network, count);
    if (!status) {
        progress->steps++;
        progress->position += count;
        frl_loss_sum_join(&progress->loss_sum, &sum);
        progress->loss =
            frl_loss_sum_mean(&progress->loss_sum, &trainer->network, progress->position);
    }
    if (progress->position == progress->examples) return finish_epoch(trainer);
    frl_progress_store(trainer->model, progress);
    return status;
}

double ferrule_trainer_figure(const ferrule_trainer *trainer, const char *name) {
    if (!trainer || !name) return NAN;
    const frl_progress *progress = &trainer->progress;
    const struct {
        const char *name;
        double value;
    } figures[] = {
        {"examples", (double)progress->examples},
        {"held_back", (double)(trainer->feed.count - progress->examples)},
        {"position", (double)progress->position},
        {"batch", (double)trainer->batch},
        {"epoch", (double)progress->epoch},
        {"epochs", (double)trainer->settings.epochs},
        {"batch_loss", trainer->batch_loss},
        {"loss", progress->loss},
        {"learning_rate", trainer->learning_rate},
        {"validation_loss", progress->validation_loss},
        {"best_epoch", progress->best_epoch ? (double)progress->best_epoch : NAN},
    };
    for (size_t i = 0; i < FRL_COUNT(figures); i++)
        if (strcmp(figures[i].name, name) == 0) return figures[i].value;
    return NAN;
}
