// The ops that work element by element, which leave channels first if they find them so.
#include "io/onnx/export/writer.h"

#include "op/mask.h"
#include "op/math.h"

#include <math.h>

static const char *with(onnx_writer *writer, const char *op, const char *x, double number) {
    return frl_onnx_of_two(writer, op, x, frl_onnx_real_scalar(writer, number));
}

static const char *clip(onnx_writer *writer, const char *x, double lowest, double highest) {
    const char *least = isfinite(lowest) ? frl_onnx_real_scalar(writer, lowest) : "";
    const char *most = isfinite(highest) ? frl_onnx_real_scalar(writer, highest) : "";
    return frl_onnx_add_node(writer, "Clip", ONNX_NAMES(x, least, most));
}

static const char *with_alpha(onnx_writer *writer, const char *op, const char *x, double alpha) {
    x = frl_onnx_of(writer, op, x);
    frl_onnx_set_real(writer, "alpha", alpha);
    return x;
}

static const char *rational_tanh(onnx_writer *writer, const char *x) {
    const char *u = with(writer, "Mul", frl_onnx_of(writer, "Abs", x), 2.0 / 3),
               *square = frl_onnx_of_two(writer, "Mul", u, u);
    const char *divisor = with(writer, "Mul", frl_onnx_of_two(writer, "Mul", square, square),
                               FRL_RATIONAL_TANH_QUARTIC);
    divisor =
        with(writer, "Add", frl_onnx_add_node(writer, "Sum", ONNX_NAMES(divisor, square, u)), 1);
    const char *size =
        with(writer, "Mul", with(writer, "Sub", frl_onnx_of(writer, "Reciprocal", divisor), 1),
             -FRL_RATIONAL_TANH_SCALE);
    return frl_onnx_of_two(writer, "Mul", size, frl_onnx_of(writer, "Sign", x));
}

const char *frl_onnx_activate(onnx_writer *writer, frl_activation activation, const char *x) {
    switch (activation) {
    case FRL_IDENTITY: return x;
    case FRL_RELU: return frl_onnx_of(writer, "Relu", x);
    case FRL_LEAKY_RELU: return with_alpha(writer, "LeakyRelu", x, FRL_LEAKY_SLOPE);
    case FRL_ELU: return frl_onnx_of(writer, "Elu", x);
    case FRL_SIGMOID: return frl_onnx_of(writer, "Sigmoid", x);
    case FRL_TANH: return frl_onnx_of(writer, "Tanh", x);
    case FRL_HARD_SIGMOID: return with_alpha(writer, "HardSigmoid", x, 1.0 / 6);
    case FRL_DL4J_HARD_SIGMOID: return with_alpha(writer, "HardSigmoid", x, 0.2);
    case FRL_HARD_TANH: return clip(writer, x, -1, 1);
    case FRL_RELU6: return clip(writer, x, 0, 6);
    case FRL_THRESHOLDED_RELU: return frl_onnx_of(writer, "ThresholdedRelu", x);
    case FRL_SELU: return frl_onnx_of(writer, "Selu", x);
    case FRL_RECTIFIED_TANH: return frl_onnx_of(writer, "Relu", frl_onnx_of(writer, "Tanh", x));
    case FRL_SOFTSIGN: return frl_onnx_of(writer, "Softsign", x);
    case FRL_GELU: return frl_onnx_of(writer, "Gelu", x);
    case FRL_SILU: return frl_onnx_of_two(writer, "Mul", x, frl_onnx_of(writer, "Sigmoid", x));
    case FRL_SOFTPLUS: return frl_onnx_of(writer, "Softplus", x);
    case FRL_GELU_SIGMOID:
        return frl_onnx_of_two(
            writer, "Mul", x,
            frl_onnx_of(writer, "Sigmoid", with(writer, "Mul", x, FRL_GELU_SIGMOID_GAIN)));
    case FRL_GELU_TANH:
        x = frl_onnx_of(writer, "Gelu", x);
        frl_onnx_set_text(writer, "approximate", "tanh");
        return x;
    case FRL_HARD_SWISH: return frl_onnx_of(writer, "HardSwish", x);
    case FRL_MISH: return frl_onnx_of(writer, "Mish", x);
    case FRL_CUBE: return with(writer, "Pow", x, 3);
    case FRL_RATIONAL_TANH: return rational_tanh(writer, x);
    case FRL_SOFTMAX:
    case FRL_LOG_SOFTMAX: break;
    }
    frl_onnx_cannot_write(writer, "this activation");
}

