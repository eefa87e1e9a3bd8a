// Normalisations. Those whose tensors are the node's own become built-in layers.
#include "io/onnx/import/node.h"

#include "base/number.h"

static double read_epsilon(const onnx_node *node) {
    double epsilon = frl_onnx_real(node, "epsilon", 1e-5F);
    if (!(epsilon >= 0 && epsilon <= 1)) frl_onnx_lack(node->reader, "an epsilon outside 0 to 1");
    return epsilon;
}

// Input number `index`, which has a value for each channel, so that it broadcasts with the first.
static const onnx_tensor *per_channel(const onnx_node *node, int index) {
    const onnx_shape *shape = &node->in[0]->shape;
    const onnx_tensor *given =
        index < 3 ? frl_onnx_as_weight(node->in[index]) : frl_onnx_as_fixed(node->in[index]);
    return frl_onnx_extend_rank(frl_onnx_reshape(given, ONNX_SHAPE(shape->sizes[1])),
                                shape->rank - 1);
}

static const onnx_tensor *inverse_root(const onnx_tensor *variance, double epsilon) {
    return frl_onnx_apply("pow", frl_onnx_with("add", variance, epsilon), "exponent=-0.5");
}

static const onnx_tensor *mean_square(const onnx_tensor *x, unsigned axes) {
    return frl_onnx_reduce("mean", frl_onnx_apply("square", x, NULL), axes);
}

static const onnx_tensor *scale_and_shift(const onnx_tensor *x, const onnx_tensor *scale,
                                          const onnx_tensor *shift) {
    x = frl_onnx_combine("multiply", x, frl_onnx_as_weight(scale));
    return shift ? frl_onnx_combine("add", x, frl_onnx_as_weight(shift)) : x;
}

static const onnx_tensor *batch_norm(const onnx_node *node) {
    static const char *const roles[] = {"gamma", "beta", "mean", "variance"};
    const onnx_tensor *x = node->in[0];
    frl_onnx_expect_rank(node, x, 2, FERRULE_MAX_RANK);
    double epsilon = read_epsilon(node), momentum = frl_onnx_real(node, "momentum", 0.9F);
    bool is_layer = frl_onnx_is_batched(x) && epsilon >= 1e-30 && momentum >= 0 && momentum <= 1;
    for (int i = 1; i < 5; i++) is_layer &= frl_onnx_is_settled(node->in[i]);
    if (!is_layer) {
        x = frl_onnx_combine("subtract", x, per_channel(node, 3));
        x = frl_onnx_combine("multiply", x, inverse_root(per_channel(node, 4), epsilon));
        return scale_and_shift(x, per_channel(node, 1), per_channel(node, 2));
    }
    onnx_frame frame;
    onnx_statement *operand = frl_onnx_channels_last(&frame, x);
    bool is_unbiased = strcmp(node->reader->model->producer_name, "pytorch") == 0;
    onnx_statement *layer =
        frl_onnx_layer("batch_norm", operand, &operand->shape,
                       "epsilon=%s, momentum=%s, unbiased=%s", frl_float_text((float)epsilon).chars,
                       frl_float_text((float)momentum).chars, is_unbiased ? "true" : "false");
    for (int i = 0; i < 4; i++)
        frl_onnx_bind(
            layer, roles[i],
            frl_onnx_reshape(frl_onnx_untie(node->in[i + 1]), ONNX_SHAPE(x->shape.sizes[1])));
    return frl_onnx_channels_first(&frame, layer, x->type);
}

static int first_axis(const onnx_node *node) {
    return frl_onnx_axis(node, (double)frl_onnx_integer(node, "axis", -1), node->in[0]->shape.rank);
}

static bool is_own_vector(const onnx_tensor *given, const onnx_tensor *x, int axis) {
    onnx_size size = frl_onnx_product(x->reader, &x->shape, axis, x->shape.rank);
    return !given || (frl_onnx_is_own_weight(given) && (double)frl_onnx_count(given) == size &&
                      given->shape.rank <= x->shape.rank - axis);
}

