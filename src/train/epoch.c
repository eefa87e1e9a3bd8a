// Epochs: what each is for, the order of its rows, and the judgement at its end.
#include "base/random.h"
#include "train/trainer.h"

#include <math.h>
#include <string.h>

bool frl_is_pretrained(const ferrule_trainer *trainer, int32_t index) {
    const frl_entry *entry = &trainer->model->description.entries[index];
    const char *only = trainer->settings.pretrain_layer;
    return entry->type && entry->type->pretrains && entry->owner == index &&
           (!*only || strcmp(only, entry->name) == 0);
}

ferrule_status frl_count_pretraining(ferrule_trainer *trainer) {
    const frl_description *description = &trainer->model->description;
    const frl_train_settings *settings = &trainer->settings;
    if (!settings->pretrain_epochs) return FERRULE_OK;
    for (int32_t i = 0; i < description->count; i++)
        if (frl_is_pretrained(trainer, i)) trainer->pretraining_epochs += settings->pretrain_epochs;
    if (trainer->pretraining_epochs) return FERRULE_OK;
    if (!*settings->pretrain_layer)
        return frl_fail(FERRULE_E_OPTION, "'pretrain_epochs' is for the layers autoencoder and "
                                          "variational_autoencoder, and the model has neither");
    int32_t layer = 0;
    ferrule_status status =
        frl_description_find_layer(&layer, description, settings->pretrain_layer);
    if (status) return frl_fail_in(status, "'pretrain_layer'");
    frl_error_set("it has no loss of its own, so cannot be the 'pretrain_layer'");
    return frl_fail_in_entry(FERRULE_E_OPTION, &description->entries[layer]);
}

int32_t frl_pretrained_layer(const ferrule_trainer *trainer) {
    int64_t epoch = trainer->progress.epoch;
    if (!trainer->settings.epochs) epoch = frl_min(epoch, trainer->pretraining_epochs - 1);
    if (epoch < 0 || epoch >= trainer->pretraining_epochs) return -1;
    int32_t index = 0;
    for (int64_t left = epoch / trainer->settings.pretrain_epochs;; index++)
        if (frl_is_pretrained(trainer, index) && left-- == 0) return index;
}

uint64_t frl_epoch_key(const ferrule_trainer *trainer, const char *name) {
    const frl_progress *progress = &trainer->progress;
    return frl_random_bits(frl_random_key(progress->seed, name),
                           (uint64_t)(trainer->has_data ? progress->shuffles : progress->steps));
}

// A solver that has every row in each step must see the very same sums again.
void frl_trainer_shuffle(ferrule_trainer *trainer) {
    trainer->feed.hiding_key = frl_epoch_key(trainer, "identifiers");
    frl_order_begin_epoch(&trainer->order,
                          trainer->settings.shuffle &&
                              !(trainer->solver && frl_steps_per_epoch(trainer) == 1),
                          frl_epoch_key(trainer, "shuffle"));
}

static bool watches_loss(const ferrule_trainer *trainer) {
    return strcmp(trainer->settings.monitor, "loss") == 0;
}

// What a figure is multiplied by to make a score, which is better when lower.
static double sign_of(const ferrule_trainer *trainer) {
    static const char *const falling[] = {"loss", "mse", "mae", "error", "brier"};
    for (size_t i = 0; i < FRL_COUNT(falling); i++)
        if (strstr(trainer->settings.monitor, falling[i])) return 1;
    return -1;
}

int64_t frl_validation_examples(const ferrule_trainer *trainer) {
    const frl_feed *own = &trainer->validation_feed;
    return own->data ? own->rows.count : trainer->held_back.count;
}

static ferrule_status run_validator(ferrule_trainer *trainer, double *loss, int64_t most) {
    const frl_feed *feed = trainer->validator.feed;
    const frl_rows *rows = feed == &trainer->feed ? &trainer->held_back : &feed->rows;
    return frl_evaluator_run(loss, &trainer->validator, frl_trained_weights(trainer), rows,
                             frl_min(rows->count, most));
}

// NaN where the figure is undefined.
static ferrule_status read_monitor(double *out, const ferrule_trainer *trainer) {
    const char *name = trainer->settings.monitor;
    ferrule_report *report = NULL;
    json_t *figures = NULL;
    ferrule_status status = frl_evaluator_report(&report, &trainer->validator);
    const char *text = status ? "" : ferrule_report_json(report);
    if (!status) status = frl_json_parse(&figures, text, strlen(text));
    const json_t *figure = json_object_get(figures, name);
    if (!status && !json_is_number(figure) && !json_is_null(figure))
        status = frl_fail(FERRULE_E_OPTION,
                          "'monitor' is '%s', which is not a figure of this model; 'ferrule eval "
                          "--json' shows them",
                          name);
    *out = json_is_number(figure) ? json_number_value(figure) : NAN;
    json_decref(figures);
    ferrule_report_free(report);
    return status;
}

