// The distributions that initial weights and noise are drawn from.
#ifndef FRL_BASE_DISTRIBUTION_H
#define FRL_BASE_DISTRIBUTION_H

#include "base/random.h"
#include "base/variant.h"

typedef enum {
    FRL_NO_DISTRIBUTION,
    FRL_CONSTANT,         // value
    FRL_NORMAL,           // mean, deviation
    FRL_TRUNCATED_NORMAL, // The same, drawn again beyond two deviations.
    FRL_LOG_NORMAL,       // The same, of the logarithm.
    FRL_UNIFORM,          // low, high
    FRL_BINOMIAL,         // trials, probability
    FRL_DISTRIBUTION_COUNT
} frl_distribution_kind;

typedef struct {
    frl_distribution_kind kind;
    double first, second;
} frl_distribution;

extern const frl_field frl_constant_fields[], frl_normal_fields[], frl_uniform_fields[],
    frl_binomial_fields[];

// Rows of a list of variants, from FRL_CONSTANT on.
// clang-format off
#define FRL_DISTRIBUTION_VARIANTS \
    {"constant", frl_constant_fields}, {"normal", frl_normal_fields}, \
    {"truncated_normal", frl_normal_fields}, {"log_normal", frl_normal_fields}, \
    {"uniform", frl_uniform_fields}, {"binomial", frl_binomial_fields}
// clang-format on

extern const frl_variants frl_distributions; // Those, and `none`.

FRL_PORTABLE double frl_draw_truncated(uint64_t key) {
    for (uint64_t attempt = 0;; attempt++) {
        double value = frl_random_normal(key, attempt);
        if (fabs(value) <= 2) return value;
    }
}

FRL_PORTABLE double frl_count_successes(const frl_distribution *from, uint64_t key) {
    int successes = 0;
    for (uint64_t trial = 0; trial < (uint64_t)from->first; trial++)
        successes += frl_random_uniform(key, trial) < from->second;
    return successes;
}

FRL_PORTABLE double frl_distribution_draw(const frl_distribution *from, uint64_t key,
                                          uint64_t position) {
    switch (from->kind) {
    case FRL_NORMAL: return from->first + from->second * frl_random_normal(key, position);
    case FRL_LOG_NORMAL: return exp(from->first + from->second * frl_random_normal(key, position));
    case FRL_TRUNCATED_NORMAL:
        return from->first + from->second * frl_draw_truncated(frl_random_bits(key, position));
    case FRL_UNIFORM:
        return (from->second - from->first) * frl_random_uniform(key, position) + from->first;
    case FRL_BINOMIAL: return frl_count_successes(from, frl_random_bits(key, position));
    default: return from->first;
    }
}

#endif
