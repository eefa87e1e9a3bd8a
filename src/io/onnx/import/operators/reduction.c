// The operators that reduce axes, or work along one, and the losses.
#include "io/onnx/import/node.h"

// Where the axes are just the positions of what lies channels last, the built-in layer is used,
// which passes over padding. Otherwise NULL.
static const onnx_tensor *pool_globally(const char *op, const onnx_tensor *x, unsigned axes) {
    if (!frl_onnx_is_batched(x) || x->source->shape.rank < 3 || !axes || strcmp(op, "min") == 0)
        return NULL;
    int last = x->source->shape.rank - 1;
    onnx_tensor *y = frl_onnx_clone(x);
    y->factor_count = 0;
    for (const onnx_factor *at = x->factors; at < x->factors + x->factor_count; at++) {
        bool is_reduced = axes >> at->axis & 1;
        if (is_reduced != (at->place > 0 && at->place < last)) return NULL;
        if (is_reduced) y->shape.sizes[at->axis] = 1;
        if (!is_reduced)
            y->factors[y->factor_count++] =
                (onnx_factor){at->size, at->axis, (int)frl_min(at->place, 1)};
    }
    const onnx_size *sizes = x->source->shape.sizes;
    y->source =
        frl_onnx_layer("global_pool", x->source, &ONNX_SHAPE(sizes[0], sizes[last]), "mode=%s", op);
    return y;
}

static const onnx_tensor *reduce_plainly(const char *op, const onnx_tensor *x, unsigned axes) {
    const onnx_tensor *pooled = pool_globally(op, x, axes);
    return pooled ? pooled : frl_onnx_reduce(op, x, axes);
}

// Halves are multiplied until one is left.
static const onnx_tensor *multiply_out(const onnx_tensor *x, unsigned axes) {
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        if (!frl_onnx_is_known(x->shape.sizes[axis]) || x->shape.sizes[axis] == 0)
            frl_onnx_lack(x->reader, "an axis that varies, or is empty");
        for (double size; (size = x->shape.sizes[axis]) > 1;) {
            double half = floor(size / 2);
            const onnx_tensor *parts[] = {frl_onnx_combine("multiply",
                                                           frl_onnx_slice(x, axis, 0, half, 1),
                                                           frl_onnx_slice(x, axis, half, half, 1)),
                                          frl_onnx_slice(x, axis, size - 1, 1, 1)};
            x = frl_onnx_concat(parts, size > 2 * half ? 2 : 1, axis);
        }
    }
    return x;
}

static const onnx_tensor *log_sum_exp(const onnx_tensor *x, unsigned axes) {
    const onnx_tensor *largest =
        frl_onnx_apply("stop_gradient", frl_onnx_reduce("max", x, axes), NULL);
    largest = frl_onnx_apply("clip", largest, "lowest=-3e38, highest=3e38");
    const onnx_tensor *sum = frl_onnx_reduce(
        "sum", frl_onnx_apply("exp", frl_onnx_combine("subtract", x, largest), NULL), axes);
    return frl_onnx_combine("add", frl_onnx_apply("log", sum, NULL), largest);
}

// The op for a mean multiplies by a reciprocal, which can leave a whole result just short.
static const onnx_tensor *mean_of_integers(const onnx_tensor *x, unsigned axes) {
    onnx_size count = 1;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axes >> axis & 1) count = frl_onnx_times(x->reader, count, x->shape.sizes[axis]);
    return frl_onnx_combine("divide", frl_onnx_reduce("sum", x, axes),
                            frl_onnx_scalar(x->reader, x->type, count));
}

static const onnx_tensor *reduce_by(const onnx_node *node, const onnx_tensor *x, unsigned axes) {
    if (frl_onnx_is_variant(node, "product")) return multiply_out(x, axes);
    if (frl_onnx_is_variant(node, "log_sum_exp")) return log_sum_exp(x, axes);
    if (frl_onnx_is_variant(node, "log"))
        return frl_onnx_apply("log", reduce_plainly("sum", x, axes), NULL);
    if (frl_onnx_is_variant(node, "l2"))
        return frl_onnx_apply(
            "sqrt", frl_onnx_reduce("sum", frl_onnx_apply("square", x, NULL), axes), NULL);
    if (frl_onnx_is_variant(node, "abs") || frl_onnx_is_variant(node, "square"))
        return frl_onnx_reduce("sum", frl_onnx_apply(node->variant, x, NULL), axes);
    if (frl_onnx_is_variant(node, "mean") && !frl_onnx_is_real(x->type))
        return mean_of_integers(x, axes);
    return reduce_plainly(node->variant, x, axes);
}

