#include "train/settings.h"

#include "base/number.h"
#include "base/size.h"
#include "train/progress.h"

#include <ferrule/train.h>

#include <math.h>
#include <string.h>

static const frl_choice flips[] = {{"none", FRL_FLIP_NONE},
                                   {"horizontal", FRL_FLIP_HORIZONTAL},
                                   {"vertical", FRL_FLIP_VERTICAL},
                                   {"both", FRL_FLIP_BOTH},
                                   {0}};

#define SETTING(member) FRL_FIELD(frl_train_settings, member)
#define OPTION(member) FRL_FIELD(frl_run_options, member)
#define WHOLE FRL_INTEGER(0, FRL_LARGEST_SIZE)
#define AMOUNT FRL_REAL(0, 1e300)

static const frl_field model_fields[] = {
    {SETTING(batch), FRL_POSITIVE, "32",
     "Examples in each step. The last of an epoch may have fewer."},
    {SETTING(accumulate), FRL_POSITIVE, "1",
     "Batches in each step, whose gradients are averaged. Memory is taken for one."},
    {SETTING(epochs), WHOLE, "10", "Passes over the data."},
    {SETTING(shuffle), FRL_BOOLEAN, "true",
     "Whether each epoch takes the examples in a new order."},
    {SETTING(schedule_epochs), FRL_POSITIVE, FRL_AUTO,
     "The length of a schedule that has none of its own; `auto` is `epochs`. Set it if a run is to "
     "be made in parts with growing `epochs`."},
    {SETTING(final_fraction), FRL_REAL(0, 1), "0",
     "The `floor` of a learning rate's schedule that has none of its own."},
    {SETTING(clip_global_norm), AMOUNT, "0",
     "The largest norm of all the gradients together. 0 sets no limit."},
    {SETTING(history), FRL_INTEGER(1, 50), "10", "The steps that `lbfgs` remembers."},
    {SETTING(trials), FRL_POSITIVE, "20", "The most points that a solver tries along a line."},
    {SETTING(tolerance), AMOUNT, "1e-9",
     "A solver that has all the data in each step stops once no gradient is larger."},
    {SETTING(freeze_until), FRL_TEXT, "", "Freezes this layer, and all that it depends on."},
    {SETTING(pretrain_epochs), WHOLE, "0",
     "Before `epochs`, each autoencoder in turn learns alone for this many, from its own loss."},
    {SETTING(pretrain_layer), FRL_TEXT, "", "The only layer to pretrain."},
    {SETTING(truncate), FRL_INTEGER(0, FRL_LARGEST_SIZE), "0",
     "Cuts each batch of sequences into pieces of this many steps. Each is an update of its own, "
     "and starts from the state in which the last one ended. 0 leaves them whole."},
    {SETTING(truncate_backward), FRL_POSITIVE, FRL_AUTO,
     "A recurrent layer's gradients reach only this many of a piece's last real steps. `auto` is "
     "`truncate`, which it may not exceed."},
    {SETTING(flip), FRL_CHOICE(flips), "none",
     "Mirrors half of the training images, anew in each epoch. `horizontal` swaps left and right."},
    {SETTING(shift), FRL_FRACTION, "0",
     "Moves each training image by up to this share of its height and of its width."},
    {SETTING(crop), FRL_FRACTION, "0",
     "Cuts up to this share off each training image's height and width, and enlarges the rest."},
    {SETTING(holdout), FRL_FRACTION, "0",
     "The share of the examples that neither training nor preprocessing sees, left for a test. "
     "They are those that `ferrule_data_split` holds out with the model's seed."},
    {SETTING(validation), FRL_FRACTION, FRL_AUTO,
     "The share of the examples held back to measure the loss after each epoch. `auto` is 0.1 with "
     "`patience`, and otherwise 0."},
    {SETTING(validate_epochs), FRL_POSITIVE, "1", "The epochs from one validation to the next."},
    {SETTING(monitor), FRL_TEXT, "loss",
     "The figure of a validation that decides what is better: any that `eval` gives, such as "
     "`accuracy`. With no validation, it is the training loss."},
    {SETTING(patience), WHOLE, "0",
     "Stops after this many epochs with no better validation, and keeps the best weights. 0 never "
     "stops."},
    {SETTING(min_delta), AMOUNT, "0", "The gain in that figure which `patience` does not count."},
    {SETTING(goal), FRL_REAL(-1e300, 1e300), FRL_AUTO, "Stops once the figure is this good."},
    {SETTING(rescale), WHOLE, "0",
     "For `ferrule_trainer_learn`: the fitted scaling follows about this many of the latest "
     "examples. 0 leaves it fixed."},
    {SETTING(sync_batch_norm), FRL_BOOLEAN, "true",
     "With several ranks: whether batch statistics are those of the whole batch, as in one "
     "process, or of each rank's share."},
    {SETTING(average_steps), WHOLE, "0",
     "With several ranks: each learns apart, and their weights are averaged after this many steps. "
     "0 sums their gradients in every step instead."},
    {SETTING(lacks), FRL_TEXT, "",
     "What an imported model's training needs and Ferrule lacks. Training is then refused."},
    {SETTING(approximate), FRL_BOOLEAN, "false", "Whether to train without that."},
    {0},
};

