// Layers that combine their inputs position by position.
#include "layer/axes.h"

#include "op/math.h"

enum { AVERAGE = -1 }; // A variant is this, or an frl_binary_function.

typedef struct {
    double epsilon;
} distance_config;

static const frl_field no_fields[] = {{0}};
static const frl_field distance_fields[] = {{FRL_FIELD(distance_config, epsilon), FRL_REAL(0, 1),
                                             "1e-8", "The least that a distance can be."},
                                            {0}};

static frl_value combine(frl_site *site, frl_binary_function function, const frl_value *inputs) {
    for (int i = 1; i < site->input_count; i++) {
        // Broadcasting lines axes up from the right, which here would misplace the batch.
        ferrule_shape left = frl_shape_of(site->graph, inputs[0]),
                      right = frl_shape_of(site->graph, inputs[i]);
        if (left.rank != right.rank)
            return frl_graph_fail(site->graph, FERRULE_E_SHAPE,
                                  "the shapes %s and %s do not match; give them the same axes",
                                  frl_shape_text(&left).chars, frl_shape_text(&right).chars);
    }
    frl_value terms[FRL_MOST_LAYER_INPUTS];
    frl_merge_masks(terms, site, inputs);
    frl_value result = terms[0];
    for (int i = 1; i < site->input_count; i++)
        result = frl_binary(site->graph, function, result, terms[i]);
    return result;
}

static frl_value build(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    if (site->variant != AVERAGE) return combine(site, (frl_binary_function)site->variant, inputs);
    return frl_affine(site->graph, combine(site, FRL_ADD, inputs), 1.0 / site->input_count, 0);
}

static frl_value build_dot(frl_site *site, const void *config, const frl_value *inputs) {
    (void)config;
    frl_value products = combine(site, FRL_MULTIPLY, inputs);
    int rank = frl_shape_of(site->graph, products).rank;
    return products ? frl_reduce_keeping(site->graph, FRL_SUM, products, rank - 1, rank) : FRL_NONE;
}

static frl_value build_distance(frl_site *site, const void *config, const frl_value *inputs) {
    frl_graph *graph = site->graph;
    frl_value squares = frl_power(graph, combine(site, FRL_SUBTRACT, inputs), 2);
    if (!squares) return FRL_NONE;
    frl_refuse_stepping(site, squares, "its distance is over all the steps");
    frl_value sum = frl_reduce(graph, FRL_SUM, frl_select(graph, squares, site->mask, 0), 1,
                               frl_shape_of(graph, squares).rank);
    site->mask = frl_example_mask(site, site->mask);
    return frl_insert_axis(
        graph, frl_pth_root(site, sum, 2, ((const distance_config *)config)->epsilon), 1);
}

// clang-format off
#define DEFINE_MERGE(type, most, function, text) \
    const frl_layer_type frl_layer_##type = { \
        #type, text " An axis of size 1 is repeated to match.", 2, most, 0, no_fields, build, \
        .variant = (function)}

DEFINE_MERGE(add, FRL_MOST_LAYER_INPUTS, FRL_ADD, "The sum of its inputs.");
DEFINE_MERGE(subtract, 2, FRL_SUBTRACT, "Its first input less its second.");
DEFINE_MERGE(multiply, FRL_MOST_LAYER_INPUTS, FRL_MULTIPLY, "The product of its inputs.");
DEFINE_MERGE(average, FRL_MOST_LAYER_INPUTS, AVERAGE, "The mean of its inputs.");
DEFINE_MERGE(maximum, FRL_MOST_LAYER_INPUTS, FRL_LARGER, "The largest of its inputs.");
DEFINE_MERGE(minimum, FRL_MOST_LAYER_INPUTS, FRL_SMALLER, "The smallest of its inputs.");
// clang-format on

const frl_layer_type frl_layer_dot = {
    .name = "dot",
    .summary = "The dot product of its two inputs' channels, as one channel.",
    .least_inputs = 2,
    .most_inputs = 2,
    .fields = no_fields,
    .build = build_dot,
};

const frl_layer_type frl_layer_l2_distance = {
    .name = "l2_distance",
    .summary = "The Euclidean distance between the examples of its two inputs, of shape [1].",
    .least_inputs = 2,
    .most_inputs = 2,
    .config_size = sizeof(distance_config),
    .fields = distance_fields,
    .build = build_distance,
};
