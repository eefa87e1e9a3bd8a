// Arithmetic, comparisons and casts. Integers and truth values are held as reals.
#include "io/onnx/import/node.h"

#include "base/number.h"

static const onnx_tensor *unary(const onnx_node *node) {
    return frl_onnx_apply(node->variant, node->in[0], NULL);
}

static const onnx_tensor *number_like(const onnx_tensor *x, double number) {
    return frl_onnx_scalar(x->reader, x->type, number);
}

static const onnx_tensor *reciprocal(const onnx_node *node) {
    return frl_onnx_combine("divide", number_like(node->in[0], 1), node->in[0]);
}

static const onnx_tensor *ceiling(const onnx_node *node) {
    return frl_onnx_apply(
        "negate", frl_onnx_apply("floor", frl_onnx_apply("negate", node->in[0], NULL), NULL), NULL);
}

// What is left of x after taking out as many of `period` as fit, from 0 up to that.
static const onnx_tensor *modulo(const onnx_tensor *x, double period) {
    const onnx_tensor *turns = frl_onnx_apply(
        "floor", frl_onnx_with("divide", frl_onnx_retype(x, ONNX_DOUBLE), period), NULL);
    return frl_onnx_retype(
        frl_onnx_combine("subtract", x, frl_onnx_with("multiply", turns, period)), x->type);
}

// Halves go to the even neighbour.
static const onnx_tensor *round_off(const onnx_node *node) {
    const onnx_tensor *below = frl_onnx_apply("floor", node->in[0], NULL),
                      *rest = frl_onnx_combine("subtract", node->in[0], below);
    const onnx_tensor *tie =
        frl_onnx_combine("multiply", frl_onnx_with("equal", rest, 0.5), modulo(below, 2));
    return frl_onnx_combine(
        "add", below,
        frl_onnx_select(frl_onnx_with("greater", rest, 0.5), number_like(below, 1), tie));
}

static const onnx_tensor *tangent(const onnx_node *node) {
    return frl_onnx_combine("divide", frl_onnx_apply("sin", node->in[0], NULL),
                            frl_onnx_apply("cos", node->in[0], NULL));
}

// With x the sine or the cosine, the tangent of half the angle has no pole at 1.
static const onnx_tensor *arc(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *above = frl_onnx_not(x),
                      *below = frl_onnx_with("add", x, 1);
    if (frl_onnx_is_variant(node, "sin")) {
        below = frl_onnx_with(
            "add", frl_onnx_apply("sqrt", frl_onnx_combine("multiply", above, below), NULL), 1);
        x = frl_onnx_combine("divide", x, below);
    } else {
        x = frl_onnx_apply("sqrt", frl_onnx_combine("divide", above, below), NULL);
    }
    return frl_onnx_with("multiply", frl_onnx_apply("atan", x, NULL), 2);
}

static const onnx_tensor *hyperbolic(const onnx_node *node) {
    const onnx_tensor *x = node->in[0], *rising = frl_onnx_apply("exp", x, NULL);
    const onnx_tensor *cosh = frl_onnx_with(
        "multiply",
        frl_onnx_combine("add", rising,
                         frl_onnx_apply("exp", frl_onnx_apply("negate", x, NULL), NULL)),
        0.5);
    return frl_onnx_is_variant(node, "cos")
               ? cosh
               : frl_onnx_combine("multiply", cosh, frl_onnx_apply("tanh", x, NULL));
}

// The sign is taken out first, since a negative x would cancel against the root.
static const onnx_tensor *area(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    if (frl_onnx_is_variant(node, "tan"))
        return frl_onnx_with(
            "multiply",
            frl_onnx_apply("log",
                           frl_onnx_combine("divide", frl_onnx_with("add", x, 1), frl_onnx_not(x)),
                           NULL),
            0.5);
    bool is_sine = frl_onnx_is_variant(node, "sin");
    const onnx_tensor *sign =
        is_sine ? frl_onnx_not(frl_onnx_with("multiply", frl_onnx_with("less", x, 0), 2))
                : number_like(x, 1);
    const onnx_tensor *root = frl_onnx_apply(
        "sqrt", frl_onnx_with("add", frl_onnx_apply("square", x, NULL), is_sine ? 1 : -1), NULL);
    return frl_onnx_combine(
        "multiply", sign,
        frl_onnx_apply("log", frl_onnx_combine("add", frl_onnx_combine("multiply", sign, x), root),
                       NULL));
}