ferrule_status frl_validator_prepare(ferrule_trainer *trainer, const ferrule_data *validation) {
    const frl_feed *feed = validation ? &trainer->validation_feed : &trainer->feed;
    ferrule_status status = validation ? frl_feed_init(&trainer->validation_feed, validation,
                                                       &trainer->model->ports, FRL_FOR_EVALUATION)
                                       : FERRULE_OK;
    int64_t count = frl_validation_examples(trainer);
    if (!status && count == 0 && (!watches_loss(trainer) || trainer->run.validate_steps))
        return frl_fail(FERRULE_E_OPTION, "'%s' needs a 'validation' above 0",
                        watches_loss(trainer) ? "validate_steps" : "monitor");
    if (status || count == 0) return status;
    // Under a limit, the budget raises this.
    int64_t batch = trainer->run.memory_limit ? 1 : frl_validation_batch(trainer->batch);
    status = frl_evaluator_init(&trainer->validator, trainer->model, feed, frl_min(batch, count));
    if (status || watches_loss(trainer)) return status;
    // A name that is wrong should not come to light only after an epoch.
    frl_metric_settings all;
    double figure = 0;
    status = frl_settings_read(&(frl_settings){frl_metric_fields, &all}, 1, "");
    if (!status) status = frl_evaluator_choose(&trainer->validator, &all, count);
    if (status || run_validator(trainer, &figure, trainer->validator.batch)) return status;
    return read_monitor(&figure, trainer);
}

ferrule_status frl_validate(ferrule_trainer *trainer, double *loss) {
    if (trainer->program.options.occasion.pretrained >= 0) return FERRULE_OK;
    ferrule_status status = run_validator(trainer, loss, INT64_MAX);
    trainer->watch.has_validated = !status;
    return status ? status : frl_notify(trainer, FERRULE_VALIDATED);
}

static bool improve(frl_record *record, int64_t epoch, double score, double margin) {
    if (record->epoch && !(score < record->score - margin)) return false;
    *record = (frl_record){epoch, score};
    return true;
}

// As Keras's ReduceLROnPlateau does.
static void watch_for_plateau(frl_progress *progress, const frl_plateau *plateau, double score) {
    if (progress->plateau_rests > 0) {
        progress->plateau_rests--;
        progress->plateau_waits = 0;
    }
    if (improve(&progress->plateau, progress->epoch, score, plateau->threshold)) {
        progress->plateau_waits = 0;
    } else if (!progress->plateau_rests && ++progress->plateau_waits >= plateau->patience) {
        progress->reductions++;
        progress->plateau_rests = plateau->cooldown;
        progress->plateau_waits = 0;
    }
}

static ferrule_status judge(ferrule_trainer *trainer, double score) {
    frl_progress *progress = &trainer->progress;
    ferrule_model *model = trainer->model;
    if (trainer->program.recipe.plateau)
        watch_for_plateau(progress, trainer->program.recipe.plateau, score);
    ferrule_status status = trainer->latest ? frl_model_own_weights(model) : FERRULE_OK;
    if (status) return status;
    if (trainer->latest &&
        improve(&progress->best, progress->epoch, score, trainer->settings.min_delta))
        memcpy(model->weights->values, trainer->latest, (size_t)frl_model_weight_bytes(model));
    if (!improve(&progress->record, progress->epoch, score, 0)) return FERRULE_OK;
    frl_progress_store(model, progress);
    return frl_checkpoint_best(trainer);
}

ferrule_status frl_judge_epoch(ferrule_trainer *trainer) {
    frl_progress *progress = &trainer->progress;
    int64_t epoch = progress->epoch - trainer->pretraining_epochs;
    double figure = progress->loss;
    if (epoch <= 0) return FERRULE_OK;
    if (trainer->validator.model) {
        // The last is validated too, or what it learnt could never be the best.
        if (!frl_is_due(epoch, trainer->settings.validate_epochs) &&
            epoch < trainer->settings.epochs)
            return FERRULE_OK;
        ferrule_status status = frl_validate(trainer, &progress->validation_loss);
        figure = progress->validation_loss;
        if (!status && !watches_loss(trainer)) status = read_monitor(&figure, trainer);
        if (status) return status;
    }
    return isnan(figure) ? FERRULE_OK : judge(trainer, sign_of(trainer) * figure);
}

bool frl_is_finished_early(const ferrule_trainer *trainer) {
    const frl_progress *progress = &trainer->progress;
    const frl_train_settings *settings = &trainer->settings;
    int64_t validated = progress->epoch -
                        (progress->epoch - trainer->pretraining_epochs) % settings->validate_epochs;
    if (trainer->latest && progress->best.epoch &&
        validated - progress->best.epoch >= settings->patience)
        return true;
    return progress->record.epoch && progress->record.score <= sign_of(trainer) * settings->goal;
}
