// Capsules are vectors, [capsules, dimensions], whose lengths stand for presence.
#include "layer/axes.h"
#include "layer/cells.h"
#include "layer/window.h"

#include "op/math.h"

typedef struct {
    int64_t channels, dimensions;
    frl_window_config window;
    frl_linear_config linear;
} primary_config;

typedef struct {
    int64_t capsules, dimensions, routings;
    frl_linear_config linear;
} routed_config;

static const frl_field no_fields[] = {{0}};

static const frl_field primary_fields[] = {
    {FRL_FIELD(primary_config, dimensions), FRL_POSITIVE, NULL, "Of each capsule."},
    {FRL_FIELD(primary_config, channels), FRL_POSITIVE, "32", "Capsules at each position."},
    {FRL_NAMED_FIELD("kernel", primary_config, window.size), FRL_PER_AXIS, "9",
     "Size of the window."},
    {FRL_NAMED_FIELD("stride", primary_config, window.stride), FRL_PER_AXIS, "2",
     "Step between windows."},
    FRL_DILATION_FIELD(primary_config),
    {FRL_NAMED_FIELD("padding", primary_config, window.padding), FRL_PADDING, "valid",
     "As for `conv2d`."},
    FRL_LINEAR_FIELDS(primary_config),
    {0},
};

static const frl_field routed_fields[] = {
    {FRL_FIELD(routed_config, capsules), FRL_POSITIVE, NULL, "How many it gives."},
    {FRL_FIELD(routed_config, dimensions), FRL_POSITIVE, NULL, "Of each."},
    {FRL_FIELD(routed_config, routings), FRL_INTEGER(1, 100), "3",
     "Rounds of routing by agreement."},
    {FRL_NAMED_FIELD("bias", routed_config, linear.bias), FRL_BOOLEAN, "false",
     "Whether to add a learned bias before each squash."},
    {FRL_NAMED_FIELD("initializer", routed_config, linear.initializer), FRL_INITIALIZER,
     "glorot_uniform", "How the weights start."},
    {0},
};

static frl_value squared_lengths(frl_graph *graph, frl_value x) {
    int rank = frl_shape_of(graph, x).rank;
    return x ? frl_reduce_keeping(graph, FRL_SUM, frl_power(graph, x, 2), rank - 1, rank)
             : FRL_NONE;
}

// s n / ((1 + n) sqrt(n + 1e-5)), where n is the squared length of s.
static frl_value squash(frl_graph *graph, frl_value x) {
    frl_value n = squared_lengths(graph, x);
    frl_value share = frl_binary(graph, FRL_DIVIDE, n, frl_affine(graph, n, 1, 1));
    return frl_multiply(
        graph, x,
        frl_multiply(graph, share, frl_power(graph, frl_affine(graph, n, 1, 1e-5), -0.5)));
}

static frl_value build_primary(frl_site *site, const void *opaque, const frl_value *inputs) {
    const primary_config *config = opaque;
    frl_graph *graph = site->graph;
    frl_refuse_stepping(site, inputs[0], "it joins all the steps");
    frl_value x = frl_keep_mask_within(site, inputs[0], 1);
    frl_convolution_attributes convolution = {frl_window_from_config(site, &config->window, 2, x),
                                              1};
    ferrule_shape shape = frl_kernel_shape(&convolution.window, frl_channels(site, x),
                                           config->channels * config->dimensions);
    frl_value y = frl_convolution(graph, &convolution, x,
                                  frl_weight(site, "weight", shape, config->linear.initializer));
    y = frl_finish_linear(site, &config->linear, y);
    return squash(graph, frl_reshape(graph, y, FERRULE_SHAPE(0, FERRULE_FREE, config->dimensions)));
}

static bool expect_capsules(frl_site *site, frl_value x) {
    ferrule_shape shape = frl_shape_of(site->graph, x);
    frl_refuse_stepping(site, x, "it takes all its capsules at once");
    if (shape.rank != 3 || shape.sizes[1] == FERRULE_FREE || shape.sizes[2] == FERRULE_FREE)
        frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                       "needs an input of fixed shape [batch, capsules, dimensions], but got %s",
                       frl_shape_text(&shape).chars);
    return !site->graph->status;
}

static frl_value multiply_each(frl_graph *graph, frl_product_form form, frl_value a, frl_value b) {
    return frl_apply(graph, &frl_op_batched_matmul, FRL_OPERANDS(a, b), &form);
}

static frl_value build_routed(frl_site *site, const void *opaque, const frl_value *inputs) {
    const routed_config *config = opaque;
    frl_graph *graph = site->graph;
    if (!expect_capsules(site, inputs[0])) return FRL_NONE;
    frl_value x = frl_keep_mask_within(site, inputs[0], 1);
    const ferrule_shape given = frl_shape_of(graph, x);
    const int64_t sources = given.sizes[1], capsules = config->capsules,
                  dimensions = config->dimensions;
    frl_value weight =
        frl_weight(site, "weight", FERRULE_SHAPE(sources, given.sizes[2], capsules * dimensions),
                   config->linear.initializer);
    frl_value bias =
        config->linear.bias
            ? frl_weight(site, "bias", FERRULE_SHAPE(capsules, 1, dimensions), FRL_ZEROS)
            : FRL_NONE;
    frl_value votes = multiply_each(graph, FRL_PRODUCT, frl_move_axis(graph, x, 0, 1), weight);
    // Votes become [batch, capsules, sources, dimensions], and logits are [batch, sources,
    // capsules].
    votes = frl_move_axis(graph, frl_split_axis(graph, votes, 2, capsules, FERRULE_FREE), 0, 2);
    frl_value logits = frl_constant(site, x, FERRULE_SHAPE(0, sources, capsules), 0), y = FRL_NONE;
    for (int64_t round = 0; round < config->routings; round++) {
        if (round > 0) {
            frl_value agreement =
                frl_merge_axes(graph, multiply_each(graph, FRL_PRODUCT_TRANSPOSED_B, y, votes), 1);
            logits = frl_add(graph, logits, frl_move_axis(graph, agreement, 1, 2));
        }
        frl_value shares = frl_move_axis(graph, frl_activate(graph, FRL_SOFTMAX, logits), 1, 2);
        y = multiply_each(graph, FRL_PRODUCT, frl_insert_axis(graph, shares, 2), votes);
        y = squash(graph, bias ? frl_add(graph, y, bias) : y);
    }
    return frl_merge_axes(graph, y, 1);
}

static frl_value build_strength(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    if (!expect_capsules(site, inputs[0])) return FRL_NONE;
    frl_value squares = squared_lengths(site->graph, frl_keep_mask_within(site, inputs[0], 1));
    return frl_merge_axes(site->graph, frl_pth_root(site, squares, 2, 0), 1);
}

// clang-format off
FRL_DEFINE_LAYER(primary_capsules, primary_config, primary_fields, build_primary, 0,
    "A convolution of [height, width, channels], whose values are cut into capsules in order, each "
    "squashed to a length below 1.");
FRL_DEFINE_LAYER(capsule, routed_config, routed_fields, build_routed, 0,
    "Each capsule of the input votes through `weight` [its capsules, their dimensions, capsules * "
    "dimensions], and the votes are routed by agreement. Gradients flow through every round.");
// clang-format on

const frl_layer_type frl_layer_capsule_strength = {
    .name = "capsule_strength",
    .summary = "The length of each capsule.",
    .least_inputs = 1,
    .most_inputs = 1,
    .fields = no_fields,
    .build = build_strength,
};
