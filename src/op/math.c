#include "op/math.h"

#include "base/random.h"
#include "op/arrange.h"

#include <math.h>

static frl_value find_gradient(frl_graph *graph, const frl_node *node, frl_value dy) {
    const frl_unary_attributes *unary = (const void *)node->attributes;
    frl_value x = node->inputs[0], y = node->outputs[0];
    switch (unary->function) {
    case FRL_EXP: return frl_multiply(graph, dy, y);
    case FRL_LOG: return frl_binary(graph, FRL_DIVIDE, dy, x);
    case FRL_ABSOLUTE: return frl_multiply(graph, dy, frl_unary(graph, FRL_SIGN, x));
    case FRL_POWER:
        if (unary->first == 0) break;
        return frl_multiply(
            graph, dy, frl_affine(graph, frl_power(graph, x, unary->first - 1), unary->first, 0));
    case FRL_CLIP:
        if (isfinite(unary->first))
            dy = frl_binary(graph, FRL_KEEP, dy,
                            frl_greater(graph, y, frl_fill(graph, y, unary->first)));
        if (isfinite(unary->second))
            dy = frl_binary(graph, FRL_KEEP, dy,
                            frl_greater(graph, frl_fill(graph, y, unary->second), y));
        return dy;
    case FRL_SIN: return frl_multiply(graph, dy, frl_unary(graph, FRL_COS, x));
    case FRL_COS:
        return frl_multiply(graph, dy, frl_affine(graph, frl_unary(graph, FRL_SIN, x), -1, 0));
    case FRL_ATAN:
        return frl_binary(graph, FRL_DIVIDE, dy, frl_affine(graph, frl_power(graph, x, 2), 1, 1));
    case FRL_ERF:
        y = frl_unary(graph, FRL_EXP, frl_affine(graph, frl_power(graph, x, 2), -1, 0));
        return frl_multiply(graph, dy, frl_affine(graph, y, M_2_SQRTPI, 0));
    case FRL_SIGN:
    case FRL_FLOOR: break;
    }
    return frl_fill(graph, x, 0);
}

static void derive_unary(frl_graph *graph, frl_derivation *derivation) {
    derivation->gradients[0] =
        find_gradient(graph, &derivation->node, derivation->output_gradients[0]);
}

static ferrule_status infer_constant(frl_tensor *out, const frl_tensor *const *in,
                                     const void *attributes) {
    (void)in;
    const frl_constant_attributes *constant = attributes;
    *out = (frl_tensor){constant->dtype, constant->shape, NULL};
    return FERRULE_OK;
}

const frl_op frl_op_unary = {
    .name = "unary",
    .outputs = 1,
    .attributes_size = sizeof(frl_unary_attributes),
    .derive = derive_unary,
    .overwrites = FRL_OPERAND(0),
};

const frl_op frl_op_stop_gradient = {
    .name = "stop_gradient",
    .outputs = 1,
    .constant = FRL_OPERAND(0),
    .is_view = true,
};

const frl_op frl_op_constant = {
    .name = "constant",
    .outputs = 1,
    .attributes_size = sizeof(frl_constant_attributes),
    .infer = infer_constant,
    .shape_only = FRL_OPERAND(0),
};

const frl_op frl_op_random = {
    .name = "random",
    .outputs = 1,
    .attributes_size = sizeof(frl_random_attributes),
    .shape_only = FRL_OPERAND(0),
    .constant = FRL_OPERAND(1),
};

frl_value frl_unary(frl_graph *graph, frl_unary_function function, frl_value x) {
    return frl_apply(graph, &frl_op_unary, FRL_OPERANDS(x), &(frl_unary_attributes){function});
}

frl_value frl_power(frl_graph *graph, frl_value x, double exponent) {
    if (exponent == 1) return x;
    return frl_apply(graph, &frl_op_unary, FRL_OPERANDS(x),
                     &(frl_unary_attributes){FRL_POWER, exponent});
}

frl_value frl_clip(frl_graph *graph, frl_value x, double lowest, double highest) {
    return frl_apply(graph, &frl_op_unary, FRL_OPERANDS(x),
                     &(frl_unary_attributes){FRL_CLIP, lowest, highest});
}

frl_value frl_stop_gradient(frl_graph *graph, frl_value x) {
    return frl_apply(graph, &frl_op_stop_gradient, FRL_OPERANDS(x), NULL);
}

frl_value frl_greater(frl_graph *graph, frl_value a, frl_value b) {
    return frl_stop_gradient(graph, frl_binary(graph, FRL_GREATER, a, b));
}

frl_value frl_where(frl_graph *graph, frl_value condition, frl_value yes, frl_value no) {
    condition = frl_stop_gradient(graph, condition);
    return frl_add(graph, frl_binary(graph, FRL_KEEP, yes, condition),
                   frl_binary(graph, FRL_KEEP, no, frl_affine(graph, condition, -1, 1)));
}

// The largest of each row, and the logarithm of the sum of exp(x - that); both keep the axis.
static void split_normalizer(frl_value parts[2], frl_graph *graph, frl_value x) {
    int rank = frl_shape_of(graph, x).rank;
    parts[0] = frl_reduce_keeping(graph, FRL_MAXIMUM, frl_stop_gradient(graph, x), rank - 1, rank);
    frl_value shares = frl_unary(graph, FRL_EXP, frl_subtract(graph, x, parts[0]));
    parts[1] =
        frl_unary(graph, FRL_LOG, frl_reduce_keeping(graph, FRL_SUM, shares, rank - 1, rank));
}

frl_value frl_log_softmax(frl_graph *graph, frl_value x) {
    if (graph->status) return FRL_NONE;
    frl_value parts[2];
    split_normalizer(parts, graph, x);
    return frl_subtract(graph, frl_subtract(graph, x, parts[0]), parts[1]);
}

frl_value frl_log_sum_exp(frl_graph *graph, frl_value x) {
    if (graph->status) return FRL_NONE;
    frl_value parts[2];
    split_normalizer(parts, graph, x);
    int rank = frl_shape_of(graph, x).rank;
    return frl_reduce(graph, FRL_SUM, frl_add(graph, parts[0], parts[1]), rank - 1, rank);
}

frl_value frl_draw(frl_graph *graph, bool is_normal, uint64_t stream, frl_value like,
                   frl_value clock) {
    frl_random_attributes attributes = {{is_normal ? FRL_NORMAL : FRL_UNIFORM, 0, 1}, stream};
    return frl_apply(graph, &frl_op_random, FRL_OPERANDS(like, clock), &attributes);
}

double frl_random_draw(const frl_random_attributes *attributes, const int64_t *clock,
                       int64_t example, int64_t position) {
    static const int64_t stopped[FRL_CLOCK_SIZE] = {0};
    if (!clock) clock = stopped;
    if (attributes->is_of_weights) example -= clock[FRL_CLOCK_FIRST_EXAMPLE];
    uint64_t key =
        frl_dropout_key(&(frl_dropout_attributes){.stream = attributes->stream}, clock, example);
    return frl_distribution_draw(&attributes->distribution, key, (uint64_t)position);
}
