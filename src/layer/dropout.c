// The layers that are noise in training, and nothing otherwise.
#include "layer/noise.h"

#include "base/random.h"

typedef struct {
    double level;
} noise_config;

static const frl_field rate_fields[] = {
    {FRL_NAMED_FIELD("rate", noise_config, level), FRL_FRACTION, NULL,
     "The chance that a value is dropped."},
    {0},
};

static const frl_field deviation_fields[] = {
    {FRL_NAMED_FIELD("deviation", noise_config, level), FRL_REAL(0, 1e30), NULL,
     "The standard deviation of the noise."},
    {0},
};

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    frl_noise noise = {(frl_noise_kind)site->variant, ((const noise_config *)config)->level};
    if (noise.level == 0) return inputs[0];
    // A view, not the input itself: a loss looks at the op before it, and must find no softmax or
    // sigmoid there that training would not.
    if (!site->training) return frl_reshape_like(site->graph, inputs[0], inputs[0]);
    return frl_disturb(site, inputs[0], noise, frl_random_key(0, site->name));
}

FRL_DEFINE_LAYER(dropout, noise_config, rate_fields, build, FRL_DROP_VALUES,
                 "In training, zeroes values at random and divides the rest by 1 - rate.");
FRL_DEFINE_LAYER(spatial_dropout, noise_config, rate_fields, build, FRL_DROP_CHANNELS,
                 "As `dropout`, with one draw for all the positions of an example's channel.");
FRL_DEFINE_LAYER(alpha_dropout, noise_config, rate_fields, build, FRL_DROP_ALPHA,
                 "A dropout for `selu`, which keeps a mean of 0 and a variance of 1.");
FRL_DEFINE_LAYER(
    gaussian_dropout, noise_config, rate_fields, build, FRL_GAUSSIAN_FACTOR,
    "In training, multiplies by normal noise of mean 1 and variance rate / (1 - rate).");
FRL_DEFINE_LAYER(gaussian_noise, noise_config, deviation_fields, build, FRL_GAUSSIAN_SUM,
                 "In training, adds normal noise of mean 0.");