static const frl_field watching_fields[] = {
    {OPTION(max_seconds), AMOUNT, FRL_AUTO, "Stops the run after this long."},
    {OPTION(max_loss), FRL_REAL(-1e300, 1e300), FRL_AUTO, "Stops it once a step's loss is higher."},
    {OPTION(validate_steps), WHOLE, "0",
     "Also validates every so many steps, for listeners and the log. 0 never does."},
    {OPTION(checkpoint_epochs), WHOLE, "1",
     "The epochs from one checkpoint to the next. The end of a run always makes one."},
    {OPTION(checkpoint_steps), WHOLE, "0", "Also makes one every so many steps."},
    {OPTION(checkpoint_seconds), AMOUNT, "0", "Also makes one when the last is this old."},
    {OPTION(keep_last), FRL_INTEGER(-1, FRL_LARGEST_SIZE), "0",
     "Keeps copies of this many of the latest checkpoints; -1 keeps all."},
    {OPTION(keep_every), WHOLE, "0",
     "Also keeps every so many of those that steps, or else epochs, called for."},
    {OPTION(keep_best), FRL_BOOLEAN, "false", "Keeps a copy of the best by `monitor`."},
    {OPTION(log_steps), WHOLE, "0", "Logs the loss, speed and time left every so many steps."},
    {OPTION(collect_steps), WHOLE, "0", "Stores the loss that often, for the report `scores`."},
    {OPTION(statistics_steps), FRL_POSITIVE, "10",
     "How often statistics are taken, if a listener wants them."},
    {OPTION(publish_steps), WHOLE, "0", "How often the weights go to live predictors."},
    {OPTION(profile), FRL_BOOLEAN, "false", "Whether to time each layer."},
    {OPTION(memory_limit), FRL_SIZE, "0",
     "The most that training may take, besides the data. To fit, activations are recomputed, or "
     "else batches are split. 0 sets no limit."},
    {0},
};

static const frl_field call_fields[] = {
    {OPTION(seed), FRL_SEED, NULL},
    {OPTION(checkpoint), FRL_TEXT, ""},
    {OPTION(resume), FRL_BOOLEAN, "false"},
    {OPTION(input_gradients), FRL_BOOLEAN, "false"},
    {OPTION(own_errors), FRL_BOOLEAN, "false"},
    {0},
};

enum { TABLES_OF_DESCRIPTIONS = 4, TABLES_OF_CALLS };

double frl_validation_share(const frl_train_settings *settings) {
    return isnan(settings->validation) ? (settings->patience ? 0.1 : 0) : settings->validation;
}

static ferrule_status check(const frl_train_settings *settings) {
    bool has_solver = frl_is_solver(settings->rule.optimizer);
    if (settings->truncate_backward > settings->truncate)
        return frl_fail(FERRULE_E_OPTION,
                        "'truncate_backward' is %lld, but gradients cannot leave their piece; "
                        "lower it, or raise 'truncate' from %lld",
                        (long long)settings->truncate_backward, (long long)settings->truncate);
    if (settings->truncate && (has_solver || settings->accumulate > 1))
        return frl_fail(FERRULE_E_OPTION,
                        "with 'truncate' each piece is an update of its own, so there can be no %s",
                        has_solver ? "solver" : "'accumulate'");
    if (has_solver && settings->clip_global_norm > 0)
        return frl_fail(FERRULE_E_OPTION,
                        "a solver follows the loss itself, so cannot have 'clip_global_norm'");
    if (settings->layer_rule.stop_gradient)
        return frl_fail(FERRULE_E_OPTION, "'stop_gradient' belongs in a layer's \"train\"");
    return frl_rule_check(&settings->rule);
}

