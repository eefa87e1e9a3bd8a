#include "backend/reference/reference.h"

#include <math.h>

// NOLINTBEGIN(clang-analyzer-core.NullDereference): each rule is given the slots that it uses.
static double move_toward(double *mean, double value, double share) {
    return *mean += (value - *mean) * share;
}

static double adam_direction(frl_update_rule rule, const double *rates, double *const *state,
                             double g) {
    double first = move_toward(state[0], g, rates[FRL_RATE_FIRST_SHARE]);
    double share = rates[FRL_RATE_SECOND_SHARE], epsilon = rates[FRL_RATE_EPSILON];
    if (rule == FRL_RULE_ADAMAX) {
        *state[1] = fmax(move_toward(state[1], 0, share), fabs(g) + rates[FRL_RATE_INNER]);
        return first / (*state[1] + epsilon);
    }
    double spread = rule == FRL_RULE_BELIEF ? g - first : g;
    double second = move_toward(state[1], spread * spread, share);
    if (rule == FRL_RULE_BELIEF) second = *state[1] += rates[FRL_RATE_INNER];
    if (rule == FRL_RULE_AMSGRAD) second = *state[2] = fmax(*state[2], second);
    if (rule == FRL_RULE_NADAM) first = rates[FRL_RATE_MOMENTUM] * first + rates[FRL_RATE_GAIN] * g;
    return first / (sqrt(second) + epsilon);
}

static double rmsprop_direction(const double *rates, double *const *state, double g) {
    double share = rates[FRL_RATE_SECOND_SHARE], variance = move_toward(state[1], g * g, share);
    if (state[2]) variance = fmax(variance - pow(move_toward(state[2], g, share), 2), 0);
    double u = rates[FRL_RATE_GAIN] * g /
               (sqrt(variance + rates[FRL_RATE_INNER]) + rates[FRL_RATE_EPSILON]);
    return state[0] ? *state[0] = rates[FRL_RATE_MOMENTUM] * *state[0] + u : u;
}

static double direction(frl_update_rule rule, const double *rates, double *const *state, double g) {
    double momentum = rates[FRL_RATE_MOMENTUM], inner = rates[FRL_RATE_INNER];
    double step = rates[FRL_RATE_GAIN] * g, share = rates[FRL_RATE_SECOND_SHARE];
    switch (rule) {
    case FRL_RULE_PLAIN: return step;
    case FRL_RULE_MOMENTUM: return *state[0] = momentum * *state[0] + step;
    case FRL_RULE_NESTEROV: return momentum * (*state[0] = momentum * *state[0] + step) + step;
    case FRL_RULE_ADAGRAD:
        *state[1] += g * g;
        return g / (sqrt(*state[1] + inner) + rates[FRL_RATE_EPSILON]);
    case FRL_RULE_RMSPROP: return rmsprop_direction(rates, state, g);
    case FRL_RULE_ADADELTA:
        step = g * sqrt(*state[0] + inner) / sqrt(move_toward(state[1], g * g, share) + inner);
        move_toward(state[0], step * step, share);
        return step;
    default: return adam_direction(rule, rates, state, g);
    }
}
// NOLINTEND(clang-analyzer-core.NullDereference)

void frl_reference_update_one(const frl_operands *operands, int64_t i, double gradient) {
    const double *rates = operands->in[FRL_UPDATE_RATES];
    double *weight = operands->in[FRL_UPDATE_WEIGHTS] + i, *state[3];
    for (int slot = 0; slot < 3; slot++) {
        double *values = operands->in[FRL_UPDATE_FIRST + slot];
        state[slot] = values ? values + i : NULL;
    }
    gradient += rates[FRL_RATE_L2] * *weight + rates[FRL_RATE_L1] * ((*weight > 0) - (*weight < 0));
    double u =
        direction(*(const frl_update_rule *)operands->call->attributes, rates, state, gradient);
    *weight = rates[FRL_RATE_KEEP] * *weight - rates[FRL_RATE_SIZE] * u;
}

void frl_reference_update(const frl_operands *operands) {
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++)
        frl_reference_update_one(operands, i, operands->in[FRL_UPDATE_GRADIENT][i]);
}

void frl_reference_product_update(const frl_operands *operands) {
    const double *a = operands->in[FRL_UPDATE_GRADIENT], *b = operands->in[FRL_UPDATE_GRADIENT + 1];
    int64_t rows = frl_shape_rows(frl_input_shape(operands, FRL_UPDATE_WEIGHTS));
    int64_t columns = frl_shape_channels(frl_input_shape(operands, FRL_UPDATE_WEIGHTS));
    int64_t depth = frl_shape_rows(frl_input_shape(operands, FRL_UPDATE_GRADIENT));
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            double gradient = 0;
            for (int64_t k = 0; k < depth; k++)
                gradient += a[k * rows + row] * b[k * columns + column];
            frl_reference_update_one(operands, row * columns + column, gradient);
        }
    }
}

void frl_reference_track(const frl_operands *operands) {
    const frl_track_attributes *track = operands->call->attributes;
    int64_t rows = frl_count_real(operands, 3, frl_shape_rows(frl_input_shape(operands, 2)));
    if (rows == 0) return;
    double correction = frl_track_correction(track, rows);
    double *mean = operands->in[0];
    for (int64_t i = 0, count = frl_shape_count(frl_input_shape(operands, 0)); i < count; i++)
        mean[i] += (1 - track->momentum) * (correction * operands->in[1][i] - mean[i]);
}
