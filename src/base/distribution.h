// The distributions that initial weights and noise are drawn from.
#ifndef FRL_BASE_DISTRIBUTION_H
#define FRL_BASE_DISTRIBUTION_H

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

double frl_distribution_draw(const frl_distribution *from, uint64_t key, uint64_t position);

#endif
