// Options are laid over one another in this order: the model's, the model's for a role, the
// layer's, and the layer's for a role.
#include "train/recipe.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

typedef struct {
    frl_recipe *recipe;
    const ferrule_model *model;
    const frl_train_settings *settings;
    frl_occasion occasion;
} settling;

static bool is_listed(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0) names++;
    return *names != NULL;
}

// These reach a bias only by its role, and a normalisation's gain only from its own layer.
static const char *const of_weights[] = {"l1",           "l2",           "constraint",
                                         "drop_connect", "weight_noise", NULL};

// These start afresh where another optimizer is named.
static const char *const of_optimizer[] = {
    "momentum", "nesterov", "beta1", "beta2", "rho", "centered", "initial_accumulator",
    "epsilon",  NULL};

static void restore_defaults(frl_tensor_rule *rule, const char *const *names) {
    for (; *names; names++)
        (void)frl_settings_set(&(frl_settings){frl_tensor_rule_fields, rule}, 1, *names,
                               frl_field_find(frl_tensor_rule_fields, *names)->fallback);
}

// Splits "bias.l2" at its dot. Returns the option's own name, with `option->name` left as the role.
static const char *split_role(frl_option *option) {
    char *dot = strrchr(option->name, '.');
    if (dot) *dot = '\0';
    return dot ? dot + 1 : NULL;
}

// Takes those of a text's options that are for the tensor: by its role, or else by having none.
static ferrule_status lay_over(frl_tensor_rule *rule, const char *text, const frl_parameter *item,
                               bool by_role) {
    ferrule_status status = FERRULE_OK;
    for (int pass = 0; pass < 2; pass++) { // The optimizer goes first, since it resets others.
        frl_option option;
        for (const char *at = text; !status && !frl_option_next(&option, &at) && option.name[0];) {
            const char *own = split_role(&option), *name = own ? own : option.name;
            bool applies =
                own ? by_role && frl_parameter_has_role(item, option.name)
                    : !by_role && frl_field_find(frl_tensor_rule_fields, name) &&
                          !(is_listed(name, of_weights) && frl_parameter_has_role(item, "bias"));
            if (!applies || (strcmp(name, "optimizer") == 0) != (pass == 0)) continue;
            frl_optimizer_kind before = rule->optimizer;
            status = frl_settings_set(&(frl_settings){frl_tensor_rule_fields, rule}, 1, name,
                                      option.value);
            if (rule->optimizer != before) restore_defaults(rule, of_optimizer);
        }
    }
    return status;
}

// Gives the number of `item` in a list, which it joins if it is new.
static ferrule_status intern(int64_t *out, const ferrule_context *context, void *list_address,
                             int64_t *count, int64_t *capacity, const void *item, size_t size) {
    ferrule_status status = frl_reserve(context, list_address, capacity, *count + 1, size);
    if (status) return status;
    char *list = NULL;
    memcpy(&list, list_address, sizeof list);
    memcpy(list + (size_t)*count * size, item, size);
    for (*out = 0; memcmp(list + (size_t)*out * size, item, size) != 0;) ++*out;
    *count += *out == *count;
    return FERRULE_OK;
}

static ferrule_status settle_tensor(const settling *at, int64_t index) {
    frl_recipe *recipe = at->recipe;
    const frl_parameter *item = &at->model->parameters.items[index];
    const char *own = at->model->description.entries[item->layer].train;
    recipe->rule_numbers[index] = -1;
    if (!item->trainable || recipe->conducts[item->layer].is_frozen) return FERRULE_OK;
    frl_tensor_rule rule;
    memcpy(&rule, &at->settings->rule, sizeof rule);
    if (frl_parameter_has_role(item, "bias") || frl_parameter_is_gain(item))
        restore_defaults(&rule, of_weights);
    ferrule_status status = lay_over(&rule, at->settings->by_role, item, true);
    for (int by_role = 0; own && by_role < 2 && !status; by_role++)
        status = lay_over(&rule, own, item, by_role);
    if (status || rule.frozen) return status;
    if (rule.optimizer != at->settings->rule.optimizer &&
        (frl_is_solver(rule.optimizer) || frl_is_solver(at->settings->rule.optimizer)))
        return frl_fail(FERRULE_E_OPTION,
                        "a solver serves the whole model, so '%s' cannot have "
                        "an optimizer of its own",
                        item->name);
    if (isnan(rule.schedule.floor)) rule.schedule.floor = at->settings->final_fraction;
    recipe->weight_noises[index] = (frl_weight_noise){
        rule.drop_connect, rule.weight_noise, rule.weight_noise_mode == FRL_NOISE_MULTIPLIES};
    status = frl_rule_check(&rule);
    return status ? status
                  : intern(&recipe->rule_numbers[index], at->model->context, &recipe->rules,
                           &recipe->rule_count, &recipe->rule_capacity, &rule, sizeof rule);
}