static const onnx_tensor *layer_norm(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0], *scale = node->in[1], *shift = node->in[2];
    int axis = first_axis(node);
    double epsilon = read_epsilon(node);
    if (node->output_count > 1) {
        unsigned axes = frl_onnx_axes_between(axis, x->shape.rank);
        node->out[1] = frl_onnx_reduce("mean", x, axes);
        node->out[2] =
            inverse_root(mean_square(frl_onnx_combine("subtract", x, node->out[1]), axes), epsilon);
    }
    onnx_shape shape = x->shape, merged = shape;
    merged.rank = axis + 1;
    merged.sizes[axis] = frl_onnx_product(reader, &shape, axis, shape.rank);
    const char *options =
        frl_onnx_print(&reader->pool, "epsilon=%s", frl_float_text((float)epsilon).chars);
    bool is_layer =
        frl_onnx_is_batched(x) && is_own_vector(scale, x, axis) && is_own_vector(shift, x, axis);
    x = frl_onnx_reshape(x, merged);
    if (!is_layer)
        return scale_and_shift(
            frl_onnx_reshape(frl_onnx_apply_along("standardize", x, axis, options), shape), scale,
            shift);
    onnx_frame frame = frl_onnx_align(&x, 1, 1U << axis);
    frl_onnx_move_last(&frame, axis);
    onnx_statement *operand = frl_onnx_arrange(x, &frame, true);
    onnx_statement *layer = frl_onnx_layer("layer_norm", operand, &operand->shape, "%s, center=%s",
                                           options, shift ? "true" : "false");
    frl_onnx_bind(layer, "gamma", frl_onnx_reshape(scale, ONNX_SHAPE(merged.sizes[axis])));
    if (shift)
        frl_onnx_bind(layer, "beta", frl_onnx_reshape(shift, ONNX_SHAPE(merged.sizes[axis])));
    return frl_onnx_reshape(frl_onnx_view(&frame, layer, x->type), shape);
}

static const onnx_tensor *rms_norm(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    const onnx_tensor *factor = inverse_root(
        mean_square(x, frl_onnx_axes_between(first_axis(node), x->shape.rank)), read_epsilon(node));
    return scale_and_shift(frl_onnx_combine("multiply", x, factor), node->in[1], NULL);
}

// Over all the axes after the second.
static const onnx_tensor *standardize(const onnx_tensor *x, double epsilon) {
    unsigned axes = frl_onnx_axes_between(2, x->shape.rank);
    x = frl_onnx_combine("subtract", x, frl_onnx_reduce("mean", x, axes));
    return frl_onnx_combine("multiply", x, inverse_root(mean_square(x, axes), epsilon));
}

static bool is_all(const onnx_tensor *x, double value) {
    return frl_onnx_is_settled(x) && frl_onnx_count(x) > 0 && frl_onnx_is_uniform(x) &&
           frl_onnx_values(x)[0] == value;
}

// PyTorch writes a norm with no weights, and so a group norm, as one with ones and zeros.
static const onnx_tensor *instance_norm(const onnx_node *node) {
    frl_onnx_expect_rank(node, node->in[0], 3, FERRULE_MAX_RANK);
    const onnx_tensor *y = standardize(node->in[0], read_epsilon(node));
    bool has_no_weights =
        is_all(node->in[1], 1) && is_all(node->in[2], 0) && !strstr(node->in[1]->origin, "weight");
    return has_no_weights ? y : scale_and_shift(y, per_channel(node, 1), per_channel(node, 2));
}