// Narrow integers wrap around.
static const onnx_tensor *wrap(const onnx_tensor *x, int type) {
    double period = type == ONNX_UINT8 || type == ONNX_INT8     ? 0x1p8
                    : type == ONNX_UINT16 || type == ONNX_INT16 ? 0x1p16
                                                                : 0;
    double shift = type == ONNX_INT8 || type == ONNX_INT16 ? period / 2 : 0;
    if (period == 0) return frl_onnx_retype(x, type);
    return frl_onnx_retype(
        frl_onnx_with("subtract", modulo(frl_onnx_with("add", x, shift), period), shift), type);
}

static void check_exact(const onnx_node *node) {
    int type = node->in[0]->type;
    bool is_short = type == ONNX_UINT16 || type == ONNX_INT16,
         is_long = type == ONNX_UINT32 || type == ONNX_UINT64;
    if ((is_short && frl_onnx_is_variant(node, "multiply")) ||
        (is_long && frl_onnx_is_variant(node, "subtract")))
        frl_onnx_lack(node->reader, "integers that may wrap around");
}

// Even one number is a bias, if it is added to a layer that has none.
static const onnx_tensor *as_addend(const onnx_tensor *x, const onnx_tensor *other) {
    const onnx_statement *layer = other->source;
    bool is_bias = layer && layer->is_linear && !x->source && x->shape.rank > 0 &&
                   (double)frl_onnx_count(x) == layer->shape.sizes[layer->shape.rank - 1];
    return is_bias ? frl_onnx_as_weight(x) : x;
}

// What is subtracted or divided by is a statistic, such as the mean of the images.
static const onnx_tensor *arithmetic(const onnx_node *node) {
    const onnx_tensor *a = node->in[0], *b = node->in[1], *fused = NULL;
    check_exact(node);
    if (frl_onnx_is_variant(node, "multiply")) fused = frl_onnx_fuse_activation(a, b);
    if (frl_onnx_is_variant(node, "subtract")) b = frl_onnx_as_fixed(b);
    if (frl_onnx_is_variant(node, "add")) {
        a = as_addend(a, b);
        b = as_addend(b, a);
    }
    return fused ? fused : wrap(frl_onnx_combine(node->variant, a, b), a->type);
}

static const onnx_tensor *whole_quotient(const onnx_tensor *a, const onnx_tensor *b) {
    const onnx_tensor *folded =
        frl_onnx_fold("quotient", a->type, (const onnx_tensor *[]){a, b}, 2);
    return folded ? folded : frl_onnx_truncate(frl_onnx_combine("divide", a, b));
}

static const onnx_tensor *divide(const onnx_node *node) {
    const onnx_tensor *a = node->in[0], *b = frl_onnx_as_fixed(node->in[1]);
    return frl_onnx_is_real(a->type) ? frl_onnx_combine("divide", a, b) : whole_quotient(a, b);
}

static const onnx_tensor *remainder_of(const onnx_node *node) {
    const onnx_tensor *a = node->in[0], *b = frl_onnx_as_fixed(node->in[1]);
    const onnx_tensor *rest =
        frl_onnx_combine("subtract", a, frl_onnx_combine("multiply", whole_quotient(a, b), b));
    if (frl_onnx_integer(node, "fmod", 0)) return rest;
    const onnx_tensor *is_opposed = frl_onnx_with(
        "less", frl_onnx_combine("multiply", rest, frl_onnx_apply("sign", b, NULL)), 0);
    return frl_onnx_select(is_opposed, frl_onnx_combine("add", rest, b), rest);
}

// A negative base has a power only for a whole exponent.
static const onnx_tensor *any_power(const onnx_tensor *base, const onnx_tensor *exponent) {
    const onnx_tensor *size = frl_onnx_apply(
        "exp",
        frl_onnx_combine("multiply", exponent,
                         frl_onnx_apply("log", frl_onnx_apply("abs", base, NULL), NULL)),
        NULL);
    const onnx_tensor *parity = modulo(frl_onnx_retype(exponent, base->type), 2);
    const onnx_tensor *sign =
        frl_onnx_select(frl_onnx_with("equal", parity, 0), number_like(base, 1),
                        frl_onnx_select(frl_onnx_with("equal", parity, 1), number_like(base, -1),
                                        number_like(base, NAN)));
    const onnx_tensor *power = frl_onnx_select(frl_onnx_with("less", base, 0),
                                               frl_onnx_combine("multiply", size, sign), size);
    return frl_onnx_select(frl_onnx_with("equal", exponent, 0), number_like(base, 1), power);
}

