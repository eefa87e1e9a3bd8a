#include "train/rule.h"

const frl_choice frl_optimizers[] = {
    {"sgd", FRL_SGD},
    {"adam", FRL_ADAM},
    {"adamw", FRL_ADAMW},
    {"amsgrad", FRL_AMSGRAD},
    {"nadam", FRL_NADAM},
    {"adamax", FRL_ADAMAX},
    {"adabelief", FRL_ADABELIEF},
    {"adagrad", FRL_ADAGRAD},
    {"rmsprop", FRL_RMSPROP},
    {"adadelta", FRL_ADADELTA},
    {"no_op", FRL_NO_OP},
    {"lbfgs", FRL_LBFGS},
    {"conjugate_gradient", FRL_CONJUGATE_GRADIENT},
    {"line_descent", FRL_LINE_DESCENT},
    {0},
};

static const frl_choice conventions[] = {
    {"keras", FRL_AS_KERAS}, {"pytorch", FRL_AS_PYTORCH}, {"dl4j", FRL_AS_DL4J}, {0}};
static const frl_choice normalizations[] = {
    {"none", FRL_RAW_GRADIENTS}, {"tensor", FRL_UNIT_TENSORS}, {"layer", FRL_UNIT_LAYERS}, {0}};
static const frl_choice noise_modes[] = {
    {"add", FRL_NOISE_ADDS}, {"multiply", FRL_NOISE_MULTIPLIES}, {0}};
static const frl_choice noise_kinds[] = {
    {"standard", FRL_DROP_VALUES},     {"spatial", FRL_DROP_CHANNELS}, {"alpha", FRL_DROP_ALPHA},
    {"gaussian", FRL_GAUSSIAN_FACTOR}, {"additive", FRL_GAUSSIAN_SUM}, {0}};

// clang-format off
#define AMOUNT FRL_REAL(0, 1e300)
#define LIMIT(member) FRL_FIELD(frl_constraint, member)
#define AXES {LIMIT(axes), FRL_INTEGERS(0, FERRULE_MAX_RANK - 1), FRL_AUTO}

static const frl_field max_norm[] = {{LIMIT(most), AMOUNT, "2"}, AXES, {0}};
static const frl_field min_max_norm[] = {{LIMIT(least), AMOUNT, "0"}, {LIMIT(most), AMOUNT, "1"},
                                         {LIMIT(rate), FRL_REAL(0, 1), "1"}, AXES, {0}};
static const frl_field unit_norm[] = {AXES, {0}};
static const frl_variant constraint_list[] = {
    {"none"}, {"max_norm", max_norm}, {"min_max_norm", min_max_norm}, {"unit_norm", unit_norm},
    {"non_negative"}, {0}};
// clang-format on

static const frl_variants constraints = {"a constraint", constraint_list};

#define OWN(member) FRL_FIELD(frl_tensor_rule, member)

const frl_field frl_tensor_rule_fields[] = {
    {OWN(optimizer), FRL_CHOICE(frl_optimizers), "adam",
     "The update rule. The last three are solvers, which serve the whole model."},
    {OWN(convention), FRL_CHOICE(conventions), "keras",
     "Whose defaults and formulas the optimizer, `l2` and the constraints have."},
    {OWN(learning_rate), AMOUNT, FRL_AUTO,
     "`auto` is the convention's: in Keras 0.01 for `sgd`, and otherwise 0.001."},
    {OWN(momentum), FRL_FRACTION, "0", "For `sgd` and `rmsprop`."},
    {OWN(nesterov), FRL_BOOLEAN, "false", "For `sgd`: whether the momentum looks ahead."},
    {OWN(beta1), FRL_FRACTION, "0.9", "For Adam and its kin: the decay of the mean gradient."},
    {OWN(beta2), FRL_FRACTION, "0.999", "The decay of the mean squared gradient."},
    {OWN(rho), FRL_FRACTION, FRL_AUTO, "The same for `rmsprop` and `adadelta`."},
    {OWN(centered), FRL_BOOLEAN, "false", "For `rmsprop`: whether to divide by the variance."},
    {OWN(initial_accumulator), AMOUNT, FRL_AUTO,
     "Where the squares of `adagrad` and `rmsprop` start."},
    {OWN(epsilon), FRL_REAL(1e-30, 1), FRL_AUTO, "Keeps the divisor above 0. In Keras, 1e-7."},
    {OWN(sparse), FRL_BOOLEAN, "false",
     "Whether a step changes only the rows of an embedding that the batch names, leaving the "
     "others and their state as they are. A large vocabulary then costs no time."},
    {OWN(schedule), FRL_VARIANT(frl_schedules), "constant", "Multiplies the learning rate."},
    {OWN(momentum_schedule), FRL_VARIANT(frl_schedules), "constant",
     "Multiplies `momentum` or `beta1`."},
    {OWN(weight_decay), AMOUNT, FRL_AUTO,
     "Each step shrinks every parameter by this times the learning rate. `auto` is 0, but for "
     "`adamw` 0.004, or PyTorch's 0.01."},
    {OWN(decay_by_rate), FRL_BOOLEAN, "true", "If false, the learning rate is left out of that."},
    {OWN(l1), AMOUNT, "0", "Adds this times the sum of the weights' magnitudes to the loss."},
    {OWN(l2), AMOUNT, "0",
     "Adds this times the sum of their squares; half of that, but in Keras's convention."},
    {OWN(regularizer_schedule), FRL_VARIANT(frl_schedules), "constant",
     "Multiplies `l1`, `l2` and `weight_decay`."},
    {OWN(constraint), FRL_VARIANT(constraints), "none", "Applied to weights after each update."},
    {OWN(normalize_gradients), FRL_CHOICE(normalizations), "none",
     "Divides the gradient of each tensor, or of each layer, by its norm."},
    {OWN(clip_norm), AMOUNT, "0", "The largest norm of a tensor's gradient. 0 sets no limit."},
    {OWN(clip_layer_norm), AMOUNT, "0", "The same for a layer's."},
    {OWN(clip_value), AMOUNT, "0", "The same for the magnitude of each element."},
    {OWN(drop_connect), FRL_FRACTION, "0",
     "The chance that a weight counts as zero for a step. The rest are not scaled."},
    {OWN(weight_noise), FRL_VARIANT(frl_distributions), "none",
     "Drawn for each weight in each step. The stored weights are not changed by it."},
    {OWN(weight_noise_mode), FRL_CHOICE(noise_modes), "add", "What is done with that noise."},
    {OWN(frozen), FRL_BOOLEAN, "false",
     "Whether tensors stay as they are. A frozen layer runs as it does in prediction."},
    {0},
};