// Before opset 21, the weights are those of the groups.
static const onnx_tensor *group_norm(const onnx_node *node) {
    onnx_reader *reader = node->reader;
    const onnx_tensor *x = node->in[0];
    frl_onnx_expect_rank(node, x, 2, FERRULE_MAX_RANK - 1);
    double groups = (double)frl_onnx_integer(node, "num_groups", 0);
    if (groups < 1) frl_onnx_invalid(reader, "it needs 'num_groups'");
    onnx_shape grouped =
        ONNX_SHAPE(x->shape.sizes[0], groups, frl_onnx_quotient(reader, x->shape.sizes[1], groups));
    for (int axis = 2; axis < x->shape.rank; axis++)
        grouped.sizes[grouped.rank++] = x->shape.sizes[axis];
    const onnx_tensor *y = standardize(frl_onnx_reshape(x, grouped), read_epsilon(node));
    if (reader->opset >= 21)
        return scale_and_shift(frl_onnx_reshape(y, x->shape), per_channel(node, 1),
                               per_channel(node, 2));
    y = scale_and_shift(y, frl_onnx_extend_rank(node->in[1], x->shape.rank),
                        frl_onnx_extend_rank(node->in[2], x->shape.rank));
    return frl_onnx_reshape(y, x->shape);
}

static const onnx_tensor *mean_variance_norm(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    onnx_list given = frl_onnx_numbers(node, -1, "axes");
    unsigned axes = frl_onnx_axes(
        node, given.values ? given : (onnx_list){(const double[]){0, 2, 3}, 3}, x->shape.rank);
    x = frl_onnx_combine("subtract", x, frl_onnx_reduce("mean", x, axes));
    return frl_onnx_combine(
        "divide", x,
        frl_onnx_with("add", frl_onnx_apply("sqrt", mean_square(x, axes), NULL), 1e-9));
}

// Where the norm is zero, so is the result.
static const onnx_tensor *lp_norm(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    bool is_l1 = frl_onnx_integer(node, "p", 2) == 1;
    const onnx_tensor *sum = frl_onnx_reduce(
        "sum", frl_onnx_apply(is_l1 ? "abs" : "square", x, NULL), 1U << first_axis(node));
    sum = frl_onnx_combine("add", sum, frl_onnx_with("equal", sum, 0));
    return frl_onnx_combine("divide", x, is_l1 ? sum : frl_onnx_apply("sqrt", sum, NULL));
}

static const onnx_tensor *response_norm(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    frl_onnx_expect_rank(node, x, 2, FERRULE_MAX_RANK);
    double size = (double)frl_onnx_integer(node, "size", 0), before = floor((size - 1) / 2);
    if (size < 1 || size > 255) frl_onnx_lack(node->reader, "a size outside 1 to 255");
    const onnx_tensor *squares =
        frl_onnx_pad(frl_onnx_apply("square", x, NULL), 1, before, size - 1 - before, NULL);
    const onnx_tensor *sum = frl_onnx_slice(squares, 1, 0, x->shape.sizes[1], 1);
    for (int shift = 1; shift < size; shift++)
        sum = frl_onnx_combine("add", sum, frl_onnx_slice(squares, 1, shift, x->shape.sizes[1], 1));
    sum = frl_onnx_with("add",
                        frl_onnx_with("multiply", sum, frl_onnx_real(node, "alpha", 1e-4F) / size),
                        frl_onnx_real(node, "bias", 1));
    const char *options = frl_onnx_print(&node->reader->pool, "exponent=%s",
                                         frl_real_text(-frl_onnx_real(node, "beta", 0.75)).chars);
    return frl_onnx_combine("multiply", x, frl_onnx_apply("pow", sum, options));
}

const onnx_operator frl_onnx_normalization_operators[] = {
    {"BatchNormalization", batch_norm, 5, "epsilon momentum spatial=1 training_mode=0"},
    {"LayerNormalization", layer_norm, 2, "axis epsilon stash_type"},
    {"RMSNormalization", rms_norm, 2, "axis epsilon stash_type"},
    {"InstanceNormalization", instance_norm, 3, "epsilon"},
    {"GroupNormalization", group_norm, 3, "epsilon num_groups stash_type"},
    {"MeanVarianceNormalization", mean_variance_norm, 1, "axes"},
    {"LpNormalization", lp_norm, 1, "axis p=1|2"},
    {"LRN", response_norm, 1, "alpha beta bias size"},
    {0},
};
