// Reductions, the normalisation of channels, and the tail.
#ifndef FRL_CUDA_BODIES_REDUCE_H
#define FRL_CUDA_BODIES_REDUCE_H

#include "cuda/bodies/body.h"

// Neighbouring items read neighbouring elements, whether `inner` is long or 1.
BODY void reduce(const frl_reduce_arguments *at, int64_t i) {
    int64_t channel = i % at->inner, row = i / at->inner;
    int64_t first = row / at->slices * at->members * at->inner + channel;
    real mean = at->term >= FRL_TERM_SQUARE ? at->mean[channel] : 0;
    real total = at->is_maximum ? -INFINITY : 0;
    for (int64_t member = row % at->slices; member < at->members; member += at->slices) {
        if (at->mask && at->mask[member / at->mask_span] == 0) continue;
        real term = at->x[first + member * at->inner] - mean;
        if (at->term == FRL_TERM_FLAG) term = term != 0 ? 1 : 0;
        if (at->term == FRL_TERM_SQUARE) term *= term;
        if (at->term == FRL_TERM_WEIGHTED) term *= at->dy[first + member * at->inner];
        total = at->is_maximum ? larger(total, term) : total + term;
    }
    if (at->term == FRL_TERM_WEIGHTED) total /= sqrt(at->variance[channel] + (real)at->epsilon);
    if (at->divisor && *at->divisor > 1) total /= *at->divisor;
    at->y[i] = total * (real)at->scale;
}

BODY void spread(const frl_reduce_arguments *at, int64_t i) {
    at->y[i] = at->dy[i / at->inner / at->members * at->inner + i % at->inner] * (real)at->scale;
}

// The item is an element of dy.
BODY void maximum_back(const frl_reduce_arguments *at, int64_t i) {
    int64_t first = i / at->inner * at->members * at->inner + i % at->inner, best = first;
    int64_t end = first + at->members * at->inner;
    for (int64_t j = first; j < end; j += at->inner)
        if (at->x[j] > at->x[best] || at->x[j] != at->x[j]) best = j;
    for (int64_t j = first; j < end; j += at->inner) at->y[j] = j == best ? at->dy[i] : 0;
}

BODY real normalized(const frl_norm_operands *norm, double epsilon, int64_t channel, real x) {
    real gain = norm->gamma[channel] / sqrt(norm->variance[channel] + (real)epsilon);
    return (x - norm->mean[channel]) * gain + norm->beta[channel];
}

BODY void finish(const frl_finish_arguments *at, int64_t i) {
    int64_t channel = i % at->channels;
    real y = at->x[i];
    if (at->own.mean) y = normalized(&at->own, at->own_epsilon, channel, y);
    if (at->bias) y += at->bias[channel];
    if (at->folded.mean) y = normalized(&at->folded, at->folded_epsilon, channel, y);
    if (at->residual) y += at->residual[i];
    bool is_shut = (at->relu && y < 0) || (at->gate && !(at->gate[i] > 0));
    at->y[i] = is_shut ? 0 : y;
}

BODY void normalize_back(const frl_normalize_arguments *at, int64_t i) {
    int64_t channel = i % at->channels, rows = at->count / at->channels;
    real deviation = sqrt(at->norm.variance[channel] + (real)at->epsilon), dy = at->dy[i];
    if (at->dgamma) {
        real standardized = (at->x[i] - at->norm.mean[channel]) / deviation;
        dy -= (at->dbeta[channel] + standardized * at->dgamma[channel]) /
              (at->real_rows ? *at->real_rows : (real)rows);
    }
    bool is_real = !at->mask || at->mask[i / at->mask_span] != 0;
    at->dx[i] = is_real ? at->norm.gamma[channel] / deviation * dy : 0;
}

BODY void track(const frl_track_arguments *at, int64_t i) {
    real rows = at->real_rows ? *at->real_rows : (real)at->rows;
    if (rows == 0) return;
    real correction = at->track.unbiased && rows > 1 ? rows / (rows - 1) : 1;
    at->mean[i] += (real)(1 - at->track.momentum) * (correction * at->value[i] - at->mean[i]);
}

#endif
