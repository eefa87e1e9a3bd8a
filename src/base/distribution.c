#include "base/distribution.h"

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
