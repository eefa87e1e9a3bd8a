#include "train/trainer.h"

#include "base/random.h"
#include "train/augment.h"
#include "train/balance.h"
#include "train/solver.h"

#include <math.h>
#include <string.h>

static ferrule_status find_place(ferrule_trainer *trainer, int64_t examples, int64_t hash) {
    frl_progress *progress = &trainer->progress;
    *progress = frl_progress_load(trainer->model);
    if (!trainer->run.resume ||
        (trainer->has_data ? progress->examples : progress->streamed) == 0) {
        if (!trainer->has_data && !progress->scaled) progress->scaled = progress->examples;
        frl_progress_restart(progress);
        progress->examples = examples;
        progress->data_hash = hash;
        progress->seed = trainer->run.seed;
    } else if (progress->seed != trainer->run.seed) {
        return frl_fail(FERRULE_E_USAGE,
                        "cannot resume: the run had seed %lld, not %lld; give that one",
                        (long long)progress->seed, (long long)trainer->run.seed);
    } else if (trainer->has_data &&
               (progress->examples != examples || progress->data_hash != hash ||
                progress->position >= examples)) {
        return frl_fail(
            FERRULE_E_DATA,
            "cannot resume: these %lld examples are not the %lld that the run trained on; give the "
            "same data and hold out the same share, or train the saved model without resuming",
            (long long)examples, (long long)progress->examples);
    }
    return FERRULE_OK;
}

static frl_program_options wanted_program(const ferrule_trainer *trainer, const frl_feed *feed) {
    unsigned events = trainer->watch.events;
    bool measures = events & FERRULE_STATISTICS_READY, is_manual = !trainer->has_data;
    return (frl_program_options){
        .feed = feed,
        .occasion = {frl_pretrained_layer(trainer), trainer->has_data},
        .gathers = measures,
        .shows_gradients = is_manual || events & (FERRULE_BACKWARD_DONE | FERRULE_GRADIENTS_READY),
        .keeps_activations = is_manual || measures || events & FERRULE_FORWARD_DONE,
        .takes_errors = is_manual && feed->purpose == FRL_FOR_PREDICTION,
        .wants_input_gradients = trainer->run.input_gradients,
        .group = trainer->team.summing};
}

// All that a graph takes from a feed.
static uint64_t form_of(const frl_feed *feed) {
    uint64_t form = feed->purpose;
    for (const frl_channel *at = feed->channels; at < feed->channels + feed->channel_count; at++)
        form = frl_random_bits(
            form, (uint64_t)(at->mask_rank << 8 | at->weight_rank << 1 | (int)at->as_indices));
    return form;
}

static bool suits(const ferrule_trainer *trainer, const frl_program_options *wanted) {
    const frl_program_options *own = &trainer->program.options;
    return trainer->program.model && trainer->form == form_of(wanted->feed) &&
           own->occasion.pretrained == wanted->occasion.pretrained &&
           own->gathers >= wanted->gathers && own->shows_gradients == wanted->shows_gradients &&
           own->keeps_activations == wanted->keeps_activations &&
           !frl_limit_is_outgrown(trainer, wanted->feed);
}

// The gradients stay, since a loop of the caller's may be in the midst of adding to them.
static void drop_program(ferrule_trainer *trainer) {
    const ferrule_context *context = trainer->model->context;
    frl_solver_free(trainer->solver, context);
    frl_cutter_free(&trainer->cutter);
    frl_program_free(&trainer->program);
    frl_mirrors_clear(&trainer->mirrors, context);
    frl_release(context, trainer->image_room);
    frl_release(context, trainer->snapshot);
    trainer->solver = NULL;
    trainer->cutter = (frl_cutter){0};
    trainer->image_room = trainer->snapshot = NULL;
    trainer->phase = FRL_IDLE;
}

static ferrule_status check_something_learns(const ferrule_trainer *trainer) {
    const frl_program *program = &trainer->program;
    const frl_parameters *table = &trainer->model->parameters;
    if (!trainer->has_data || program->recipe.rule_count || !table->trainable_elements)
        return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION, "every layer that could learn is frozen; freeze fewer");
}

