// The training options that may differ within a model: by tensor, or by layer.
#ifndef FRL_TRAIN_RULE_H
#define FRL_TRAIN_RULE_H

#include "layer/conduct.h"
#include "train/schedule.h"

typedef enum {
    FRL_SGD,
    FRL_ADAM,
    FRL_ADAMW,
    FRL_AMSGRAD,
    FRL_NADAM,
    FRL_ADAMAX,
    FRL_ADABELIEF,
    FRL_ADAGRAD,
    FRL_RMSPROP,
    FRL_ADADELTA,
    FRL_NO_OP,
    FRL_LBFGS, // From here on they are solvers, which search along a line.
    FRL_CONJUGATE_GRADIENT,
    FRL_LINE_DESCENT,
} frl_optimizer_kind;

extern const frl_choice frl_optimizers[];

typedef enum { FRL_AS_KERAS, FRL_AS_PYTORCH, FRL_AS_DL4J } frl_convention;

typedef struct {
    enum {
        FRL_UNCONSTRAINED,
        FRL_MAX_NORM,
        FRL_MIN_MAX_NORM,
        FRL_UNIT_NORM,
        FRL_NON_NEGATIVE
    } kind;
    double least, most, rate;
    FRL_LIST_OF(FERRULE_MAX_RANK) axes;
} frl_constraint;

// How one tensor learns. Reals that are left to the optimizer are NaN.
typedef struct {
    bool frozen;

    frl_optimizer_kind optimizer;
    frl_convention convention;
    double learning_rate, momentum, beta1, beta2, rho, epsilon, initial_accumulator;
    bool nesterov, centered, sparse;

    double l1, l2, weight_decay;
    bool decay_by_rate;
    frl_constraint constraint;

    enum { FRL_RAW_GRADIENTS, FRL_UNIT_TENSORS, FRL_UNIT_LAYERS } normalize_gradients;
    double clip_value, clip_norm, clip_layer_norm;

    double drop_connect;
    frl_distribution weight_noise;
    enum { FRL_NOISE_ADDS, FRL_NOISE_MULTIPLIES } weight_noise_mode;

    frl_timetable schedule, momentum_schedule, regularizer_schedule;
} frl_tensor_rule;

typedef struct {
    bool stop_gradient, balance_classes;
    frl_noise input_noise;
    frl_timetable noise_schedule;
    double label_smoothing;
    FRL_LIST_OF(256) class_weights;
} frl_layer_rule;

extern const frl_field frl_tensor_rule_fields[], frl_layer_rule_fields[];

static inline bool frl_is_solver(frl_optimizer_kind optimizer) {
    return optimizer >= FRL_LBFGS;
}

static inline bool frl_rule_clips(const frl_tensor_rule *rule) {
    return rule->normalize_gradients || rule->clip_value > 0 || rule->clip_norm > 0 ||
           rule->clip_layer_norm > 0;
}

// Options that could have no effect are mistakes, which would otherwise pass unseen.
ferrule_status frl_rule_check(const frl_tensor_rule *rule);

#endif