static const onnx_tensor *power(const onnx_node *node) {
    const onnx_tensor *base = node->in[0];
    double exponent = 0;
    if (frl_onnx_is_number(&exponent, node->in[1]) && isfinite(exponent)) {
        const onnx_tensor *y = frl_onnx_apply(
            "pow", base,
            frl_onnx_print(&node->reader->pool, "exponent=%s", frl_real_text(exponent).chars));
        return frl_onnx_is_real(base->type) ? y : frl_onnx_truncate(y);
    }
    if (!frl_onnx_is_real(base->type))
        frl_onnx_lack(node->reader, "integers to a power that varies");
    return frl_onnx_retype(any_power(base, node->in[1]), base->type);
}

static const onnx_tensor *variadic(const onnx_node *node) {
    bool is_mean = frl_onnx_is_variant(node, "mean");
    const onnx_tensor *y = node->in[0];
    for (int i = 1; i < node->count; i++)
        if (node->in[i]) y = frl_onnx_combine(is_mean ? "add" : node->variant, y, node->in[i]);
    return is_mean ? frl_onnx_with("divide", y, node->count) : y;
}

// NaN alone is neither above -1 nor below 1.
static const onnx_tensor *is_ordered(const onnx_tensor *x) {
    return frl_onnx_combine("maximum", frl_onnx_with("greater", x, -1),
                            frl_onnx_with("less", x, 1));
}

// The public ops take NaN for equal to anything, and ONNX for equal to nothing.
static const onnx_tensor *unless_nan(const onnx_tensor *holds, const onnx_node *node) {
    for (int i = 0; i < 2; i++)
        if (frl_onnx_is_real(node->in[i]->type))
            holds = frl_onnx_combine("minimum", holds, is_ordered(frl_onnx_as_fixed(node->in[i])));
    return holds;
}

static const onnx_tensor *relate(const char *op, const onnx_node *node) {
    return frl_onnx_combine(op, frl_onnx_as_fixed(node->in[0]), frl_onnx_as_fixed(node->in[1]));
}

static const onnx_tensor *compare(const onnx_node *node) {
    const onnx_tensor *holds = relate(node->variant, node);
    return frl_onnx_retype(frl_onnx_is_variant(node, "equal") ? unless_nan(holds, node) : holds,
                           ONNX_BOOL);
}

static const onnx_tensor *compare_not(const onnx_node *node) {
    return frl_onnx_retype(unless_nan(frl_onnx_not(relate(node->variant, node)), node), ONNX_BOOL);
}

static const onnx_tensor *invert(const onnx_node *node) {
    return frl_onnx_not(node->in[0]);
}

static const onnx_tensor *is_nan(const onnx_node *node) {
    return frl_onnx_retype(frl_onnx_not(is_ordered(node->in[0])), ONNX_BOOL);
}

// Only an infinity and zero are their own halves.
static const onnx_tensor *is_infinite(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    const onnx_tensor *above = frl_onnx_with("multiply", frl_onnx_with("greater", x, 1),
                                             frl_onnx_integer(node, "detect_positive", 1) != 0);
    const onnx_tensor *below = frl_onnx_with("multiply", frl_onnx_with("less", x, -1),
                                             frl_onnx_integer(node, "detect_negative", 1) != 0);
    const onnx_tensor *is_own_half =
        frl_onnx_combine("equal", x, frl_onnx_with("multiply", x, 0.5));
    return frl_onnx_retype(
        frl_onnx_combine("multiply", frl_onnx_combine("add", above, below), is_own_half),
        ONNX_BOOL);
}

static const onnx_tensor *choose(const onnx_node *node) {
    return frl_onnx_select(node->in[0], frl_onnx_as_fixed(node->in[1]),
                           frl_onnx_as_fixed(node->in[2]));
}

// Reals keep the precision of the model's arithmetic, which is at least float32.
static const onnx_tensor *cast(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    int64_t wanted = node->in[1] ? node->in[1]->type : frl_onnx_integer(node, "to", 0);
    int type = (int)frl_clamp(wanted, 0, INT32_MAX);
    frl_onnx_check_type(node->reader, type);
    if (type == x->type) return x;
    if (type == ONNX_BFLOAT16) frl_onnx_lack(node->reader, "rounding to bfloat16");
    if (frl_onnx_is_real(type)) return frl_onnx_retype(x, type);
    x = frl_onnx_as_fixed(x);
    if (type == ONNX_BOOL) {
        const onnx_tensor *is_zero = frl_onnx_with("equal", x, 0);
        return frl_onnx_retype(
            frl_onnx_not(frl_onnx_is_real(x->type)
                             ? frl_onnx_combine("minimum", is_zero, is_ordered(x))
                             : is_zero),
            type);
    }
    return wrap(frl_onnx_is_real(x->type) ? frl_onnx_truncate(x) : x, type);
}