static const onnx_tensor *reduce(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list given = frl_onnx_numbers(node, 1, "axes");
    bool takes_all = !given.count && !frl_onnx_integer(node, "noop_with_empty_axes", 0);
    unsigned axes = takes_all ? frl_onnx_axes_between(0, x->shape.rank)
                              : frl_onnx_axes(node, given, x->shape.rank);
    const onnx_tensor *y = reduce_by(node, x, axes);
    if (y->source && !frl_onnx_is_real(x->type) &&
        !strstr("sum max min abs square product", node->variant))
        y = frl_onnx_truncate(y);
    return frl_onnx_integer(node, "keepdims", 1) ? y : frl_onnx_drop_axes(y, axes);
}

static const onnx_tensor *reduce_positions(const onnx_node *node) {
    frl_onnx_expect_rank(node, node->in[0], 2, FERRULE_MAX_RANK);
    return reduce_plainly(node->variant, node->in[0],
                          frl_onnx_axes_between(2, node->in[0]->shape.rank));
}

static const onnx_tensor *positions_along(const onnx_tensor *x, int axis) {
    return frl_onnx_extend_rank(frl_onnx_range(x->reader, x->shape.sizes[axis]),
                                x->shape.rank - axis);
}

static const onnx_tensor *find_extreme(const char *op, const onnx_tensor *x, int axis,
                                       bool takes_last) {
    const onnx_tensor *is_extreme =
        frl_onnx_combine("equal", x, frl_onnx_reduce(op, x, 1U << axis));
    const onnx_tensor *none =
        frl_onnx_scalar(x->reader, ONNX_INT64, takes_last ? -1 : ONNX_ENDLESS);
    return frl_onnx_reduce(takes_last ? "max" : "min",
                           frl_onnx_select(is_extreme, positions_along(x, axis), none), 1U << axis);
}

static const onnx_tensor *arg_extreme(const onnx_node *node) {
    int axis =
        frl_onnx_axis(node, (double)frl_onnx_integer(node, "axis", 0), node->in[0]->shape.rank);
    const onnx_tensor *y = find_extreme(node->variant, node->in[0], axis,
                                        frl_onnx_integer(node, "select_last_index", 0));
    return frl_onnx_integer(node, "keepdims", 1) ? y : frl_onnx_drop_axis(y, axis);
}

// Before opset 13, all the axes from the given one on count as one.
static const onnx_tensor *softmax(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_shape shape = x->shape, merged = shape;
    bool is_old = node->reader->opset < 13;
    int axis =
        frl_onnx_axis(node, (double)frl_onnx_integer(node, "axis", is_old ? 1 : -1), shape.rank);
    if (is_old) {
        merged.rank = axis + 1;
        merged.sizes[axis] = frl_onnx_product(node->reader, &shape, axis, shape.rank);
        x = frl_onnx_reshape(x, merged);
    }
    if (!frl_onnx_is_variant(node, "hardmax"))
        return frl_onnx_reshape(frl_onnx_apply_along(node->variant, x, axis, NULL), shape);
    const onnx_tensor *is_first =
        frl_onnx_combine("equal", find_extreme("max", x, axis, false), positions_along(x, axis));
    return frl_onnx_reshape(frl_onnx_retype(is_first, x->type), shape);
}

// A product with a triangle of ones.
static const onnx_tensor *running_sum(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    int last = x->shape.rank - 1,
        axis = frl_onnx_axis(node, frl_onnx_number(node, 1, "axis", 0), x->shape.rank);
    const onnx_tensor *to = frl_onnx_range(node->reader, x->shape.sizes[axis]),
                      *from = frl_onnx_insert_axis(to, 1);
    bool is_exclusive = frl_onnx_integer(node, "exclusive", 0),
         is_reversed = frl_onnx_integer(node, "reverse", 0);
    const onnx_tensor *ones =
        frl_onnx_combine(is_exclusive == is_reversed ? "greater" : "less", from, to);
    return frl_onnx_move_axis(frl_onnx_matmul(frl_onnx_move_axis(x, axis, last),
                                              is_exclusive ? ones : frl_onnx_not(ones)),
                              last, axis);
}

