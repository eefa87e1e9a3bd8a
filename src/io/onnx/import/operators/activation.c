// Activations. Where the parameters are those of one of our own, that fused op is used.
#include "io/onnx/import/node.h"

#include "base/number.h"

#include <float.h>

static const onnx_tensor *plain(const onnx_node *node) {
    return frl_onnx_apply(node->variant, node->in[0], NULL);
}

static bool is_near(double given, double wanted) {
    return fabs(given - wanted) <= 1e-6 * fabs(wanted);
}

static const onnx_tensor *gelu(const onnx_node *node) {
    return frl_onnx_apply(frl_onnx_text_is(node, "approximate", "tanh") ? "gelu_tanh" : "gelu",
                          node->in[0], NULL);
}

static const onnx_tensor *swish(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    double alpha = frl_onnx_real(node, "alpha", 1);
    if (alpha == 1) return frl_onnx_apply("silu", x, NULL);
    return frl_onnx_combine("multiply", x,
                            frl_onnx_apply("sigmoid", frl_onnx_with("multiply", x, alpha), NULL));
}

// The part of x below zero, which at zero itself has the slope, as in PyTorch.
static const onnx_tensor *negative_part(const onnx_tensor *x) {
    return frl_onnx_with("minimum", x, 0);
}

static const onnx_tensor *leaky(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    double alpha = frl_onnx_real(node, "alpha", 0.01F);
    if (!node->in[1] && is_near(alpha, FRL_LEAKY_SLOPE))
        return frl_onnx_apply("leaky_relu", x, NULL);
    if (!node->in[1] && alpha > 0 && alpha < 1)
        return frl_onnx_combine("maximum", frl_onnx_with("multiply", x, alpha), x);
    const onnx_tensor *slope = node->in[1] ? frl_onnx_as_weight(node->in[1])
                                           : frl_onnx_scalar(node->reader, x->type, alpha);
    return frl_onnx_combine("add", frl_onnx_apply("relu", x, NULL),
                            frl_onnx_combine("multiply", negative_part(x), slope));
}

static const onnx_tensor *scaled_elu(const onnx_tensor *x, double alpha) {
    if (alpha == 1) return frl_onnx_apply("elu", x, NULL);
    return frl_onnx_combine(
        "add", frl_onnx_apply("relu", x, NULL),
        frl_onnx_with("multiply", frl_onnx_apply("elu", negative_part(x), NULL), alpha));
}

static const onnx_tensor *elu(const onnx_node *node) {
    return scaled_elu(node->in[0], frl_onnx_real(node, "alpha", 1));
}

static const onnx_tensor *celu(const onnx_node *node) {
    double alpha = frl_onnx_real(node, "alpha", 1);
    if (!(alpha > 0)) frl_onnx_lack(node->reader, "an alpha that is not above 0");
    return frl_onnx_with("multiply", scaled_elu(frl_onnx_with("divide", node->in[0], alpha), 1),
                         alpha);
}

static const onnx_tensor *selu(const onnx_node *node) {
    double alpha = frl_onnx_real(node, "alpha", FRL_SELU_ALPHA),
           gamma = frl_onnx_real(node, "gamma", FRL_SELU_SCALE);
    if (is_near(alpha, FRL_SELU_ALPHA) && is_near(gamma, FRL_SELU_SCALE))
        return frl_onnx_apply("selu", node->in[0], NULL);
    return frl_onnx_with("multiply", scaled_elu(node->in[0], alpha), gamma);
}

static const onnx_tensor *hard_sigmoid(const onnx_node *node) {
    double alpha = frl_onnx_real(node, "alpha", 0.2F), beta = frl_onnx_real(node, "beta", 0.5);
    if (is_near(alpha, 1.0 / 6) && beta == 0.5)
        return frl_onnx_apply("hard_sigmoid", node->in[0], NULL);
    return frl_onnx_apply("clip",
                          frl_onnx_with("add", frl_onnx_with("multiply", node->in[0], alpha), beta),
                          "lowest=0, highest=1");
}

static const onnx_tensor *keep_where(const onnx_tensor *condition, const onnx_tensor *x) {
    return frl_onnx_select(condition, x, frl_onnx_scalar(x->reader, x->type, 0));
}

static const onnx_tensor *thresholded(const onnx_node *node) {
    return keep_where(frl_onnx_with("greater", node->in[0], frl_onnx_real(node, "alpha", 1)),
                      node->in[0]);
}

static const onnx_tensor *shrink(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    if (!frl_onnx_is_real(x->type)) frl_onnx_lack(node->reader, "integers");
    const onnx_tensor *shift =
        frl_onnx_with("multiply", frl_onnx_apply("sign", x, NULL), frl_onnx_real(node, "bias", 0));
    return keep_where(
        frl_onnx_with("greater", frl_onnx_apply("abs", x, NULL), frl_onnx_real(node, "lambd", 0.5)),
        frl_onnx_combine("subtract", x, shift));
}