const frl_field frl_layer_rule_fields[] = {
    {FRL_FIELD(frl_layer_rule, stop_gradient), FRL_BOOLEAN, "false",
     "For a layer: whether it passes no gradient back to its inputs."},
    {FRL_NAMED_FIELD("dropout", frl_layer_rule, input_noise.level), FRL_REAL(0, 1e30), "0",
     "The rate of dropout on a layer's input. The model's is for every layer with a weight matrix "
     "or a kernel."},
    {FRL_NAMED_FIELD("dropout_kind", frl_layer_rule, input_noise.kind), FRL_CHOICE(noise_kinds),
     "standard", "As the layers of those names. For `additive`, the rate is a deviation."},
    {FRL_FIELD(frl_layer_rule, noise_schedule), FRL_VARIANT(frl_schedules), "constant",
     "Multiplies the level of every dropout and noise, but that of attention's weights."},
    {FRL_FIELD(frl_layer_rule, label_smoothing), FRL_REAL(0, 1), "0",
     "The share of a cross-entropy's target that is spread over all the classes."},
    {FRL_FIELD(frl_layer_rule, class_weights), FRL_REALS(0, 1e30), FRL_AUTO,
     "Multiplies the loss of each example by the number for its class."},
    {FRL_FIELD(frl_layer_rule, balance_classes), FRL_BOOLEAN, "false",
     "Whether to set those so that every class weighs the same in all."},
    {0},
};

static ferrule_status check_solver(const frl_tensor_rule *rule) {
    const char *unsuited = frl_rule_clips(rule)     ? "clipped gradients"
                           : rule->constraint.kind  ? "a 'constraint'"
                           : rule->weight_decay > 0 ? "'weight_decay' (use 'l2')"
                           : rule->sparse           ? "'sparse'"
                                                    : NULL;
    if (!unsuited) return FERRULE_OK;
    return frl_fail(FERRULE_E_OPTION,
                    "%s follows the loss itself, so cannot have %s; remove that, or choose "
                    "another optimizer",
                    frl_choice_name(frl_optimizers, (int)rule->optimizer), unsuited);
}

ferrule_status frl_rule_check(const frl_tensor_rule *rule) {
    bool has_momentum = rule->optimizer == FRL_SGD || rule->optimizer == FRL_RMSPROP;
    if ((rule->momentum > 0 && !has_momentum) || (rule->nesterov && rule->optimizer != FRL_SGD))
        return frl_fail(FERRULE_E_OPTION, "'momentum' and 'nesterov' are for the optimizer sgd; "
                                          "choose it, or set momentum=0 and use 'beta1'");
    if (rule->nesterov && rule->momentum == 0)
        return frl_fail(FERRULE_E_OPTION, "'nesterov' needs a 'momentum' above 0");
    if (rule->centered && rule->optimizer != FRL_RMSPROP)
        return frl_fail(FERRULE_E_OPTION, "'centered' is for the optimizer rmsprop");
    if (rule->constraint.least > rule->constraint.most)
        return frl_fail(FERRULE_E_OPTION, "a constraint's 'least' must be at most its 'most'");
    return frl_is_solver(rule->optimizer) ? check_solver(rule) : FERRULE_OK;
}