// An option whose name has a dot is for the tensors of one role, and is only checked and kept.
static ferrule_status read_text(frl_train_settings *settings, const frl_settings *tables,
                                size_t count, const ferrule_context *context, const char *text) {
    frl_text plain = {.context = context}, by_role = plain;
    frl_option option, later;
    ferrule_status status = frl_option_next(&option, &text);
    for (; !status && option.name[0]; status = frl_option_next(&option, &text)) {
        const char *dot = strrchr(option.name, '.');
        if (dot) status = frl_option_find(&later, text, option.name);
        if (dot && !status) status = frl_settings_set(&tables[1], 1, dot + 1, option.value);
        if (status) break;
        if (!dot || !later.name[0])
            frl_option_append(dot ? &by_role : &plain, option.name, option.value);
    }
    if (!status) status = plain.status ? plain.status : by_role.status;
    if (!status && by_role.length >= (int64_t)sizeof settings->by_role)
        status = frl_fail(FERRULE_E_OPTION, "the options for roles must be under %zu bytes in all",
                          sizeof settings->by_role);
    memset(settings, 0, sizeof *settings); // Rules are compared by their bytes.
    frl_format(settings->by_role, sizeof settings->by_role, "%s", frl_text_string(&by_role));
    if (!status) status = frl_settings_read(tables, count, frl_text_string(&plain));
    frl_text_free(&plain);
    frl_text_free(&by_role);
    return status;
}

static ferrule_status read_over_section(frl_train_settings *settings, frl_run_options *run,
                                        const frl_settings *more, const ferrule_model *model,
                                        const char *options) {
    const char *section = frl_text_string(&model->description.train);
    frl_settings tables[] = {{model_fields, settings},
                             {frl_tensor_rule_fields, &settings->rule},
                             {frl_layer_rule_fields, &settings->layer_rule},
                             {watching_fields, run},
                             {call_fields, run},
                             more ? *more : (frl_settings){0}};
    // The section is read alone first: a description may not name a checkpoint.
    ferrule_status status =
        read_text(settings, tables, TABLES_OF_DESCRIPTIONS, model->context, section);
    if (status) return frl_fail_in(status, "the description's \"train\" section");
    if (!options) return FERRULE_OK;
    frl_text text = {.context = model->context};
    frl_text_format(&text, "seed=%lld, %s, %s", (long long)model->description.options.seed, section,
                    options);
    status = text.status ? text.status
                         : read_text(settings, tables, TABLES_OF_CALLS + (more != NULL),
                                     model->context, text.chars);
    frl_text_free(&text);
    return status ? status : check(settings);
}

ferrule_status frl_train_settings_of(frl_train_settings *settings, const ferrule_model *model) {
    frl_run_options run;
    return read_over_section(settings, &run, NULL, model, NULL);
}

ferrule_status frl_train_settings_read(frl_train_settings *settings, frl_run_options *run,
                                       const frl_settings *more, const ferrule_model *model,
                                       const char *options, va_list arguments) {
    frl_text text = {.context = model->context};
    frl_option asked;
    ferrule_status status = frl_options_vformat(&text, options, arguments);
    if (!status) status = read_over_section(settings, run, more, model, frl_text_string(&text));
    if (!status) status = frl_option_find(&asked, frl_text_string(&text), "pretrain_epochs");
    // Pretraining again would undo what has been learnt since.
    if (!status && !asked.name[0] && !run->resume && frl_progress_load(model).steps > 0)
        settings->pretrain_epochs = 0;
    frl_text_free(&text);
    return status;
}

void frl_train_settings_write(frl_text *out, const frl_train_settings *settings,
                              const ferrule_model *model) {
    frl_settings_write(out, model_fields, settings);
    frl_settings_write(out, frl_tensor_rule_fields, &settings->rule);
    frl_settings_write(out, frl_layer_rule_fields, &settings->layer_rule);
    if (*settings->by_role) frl_text_format(out, ", %s", settings->by_role);
    frl_option option;
    for (const char *text = frl_text_string(&model->description.train);
         !frl_option_next(&option, &text) && option.name[0];)
        if (frl_field_find(watching_fields, option.name))
            frl_option_append(out, option.name, option.value);
}

ferrule_status ferrule_training_options(ferrule_report **out, ferrule_context *context) {
    static const struct {
        const frl_field *fields;
        const char *scope;
    } tables[] = {{model_fields, "model"},
                  {frl_tensor_rule_fields, "tensor"},
                  {frl_layer_rule_fields, "layer"},
                  {watching_fields, "run"}};
    if (!out) return frl_fail_null();
    *out = NULL;
    json_t *all = json_array();
    for (size_t i = 0; i < FRL_COUNT(tables); i++) {
        json_t *options = frl_json_from_fields(tables[i].fields);
        for (size_t j = 0; j == 0 || j < json_array_size(options); j++) {
            json_t *option = json_incref(json_array_get(options, j));
            frl_json_set(&option, "scope", json_string(tables[i].scope));
            frl_json_append(&all, option);
        }
        json_decref(options);
    }
    return frl_report_new(out, context, json_pack("{so}", "options", all));
}