static const onnx_tensor *clip(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *least = node->in[1], *most = node->in[2];
    double lowest = frl_onnx_real(node, "min", -INFINITY),
           highest = frl_onnx_real(node, "max", INFINITY);
    if (frl_onnx_attribute(node, "min")) least = frl_onnx_scalar(node->reader, ONNX_FLOAT, lowest);
    if (frl_onnx_attribute(node, "max")) most = frl_onnx_scalar(node->reader, ONNX_FLOAT, highest);
    bool are_numbers = (!least || frl_onnx_is_number(&lowest, least)) &&
                       (!most || frl_onnx_is_number(&highest, most));
    if (x->source && are_numbers && lowest <= highest && lowest <= FLT_MAX && highest >= -FLT_MAX) {
        if (lowest == 0 && highest == 6) return frl_onnx_apply("relu6", x, NULL);
        return frl_onnx_apply(
            "clip", x,
            frl_onnx_print(&node->reader->pool, "lowest=%s, highest=%s",
                           lowest < -FLT_MAX ? FRL_AUTO : frl_real_text(lowest).chars,
                           highest > FLT_MAX ? FRL_AUTO : frl_real_text(highest).chars));
    }
    if (least) x = frl_onnx_combine("maximum", x, least);
    return most ? frl_onnx_combine("minimum", x, most) : x;
}

// Takes a factor of a half off, and counts it.
static onnx_statement *without_half(onnx_statement *statement, int *halves) {
    onnx_statement *rest = frl_onnx_without_number(statement, "multiply", 0.5);
    *halves += rest != NULL;
    return rest ? rest : statement;
}

// x, if the statement is 1 + erf(x / sqrt(2)).
static onnx_statement *gelu_operand(const onnx_statement *statement) {
    const onnx_statement *error = frl_onnx_without_number(statement, "add", 1);
    if (!frl_onnx_is_op(error, "erf")) return NULL;
    onnx_statement *x = frl_onnx_without_number(error->operands[0], "divide", M_SQRT2);
    return x ? x : frl_onnx_without_number(error->operands[0], "multiply", M_SQRT1_2);
}

static const onnx_tensor *with_source(const onnx_tensor *x, onnx_statement *source) {
    onnx_tensor *y = frl_onnx_clone(x);
    y->source = source;
    return y;
}

static bool lie_alike(const onnx_tensor *a, const onnx_tensor *b) {
    bool alike = a->source && b->source && a->factor_count == b->factor_count &&
                 frl_onnx_shapes_equal(&a->shape, &b->shape);
    for (int i = 0; i < a->factor_count && alike; i++)
        alike =
            a->factors[i].size == b->factors[i].size && a->factors[i].place == b->factors[i].place;
    return alike;
}

// A GELU's half may come before this product or after it.
static const onnx_tensor *fuse_in_order(const onnx_tensor *x, const onnx_tensor *gate) {
    double number = 0;
    onnx_statement *doubled = frl_onnx_without_number(x->source, "multiply", 2);
    if (doubled && frl_onnx_is_number(&number, gate) && number == 0.5 &&
        gate->shape.rank <= x->shape.rank)
        return with_source(x, doubled);
    if (!lie_alike(x, gate)) return NULL;
    if (frl_onnx_is_op(gate->source, "sigmoid") && gate->source->operands[0] == x->source)
        return frl_onnx_apply("silu", x, NULL);
    int halves = 0;
    onnx_statement *operand = gelu_operand(without_half(gate->source, &halves));
    if (!operand || (operand != x->source && operand != without_half(x->source, &halves)))
        return NULL;
    const onnx_tensor *y = frl_onnx_apply("gelu", with_source(x, operand), NULL);
    return halves == 1 ? y : frl_onnx_with("multiply", y, halves ? 0.5 : 2);
}

const onnx_tensor *frl_onnx_fuse_activation(const onnx_tensor *a, const onnx_tensor *b) {
    const onnx_tensor *fused = fuse_in_order(a, b);
    return fused ? fused : fuse_in_order(b, a);
}

const onnx_operator frl_onnx_activation_operators[] = {
    {"Relu", plain, 1, NULL, "relu"},
    {"Sigmoid", plain, 1, NULL, "sigmoid"},
    {"Tanh", plain, 1, NULL, "tanh"},
    {"Softplus", plain, 1, NULL, "softplus"},
    {"Softsign", plain, 1, NULL, "softsign"},
    {"HardSwish", plain, 1, NULL, "hard_swish"},
    {"Mish", plain, 1, NULL, "mish"},
    {"Gelu", gelu, 1, "approximate=none|tanh"},
    {"Swish", swish, 1, "alpha"},
    {"LeakyRelu", leaky, 1, "alpha"},
    {"PRelu", leaky, 2},
    {"Elu", elu, 1, "alpha"},
    {"Celu", celu, 1, "alpha"},
    {"Selu", selu, 1, "alpha gamma"},
    {"HardSigmoid", hard_sigmoid, 1, "alpha beta"},
    {"ThresholdedRelu", thresholded, 1, "alpha"},
    {"Shrink", shrink, 1, "bias lambd"},
    {"Clip", clip, 1, "min max"},
    {0},
};
