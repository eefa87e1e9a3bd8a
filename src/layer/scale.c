// Layers that scale and shift each value, by fixed or learned amounts.
#include "layer/layer.h"

#include <float.h>

typedef struct {
    double slope, intercept;
} line_config;

typedef struct {
    frl_linear_config linear;
} features_config;

#define ANY_NUMBER FRL_REAL(-FLT_MAX, FLT_MAX)

static const frl_field scale_fields[] = {
    {FRL_NAMED_FIELD("factor", line_config, slope), ANY_NUMBER, NULL, "What to multiply by."}, {0}};
static const frl_field shift_fields[] = {
    {FRL_NAMED_FIELD("amount", line_config, intercept), ANY_NUMBER, NULL, "What to add."}, {0}};
static const frl_field line_fields[] = {
    {FRL_FIELD(line_config, slope), ANY_NUMBER, "1", "What to multiply by."},
    {FRL_FIELD(line_config, intercept), ANY_NUMBER, "0", "What to add then."},
    {0},
};
static const frl_field features_fields[] = {
    {FRL_NAMED_FIELD("activation", features_config, linear.activation), FRL_CHOICE(frl_activations),
     "identity", "Applied after the bias."},
    {FRL_NAMED_FIELD("bias", features_config, linear.bias), FRL_BOOLEAN, "true",
     "Whether to add a learned bias."},
    {FRL_NAMED_FIELD("initializer", features_config, linear.initializer), FRL_INITIALIZER, "ones",
     "How the weights start."},
    {0},
};

static frl_value build_line(frl_site *site, const void *config, const frl_value *inputs) {
    const line_config *line = config;
    return frl_affine(site->graph, inputs[0], line->slope, line->intercept);
}

static frl_value build_shift(frl_site *site, const void *config, const frl_value *inputs) {
    return frl_affine(site->graph, inputs[0], 1, ((const line_config *)config)->intercept);
}

static frl_value build_features(frl_site *site, const void *config, const frl_value *inputs) {
    const frl_linear_config *linear = &((const features_config *)config)->linear;
    frl_value weight = frl_weight(site, "weight", FERRULE_SHAPE(frl_channels(site, inputs[0])),
                                  linear->initializer);
    return frl_finish_linear(site, linear, frl_multiply(site->graph, inputs[0], weight));
}

// clang-format off
FRL_DEFINE_LAYER(scale, line_config, scale_fields, build_line, 0, "Multiplies by a fixed number.");
FRL_DEFINE_LAYER(shift, line_config, shift_fields, build_shift, 0, "Adds a fixed number.");
FRL_DEFINE_LAYER(slope_intercept, line_config, line_fields, build_line, 0,
    "Multiplies by one fixed number and adds another.");
FRL_DEFINE_LAYER(scale_features, features_config, features_fields, build_features, 0,
    "Multiplies each channel by its own `weight` and adds `bias`.");
// clang-format on