// `layer` is -1 for the whole model.
static ferrule_status check_role(const ferrule_model *model, int32_t layer, const char *role) {
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        if ((layer < 0 || item->layer == layer) && frl_parameter_has_role(item, role))
            return FERRULE_OK;
    }
    if (strcmp(role, "bias") == 0) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION,
                    "options are given for the role '%s', which no tensor has; a role is what "
                    "follows the layer in a tensor's name, such as weight or bias",
                    role);
}

// Also reads the options of a text that are the layer's as a whole.
static ferrule_status check_text(frl_tensor_rule *whole, frl_layer_rule *rule,
                                 const ferrule_model *model, int32_t layer, const char *text) {
    frl_tensor_rule unused;
    frl_settings tables[] = {{frl_tensor_rule_fields, whole}, {frl_layer_rule_fields, rule}};
    frl_option option;
    ferrule_status status = FERRULE_OK;
    while (!status && text && !frl_option_next(&option, &text) && option.name[0]) {
        const char *own = split_role(&option);
        status = own ? frl_settings_set(&(frl_settings){frl_tensor_rule_fields, &unused}, 1, own,
                                        option.value)
                     : frl_settings_set(tables, 2, option.name, option.value);
        if (!status && own) status = check_role(model, layer, option.name);
    }
    return status;
}

static bool has_matrix(const ferrule_model *model, int32_t layer) {
    for (int64_t i = 0; i < model->parameters.count; i++) {
        const frl_parameter *item = &model->parameters.items[i];
        if (item->layer == layer && item->trainable && item->shape.rank > 1) return true;
    }
    return false;
}

static ferrule_status settle_layer(const settling *at, int32_t index) {
    frl_recipe *recipe = at->recipe;
    const frl_entry *entry = &at->model->description.entries[index];
    frl_tensor_rule whole = at->settings->rule;
    frl_layer_rule rule;
    memcpy(&rule, &at->settings->layer_rule, sizeof rule);
    if (!has_matrix(at->model, entry->owner)) rule.input_noise.level = 0;
    ferrule_status status = check_text(&whole, &rule, at->model, index, entry->train);
    if (!status && rule.input_noise.kind != FRL_GAUSSIAN_SUM && rule.input_noise.level >= 1)
        status = frl_fail(FERRULE_E_OPTION, "'dropout' is a chance, so it must be below 1");
    if (!status && rule.balance_classes && rule.class_weights.count)
        status = frl_fail(FERRULE_E_OPTION, "give 'class_weights' or 'balance_classes', not both");
    if (status) return frl_fail_in(status, "its \"train\" options");
    frl_conduct *conduct = &recipe->conducts[index];
    conduct->is_frozen |= whole.frozen && (entry->owner == index || entry->train);
    conduct->stops_gradient = rule.stop_gradient;
    conduct->input_noise = rule.input_noise;
    conduct->label_smoothing = rule.label_smoothing;
    return intern(&recipe->layer_rule_numbers[index], at->model->context, &recipe->layer_rules,
                  &recipe->layer_rule_count, &recipe->layer_rule_capacity, &rule, sizeof rule);
}

static ferrule_status freeze_until(const settling *at, const char *name) {
    const frl_description *description = &at->model->description;
    if (!name || !*name) return FERRULE_OK;
    int32_t last = frl_description_find(description, name);
    if (last < 0 && strcmp(name, "none") == 0) return FERRULE_OK;
    ferrule_status status = frl_description_find_layer(&last, description, name);
    if (status) return frl_fail_in(status, "'freeze_until'");
    bool *marks = frl_allocate(at->model->context, description->count, sizeof *marks);
    if (!marks) return FERRULE_E_MEMORY;
    marks[last] = true;
    frl_description_mark_sources(marks, description);
    for (int64_t i = 0; i < description->count; i++) at->recipe->conducts[i].is_frozen = marks[i];
    frl_release(at->model->context, marks);
    return FERRULE_OK;
}

