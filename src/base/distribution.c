#include "base/distribution.h"

#include "base/random.h"

#include <math.h>

#define FIRST(name) FRL_NAMED_FIELD(name, frl_distribution, first)
#define SECOND(name) FRL_NAMED_FIELD(name, frl_distribution, second)
#define ANY FRL_REAL(-1e30, 1e30)

const frl_field frl_constant_fields[] = {{FIRST("value"), ANY, "0"}, {0}};
const frl_field frl_normal_fields[] = {
    {FIRST("mean"), ANY, "0"}, {SECOND("deviation"), FRL_REAL(0, 1e30), NULL}, {0}};
const frl_field frl_uniform_fields[] = {
    {FIRST("low"), ANY, NULL}, {SECOND("high"), ANY, NULL}, {0}};
const frl_field frl_binomial_fields[] = {
    {FIRST("trials"), FRL_REAL(1, 1000), "1"}, {SECOND("probability"), FRL_REAL(0, 1), NULL}, {0}};

static const frl_variant list[] = {{"none"}, FRL_DISTRIBUTION_VARIANTS, {0}};

const frl_variants frl_distributions = {"a distribution", list};

static double draw_truncated(uint64_t key) {
    for (uint64_t attempt = 0;; attempt++) {
        double value = frl_random_normal(key, attempt);
        if (fabs(value) <= 2) return value;
    }
}

static double count_successes(const frl_distribution *from, uint64_t key) {
    int successes = 0;
    for (uint64_t trial = 0; trial < (uint64_t)from->first; trial++)
        successes += frl_random_uniform(key, trial) < from->second;
    return successes;
}

double frl_distribution_draw(const frl_distribution *from, uint64_t key, uint64_t position) {
    switch (from->kind) {
    case FRL_NORMAL: return from->first + from->second * frl_random_normal(key, position);
    case FRL_LOG_NORMAL: return exp(from->first + from->second * frl_random_normal(key, position));
    case FRL_TRUNCATED_NORMAL:
        return from->first + from->second * draw_truncated(frl_random_bits(key, position));
    case FRL_UNIFORM:
        return (from->second - from->first) * frl_random_uniform(key, position) + from->first;
    case FRL_BINOMIAL: return count_successes(from, frl_random_bits(key, position));
    default: return from->first;
    }
}
