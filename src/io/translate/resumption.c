#include "io/translate/resumption.h"

#include "train/optimizer.h"
#include "train/progress.h"

#include <string.h>

void frl_append_options(frl_text *text, const char *options, ...) {
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_options_vformat(text, options, arguments);
    va_end(arguments);
    if (!text->status) text->status = status;
}

void frl_train_entry(frl_translation *to, int32_t index, const char *options, ...) {
    if (!frl_translation_is_sound(to) || index < 0) return;
    frl_entry *entry = &to->description.entries[index];
    frl_text text = {.context = to->import->context};
    if (entry->train) frl_text_append(&text, entry->train);
    va_list arguments;
    va_start(arguments, options);
    to->status = frl_options_vformat(&text, options, arguments);
    va_end(arguments);
    frl_release(text.context, entry->train);
    entry->train = text.chars;
}

void frl_append_lists(frl_text *text, json_t *starts, json_t *factors) {
    ferrule_status status =
        starts && factors ? FERRULE_OK : frl_fail(FERRULE_E_MEMORY, "out of memory");
    // A number that is not finite is refused along with the other settings.
    if (!status) (void)frl_json_to_option(text, "at", starts);
    if (!status) (void)frl_json_to_option(text, "factors", factors);
    json_decref(starts);
    json_decref(factors);
    if (!text->status) text->status = status;
}

// A setting that is out of our range must not keep the model from predicting.
static void drop_options(frl_resumption *resumption) {
    frl_description *description = &resumption->to->import->model->description;
    frl_lack_in_training(resumption->to, "its settings, for %.300s", ferrule_last_error());
    frl_recipe_free(&resumption->recipe, description->context);
    frl_text_clear(&description->train);
    for (int64_t i = 0; i < description->count; i++) {
        frl_release(description->context, description->entries[i].train);
        description->entries[i].train = NULL;
    }
}

ferrule_status frl_resumption_begin(frl_resumption *resumption, frl_translation *to) {
    ferrule_model *model = to->import->model;
    resumption->to = to;
    resumption->recipe = (frl_recipe){0};
    ferrule_status status = frl_train_settings_of(&resumption->settings, model);
    if (!status)
        status = frl_recipe_init(&resumption->recipe, model, &resumption->settings,
                                 (frl_occasion){-1, true});
    if (status && status != FERRULE_E_MEMORY) {
        drop_options(resumption);
        return FERRULE_OK;
    }
    frl_slots *slots = &model->training.slots;
    for (int64_t i = 0; i < model->parameters.count && !status; i++) {
        const frl_tensor_rule *rule = frl_recipe_rule(&resumption->recipe, i);
        frl_optimizer optimizer = rule ? frl_optimizer_of(rule) : (frl_optimizer){0};
        for (int j = 0; j < FRL_MOST_OPTIMIZER_SLOTS && !status; j++)
            if (optimizer.slots[j])
                status = frl_slots_want(slots, model->context, &model->parameters,
                                        optimizer.slots[j], i);
    }
    if (!status) frl_slots_lay_out(slots, &model->parameters);
    return status;
}

int frl_resumption_count(const frl_resumption *resumption) {
    if (!resumption->recipe.rules) return 0;
    frl_optimizer optimizer = frl_optimizer_of(&resumption->settings.rule);
    int count = 0;
    for (int i = 0; i < FRL_MOST_OPTIMIZER_SLOTS; i++) count += optimizer.slots[i] != NULL;
    return count;
}

ferrule_status frl_resumption_allocate(frl_resumption *resumption) {
    ferrule_model *model = resumption->to->import->model;
    return frl_slots_allocate(&model->training.slots, model->context, frl_model_dtype(model));
}

frl_tensor frl_resumption_vector(const frl_resumption *resumption, int64_t tensor, int number) {
    const ferrule_model *model = resumption->to->import->model;
    int64_t index = frl_translation_find(resumption->to, tensor);
    const frl_tensor_rule *rule =
        index >= 0 && resumption->recipe.rules ? frl_recipe_rule(&resumption->recipe, index) : NULL;
    if (!rule) return (frl_tensor){0};
    frl_optimizer optimizer = frl_optimizer_of(rule);
    bool squares_lead = rule->optimizer == FRL_RMSPROP || rule->optimizer == FRL_ADADELTA;
    for (int i = 0; i < FRL_MOST_OPTIMIZER_SLOTS; i++) {
        const char *slot = optimizer.slots[squares_lead && i < 2 ? 1 - i : i];
        if (!slot || number-- > 0) continue;
        const frl_slots *slots = &model->training.slots;
        ferrule_dtype dtype = frl_model_dtype(model);
        return (frl_tensor){dtype, model->parameters.items[index].shape,
                            frl_element(dtype, slots->values, frl_slots_start(slots, slot, index))};
    }
    return (frl_tensor){0};
}

// Both frameworks keep the step that is added, and we the one that is subtracted.
static void negate_velocities(const frl_resumption *resumption) {
    for (int64_t i = 0; i < resumption->to->tensors.count; i++) {
        frl_tensor velocity = frl_resumption_vector(resumption, i, 0);
        if (!velocity.data ||
            frl_recipe_rule(&resumption->recipe, frl_translation_find(resumption->to, i))
                    ->optimizer != FRL_SGD)
            continue;
        for (int64_t j = 0; j < frl_tensor_count(&velocity); j++)
            frl_set(&velocity, j, -frl_get(&velocity, j));
    }
}

ferrule_status frl_resumption_end(frl_resumption *resumption, int64_t steps) {
    frl_translation *to = resumption->to;
    ferrule_model *model = to->import->model;
    bool has_state = model->training.slots.values && model->training.slots.count;
    if (has_state) negate_velocities(resumption);
    if (!has_state) frl_slots_free(&model->training.slots, model->context);
    frl_recipe_free(&resumption->recipe, model->context);
    frl_progress progress = frl_progress_load(model);
    progress.steps = progress.updates = frl_max(steps, 0);
    if (has_state || steps > 0) frl_progress_store(model, &progress);
    if (to->untrainable.length)
        frl_append_options(&model->description.train, "lacks=%s", to->untrainable.chars);
    return to->untrainable.status ? to->untrainable.status : model->description.train.status;
}