static ferrule_status take_memory(ferrule_trainer *trainer, const frl_feed *feed,
                                  int64_t had_elements) {
    const ferrule_model *model = trainer->model;
    frl_network *network = frl_trainer_network(trainer);
    const frl_program *program = &trainer->program;
    if (program->options.gathers &&
        (!trainer->gradients || had_elements != program->buffer_elements)) {
        frl_release(model->context, trainer->gradients);
        trainer->gradients = frl_allocate(model->context, program->buffer_elements,
                                          (size_t)frl_model_element_bytes(model));
        if (!trainer->gradients) return frl_fail_in(FERRULE_E_MEMORY, "the gradients");
    }
    // The optimizer's state does not exist yet, and nothing runs until it does.
    for (int region = FRL_ARENA + 1; region < FRL_MAX_REGIONS; region++)
        trainer->regions[region] = model->weights->values;
    ferrule_status status = FERRULE_OK;
    if (trainer->settings.truncate) {
        status = frl_cutter_init(&trainer->cutter, network, trainer->regions, model, feed,
                                 frl_batch_per_rank(trainer), trainer->settings.truncate);
    } else {
        frl_network_resize(network, feed, frl_examples_per_pass(trainer));
        status = frl_network_bind(network, trainer->regions);
    }
    if (!status) status = frl_plan_bind(&trainer->program.updating.plan, trainer->regions);
    if (!status) status = frl_plan_bind(&trainer->program.constraining.plan, trainer->regions);
    if (!status && frl_is_solver(trainer->settings.rule.optimizer))
        status = frl_solver_new(&trainer->solver, trainer, feed);
    return status;
}

ferrule_status frl_trainer_prepare(ferrule_trainer *trainer, const frl_feed *feed) {
    frl_program *program = &trainer->program;
    frl_program_options wanted = wanted_program(trainer, feed);
    if (suits(trainer, &wanted)) return FERRULE_OK;
    int64_t had_elements = program->options.gathers ? program->buffer_elements : -1;
    ferrule_status status = frl_model_fetch(trainer->model);
    if (status) return status;
    drop_program(trainer);
    trainer->form = form_of(feed);
    status = frl_augment_prepare(&trainer->image_room, trainer->model->context, &trainer->settings,
                                 feed);
    if (!status) status = frl_limit_build(trainer, &wanted);
    if (!status) status = check_something_learns(trainer);
    if (!status && trainer->has_data) status = frl_balances_find(program, feed, &trainer->trained);
    if (!status) status = take_memory(trainer, feed, had_elements);
    if (!status) status = frl_buckets_lay_out(trainer);
    if (!status) status = frl_state_commit(trainer);
    if (status) drop_program(trainer);
    program->network.plan.is_timed = program->updating.plan.is_timed =
        program->constraining.plan.is_timed = trainer->run.profile;
    program->network.plan.mirrors = program->updating.plan.mirrors =
        program->constraining.plan.mirrors = &trainer->mirrors;
    return status;
}

static ferrule_status hold_out(ferrule_trainer *trainer, const ferrule_data *data) {
    if (trainer->settings.holdout == 0) return FERRULE_OK;
    ferrule_data *held_out = NULL;
    ferrule_status status = ferrule_data_split(&trainer->kept, &held_out, data,
                                               trainer->settings.holdout, trainer->run.seed);
    ferrule_data_free(held_out);
    return status;
}

static ferrule_status take_data(ferrule_trainer *trainer, const ferrule_data *data,
                                const ferrule_data *validation) {
    ferrule_model *model = trainer->model;
    const frl_train_settings *settings = &trainer->settings;
    frl_feed *feed = &trainer->feed;
    if (settings->patience && settings->validation == 0 && !validation)
        return frl_fail(FERRULE_E_OPTION, "'patience' needs a 'validation' above 0");
    ferrule_status status = hold_out(trainer, data);
    if (trainer->kept) data = trainer->kept;
    if (!status) status = ferrule_model_adapt(model, data);
    if (!status) status = frl_count_pretraining(trainer);
    bool only_pretrains = trainer->pretraining_epochs && !settings->epochs;
    if (!status)
        status = frl_feed_init(feed, data, &model->ports,
                               only_pretrains ? FRL_FOR_PREDICTION : FRL_FOR_TRAINING);
    int64_t hash = 0;
    if (!status)
        status = frl_choose_examples(
            &hash, trainer, validation || only_pretrains ? 0 : frl_validation_share(settings));
    if (status) return status;
    int64_t examples = trainer->trained.count;
    if (examples == 0)
        return frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are no examples"), data);
    trainer->batch = frl_min(settings->batch, examples);
    status = frl_order_init(&trainer->order, model->context, &trainer->trained,
                            frl_window_rows(frl_data_example_bytes(data)),
                            frl_examples_per_step(trainer));
    if (!status) status = find_place(trainer, examples, hash);
    if (!status) status = frl_validator_prepare(trainer, validation);
    if (!status) status = frl_trainer_prepare(trainer, feed);
    if (!status) status = frl_team_start(trainer);
    if (!status) frl_trainer_shuffle(trainer);
    return status;
}

