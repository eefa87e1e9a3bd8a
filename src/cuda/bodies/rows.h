// Bodies in which a team works on one row.
#ifndef FRL_CUDA_BODIES_ROWS_H
#define FRL_CUDA_BODIES_ROWS_H

#include "cuda/bodies/body.h"

// softmax(x)[i] is exp(x[i] - largest) / sum.
typedef struct {
    real largest, sum;
} normalizer;

BODY normalizer find_normalizer(const real *x, int64_t width, int lane) {
    normalizer row = {-INFINITY, 0};
    for (int64_t i = lane; i < width; i += LANES) row.largest = fmax(row.largest, x[i]);
    row.largest = team_largest(row.largest);
    for (int64_t i = lane; i < width; i += LANES) row.sum += exp(x[i] - row.largest);
    row.sum = team_sum(row.sum);
    return row;
}

BODY void softmax(const frl_row_arguments *at, int64_t row, int lane) {
    const real *x = at->x + row * at->stride;
    normalizer total = find_normalizer(x, at->width, lane);
    for (int64_t i = lane; i < at->width; i += LANES)
        at->y[row * at->stride + i] = exp(x[i] - total.largest) / total.sum;
}

// x is the softmax itself.
BODY void softmax_back(const frl_row_arguments *at, int64_t row, int lane) {
    int64_t first = row * at->stride + lane, end = row * at->stride + at->width;
    real mean = 0;
    for (int64_t i = first; i < end; i += LANES) mean += at->dy[i] * at->x[i];
    mean = team_sum(mean);
    for (int64_t i = first; i < end; i += LANES) at->y[i] = at->x[i] * (at->dy[i] - mean);
}

BODY real target_of(const frl_row_arguments *at, int64_t row, int64_t i) {
    if (at->classes) return at->classes[row] == i ? 1 : 0;
    return at->targets[row * at->stride + i];
}

BODY void cross_entropy(const frl_row_arguments *at, int64_t row, int lane) {
    const real *x = at->x + row * at->stride;
    normalizer total = find_normalizer(x, at->width, lane);
    real log_sum = log(total.sum), loss = 0;
    for (int64_t i = lane; i < at->width; i += LANES) {
        real weight = target_of(at, row, i);
        if (weight != 0) loss -= weight * (x[i] - total.largest - log_sum);
    }
    loss = team_sum(loss);
    if (lane == 0) at->y[row] = loss;
}

BODY void cross_entropy_back(const frl_row_arguments *at, int64_t row, int lane) {
    const real *x = at->x + row * at->stride;
    normalizer total = find_normalizer(x, at->width, lane);
    real mass = 0;
    for (int64_t i = lane; i < at->width; i += LANES) mass += target_of(at, row, i);
    mass = team_sum(mass);
    for (int64_t i = lane; i < at->width; i += LANES) {
        real slope = mass * exp(x[i] - total.largest) / total.sum - target_of(at, row, i);
        at->y[row * at->stride + i] = mass == 0 ? 0 : at->dy[row] * slope;
    }
}

// standardized(x)[i] is (x[i] - origin - mean) * scale.
typedef struct {
    real origin, mean, scale;
} standardizer;

// The origin is x[0], so that equal values have no variance.
BODY standardizer find_standardizer(const frl_row_arguments *at, const real *x, int lane) {
    standardizer row = {team_sum(lane == 0 ? x[0] : 0), 0, 0};
    for (int64_t i = lane; i < at->width; i += LANES) row.mean += x[i] - row.origin;
    row.mean = team_sum(row.mean) / (real)at->width;
    real squares = 0;
    for (int64_t i = lane; i < at->width; i += LANES)
        squares += (x[i] - row.origin - row.mean) * (x[i] - row.origin - row.mean);
    real variance = team_sum(squares) / (real)at->width + (real)at->epsilon;
    row.scale = variance == 0 ? 0 : 1 / sqrt(variance);
    return row;
}

BODY real standardized(const standardizer *row, real x) {
    return (x - row->origin - row->mean) * row->scale;
}

BODY void standardize(const frl_row_arguments *at, int64_t row, int lane) {
    const real *x = at->x + row * at->stride;
    standardizer own = find_standardizer(at, x, lane);
    for (int64_t i = lane; i < at->width; i += LANES)
        at->y[row * at->stride + i] = standardized(&own, x[i]);
}

BODY void standardize_back(const frl_row_arguments *at, int64_t row, int lane) {
    const real *x = at->x + row * at->stride, *dy = at->dy + row * at->stride;
    standardizer own = find_standardizer(at, x, lane);
    real mean = 0, along = 0;
    for (int64_t i = lane; i < at->width; i += LANES) {
        mean += dy[i];
        along += dy[i] * standardized(&own, x[i]);
    }
    mean = team_sum(mean) / (real)at->width;
    along = team_sum(along) / (real)at->width;
    for (int64_t i = lane; i < at->width; i += LANES)
        at->y[row * at->stride + i] = own.scale * (dy[i] - mean - along * standardized(&own, x[i]));
}

// One head of one query.
typedef struct {
    const frl_weigh_arguments *at;
    const int32_t *numbers;
    int64_t visible; // It sees this many of the real keys.
    uint64_t key;
} glance;

BODY glance glance_of(const frl_weigh_arguments *at, int64_t row) {
    int64_t step = row % (at->batch * at->queries), example = step / at->queries;
    int64_t number = at->query_numbers ? at->query_numbers[step] : step % at->queries;
    glance own = {at, at->key_numbers ? at->key_numbers + example * at->keys : NULL,
                  number < 0 || at->attention.causal ? number + 1 : at->keys, 0};
    if (at->clock) {
        own.key = frl_random_bits(dropout_key(&at->attention.dropout, at->clock, example),
                                  (uint64_t)(row / (at->batch * at->queries)));
        own.key = frl_random_bits(own.key, (uint64_t)number);
    }
    return own;
}

BODY int64_t number_of(const glance *own, int64_t t) {
    return own->numbers ? own->numbers[t] : t;
}

BODY bool sees(const glance *own, int64_t t) {
    return number_of(own, t) >= 0 && number_of(own, t) < own->visible;
}

BODY real after_dropout(const glance *own, int64_t t, real x) {
    return own->at->clock ? drop(&own->at->attention.dropout, own->key, number_of(own, t), x) : x;
}

BODY void weigh(const frl_weigh_arguments *at, int64_t row, int lane) {
    glance own = glance_of(at, row);
    real *scores = at->scores + row * at->keys;
    real *gradients = at->gradients ? at->gradients + row * at->keys : NULL;
    real scale = (real)at->scale, largest = -INFINITY, sum = 0, mean = 0;
    for (int64_t t = lane; t < at->keys; t += LANES)
        if (sees(&own, t)) largest = fmax(largest, scores[t]);
    largest = team_largest(largest);
    for (int64_t t = lane; t < at->keys; t += LANES) {
        if (!sees(&own, t)) continue;
        real share = exp((scores[t] - largest) * scale);
        sum += share;
        if (gradients) mean += share * after_dropout(&own, t, gradients[t]);
    }
    sum = team_sum(sum);
    if (gradients) mean = team_sum(mean) / sum;
    for (int64_t t = lane; t < at->keys; t += LANES) {
        real weight = sees(&own, t) ? exp((scores[t] - largest) * scale) / sum : 0;
        scores[t] = after_dropout(&own, t, weight);
        if (gradients)
            gradients[t] =
                weight == 0 ? 0 : weight * (after_dropout(&own, t, gradients[t]) - mean) * scale;
    }
}

#endif