static bool is_only_turned(const onnx_writer *writer, frl_value value) {
    return !writer->values[value].name && writer->values[value].turned;
}

static const char *unary_of(onnx_writer *writer, const frl_unary_attributes *unary, const char *x) {
    static const char *const ops[] = {
        [FRL_EXP] = "Exp",   [FRL_LOG] = "Log",     [FRL_ABSOLUTE] = "Abs",
        [FRL_SIGN] = "Sign", [FRL_FLOOR] = "Floor", [FRL_SIN] = "Sin",
        [FRL_COS] = "Cos",   [FRL_ATAN] = "Atan",   [FRL_ERF] = "Erf"};
    if (unary->function == FRL_POWER) return with(writer, "Pow", x, unary->first);
    if (unary->function == FRL_CLIP) return clip(writer, x, unary->first, unary->second);
    if ((size_t)unary->function >= FRL_COUNT(ops)) frl_onnx_cannot_write(writer, "this function");
    return frl_onnx_of(writer, ops[unary->function], x);
}

static void of_one(onnx_writer *writer, const frl_node *node) {
    bool is_turned = is_only_turned(writer, node->inputs[0]);
    const char *x =
        is_turned ? frl_onnx_turned_name(writer, node->inputs[0]) : frl_onnx_operand(writer, 0);
    const frl_affine_attributes *affine = (const void *)node->attributes;
    if (node->op == &frl_op_activate)
        x = frl_onnx_activate(writer, *(const frl_activation *)node->attributes, x);
    if (node->op == &frl_op_unary) x = unary_of(writer, (const void *)node->attributes, x);
    if (node->op == &frl_op_affine && affine->factor != 1)
        x = with(writer, "Mul", x, affine->factor);
    if (node->op == &frl_op_affine && affine->shift != 0) x = with(writer, "Add", x, affine->shift);
    (is_turned ? frl_onnx_give_turned : frl_onnx_give)(writer, x);
}

static const char *zero_where_zero(onnx_writer *writer, const char *x, const char *b) {
    const char *zero = frl_onnx_real_scalar(writer, 0);
    return frl_onnx_where(writer, frl_onnx_of_two(writer, "Equal", b, zero), zero, x);
}

static const char *binary_of(onnx_writer *writer, frl_binary_function function, const char *a,
                             const char *b) {
    switch (function) {
    case FRL_ADD: return frl_onnx_of_two(writer, "Add", a, b);
    case FRL_SUBTRACT: return frl_onnx_of_two(writer, "Sub", a, b);
    case FRL_MULTIPLY: return frl_onnx_of_two(writer, "Mul", a, b);
    case FRL_DIVIDE: return frl_onnx_of_two(writer, "Div", a, b);
    case FRL_LARGER: return frl_onnx_of_two(writer, "Max", a, b);
    case FRL_SMALLER: return frl_onnx_of_two(writer, "Min", a, b);
    case FRL_GREATER:
        return frl_onnx_cast(writer, frl_onnx_of_two(writer, "Greater", a, b), ONNX_FLOAT);
    case FRL_KEEP: return zero_where_zero(writer, a, b);
    case FRL_RATIO: return zero_where_zero(writer, frl_onnx_of_two(writer, "Div", a, b), b);
    case FRL_SIGMOID_CROSS_ENTROPY: break;
    }
    const char *softplus = frl_onnx_of(writer, "Softplus", a);
    return frl_onnx_of_two(writer, "Sub", softplus, frl_onnx_of_two(writer, "Mul", a, b));
}

