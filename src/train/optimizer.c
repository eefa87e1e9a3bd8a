#include "train/optimizer.h"

#include <math.h>

typedef struct {
    double learning_rate, epsilon, rho;
} defaults;

// In the order Keras, PyTorch, DL4J. Where one lacks the optimizer, it has its Adam's rate.
static const defaults usual[][3] = {
    [FRL_SGD] = {{0.01}, {0.01}, {0.001}},
    [FRL_ADAM] = {{0.001, 1e-7}, {0.001, 1e-8}, {0.001, 1e-8}},
    [FRL_ADAMW] = {{0.001, 1e-7}, {0.001, 1e-8}, {0.001, 1e-8}},
    [FRL_AMSGRAD] = {{0.001, 1e-7}, {0.001, 1e-8}, {0.001, 1e-8}},
    [FRL_NADAM] = {{0.001, 1e-7}, {0.002, 1e-8}, {0.001, 1e-8}},
    [FRL_ADAMAX] = {{0.001, 1e-7}, {0.002, 1e-8}, {0.001, 1e-32}},
    [FRL_ADABELIEF] = {{0.001, 1e-14}, {0.001, 1e-14}, {0.001, 1e-14}},
    [FRL_ADAGRAD] = {{0.001, 1e-7}, {0.01, 1e-10}, {0.1, 1e-6}},
    [FRL_RMSPROP] = {{0.001, 1e-7, 0.9}, {0.01, 1e-8, 0.99}, {0.1, 1e-8, 0.95}},
    [FRL_ADADELTA] = {{0.001, 1e-7, 0.95}, {1, 1e-6, 0.9}, {1, 1e-6, 0.95}},
    [FRL_NO_OP] = {{1}, {1}, {1}},
    [FRL_LINE_DESCENT] = {{0}},
};

static double or_else(double given, double fallback) {
    return isnan(given) ? fallback : given;
}

static double epsilon_of(const frl_tensor_rule *rule) {
    return or_else(rule->epsilon, usual[rule->optimizer][rule->convention].epsilon);
}

static double weight_decay(const frl_tensor_rule *rule) {
    return or_else(rule->weight_decay, rule->optimizer != FRL_ADAMW         ? 0
                                       : rule->convention == FRL_AS_PYTORCH ? 0.01
                                                                            : 0.004);
}

static double accumulator_start(const frl_tensor_rule *rule) {
    bool is_keras_adagrad = rule->convention == FRL_AS_KERAS && rule->optimizer == FRL_ADAGRAD;
    return or_else(rule->initial_accumulator, rule->convention == FRL_AS_DL4J ? epsilon_of(rule)
                                              : is_keras_adagrad              ? 0.1
                                                                              : 0);
}

frl_optimizer frl_optimizer_of(const frl_tensor_rule *rule) {
    // Only a velocity holds the learning rate.
    const char *speed = rule->momentum == 0                  ? NULL
                        : rule->convention == FRL_AS_PYTORCH ? "momentum"
                                                             : "velocity";
    const char *first = "first_moment", *second = "second_moment";
    switch (rule->optimizer) {
    case FRL_SGD:
        if (!speed) break;
        return (frl_optimizer){rule->nesterov ? FRL_RULE_NESTEROV : FRL_RULE_MOMENTUM, {speed}};
    case FRL_ADAM:
    case FRL_ADAMW: return (frl_optimizer){FRL_RULE_ADAM, {first, second}};
    case FRL_AMSGRAD:
        return (frl_optimizer){FRL_RULE_AMSGRAD, {first, second, "largest_second_moment"}};
    case FRL_NADAM: return (frl_optimizer){FRL_RULE_NADAM, {first, second}};
    case FRL_ADAMAX: return (frl_optimizer){FRL_RULE_ADAMAX, {first, "largest_magnitude"}};
    case FRL_ADABELIEF: return (frl_optimizer){FRL_RULE_BELIEF, {first, "belief"}};
    case FRL_ADAGRAD:
        return (frl_optimizer){FRL_RULE_ADAGRAD, {NULL, "square_sum"}, accumulator_start(rule)};
    case FRL_RMSPROP:
        return (frl_optimizer){FRL_RULE_RMSPROP,
                               {speed, "mean_square", rule->centered ? "mean_gradient" : NULL},
                               accumulator_start(rule)};
    case FRL_ADADELTA:
        return (frl_optimizer){FRL_RULE_ADADELTA, {"mean_square_step", "mean_square"}};
    default: break;
    }
    return (frl_optimizer){FRL_RULE_PLAIN};
}

double frl_learning_rate(const frl_tensor_rule *rule, const frl_moment *now) {
    if (rule->optimizer == FRL_NO_OP) return 1;
    if (frl_is_solver(rule->optimizer)) return NAN;
    double rate = rule->nesterov && rule->convention == FRL_AS_DL4J
                      ? 0.1
                      : usual[rule->optimizer][rule->convention].learning_rate;
    return frl_scheduled(&rule->schedule, now, or_else(rule->learning_rate, rate));
}

