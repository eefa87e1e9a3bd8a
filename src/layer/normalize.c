// Normalisations of one example by itself, other than layer_norm.
#include "layer/axes.h"

#include "op/math.h"

typedef struct {
    int64_t size;
    double k, alpha, beta;
} response_config;

typedef struct {
    int64_t groups;
    double epsilon;
    bool scale, center;
} group_config;

typedef struct {
    frl_axis_list axes;
    double epsilon;
} unit_config;

static const frl_field response_fields[] = {
    {FRL_FIELD(response_config, size), FRL_INTEGER(1, 255), "5",
     "Channels within half of this, rounded down, are neighbours."},
    {FRL_FIELD(response_config, k), FRL_REAL(1e-30, 1e30), "2", "PyTorch's default is 1."},
    {FRL_FIELD(response_config, alpha), FRL_REAL(0, 1e30), "0.0001",
     "PyTorch's and ONNX's `alpha` is this times `size`."},
    {FRL_FIELD(response_config, beta), FRL_REAL(0, 100), "0.75", "The power."},
    {0},
};

static const frl_field group_fields[] = {
    {FRL_FIELD(group_config, groups), FRL_POSITIVE, "32", "It must divide the channels."},
    {FRL_FIELD(group_config, epsilon), FRL_REAL(1e-30, 1), "0.001", "Added to the variance."},
    {FRL_FIELD(group_config, scale), FRL_BOOLEAN, "true", "Whether to learn `gamma`."},
    {FRL_FIELD(group_config, center), FRL_BOOLEAN, "true", "Whether to learn `beta`."},
    {0},
};

static const frl_field unit_fields[] = {
    {FRL_FIELD(unit_config, axes), FRL_AXES, FRL_AUTO,
     "The axes of the norm: 1 is the first after the batch, and -1 the last. `auto` is all of "
     "them."},
    {FRL_FIELD(unit_config, epsilon), FRL_REAL(0, 1), "1e-8", "The least that it divides by."},
    {0},
};

static frl_value build_response(frl_site *site, const void *config, const frl_value *inputs) {
    const response_config *response = config;
    frl_graph *graph = site->graph;
    int last = frl_shape_of(graph, inputs[0]).rank - 1;
    frl_value squares = frl_power(graph, inputs[0], 2), sum = squares;
    for (int64_t radius = response->size / 2, shift = -radius; shift <= radius; shift++) {
        frl_pad_attributes moved = {0};
        moved.before[last] = shift;
        moved.after[last] = -shift;
        if (shift)
            sum = frl_add(graph, sum, frl_apply(graph, &frl_op_pad, FRL_OPERANDS(squares), &moved));
    }
    return frl_multiply(
        graph, inputs[0],
        frl_power(graph, frl_affine(graph, sum, response->alpha, response->k), -response->beta));
}

// The mean of each group of x [batch, positions..., channels], at each of its channels.
static frl_value group_means(frl_site *site, frl_value x, int64_t groups) {
    frl_graph *graph = site->graph;
    int last = frl_shape_of(graph, x).rank - 1;
    frl_value channels = frl_reduce_real(site, FRL_MEAN, x, site->mask, 1, last);
    frl_value means =
        frl_reduce(graph, FRL_MEAN, frl_split_axis(graph, channels, 1, groups, FERRULE_FREE), 2, 3);
    means = frl_apply(graph, &frl_op_upsample, FRL_OPERANDS(means),
                      &(frl_upsample_attributes){1, frl_channels(site, x) / groups});
    for (int axis = 1; axis < last; axis++) means = frl_insert_axis(graph, means, 1);
    return means;
}

static frl_value build_group(frl_site *site, const void *config, const frl_value *inputs) {
    const group_config *group = config;
    frl_graph *graph = site->graph;
    frl_value x = inputs[0];
    ferrule_shape shape = FERRULE_SHAPE(frl_channels(site, x));
    if (shape.sizes[0] % group->groups)
        return frl_graph_fail(graph, FERRULE_E_SHAPE,
                              "'groups' is %lld, but must divide the %lld channels",
                              (long long)group->groups, (long long)shape.sizes[0]);
    frl_refuse_stepping(site, x, "it takes its statistics from all the steps");
    x = frl_subtract(graph, x, group_means(site, x, group->groups));
    frl_value variance = group_means(site, frl_power(graph, x, 2), group->groups);
    frl_value scale = frl_power(graph, frl_affine(graph, variance, 1, group->epsilon), -0.5);
    if (group->scale)
        scale = frl_multiply(graph, scale, frl_weight(site, "gamma", shape, FRL_ONES));
    x = frl_multiply(graph, x, scale);
    return group->center ? frl_add(graph, x, frl_weight(site, "beta", shape, FRL_ZEROS)) : x;
}

static frl_value build_unit(frl_site *site, const void *config, const frl_value *inputs) {
    const unit_config *unit = config;
    frl_graph *graph = site->graph;
    frl_value x = frl_select(graph, inputs[0], site->mask, 0);
    unsigned axes = frl_axes_of(site, x, "axes", &unit->axes, 1, frl_shape_of(graph, x).rank);
    if (graph->status) return FRL_NONE;
    if (axes & 2) frl_refuse_stepping(site, x, "its norm is over all the steps");
    frl_value squares = frl_reduce_axes(graph, FRL_SUM, frl_power(graph, x, 2), axes);
    return frl_binary(graph, FRL_DIVIDE, x, frl_pth_root(site, squares, 2, unit->epsilon));
}

// clang-format off
FRL_DEFINE_LAYER(lrn, response_config, response_fields, build_response, 0,
    "Local response normalisation: divides each value by (k + alpha * s) ^ beta, where s is the "
    "sum of the squares of its channel's neighbours and itself.");
FRL_DEFINE_LAYER(group_norm, group_config, group_fields, build_group, 0,
    "Normalises each group of an example's channels over all its real positions, then scales by "
    "`gamma` and adds `beta`.");
FRL_DEFINE_LAYER(l2_normalize, unit_config, unit_fields, build_unit, 0,
    "Divides each example by its Euclidean norm.");
// clang-format on