static ferrule_status set_up(ferrule_trainer *trainer, ferrule_model *model,
                             const ferrule_data *data, const ferrule_data *validation,
                             const char *options, va_list arguments) {
    trainer->model = model;
    trainer->has_data = data != NULL;
    trainer->batch_loss = NAN;
    const frl_run_options *run = &trainer->run;
    ferrule_status status =
        frl_train_settings_read(&trainer->settings, &trainer->run, NULL, model, options, arguments);
    if (!status && *trainer->settings.lacks && !trainer->settings.approximate)
        status = frl_fail(FERRULE_E_OPTION,
                          "the model would not train as it did where it was made, for that needs "
                          "%s; set approximate=true to train without",
                          trainer->settings.lacks);
    if (!status && data && run->own_errors)
        status = frl_fail(FERRULE_E_OPTION, "'own_errors' is for a trainer without data");
    if (!status) status = frl_team_form(trainer);
    if (!status && *run->checkpoint && frl_is_first_rank(trainer->team.group))
        status = frl_checkpoint_prepare(run->checkpoint);
    if (status) return status;
    return data ? take_data(trainer, data, validation) : find_place(trainer, 0, 0);
}

static ferrule_status trainer_new(ferrule_trainer **out, ferrule_model *model,
                                  const ferrule_data *data, const ferrule_data *validation,
                                  const char *options, va_list arguments) {
    if (model->has_trainer)
        return frl_fail(FERRULE_E_USAGE, "the model has a trainer already; free that one first");
    ferrule_trainer *trainer = frl_allocate(model->context, 1, sizeof *trainer);
    ferrule_status status =
        trainer ? set_up(trainer, model, data, validation, options, arguments) : FERRULE_E_MEMORY;
    if (data) status = frl_group_conclude(frl_group_of(model->context), status, FRL_TRAINER_CALL);
    if (status) {
        ferrule_trainer_free(trainer);
        return status;
    }
    model->has_trainer = true;
    model->mirrors = &trainer->mirrors;
    *out = trainer;
    return FERRULE_OK;
}

ferrule_status ferrule_trainer_new(ferrule_trainer **out, ferrule_model *model,
                                   const ferrule_data *data, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = trainer_new(out, model, data, NULL, options, arguments);
    va_end(arguments);
    return status;
}

ferrule_status ferrule_trainer_new_with_validation(ferrule_trainer **out, ferrule_model *model,
                                                   const ferrule_data *data,
                                                   const ferrule_data *validation,
                                                   const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !model || !data) return frl_fail_null();
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = trainer_new(out, model, data, validation, options, arguments);
    va_end(arguments);
    return status;
}

void ferrule_trainer_free(ferrule_trainer *trainer) {
    if (!trainer) return;
    const ferrule_context *context = trainer->model->context;
    frl_watch_free(trainer);
    if (frl_model_fetch(trainer->model))
        frl_log(context, FERRULE_LOG_WARNING, "%s", ferrule_last_error());
    trainer->model->has_trainer = false;
    trainer->model->mirrors = NULL;
    drop_program(trainer);
    frl_team_free(trainer);
    frl_evaluator_free(&trainer->validator);
    frl_feed_free(&trainer->validation_feed);
    frl_feed_free(&trainer->feed);
    ferrule_data_free(trainer->kept);
    frl_release(context, trainer->gradients);
    frl_order_free(&trainer->order, context);
    frl_rows_free(&trainer->trained, context);
    frl_rows_free(&trainer->held_back, context);
    frl_release(context, trainer);
}

ferrule_status frl_trainer_check_call(const ferrule_trainer *trainer, bool needs_data) {
    if (trainer->watch.is_calling)
        return frl_fail(FERRULE_E_USAGE, "a listener cannot train; do that between steps");
    if (needs_data == trainer->has_data) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE,
                    needs_data ? "the trainer has no data; give batches to ferrule_trainer_learn"
                               : "the trainer has a data set; make it with NULL for that instead");
}

ferrule_status ferrule_model_fit(ferrule_model *model, const ferrule_data *data,
                                 const char *options, ...) {
    if (!model || !data) return frl_fail_null();
    ferrule_trainer *trainer = NULL;
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = trainer_new(&trainer, model, data, NULL, options, arguments);
    va_end(arguments);
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    ferrule_trainer_free(trainer);
    return status;
}