// A convolution that has just been written takes its bias as an input.
static bool joins_convolution(onnx_writer *writer, const frl_node *node) {
    const onnx_written *product = &writer->values[node->inputs[0]];
    const proto_node *last =
        writer->out->n_node ? writer->out->node[writer->out->n_node - 1] : NULL;
    ferrule_shape shape = frl_onnx_operand_shape(writer, 0),
                  wanted = FERRULE_SHAPE(frl_shape_channels(&shape));
    frl_strided bias;
    if (!last || last->output[0] != product->turned || strncmp(last->op_type, "Conv", 4) != 0 ||
        last->n_input != 2 || product->readers != 1 ||
        !frl_onnx_find_stored(&bias, writer, node->inputs[1]) ||
        !frl_shape_equal(&bias.shape, &wanted))
        return false;
    frl_onnx_another_input(writer, frl_onnx_operand(writer, 1));
    frl_onnx_give_turned(writer, product->turned);
    return true;
}

static void binary(onnx_writer *writer, const frl_node *node) {
    frl_binary_function function = ((const frl_binary_attributes *)node->attributes)->function;
    if (function == FRL_ADD && joins_convolution(writer, node)) return;
    int rank = frl_shape_of(writer->graph, node->outputs[0]).rank;
    bool is_turned =
        is_only_turned(writer, node->inputs[0]) || is_only_turned(writer, node->inputs[1]);
    for (int i = 0; i < 2; i++)
        is_turned &= frl_onnx_operand_shape(writer, i).rank == rank ||
                     frl_onnx_operand_shape(writer, i).rank < 2;
    const char *operands[2];
    for (int i = 0; i < 2; i++) {
        int own = frl_onnx_operand_shape(writer, i).rank;
        operands[i] = is_turned && own == rank ? frl_onnx_turned_name(writer, node->inputs[i])
                                               : frl_onnx_operand(writer, i);
        if (is_turned && own == 1)
            operands[i] = frl_onnx_unsqueeze(writer, operands[i], 1, rank - 1);
    }
    (is_turned ? frl_onnx_give_turned
               : frl_onnx_give)(writer, binary_of(writer, function, operands[0], operands[1]));
}

static void fill(onnx_writer *writer, const frl_node *node) {
    const frl_fill_attributes *attributes = (const void *)node->attributes;
    ferrule_shape shape = frl_shape_of(writer->graph, node->outputs[0]);
    const char *sizes[FERRULE_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis] = frl_onnx_size_of(
            writer, shape.sizes[axis] == FERRULE_FREE ? node->inputs[0] : node->outputs[0], axis);
    const char *value = frl_dtype_is_real(attributes->dtype)
                            ? frl_onnx_real_scalar(writer, attributes->value)
                            : frl_onnx_integer_scalar(writer, (int64_t)attributes->value);
    frl_onnx_give(writer, frl_onnx_of_two(writer, "Expand", value,
                                          frl_onnx_join_sizes(writer, sizes, shape.rank)));
}

static void constant(onnx_writer *writer, const frl_node *node) {
    const frl_constant_attributes *attributes = (const void *)node->attributes;
    frl_onnx_give(writer,
                  frl_onnx_add_constant(writer, ONNX_FLOAT, attributes->shape, attributes->values));
}

