// The optimizers, and the rows of tables.
#ifndef FRL_CUDA_BODIES_UPDATE_H
#define FRL_CUDA_BODIES_UPDATE_H

#include "cuda/bodies/body.h"

BODY real move_toward(real *mean, real value, real share) {
    return *mean += (value - *mean) * share;
}

BODY real adam_direction(const frl_update_operands *at, frl_update_rule rule, int64_t i, real g) {
    const real *rates = at->rates;
    real first = move_toward(at->first + i, g, rates[FRL_RATE_FIRST_SHARE]);
    real share = rates[FRL_RATE_SECOND_SHARE], epsilon = rates[FRL_RATE_EPSILON];
    if (rule == FRL_RULE_ADAMAX) {
        real faded = move_toward(at->second + i, 0, share);
        at->second[i] = fmax(faded, fabs(g) + rates[FRL_RATE_INNER]);
        return first / (at->second[i] + epsilon);
    }
    real distance = rule == FRL_RULE_BELIEF ? g - first : g;
    real second = move_toward(at->second + i, distance * distance, share);
    if (rule == FRL_RULE_BELIEF) second = at->second[i] += rates[FRL_RATE_INNER];
    if (rule == FRL_RULE_AMSGRAD) second = at->third[i] = fmax(at->third[i], second);
    if (rule == FRL_RULE_NADAM) first = rates[FRL_RATE_MOMENTUM] * first + rates[FRL_RATE_GAIN] * g;
    return first / (sqrt(second) + epsilon);
}

BODY real rmsprop_direction(const frl_update_operands *at, int64_t i, real g) {
    const real *rates = at->rates;
    real share = rates[FRL_RATE_SECOND_SHARE], variance = move_toward(at->second + i, g * g, share);
    if (at->third) {
        real mean = move_toward(at->third + i, g, share);
        variance = fmax(variance - mean * mean, (real)0);
    }
    real u = rates[FRL_RATE_GAIN] * g /
             (sqrt(variance + rates[FRL_RATE_INNER]) + rates[FRL_RATE_EPSILON]);
    return at->first ? (at->first[i] = rates[FRL_RATE_MOMENTUM] * at->first[i] + u) : u;
}

BODY real direction(const frl_update_operands *at, frl_update_rule rule, int64_t i, real g) {
    const real *rates = at->rates;
    real momentum = rates[FRL_RATE_MOMENTUM], inner = rates[FRL_RATE_INNER];
    real step = rates[FRL_RATE_GAIN] * g, share = rates[FRL_RATE_SECOND_SHARE];
    switch (rule) {
    case FRL_RULE_PLAIN: return step;
    case FRL_RULE_MOMENTUM: return at->first[i] = momentum * at->first[i] + step;
    case FRL_RULE_NESTEROV:
        return momentum * (at->first[i] = momentum * at->first[i] + step) + step;
    case FRL_RULE_ADAGRAD:
        at->second[i] += g * g;
        return g / (sqrt(at->second[i] + inner) + rates[FRL_RATE_EPSILON]);
    case FRL_RULE_RMSPROP: return rmsprop_direction(at, i, g);
    case FRL_RULE_ADADELTA:
        step = g * sqrt(at->first[i] + inner) /
               sqrt(move_toward(at->second + i, g * g, share) + inner);
        move_toward(at->first + i, step * step, share);
        return step;
    default: return adam_direction(at, rule, i, g);
    }
}

BODY void update_one(const frl_update_operands *at, frl_update_rule rule, int64_t i, real g) {
    const real *rates = at->rates;
    real weight = at->weights[i], sign = weight > 0 ? 1 : weight < 0 ? -1 : 0;
    g += rates[FRL_RATE_L2] * weight + rates[FRL_RATE_L1] * sign;
    at->weights[i] =
        rates[FRL_RATE_KEEP] * weight - rates[FRL_RATE_SIZE] * direction(at, rule, i, g);
}

BODY void update(const frl_update_arguments *at, int64_t i) {
    update_one(&at->state, at->rule, i, at->gradient[i]);
}

// The row that index i names, or -1.
BODY int64_t row_of(const frl_lookup_arguments *at, int64_t i) {
    int64_t row = at->indices[i];
    bool is_real = !at->mask || at->mask[i / at->mask_span] != 0;
    return is_real && row >= 0 && row < at->rows ? row : -1;
}

BODY void gather(const frl_lookup_arguments *at, int64_t i) {
    int64_t row = row_of(at, i / at->width);
    at->y[i] = row < 0 ? 0 : at->x[row * at->width + i % at->width];
}

// Keys are all different, and negative for no row.
BODY void make_keys(const frl_lookup_arguments *at, int64_t i) {
    at->new_keys[i] = row_of(at, i) * at->index_count + i;
}

// Merges pairs of runs: a key goes after those below it in its own run and in the other.
BODY void merge_keys(const frl_lookup_arguments *at, int64_t i) {
    int64_t key = at->keys[i], own = i / at->run;
    int64_t start = frl_min((own ^ 1) * at->run, at->count), low = start;
    for (int64_t high = frl_min(start + at->run, at->count); low < high;) {
        int64_t middle = (low + high) / 2;
        if (at->keys[middle] < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    at->new_keys[own / 2 * 2 * at->run + i % at->run + low - start] = key;
}

// The item is a column of a sorted key. Only the first key of each row does anything.
BODY void sum_rows(const frl_lookup_arguments *at, int64_t i) {
    int64_t place = i / at->width, column = i % at->width, count = at->index_count;
    int64_t row = at->keys[place] / count, least = row * count;
    if (at->keys[place] < 0 || (place > 0 && at->keys[place - 1] >= least)) return;
    real sum = 0;
    for (; place < count && at->keys[place] < least + count; place++)
        sum += at->x[(at->keys[place] - least) * at->width + column];
    if (at->state.weights) {
        update_one(&at->state, at->rule, row * at->width + column, sum);
    } else {
        at->y[row * at->width + column] = sum;
    }
}

#endif