frl_penalty frl_penalty_of(const frl_tensor_rule *rule, const frl_moment *now) {
    double factor = frl_schedule_factor(&rule->regularizer_schedule, now);
    return (frl_penalty){factor * rule->l1,
                         factor * rule->l2 * (rule->convention == FRL_AS_KERAS ? 2 : 1),
                         rule->convention == FRL_AS_DL4J ? factor * weight_decay(rule) : 0};
}

bool frl_has_penalty(const frl_tensor_rule *rule) {
    return rule->l1 > 0 || rule->l2 > 0 ||
           (rule->convention == FRL_AS_DL4J && weight_decay(rule) > 0);
}

// Dozat's momentum, which rises as updates go by. Keras counts them faster than PyTorch does.
static void look_ahead(double rates[FRL_RATE_COUNT], double beta1, double pace, int64_t updates) {
    double product = 1, fading = 1, ratio = pow(0.96, pace);
    for (int64_t i = 0; i < updates && product > 1e-18; i++)
        product *= beta1 * (1 - (fading *= ratio) / 2);
    double current = beta1 * (1 - pow(0.96, pace * (double)updates) / 2);
    double next = beta1 * (1 - pow(0.96, pace * (double)(updates + 1)) / 2);
    rates[FRL_RATE_MOMENTUM] = next / (1 - product * next);
    rates[FRL_RATE_GAIN] = (1 - current) / (1 - product);
}

static void set_adam_rates(double rates[FRL_RATE_COUNT], const frl_tensor_rule *rule, double beta1,
                           int64_t updates) {
    frl_optimizer_kind kind = rule->optimizer;
    bool as_pytorch = rule->convention == FRL_AS_PYTORCH;
    double first_debt = 1 - pow(beta1, (double)updates);
    double root_debt = sqrt(1 - pow(rule->beta2, (double)updates));
    rates[FRL_RATE_FIRST_SHARE] = 1 - beta1;
    rates[FRL_RATE_SECOND_SHARE] = 1 - rule->beta2;
    rates[FRL_RATE_INNER] = rates[FRL_RATE_EPSILON];
    if (kind == FRL_ADAMAX) {
        rates[FRL_RATE_SIZE] /= first_debt;
        rates[rule->convention == FRL_AS_KERAS ? FRL_RATE_INNER : FRL_RATE_EPSILON] = 0;
    } else if (kind == FRL_NADAM && rule->convention == FRL_AS_DL4J) {
        rates[FRL_RATE_SIZE] /= first_debt;
        rates[FRL_RATE_MOMENTUM] = beta1;
        rates[FRL_RATE_GAIN] = 1 - beta1;
    } else if (kind == FRL_NADAM) {
        look_ahead(rates, beta1, as_pytorch ? 0.004 : 1, updates);
        rates[FRL_RATE_SIZE] *= root_debt;
        rates[FRL_RATE_EPSILON] *= root_debt;
    } else {
        rates[FRL_RATE_SIZE] *= root_debt / first_debt;
        if (as_pytorch) rates[FRL_RATE_EPSILON] *= root_debt;
    }
}

void frl_optimizer_rates(double rates[FRL_RATE_COUNT], const frl_tensor_rule *rule,
                         const frl_moment *now, int64_t updates) {
    frl_optimizer_kind kind = rule->optimizer;
    bool as_pytorch = rule->convention == FRL_AS_PYTORCH;
    double rate = frl_learning_rate(rule, now);
    double decay = weight_decay(rule) * frl_schedule_factor(&rule->regularizer_schedule, now);
    for (int i = 0; i < FRL_RATE_COUNT; i++) rates[i] = 0;
    rates[FRL_RATE_SIZE] = rate;
    rates[FRL_RATE_KEEP] = rates[FRL_RATE_GAIN] = 1;
    rates[FRL_RATE_EPSILON] = epsilon_of(rule);
    if (as_pytorch && kind != FRL_ADAMW) {
        rates[FRL_RATE_L2] = decay;
    } else {
        rates[FRL_RATE_KEEP] -= (rule->decay_by_rate ? rate : 1) * decay;
    }
    if (kind >= FRL_ADAM && kind <= FRL_ADABELIEF) {
        double beta1 = frl_scheduled(&rule->momentum_schedule, now, rule->beta1);
        set_adam_rates(rates, rule, beta1, updates);
        return;
    }
    rates[FRL_RATE_MOMENTUM] = frl_scheduled(&rule->momentum_schedule, now, rule->momentum);
    rates[FRL_RATE_SECOND_SHARE] = 1 - or_else(rule->rho, usual[kind][rule->convention].rho);
    if (!as_pytorch && (kind == FRL_SGD || kind == FRL_RMSPROP)) {
        rates[FRL_RATE_SIZE] = 1;
        rates[FRL_RATE_GAIN] = rate;
    }
    if (kind == FRL_ADADELTA || rule->convention == FRL_AS_KERAS) {
        rates[FRL_RATE_INNER] = rates[FRL_RATE_EPSILON];
        rates[FRL_RATE_EPSILON] = 0;
    }
}