// In prediction the draws are the same in every run, so those of a fixed shape are a constant.
static void draws(onnx_writer *writer, const frl_node *node) {
    ferrule_shape shape = frl_shape_of(writer->graph, node->outputs[0]);
    int64_t count = frl_shape_count(&shape), size = frl_shape_product(&shape, 1, shape.rank);
    if (count == FERRULE_FREE) frl_onnx_cannot_write(writer, "random draws for each example");
    double *values = frl_onnx_allocate(&writer->pool, count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = frl_random_draw((const void *)node->attributes, NULL, i / size, i % size);
    frl_onnx_give(writer, frl_onnx_add_constant(writer, ONNX_FLOAT, shape, values));
}

static void select_real(onnx_writer *writer, const frl_node *node) {
    const char *is_real = frl_onnx_mask_of(writer, node->inputs[1],
                                           frl_onnx_operand_shape(writer, 0).rank),
               *x = frl_onnx_operand(writer, 0);
    frl_onnx_give(writer,
                  frl_onnx_where(writer, is_real, x,
                                 frl_onnx_real_scalar(writer, *(const double *)node->attributes)));
}

static void differs(onnx_writer *writer, const frl_node *node) {
    int rank = frl_onnx_operand_shape(writer, 0).rank;
    const char *x = frl_onnx_cast(writer, frl_onnx_operand(writer, 0), ONNX_FLOAT);
    x = frl_onnx_of(
        writer, "Not",
        with(writer, "Equal", x, ((const frl_differs_attributes *)node->attributes)->value));
    frl_onnx_give(writer,
                  frl_onnx_reduce_axes(writer, "ReduceMax", frl_onnx_cast(writer, x, ONNX_FLOAT),
                                       rank - 1, rank, false));
}

static void softmax(onnx_writer *writer, const frl_node *node) {
    (void)node;
    frl_onnx_give(writer, frl_onnx_of(writer, "Softmax", frl_onnx_operand(writer, 0)));
}

// In prediction the labels are a distribution.
static void cross_entropy(onnx_writer *writer, const frl_node *node) {
    int rank = frl_onnx_operand_shape(writer, 0).rank;
    if (!frl_dtype_is_real(frl_dtype_of(writer->graph, node->inputs[1])))
        frl_onnx_cannot_write(writer, "a cross-entropy of classes");
    const char *logarithms = frl_onnx_of(writer, "LogSoftmax", frl_onnx_operand(writer, 0));
    const char *terms = frl_onnx_of_two(writer, "Mul", logarithms, frl_onnx_operand(writer, 1));
    frl_onnx_give(writer, frl_onnx_of(writer, "Neg",
                                      frl_onnx_reduce_axes(writer, "ReduceSum", terms, rank - 1,
                                                           rank, false)));
}

static void standardize(onnx_writer *writer, const frl_node *node) {
    int last = frl_onnx_operand_shape(writer, 0).rank - 1;
    const char *x = frl_onnx_operand(writer, 0), *one = frl_onnx_real_scalar(writer, 1);
    frl_onnx_give(
        writer, frl_onnx_of_two(writer, "LayerNormalization", x,
                                frl_onnx_of_two(writer, "Expand", one,
                                                frl_onnx_size_of(writer, node->inputs[0], last))));
    frl_onnx_set_real(writer, "epsilon", fmax(*(const double *)node->attributes, 1e-30));
}

static void normalize(onnx_writer *writer, const frl_node *node) {
    static const int order[] = {3, 4, 1, 2}; // ONNX has gamma and beta before the statistics.
    const char *inputs[5] = {frl_onnx_turned_name(writer, node->inputs[0])};
    for (int i = 0; i < 4; i++) inputs[i + 1] = frl_onnx_operand(writer, order[i]);
    frl_onnx_give_turned(
        writer, frl_onnx_add_node(writer, "BatchNormalization", inputs, FRL_COUNT(inputs)));
    frl_onnx_set_real(writer, "epsilon",
                      ((const frl_normalize_attributes *)node->attributes)->epsilon);
}

const onnx_rule frl_onnx_element_rules[] = {
    {&frl_op_activate, of_one},
    {&frl_op_unary, of_one},
    {&frl_op_affine, of_one},
    {&frl_op_stop_gradient, of_one},
    {&frl_op_binary, binary},
    {&frl_op_fill, fill},
    {&frl_op_constant, constant},
    {&frl_op_random, draws},
    {&frl_op_select, select_real},
    {&frl_op_differs, differs},
    {&frl_op_softmax, softmax},
    {&frl_op_cross_entropy, cross_entropy},
    {&frl_op_standardize, standardize},
    {&frl_op_normalize, normalize},
    {0},
};
