// What a trainer keeps in its model: the settings, the optimizer's state and the progress.
#include "train/optimizer.h"
#include "train/trainer.h"

#include <string.h>

static bool is_latest(const frl_slot *slot) {
    return strcmp(slot->name, FRL_LATEST_SLOT) == 0;
}

static bool have_same_layout(const frl_slots *a, const frl_slots *b, int64_t tensors) {
    bool same = a->count == b->count;
    for (int64_t i = 0; same && i < a->count; i++)
        same =
            strcmp(a->items[i].name, b->items[i].name) == 0 &&
            memcmp(a->items[i].starts, b->items[i].starts, (size_t)tensors * sizeof(int64_t)) == 0;
    return same;
}

// Copies a slot's values from the model's, and returns whether that had them all.
static bool inherit(const frl_slots *slots, const frl_slot *slot, const ferrule_model *model) {
    const frl_slots *old = &model->training.slots;
    ferrule_dtype dtype = frl_model_dtype(model);
    for (int64_t i = 0; i < model->parameters.count; i++) {
        if (slot->starts[i] < 0) continue;
        int64_t start = frl_slots_start(old, slot->name, i);
        if (start < 0) return false;
        frl_convert(dtype, frl_element(dtype, slots->values, slot->starts[i]), dtype,
                    frl_element(dtype, old->values, start),
                    frl_shape_count(&model->parameters.items[i].shape));
    }
    return true;
}

// Bias corrections count the updates of all tensors together, so all start afresh if any must.
static void restart_optimizer(ferrule_trainer *trainer, const frl_slots *slots) {
    const frl_parameters *table = &trainer->model->parameters;
    const frl_slot *latest = frl_slots_find(slots, FRL_LATEST_SLOT);
    frl_tensor all = {frl_model_dtype(trainer->model), .data = slots->values};
    frl_clear(&all, 0, slots->elements - (latest ? frl_parameters_elements(table) : 0));
    for (int64_t i = 0; i < table->count; i++) {
        if (!frl_program_trains(&trainer->program, i)) continue;
        frl_optimizer optimizer = frl_optimizer_of(frl_recipe_rule(&trainer->program.recipe, i));
        if (optimizer.second_start == 0) continue;
        int64_t start = frl_slots_start(slots, optimizer.slots[1], i);
        for (int64_t j = 0, count = frl_shape_count(&table->items[i].shape); j < count; j++)
            frl_set(&all, start + j, optimizer.second_start);
    }
    trainer->progress.updates = trainer->progress.pairs = 0;
}

static ferrule_status arrange_slots(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    frl_slots *wanted = &trainer->program.slots, *slots = &model->training.slots;
    bool has_latest = trainer->run.resume || trainer->has_begun, has_rest = true;
    if (model->training.lender || !have_same_layout(wanted, slots, model->parameters.count)) {
        ferrule_status status = frl_slots_allocate(wanted, model->context, frl_model_dtype(model));
        if (status) return status;
        for (const frl_slot *slot = wanted->items; slot && slot < wanted->items + wanted->count;
             slot++)
            *(is_latest(slot) ? &has_latest : &has_rest) &= inherit(wanted, slot, model);
        if (!has_rest) restart_optimizer(trainer, wanted);
        frl_model_free_slots(model);
        *slots = *wanted;
        *wanted = (frl_slots){0};
    }
    int64_t weights = frl_parameters_elements(&model->parameters);
    trainer->latest =
        frl_slots_find(slots, FRL_LATEST_SLOT) // It is the last.
            ? frl_element(frl_model_dtype(model), slots->values, slots->elements - weights)
            : NULL;
    if (trainer->latest && !has_latest) {
        memcpy(trainer->latest, model->weights->values, (size_t)frl_model_weight_bytes(model));
        trainer->progress.best.epoch = 0;
    }
    return FERRULE_OK;
}

static void warn_of_stretched_schedule(const ferrule_trainer *trainer) {
    const frl_train_settings *settings = &trainer->settings;
    const frl_timetable *schedule = &settings->rule.schedule;
    frl_train_settings before;
    if (!trainer->run.resume || !trainer->has_data || frl_steps_done(trainer) == 0 ||
        !frl_schedule_spans_run(schedule) || settings->schedule_epochs ||
        frl_train_settings_of(&before, trainer->model) || before.epochs == settings->epochs)
        return;
    frl_log(trainer->model->context, FERRULE_LOG_WARNING,
            "the schedule was laid out for %lld epochs and now spans %lld, so this run will differ "
            "from an unbroken one; set 'schedule_epochs' from the start to avoid that",
            (long long)before.epochs, (long long)settings->epochs);
}

ferrule_status frl_state_commit(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    frl_text section = {.context = model->context};
    frl_train_settings_write(&section, &trainer->settings, model);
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
    trainer->has_begun = true;
    return FERRULE_OK;
}

// A device keeps the weights and their state from step to step, unless the step itself has the host
// work on them.
static ferrule_status choose_fleeting(ferrule_trainer *trainer) {
    frl_network *network = frl_trainer_network(trainer);
    unsigned within_step = FERRULE_FORWARD_DONE | FERRULE_BACKWARD_DONE | FERRULE_GRADIENTS_READY;
    bool is_shared = !trainer->has_data || trainer->solver || trainer->watch.is_measuring ||
                     trainer->watch.events & within_step;
    network->plan.shows_nothing = network->plan.placement && !is_shared;
    unsigned fleeting = is_shared ? FRL_ALL_REGIONS : FRL_REGION(FRL_REGION_DIALS);
    for (int64_t i = network->input_count; i < network->terminal_count; i++)
        if (network->terminals[i].objective.threshold.scores)
            fleeting |= FRL_REGION(FRL_REGION_STATISTICS);
    if (fleeting == trainer->mirrors.fleeting) return FERRULE_OK;
    ferrule_status status = frl_mirrors_reclaim(&trainer->mirrors, trainer->model->context);
    trainer->mirrors.fleeting = fleeting;
    return status;
}

ferrule_status frl_state_claim(ferrule_trainer *trainer) {
    ferrule_model *model = trainer->model;
    frl_program *program = &trainer->program;
    ferrule_status status = choose_fleeting(trainer);
    if (!status && !trainer->latest) status = frl_model_detach_weights(model);
    if (status) return status;
    frl_model_regions(trainer->regions, model, frl_trained_weights(trainer));
    trainer->regions[FRL_REGION_STATE] = model->training.slots.values;
    trainer->regions[FRL_REGION_GRADIENTS] = trainer->gradients;
    trainer->regions[FRL_REGION_DIALS] = program->dials;
    status = frl_plan_bind(&program->updating.plan, trainer->regions);
    if (!status) status = frl_plan_bind(&program->constraining.plan, trainer->regions);
    // One whose last batch was refused is bound when the next is loaded.
    if (!status && program->network.plan.measured)
        status = frl_network_bind(&program->network, trainer->regions);
    return status;
}