static const onnx_tensor *likelihood_loss(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *scores = node->in[0], *labels = node->in[1],
                      *weights = frl_onnx_scalar(reader, scores->type, 1);
    frl_onnx_expect_rank(node, scores, 2, FERRULE_MAX_RANK);
    if (labels->shape.rank != scores->shape.rank - 1 || frl_onnx_is_real(labels->type))
        frl_onnx_invalid(reader, "its labels do not suit its scores");
    if (frl_onnx_is_variant(node, "logits"))
        scores = node->out[1] = frl_onnx_apply_along("log_softmax", scores, 1, NULL);
    if (frl_onnx_attribute(node, "ignore_index")) {
        const onnx_tensor *counts =
            frl_onnx_with("not_equal", labels, (double)frl_onnx_integer(node, "ignore_index", 0));
        labels = frl_onnx_combine("multiply", labels, counts);
        weights = frl_onnx_combine("multiply", weights, counts);
    }
    if (node->in[2]) {
        frl_onnx_expect_rank(node, node->in[2], 1, 1);
        weights = frl_onnx_combine("multiply", weights,
                                   frl_onnx_take(frl_onnx_as_fixed(node->in[2]), 0, labels));
    }
    const onnx_tensor *losses =
        frl_onnx_drop_axis(frl_onnx_pick(scores, 1, frl_onnx_insert_axis(labels, 1)), 1);
    losses = frl_onnx_apply("negate", frl_onnx_combine("multiply", losses, weights), NULL);
    if (frl_onnx_text_is(node, "reduction", "none")) return losses;
    unsigned all = frl_onnx_axes_between(0, losses->shape.rank);
    const onnx_tensor *total = frl_onnx_reduce("sum", losses, all);
    if (!frl_onnx_text_is(node, "reduction", "sum"))
        total = frl_onnx_combine(
            "divide", total, frl_onnx_reduce("sum", frl_onnx_expand(weights, losses->shape), all));
    return frl_onnx_drop_axes(total, all);
}

#define REDUCING "axes keepdims noop_with_empty_axes"
#define LOSING "ignore_index reduction=none|sum|mean"

const onnx_operator frl_onnx_reduction_operators[] = {
    {"ReduceSum", reduce, 1, REDUCING, "sum"},
    {"ReduceMean", reduce, 1, REDUCING, "mean"},
    {"ReduceMax", reduce, 1, REDUCING, "max"},
    {"ReduceMin", reduce, 1, REDUCING, "min"},
    {"ReduceProd", reduce, 1, REDUCING, "product"},
    {"ReduceL1", reduce, 1, REDUCING, "abs"},
    {"ReduceL2", reduce, 1, REDUCING, "l2"},
    {"ReduceSumSquare", reduce, 1, REDUCING, "square"},
    {"ReduceLogSum", reduce, 1, REDUCING, "log"},
    {"ReduceLogSumExp", reduce, 1, REDUCING, "log_sum_exp"},
    {"GlobalAveragePool", reduce_positions, 1, NULL, "mean"},
    {"GlobalMaxPool", reduce_positions, 1, NULL, "max"},
    {"ArgMax", arg_extreme, 1, "axis keepdims select_last_index", "max"},
    {"ArgMin", arg_extreme, 1, "axis keepdims select_last_index", "min"},
    {"Softmax", softmax, 1, "axis", "softmax"},
    {"LogSoftmax", softmax, 1, "axis", "log_softmax"},
    {"Hardmax", softmax, 1, "axis", "hardmax"},
    {"CumSum", running_sum, 2, "exclusive reverse"},
    {"NegativeLogLikelihoodLoss", likelihood_loss, 2, LOSING},
    {"SoftmaxCrossEntropyLoss", likelihood_loss, 2, LOSING, "logits"},
    {0},
};
