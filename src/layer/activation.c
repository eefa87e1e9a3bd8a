// Activations as layers, which is where they can take parameters.
#include "layer/axes.h"

#include "base/random.h"
#include "op/math.h"

#include <float.h>
#include <math.h>

typedef struct {
    frl_activation activation;
    double alpha, threshold, max_value;
} activation_config;

typedef struct {
    frl_axis_list shared_axes;
    frl_initializer initializer;
} learned_config;

typedef struct {
    double lower, upper;
} random_config;

#define ANY_NUMBER FRL_REAL(-FLT_MAX, FLT_MAX)

static const frl_field fields[] = {
    {FRL_FIELD(activation_config, activation), FRL_CHOICE(frl_activations), NULL, "The function."},
    {FRL_FIELD(activation_config, alpha), ANY_NUMBER, FRL_AUTO,
     "The slope below zero of `leaky_relu` (0.2) or below the threshold of `relu` (0), or the "
     "depth of `elu` (1)."},
    {FRL_FIELD(activation_config, threshold), ANY_NUMBER, FRL_AUTO,
     "For `relu` (0) and `thresholded_relu` (1): x passes above this."},
    {FRL_FIELD(activation_config, max_value), ANY_NUMBER, FRL_AUTO,
     "For `relu`: the most that it gives."},
    {0},
};

static const frl_field learned_fields[] = {
    {FRL_FIELD(learned_config, shared_axes), FRL_AXES, FRL_AUTO,
     "Axes along which the slope is the same: 1 is the first after the batch. `auto` is those "
     "whose size varies."},
    {FRL_FIELD(learned_config, initializer), FRL_INITIALIZER, "zeros", "How the slopes start."},
    {0},
};

static const frl_field random_fields[] = {
    {FRL_FIELD(random_config, lower), FRL_REAL(0, 1), "0.125", "The least slope."},
    {FRL_FIELD(random_config, upper), FRL_REAL(0, 1), "0.3333333333333333", "The greatest."},
    {0},
};

// relu(x) + slope * min(x, 0)
static frl_value leak(frl_graph *graph, frl_value x, frl_value slope) {
    frl_value above = frl_activate(graph, FRL_RELU, x);
    return frl_add(graph, above, frl_multiply(graph, frl_subtract(graph, x, above), slope));
}

static frl_value rectify(frl_graph *graph, const activation_config *config, frl_value x) {
    double threshold = isnan(config->threshold) ? 0 : config->threshold;
    frl_value below = frl_affine(graph, frl_clip(graph, x, -INFINITY, threshold), 1, -threshold);
    frl_value above =
        frl_clip(graph, x, -INFINITY, isnan(config->max_value) ? INFINITY : config->max_value);
    return frl_where(graph, frl_greater(graph, x, frl_fill(graph, x, threshold)), above,
                     frl_affine(graph, below, isnan(config->alpha) ? 0 : config->alpha, 0));
}

static frl_value build(frl_site *site, const void *opaque, const frl_value *inputs) {
    const activation_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_activation kind = config->activation;
    frl_value x = inputs[0];
    bool has_alpha = !isnan(config->alpha), has_threshold = !isnan(config->threshold),
         has_cap = !isnan(config->max_value);
    if (!has_alpha && !has_threshold && !has_cap) return frl_activate(graph, kind, x);
    if (kind == FRL_RELU || (kind == FRL_LEAKY_RELU && !has_threshold && !has_cap) ||
        (kind == FRL_THRESHOLDED_RELU && !has_alpha && !has_cap))
        return rectify(graph, config, x);
    if (kind != FRL_ELU || has_threshold || has_cap)
        return frl_graph_fail(graph, FERRULE_E_OPTION,
                              "%s does not take all the options given; leave them out, or use relu",
                              frl_choice_name(frl_activations, (int)kind));
    return leak(graph, frl_activate(graph, FRL_ELU, x),
                frl_constant(site, x, FERRULE_SHAPE(1), config->alpha));
}

static frl_value build_learned(frl_site *site, const void *config, const frl_value *inputs) {
    const learned_config *learned = config;
    ferrule_shape shape = frl_shape_of(site->graph, inputs[0]);
    unsigned shared = frl_axes_of(site, inputs[0], "shared_axes", &learned->shared_axes, 0, 0);
    for (int axis = 1; axis < shape.rank; axis++)
        if (shared >> axis & 1 || shape.sizes[axis] == FERRULE_FREE) shape.sizes[axis] = 1;
    return leak(site->graph, inputs[0],
                frl_weight(site, "alpha", frl_shape_example(&shape), learned->initializer));
}

static frl_value build_random(frl_site *site, const void *config, const frl_value *inputs) {
    const random_config *range = config;
    frl_graph *graph = site->graph;
    if (range->lower > range->upper)
        return frl_graph_fail(graph, FERRULE_E_OPTION, "'lower' must be at most 'upper'");
    frl_value share = site->training ? frl_draw(graph, false, frl_random_key(0, site->name),
                                                inputs[0], site->clock)
                                     : frl_constant(site, inputs[0], FERRULE_SHAPE(1), 0.5);
    if (site->training) share = frl_draws_by_rank(site, share);
    return leak(graph, inputs[0],
                frl_affine(graph, share, range->upper - range->lower, range->lower));
}

// clang-format off
FRL_DEFINE_LAYER(activation, activation_config, fields, build, 0,
    "Applies a function with no weights.");
FRL_DEFINE_LAYER(prelu, learned_config, learned_fields, build_learned, 0,
    "A leaky ReLU whose slopes below zero, `alpha`, are learned. They have an example's shape.");
FRL_DEFINE_LAYER(rrelu, random_config, random_fields, build_random, 0,
    "A leaky ReLU whose slope is drawn for each value in training, and is otherwise the midpoint.");
// clang-format on
