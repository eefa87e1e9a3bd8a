#include "layer/noise.h"

#include "base/random.h"
#include "layer/mask.h"
#include "op/math.h"

static frl_value dial(frl_site *site, int which) {
    return frl_stored(site->graph, site->dtype, FERRULE_SHAPE(1), FRL_REGION_DIALS,
                      (site->conduct->noise_dials + which) * (int64_t)frl_dtype_size(site->dtype));
}

static frl_value scheduled(frl_site *site, frl_value level) {
    if (!site->conduct->noise_dials) return level;
    return frl_multiply(site->graph, level, dial(site, FRL_NOISE_FACTOR));
}

static frl_value rate_now(frl_site *site, frl_value like, double rate) {
    frl_graph *graph = site->graph;
    frl_value now = scheduled(site, frl_constant(site, like, FERRULE_SHAPE(1), rate));
    if (!site->conduct->noise_dials) return now;
    return frl_clip(graph, frl_add(graph, now, dial(site, FRL_NOISE_SHIFT)), 0, 1);
}

static frl_value complement(frl_graph *graph, frl_value x) {
    return frl_affine(graph, x, -1, 1);
}

// 1 for what is kept, and 0 for what is dropped.
static frl_value draw_kept(frl_site *site, frl_value like, frl_value rate, uint64_t stream) {
    frl_value draws = frl_draw(site->graph, false, stream, like, site->clock);
    return complement(site->graph, frl_greater(site->graph, rate, draws));
}

frl_value frl_drop(frl_site *site, frl_value x, double rate, uint64_t stream) {
    frl_graph *graph = site->graph;
    if (!site->conduct->noise_dials)
        return frl_apply(graph, &frl_op_dropout, FRL_OPERANDS(x, site->clock),
                         &(frl_dropout_attributes){rate, stream});
    frl_value now = rate_now(site, x, rate), kept = draw_kept(site, x, now, stream);
    return frl_multiply(graph, x, frl_binary(graph, FRL_RATIO, kept, complement(graph, now)));
}

static frl_value drop_values(frl_site *site, frl_value x, double rate, uint64_t stream) {
    if (frl_mask_rank(site, site->mask) != 2) return frl_drop(site, x, rate, stream);
    frl_value factors = frl_drop(site, frl_fill(site->graph, x, 1), rate, stream);
    return frl_multiply(site->graph, x, frl_draws_by_rank(site, factors));
}

frl_value frl_corrupt(frl_site *site, frl_value x, double rate, uint64_t stream) {
    return frl_multiply(site->graph, drop_values(site, x, rate, stream),
                        complement(site->graph, rate_now(site, x, rate)));
}

static frl_value drop_channels(frl_site *site, frl_value x, double rate, uint64_t stream) {
    ferrule_shape shape = {frl_shape_of(site->graph, x).rank};
    for (int axis = 1; axis < shape.rank - 1; axis++) shape.sizes[axis] = 1;
    return frl_multiply(site->graph, x,
                        frl_drop(site, frl_constant(site, x, shape, 1), rate, stream));
}

// What is dropped takes SELU's lowest value c, and then a mean of 0 and a variance of 1 are
// restored: with p the rate, y = (x - c * p) / sqrt((1 - p) * (1 + c * c * p)).
static frl_value drop_alpha(frl_site *site, frl_value x, double rate, uint64_t stream) {
    const double lowest = -FRL_SELU_SCALE * FRL_SELU_ALPHA;
    frl_graph *graph = site->graph;
    frl_value now = rate_now(site, x, rate);
    frl_value kept = frl_draws_by_rank(site, draw_kept(site, x, now, stream));
    frl_value variance =
        frl_multiply(graph, complement(graph, now), frl_affine(graph, now, lowest * lowest, 1));
    x = frl_where(graph, kept, x, frl_constant(site, x, FERRULE_SHAPE(1), lowest));
    return frl_binary(graph, FRL_RATIO, frl_add(graph, x, frl_affine(graph, now, -lowest, 0)),
                      frl_power(graph, variance, 0.5));
}

static frl_value add_gaussian(frl_site *site, frl_value x, frl_noise noise, uint64_t stream) {
    frl_graph *graph = site->graph;
    frl_value draws = frl_draws_by_rank(site, frl_draw(graph, true, stream, x, site->clock));
    if (noise.kind == FRL_GAUSSIAN_SUM)
        return frl_add(graph, x, scheduled(site, frl_affine(graph, draws, noise.level, 0)));
    frl_value now = rate_now(site, x, noise.level);
    frl_value deviation =
        frl_power(graph, frl_binary(graph, FRL_RATIO, now, complement(graph, now)), 0.5);
    return frl_multiply(graph, x, frl_affine(graph, frl_multiply(graph, draws, deviation), 1, 1));
}

frl_value frl_disturb(frl_site *site, frl_value x, frl_noise noise, uint64_t stream) {
    switch (noise.kind) {
    case FRL_DROP_VALUES: return drop_values(site, x, noise.level, stream);
    case FRL_DROP_CHANNELS: return drop_channels(site, x, noise.level, stream);
    case FRL_DROP_ALPHA: return drop_alpha(site, x, noise.level, stream);
    default: return add_gaussian(site, x, noise, stream);
    }
}

static frl_value draw_for(frl_site *site, frl_value weights, frl_distribution from,
                          uint64_t stream) {
    return frl_apply(site->graph, &frl_op_random, FRL_OPERANDS(weights, site->clock),
                     &(frl_random_attributes){from, stream, true});
}

frl_value frl_disturb_weights(frl_site *site, frl_value weights, const frl_weight_noise *noise,
                              const char *name) {
    frl_graph *graph = site->graph;
    uint64_t key = frl_random_key(0, name);
    if (noise->distribution.kind) {
        frl_value draws = draw_for(site, weights, noise->distribution, frl_random_bits(key, 0));
        if (noise->multiplies)
            draws = frl_multiply(graph, weights, frl_affine(graph, draws, 1, -1));
        weights = frl_add(graph, weights, scheduled(site, draws));
    }
    if (noise->drop_rate == 0) return weights;
    frl_value draws =
        draw_for(site, weights, (frl_distribution){FRL_UNIFORM, 0, 1}, frl_random_bits(key, 1));
    frl_value dropped = frl_greater(graph, rate_now(site, weights, noise->drop_rate), draws);
    return frl_multiply(graph, weights, complement(graph, dropped));
}
