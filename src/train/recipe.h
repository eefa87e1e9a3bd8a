// A recipe: the options of the model, of its layers and of their roles, settled into one rule for
// each tensor and one for each layer.
#ifndef FRL_TRAIN_RECIPE_H
#define FRL_TRAIN_RECIPE_H

#include "train/settings.h"

typedef struct {
    // The different rules that there are. Most models have one of each.
    frl_tensor_rule *rules;
    frl_layer_rule *layer_rules;
    int64_t rule_count, rule_capacity, layer_rule_count, layer_rule_capacity;

    // For each tensor.
    int64_t *rule_numbers; // -1 if it is frozen, or a statistic.
    frl_weight_noise *weight_noises;

    // For each entry.
    int64_t *layer_rule_numbers;
    frl_conduct *conducts;

    const frl_plateau *plateau; // That of every plateau schedule, or NULL if there is none.
} frl_recipe;

typedef struct {
    int32_t pretrained; // The only layer to learn, from its own loss; or -1.
    bool has_epochs;
} frl_occasion;

// Free the recipe even if this fails.
ferrule_status frl_recipe_init(frl_recipe *recipe, const ferrule_model *model,
                               const frl_train_settings *settings, frl_occasion occasion);
void frl_recipe_free(frl_recipe *recipe, const ferrule_context *context);

// NULL for a tensor that does not learn.
static inline const frl_tensor_rule *frl_recipe_rule(const frl_recipe *recipe, int64_t tensor) {
    return recipe->rule_numbers[tensor] < 0 ? NULL : &recipe->rules[recipe->rule_numbers[tensor]];
}

#endif
