#include "train/settings.h"

#include <ferrule/train.h>

static const frl_choice optimizers[] = {
    {"sgd", FRL_SGD}, {"adam", FRL_ADAM}, {"adamw", FRL_ADAMW}, {0}};
static const frl_choice conventions[] = {{"keras", FRL_AS_KERAS}, {"pytorch", FRL_AS_PYTORCH}, {0}};
static const frl_choice schedules[] = {{"constant", FRL_CONSTANT}, {"cosine", FRL_COSINE}, {0}};
static const frl_choice flips[] = {{"none", FRL_FLIP_NONE},
                                   {"horizontal", FRL_FLIP_HORIZONTAL},
                                   {"vertical", FRL_FLIP_VERTICAL},
                                   {"both", FRL_FLIP_BOTH},
                                   {0}};

#define SETTING(member) FRL_FIELD(frl_train_settings, member)

const frl_field frl_train_fields[] = {
    {SETTING(batch), FRL_POSITIVE, "32",
     "Examples in each step. The last of an epoch may have fewer."},
    {SETTING(epochs), FRL_INTEGER(0, FRL_LARGEST_SIZE), "10", "Passes over the data."},
    {SETTING(shuffle), FRL_BOOLEAN, "true",
     "Whether each epoch takes the examples in a new order."},
    {SETTING(optimizer), FRL_CHOICE(optimizers), "adam", "The update rule."},
    {SETTING(learning_rate), FRL_REAL(0, 1e300), FRL_AUTO,
     "`auto` is 0.01 for `sgd`, and otherwise 0.001."},
    {SETTING(momentum), FRL_FRACTION, "0", "For `sgd`."},
    {SETTING(nesterov), FRL_BOOLEAN, "false", "For `sgd`: whether the momentum looks ahead."},
    {SETTING(beta1), FRL_FRACTION, "0.9",
     "For `adam` and `adamw`: the decay of the mean gradient."},
    {SETTING(beta2), FRL_FRACTION, "0.999", "The decay of the mean squared gradient."},
    {SETTING(epsilon), FRL_REAL(1e-30, 1), FRL_AUTO,
     "Added to the root of that mean. `auto` is 1e-7, or PyTorch's 1e-8."},
    {SETTING(weight_decay), FRL_REAL(0, 1e300), FRL_AUTO,
     "Each step shrinks every parameter by this times the learning rate. `auto` is 0, but for "
     "`adamw` 0.004, or PyTorch's 0.01."},
    {SETTING(sparse), FRL_BOOLEAN, "false",
     "Whether a step changes only the rows of an embedding that the batch names, leaving the "
     "others and their state as they are. A large vocabulary then costs no time."},
    {SETTING(convention), FRL_CHOICE(conventions), "keras",
     "With `pytorch`, epsilon is added after the bias correction, the learning rate is applied "
     "after the momentum, and for `sgd` and `adam` weight decay is added to the gradient."},
    {SETTING(schedule), FRL_CHOICE(schedules), "constant",
     "`cosine` lowers the learning rate along half a cosine, step by step."},
    {SETTING(schedule_epochs), FRL_POSITIVE, FRL_AUTO,
     "The length of the schedule; `auto` is `epochs`. Set it if a run is to be made in parts with "
     "growing `epochs`."},
    {SETTING(final_fraction), FRL_REAL(0, 1), "0",
     "The share of the learning rate that the schedule ends at."},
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
    {SETTING(patience), FRL_INTEGER(0, FRL_LARGEST_SIZE), "0",
     "Stops after this many epochs with no better validation loss, and keeps the best weights. 0 "
     "never stops."},
    {0},
};

static const frl_field run_fields[] = {
    {FRL_FIELD(frl_run_options, seed), FRL_SEED, NULL, "Replaces the model's seed."},
    {FRL_FIELD(frl_run_options, checkpoint), FRL_TEXT, "", "Where to save after every epoch."},
    {FRL_FIELD(frl_run_options, resume), FRL_BOOLEAN, "false",
     "Whether to go on with the last run."},
    {0},
};

// Options that could have no effect are mistakes, which would otherwise pass unseen.
static ferrule_status check(const frl_train_settings *settings) {
    if (settings->optimizer != FRL_SGD && (settings->momentum > 0 || settings->nesterov))
        return frl_fail(FERRULE_E_OPTION, "'momentum' and 'nesterov' are for the optimizer sgd; "
                                          "choose it, or set momentum=0 and use 'beta1'");
    if (settings->nesterov && settings->momentum == 0)
        return frl_fail(FERRULE_E_OPTION, "'nesterov' needs a 'momentum' above 0");
    if (settings->patience && settings->validation == 0)
        return frl_fail(FERRULE_E_OPTION, "'patience' needs a 'validation' above 0");
    if (settings->truncate_backward > settings->truncate)
        return frl_fail(FERRULE_E_OPTION,
                        "'truncate_backward' is %lld, but gradients cannot leave their piece; "
                        "lower it, or raise 'truncate' from %lld",
                        (long long)settings->truncate_backward, (long long)settings->truncate);
    return FERRULE_OK;
}

ferrule_status frl_train_settings_read(frl_train_settings *settings, frl_run_options *run,
                                       const frl_settings *more, const ferrule_model *model,
                                       const char *options, va_list arguments) {
    // The section is read alone first: a description may not name a checkpoint.
    const char *section = frl_text_string(&model->description.train);
    frl_settings all[] = {{frl_train_fields, settings}, {run_fields, run}, {0}};
    if (more) all[2] = *more;
    ferrule_status status = frl_settings_read(all, 1, section);
    if (status) return frl_fail_in(status, "the description's \"train\" section");
    frl_text text = {.context = model->context};
    frl_text_format(&text, "seed=%lld, %s", (long long)model->description.options.seed, section);
    status = frl_options_vformat(&text, options, arguments);
    if (!status) status = frl_settings_read(all, more ? 3 : 2, text.chars);
    frl_text_free(&text);
    return status ? status : check(settings);
}

ferrule_status ferrule_training_options(ferrule_report **out, ferrule_context *context) {
    if (!out) return frl_fail_null();
    *out = NULL;
    return frl_report_new(out, context,
                          json_pack("{so}", "options", frl_json_from_fields(frl_train_fields)));
}
