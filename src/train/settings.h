// The options of training.
#ifndef FRL_TRAIN_SETTINGS_H
#define FRL_TRAIN_SETTINGS_H

#include "model/model.h"

typedef enum { FRL_SGD, FRL_ADAM, FRL_ADAMW } frl_optimizer_kind;
typedef enum { FRL_AS_KERAS, FRL_AS_PYTORCH } frl_convention;
typedef enum { FRL_CONSTANT, FRL_COSINE } frl_schedule_kind;
typedef enum { FRL_FLIP_NONE, FRL_FLIP_HORIZONTAL, FRL_FLIP_VERTICAL, FRL_FLIP_BOTH } frl_flip;

// These are kept in the description. Reals that are left to the optimizer are NaN.
typedef struct {
    int64_t batch, epochs;
    bool shuffle;

    frl_optimizer_kind optimizer;
    double learning_rate, momentum, beta1, beta2, epsilon, weight_decay;
    bool nesterov, sparse;
    frl_convention convention;

    frl_schedule_kind schedule;
    int64_t schedule_epochs;
    double final_fraction;

    int64_t truncate, truncate_backward;

    frl_flip flip;
    double shift, crop;

    double holdout, validation;
    int64_t patience;
} frl_train_settings;

// These belong to one call.
typedef struct {
    int64_t seed;
    char checkpoint[FRL_PATH_SIZE];
    bool resume;
} frl_run_options;

extern const frl_field frl_train_fields[];

// Reads the model's "train" section, and over it the options of a public call, which may have
// `more` of its own.
ferrule_status frl_train_settings_read(frl_train_settings *settings, frl_run_options *run,
                                       const frl_settings *more, const ferrule_model *model,
                                       const char *options, va_list arguments);

#endif