// Layers that share tensors are frozen together. In a model with no target, every autoencoder
// learns from its own loss.
static void settle_conducts(const settling *at) {
    const frl_description *description = &at->model->description;
    frl_conduct *conducts = at->recipe->conducts;
    int32_t pretrained = at->occasion.pretrained;
    bool has_head = false;
    for (int64_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        has_head |= entry->type && entry->type->head;
        if (entry->type) conducts[entry->owner].is_frozen |= conducts[i].is_frozen;
    }
    for (int64_t i = 0; i < description->count; i++) {
        const frl_entry *entry = &description->entries[i];
        if (!entry->type) continue;
        const frl_layer_rule *rule = &at->recipe->layer_rules[at->recipe->layer_rule_numbers[i]];
        frl_conduct *conduct = &conducts[i];
        conduct->is_frozen =
            conducts[entry->owner].is_frozen || (pretrained >= 0 && i != pretrained);
        conduct->pretrains =
            entry->type->pretrains && !conduct->is_frozen && (pretrained >= 0 || !has_head);
        conduct->class_weights = rule->class_weights.values;
        conduct->class_count = rule->class_weights.count;
    }
}

static ferrule_status check_schedule(const settling *at, const frl_timetable *schedule) {
    const frl_plateau **known = &at->recipe->plateau, *own = &schedule->plateau;
    if (schedule->kind == FRL_PLATEAU && !*known) *known = own;
    if (schedule->kind == FRL_PLATEAU &&
        ((*known)->patience != own->patience || (*known)->cooldown != own->cooldown ||
         (*known)->threshold != own->threshold))
        return frl_fail(FERRULE_E_OPTION, "a run has one plateau at a time; give every plateau "
                                          "schedule the same patience, threshold and cooldown");
    return frl_schedule_check(schedule, at->occasion.has_epochs);
}

static ferrule_status check_schedules(const settling *at) {
    const frl_recipe *recipe = at->recipe;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < recipe->rule_count && !status; i++) {
        status = check_schedule(at, &recipe->rules[i].schedule);
        if (!status) status = check_schedule(at, &recipe->rules[i].momentum_schedule);
        if (!status) status = check_schedule(at, &recipe->rules[i].regularizer_schedule);
    }
    for (int64_t i = 0; i < recipe->layer_rule_count && !status; i++)
        status = check_schedule(at, &recipe->layer_rules[i].noise_schedule);
    return status;
}

ferrule_status frl_recipe_init(frl_recipe *recipe, const ferrule_model *model,
                               const frl_train_settings *settings, frl_occasion occasion) {
    const ferrule_context *context = model->context;
    const frl_description *description = &model->description;
    int64_t tensors = model->parameters.count;
    *recipe = (frl_recipe){
        .rule_numbers = frl_allocate(context, tensors, sizeof(int64_t)),
        .weight_noises = frl_allocate(context, tensors, sizeof(frl_weight_noise)),
        .layer_rule_numbers = frl_allocate(context, description->count, sizeof(int64_t)),
        .conducts = frl_allocate(context, description->count, sizeof(frl_conduct))};
    if (!recipe->rule_numbers || !recipe->weight_noises || !recipe->layer_rule_numbers ||
        !recipe->conducts)
        return FERRULE_E_MEMORY;
    settling at = {recipe, model, settings, occasion};
    ferrule_status status = check_text(NULL, NULL, model, -1, settings->by_role);
    if (!status) status = freeze_until(&at, settings->freeze_until);
    for (int32_t i = 0; i < description->count && !status; i++) {
        status = description->entries[i].type ? settle_layer(&at, i) : FERRULE_OK;
        if (status) status = frl_fail_in_entry(status, &description->entries[i]);
    }
    if (!status) settle_conducts(&at);
    for (int64_t i = 0; i < tensors && !status; i++) {
        status = settle_tensor(&at, i);
        if (status)
            status =
                frl_fail_in_entry(status, &description->entries[model->parameters.items[i].layer]);
    }
    return status ? status : check_schedules(&at);
}

void frl_recipe_free(frl_recipe *recipe, const ferrule_context *context) {
    frl_release(context, recipe->rules);
    frl_release(context, recipe->layer_rules);
    frl_release(context, recipe->rule_numbers);
    frl_release(context, recipe->weight_noises);
    frl_release(context, recipe->layer_rule_numbers);
    frl_release(context, recipe->conducts);
    *recipe = (frl_recipe){0};
}
