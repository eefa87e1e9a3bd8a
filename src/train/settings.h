// The options of training.
#ifndef FRL_TRAIN_SETTINGS_H
#define FRL_TRAIN_SETTINGS_H

#include "model/model.h"
#include "train/rule.h"

typedef enum { FRL_FLIP_NONE, FRL_FLIP_HORIZONTAL, FRL_FLIP_VERTICAL, FRL_FLIP_BOTH } frl_flip;

// These are kept in the description.
typedef struct {
    int64_t batch, accumulate, epochs;
    bool shuffle;

    // What holds wherever a layer says nothing else.
    frl_tensor_rule rule;
    frl_layer_rule layer_rule;
    char by_role[FRL_PATH_SIZE]; // Option text, with names such as "bias.l2".

    int64_t schedule_epochs;
    double final_fraction, clip_global_norm;
    int64_t history, trials;
    double tolerance;

    char freeze_until[FRL_NAME_SIZE], pretrain_layer[FRL_NAME_SIZE];
    int64_t pretrain_epochs;

    int64_t truncate, truncate_backward;

    frl_flip flip;
    double shift, crop;

    double holdout, validation;
    int64_t validate_epochs, patience;
    char monitor[FRL_NAME_SIZE];
    double min_delta, goal;

    int64_t rescale;

    bool sync_batch_norm;
    int64_t average_steps;

    char lacks[FRL_MESSAGE_SIZE];
    bool approximate;
} frl_train_settings;

// These do not change what is learnt, so a call's are not kept: equal runs give equal files.
typedef struct {
    // A description may give those from here...
    double max_seconds, max_loss;
    int64_t validate_steps;
    int64_t checkpoint_epochs, checkpoint_steps, keep_last, keep_every;
    double checkpoint_seconds;
    bool keep_best;
    int64_t log_steps, collect_steps, statistics_steps, publish_steps;
    bool profile;
    int64_t memory_limit; // In bytes. The rounding of a split batch is all that it can change.

    // ...to here.
    int64_t seed;
    char checkpoint[FRL_PATH_SIZE];
    bool resume, input_gradients, own_errors;
} frl_run_options;

// The share of the examples that is held back, where no data is given for validation.
double frl_validation_share(const frl_train_settings *settings);

// Reads the model's "train" section, and over it the options of a public call, which may have
// `more` of its own.
ferrule_status frl_train_settings_read(frl_train_settings *settings, frl_run_options *run,
                                       const frl_settings *more, const ferrule_model *model,
                                       const char *options, va_list arguments);

// The same from the model alone.
ferrule_status frl_train_settings_of(frl_train_settings *settings, const ferrule_model *model);

// Appends the section that the model is to keep.
void frl_train_settings_write(frl_text *out, const frl_train_settings *settings,
                              const ferrule_model *model);

#endif