static const onnx_tensor *identity(const onnx_node *node) {
    return frl_onnx_derive(node->in[0], NULL);
}

// It drops nothing in prediction, as in the file, but does in training.
static const onnx_tensor *dropout(const onnx_node *node) {
    const onnx_tensor *x = node->in[0];
    double rate = 0;
    if (frl_onnx_number(node, 2, "training_mode", 0) != 0 &&
        frl_onnx_number(node, 1, "ratio", 0.5) != 0)
        frl_onnx_lack(node->reader, "training_mode=1");
    if (node->reader->opset >= 12)
        node->out[1] = frl_onnx_expand(frl_onnx_scalar(node->reader, ONNX_BOOL, 1), x->shape);
    if (!node->in[1] || !node->in[1]->source) rate = frl_onnx_number(node, 1, "ratio", 0.5);
    if (!(rate > 0 && rate < 1) || !frl_onnx_is_batched(x)) return x;
    onnx_tensor *y = frl_onnx_realize(x);
    y->source = frl_onnx_layer("dropout", y->source, &y->source->shape, "rate=%s",
                               frl_float_text((float)rate).chars);
    return y;
}

const onnx_operator frl_onnx_arithmetic_operators[] = {
    {"Abs", unary, 1, NULL, "abs"},
    {"Neg", unary, 1, NULL, "negate"},
    {"Sign", unary, 1, NULL, "sign"},
    {"Exp", unary, 1, NULL, "exp"},
    {"Log", unary, 1, NULL, "log"},
    {"Sqrt", unary, 1, NULL, "sqrt"},
    {"Erf", unary, 1, NULL, "erf"},
    {"Floor", unary, 1, NULL, "floor"},
    {"Sin", unary, 1, NULL, "sin"},
    {"Cos", unary, 1, NULL, "cos"},
    {"Atan", unary, 1, NULL, "atan"},
    {"Reciprocal", reciprocal, 1},
    {"Ceil", ceiling, 1},
    {"Round", round_off, 1},
    {"Tan", tangent, 1},
    {"Asin", arc, 1, NULL, "sin"},
    {"Acos", arc, 1, NULL, "cos"},
    {"Sinh", hyperbolic, 1, NULL, "sin"},
    {"Cosh", hyperbolic, 1, NULL, "cos"},
    {"Asinh", area, 1, NULL, "sin"},
    {"Acosh", area, 1, NULL, "cos"},
    {"Atanh", area, 1, NULL, "tan"},
    {"Add", arithmetic, 2, NULL, "add"},
    {"Sub", arithmetic, 2, NULL, "subtract"},
    {"Mul", arithmetic, 2, NULL, "multiply"},
    {"Div", divide, 2},
    {"Mod", remainder_of, 2, "fmod"},
    {"Pow", power, 2},
    {"Max", variadic, 1, NULL, "maximum"},
    {"Min", variadic, 1, NULL, "minimum"},
    {"Sum", variadic, 1, NULL, "add"},
    {"Mean", variadic, 1, NULL, "mean"},
    {"Equal", compare, 2, NULL, "equal"},
    {"Greater", compare, 2, NULL, "greater"},
    {"Less", compare, 2, NULL, "less"},
    {"GreaterOrEqual", compare_not, 2, NULL, "less"},
    {"LessOrEqual", compare_not, 2, NULL, "greater"},
    {"And", compare, 2, NULL, "minimum"},
    {"Or", compare, 2, NULL, "maximum"},
    {"Xor", compare, 2, NULL, "not_equal"},
    {"Not", invert, 1},
    {"IsNaN", is_nan, 1},
    {"IsInf", is_infinite, 1, "detect_negative detect_positive"},
    {"Where", choose, 3},
    {"Cast", cast, 1, "to saturate round_mode"},
    {"CastLike", cast, 2, "saturate round_mode"},
    {"Identity", identity, 1},
    {"Dropout", dropout, 1, "ratio seed"},
    {0},
};
