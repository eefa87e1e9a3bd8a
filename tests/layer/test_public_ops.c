// Each public op, in an expression without a model: its value, its gradient and its refusals.
#include "support/support.h"

#include "layer/expression/expression.h"

#include <math.h>

enum { MOST = 16 };

typedef struct {
    ferrule_shape shape;
    double values[MOST];
} array;

// A row names its operands by these letters. Capitals are not differentiated.
static array array_of(char letter) {
    switch (letter) {
    case 'a': return (array){{2, {2, 3}}, {0.5, -1, 2, 1.5, 0.25, -0.75}};
    case 'b': return (array){{1, {3}}, {2, -4, 1}};
    case 'p': return (array){{1, {2}}, {4, 0.25}};
    case 'n': return (array){{0}, {3}};
    case 'm': return (array){{2, {3, 2}}, {1, 2, 0.5, -1, 3, 4}};
    case 's': return (array){{3, {2, 1, 2}}, {1, 2, 3, 4}};
    case 't': return (array){{3, {2, 2, 1}}, {5, 6, 7, -8}};
    case 'x': return (array){{3, {1, 4, 1}}, {1, 3, -2, 5}};
    case 'k': return (array){{3, {2, 1, 1}}, {10, 1}};
    case 'z': return (array){{1, {2}}, {0, 0}};
    case 'C': return (array){{1, {3}}, {0, -7, 0}};
    case 'E': return (array){{1, {3}}, {2, -5, 1.5}};
    case 'I': return (array){{1, {5}}, {2, 0, 2, 3, 0.5}};
    case 'L': return (array){{1, {2}}, {1, 0}};
    default: return (array){{1, {3}}, {2, -4, 1}};
    }
}

typedef struct {
    const char *op, *operands, *options;
    array expected;
} op_row;

#define LN2 0.6931471805599453

static const op_row rows[] = {
    {"add", "ab", "", {{2, {2, 3}}, {2.5, -5, 3, 3.5, -3.75, 0.25}}},
    {"subtract", "nb", "", {{1, {3}}, {1, 7, 2}}},
    {"multiply", "ab", "", {{2, {2, 3}}, {1, 4, 2, 3, -1, -0.75}}},
    {"multiply", "nn", "", {{0}, {9}}},
    {"divide", "ab", "", {{2, {2, 3}}, {0.25, 0.25, 2, 0.75, -0.0625, -0.75}}},
    {"maximum", "ab", "", {{2, {2, 3}}, {2, -1, 2, 2, 0.25, 1}}},
    {"minimum", "ab", "", {{2, {2, 3}}, {0.5, -4, 1, 1.5, -4, -0.75}}},
    {"binary_cross_entropy", "zp", "", {{1, {2}}, {LN2, LN2}}},
    {"exp", "z", "", {{1, {2}}, {1, 1}}},
    {"log", "p", "", {{1, {2}}, {2 * LN2, -2 * LN2}}},
    {"abs", "b", "", {{1, {3}}, {2, 4, 1}}},
    {"sign", "b", "", {{1, {3}}, {1, -1, 1}}},
    {"floor", "I", "", {{1, {5}}, {2, 0, 2, 3, 0}}},
    {"sin", "p", "", {{1, {2}}, {-0.7568024953079282, 0.24740395925452294}}},
    {"cos", "p", "", {{1, {2}}, {-0.6536436208636119, 0.9689124217106447}}},
    {"atan", "p", "", {{1, {2}}, {1.3258176636680326, 0.24497866312686414}}},
    {"erf", "p", "", {{1, {2}}, {0.9999999845827421, 0.2763263901682369}}},
    {"negate", "b", "", {{1, {3}}, {-2, 4, -1}}},
    {"sqrt", "p", "", {{1, {2}}, {2, 0.5}}},
    {"square", "b", "", {{1, {3}}, {4, 16, 1}}},
    {"pow", "p", "exponent=1.5", {{1, {2}}, {8, 0.125}}},
    {"clip", "b", "lowest=-1, highest=1.5", {{1, {3}}, {1.5, -1, 1}}},
    {"clip", "b", "lowest=0", {{1, {3}}, {2, 0, 1}}},
    {"stop_gradient", "B", "", {{1, {3}}, {2, -4, 1}}},
    {"greater", "BE", "", {{1, {3}}, {0, 1, 0}}},
    {"less", "BE", "", {{1, {3}}, {0, 0, 1}}},
    {"greater_equal", "BE", "", {{1, {3}}, {1, 1, 0}}},
    {"less_equal", "BE", "", {{1, {3}}, {1, 0, 1}}},
    {"equal", "BE", "", {{1, {3}}, {1, 0, 0}}},
    {"not_equal", "BE", "", {{1, {3}}, {0, 1, 1}}},
    {"select", "Can", "", {{2, {2, 3}}, {3, -1, 3, 3, 0.25, 3}}},
    {"fill", "p", "value=7", {{1, {2}}, {7, 7}}},
    {"number", "", "value=-2", {{0}, {-2}}},
    {"constant", "", "values=[1, 2]", {{1, {2}}, {1, 2}}},
    {"relu", "b", "", {{1, {3}}, {2, 0, 1}}},
    {"relu", "n", "", {{0}, {3}}},
    {"identity", "n", "", {{0}, {3}}},
    {"softmax", "z", "", {{1, {2}}, {0.5, 0.5}}},
    {"log_softmax", "z", "", {{1, {2}}, {-LN2, -LN2}}},
    {"log_sum_exp", "z", "", {{0}, {LN2}}},
    {"cross_entropy", "zL", "", {{0}, {LN2}}},
    {"dropout", "b", "rate=0.5", {{1, {3}}, {2, -4, 1}}},
    {"sum", "a", "axes=-1", {{1, {2}}, {1.5, 1}}},
    {"sum", "s", "axes=[0, 2], keep=true", {{3, {1, 1, 1}}, {10}}},
    {"sum", "a", "axes=[0, 1], keep=true", {{2, {1, 1}}, {2.5}}},
    {"mean", "a", "axes=0", {{1, {3}}, {1, -0.375, 0.625}}},
    {"max", "a", "axes=[1, 0]", {{0}, {2}}},
    {"min", "a", "axes=1, keep=true", {{2, {2, 1}}, {-1, -0.75}}},
    {"reshape", "s", "shape=[0, -1]", {{2, {2, 2}}, {1, 2, 3, 4}}},
    {"transpose", "a", "order=[-1, 0]", {{2, {3, 2}}, {0.5, 1.5, -1, 0.25, 2, -0.75}}},
    {"concat", "pbp", "", {{1, {7}}, {4, 0.25, 2, -4, 1, 4, 0.25}}},
    {"slice", "a", "first=1", {{2, {2, 2}}, {-1, 2, 0.25, -0.75}}},
    {"slice", "m", "axis=0, first=-2, end=-1", {{2, {1, 2}}, {0.5, -1}}},
    {"slice", "b", "end=2", {{1, {2}}, {2, -4}}},
    {"pad", "p", "before=1, after=2", {{1, {5}}, {0, 4, 0.25, 0, 0}}},
    {"standardize", "p", "epsilon=0.484375", {{1, {2}}, {0.9375, -0.9375}}},
    {"regroup", "sa", "shape=[-1, 1, 0], axes=0", {{3, {2, 1, 2}}, {1, 2, 3, 4}}},
    {"positions", "a", "least=3, most=3", {{1, {3}}, {0, 1, 2}}},
    {"upsample", "p", "linear=true", {{1, {4}}, {4, 3.0625, 1.1875, 0.25}}},
    {"zeros", "", "shape=[2, 1]", {{2, {2, 1}}}},
    {"matmul", "am", "", {{2, {2, 2}}, {6, 10, -0.625, -0.25}}},
    {"matmul", "bm", "", {{1, {2}}, {3, 12}}},
    {"matmul", "st", "", {{3, {2, 1, 1}}, {17, -11}}},
    {"gather", "mI", "", {{2, {5, 2}}, {3, 4, 1, 2, 3, 4, 0, 0, 0, 0}}},
    {"convolution", "xk", "", {{3, {1, 3, 1}}, {13, 28, -15}}},
    {"convolution", "xk", "padding=causal, stride=2", {{3, {1, 2, 1}}, {1, 28}}},
    {"max_pool", "x", "", {{3, {1, 2, 1}}, {3, 5}}},
    {"avg_pool", "x", "stride=1", {{3, {1, 3, 1}}, {2, 0.5, 1.5}}},
};

// Adds `nudge` to one element of one operand.
static ferrule_value apply(ferrule_value *operands, ferrule_expression *e, const op_row *row,
                           size_t operand, int64_t element, double nudge) {
    size_t count = strlen(row->operands);
    for (size_t i = 0; i < count; i++) {
        array given = array_of(row->operands[i]);
        if (i == operand) given.values[element] += nudge;
        operands[i] = ferrule_constant(e, FERRULE_FLOAT64, given.shape, given.values);
    }
    return ferrule_combine(e, row->op, operands, count, "%s", row->options);
}

static array evaluate(ferrule_expression *e, ferrule_value value) {
    array result = {ferrule_value_shape(e, value)};
    EXPECT_OK(ferrule_evaluate(result.values, e, value, FERRULE_FLOAT64,
                               (size_t)frl_shape_count(&result.shape)));
    return result;
}

// Each element counts differently, so that gradients cannot change places unseen.
static ferrule_value weigh(ferrule_expression *e, ferrule_value y) {
    static const int32_t weights[MOST] = {3, -1, 4, 2, -5, 9, 7, 6, -8, 1};
    return ferrule_multiply(e, y,
                            ferrule_constant(e, FERRULE_INT32, ferrule_value_shape(e, y), weights));
}

static double nudged_total(const op_row *row, size_t operand, int64_t element, double nudge) {
    ferrule_expression *e = NULL;
    ferrule_value operands[3];
    EXPECT_OK(ferrule_expression_new(&e, NULL, "dtype=float64"));
    array terms = evaluate(e, weigh(e, apply(operands, e, row, operand, element, nudge)));
    ferrule_expression_free(e);
    double total = 0;
    for (int i = 0; i < MOST; i++) total += terms.values[i];
    return total;
}

static void check_row(const op_row *row, const char *dtype, double tolerance) {
    ferrule_expression *e = NULL;
    ferrule_value operands[3] = {0};
    EXPECT_OK(ferrule_expression_new(&e, NULL, "dtype=%s", dtype));
    ferrule_value y = apply(operands, e, row, 0, 0, 0);
    array result = evaluate(e, y);
    EXPECT(frl_shape_equal(&result.shape, &row->expected.shape), "%s gave the shape %s", row->op,
           frl_shape_text(&result.shape).chars);
    for (int i = 0; i < MOST; i++)
        EXPECT_NEAR(row->op, result.values[i], row->expected.values[i], tolerance);
    for (size_t operand = 0; row->operands[operand]; operand++) {
        if (row->operands[operand] < 'a') continue;
        array slopes = evaluate(e, ferrule_gradient(e, weigh(e, y), operands[operand]));
        for (int64_t i = 0; i < frl_shape_count(&slopes.shape); i++) {
            double rise =
                nudged_total(row, operand, i, 1e-6) - nudged_total(row, operand, i, -1e-6);
            EXPECT_NEAR(row->op, slopes.values[i], rise / 2e-6, 1e-5);
        }
    }
    ferrule_expression_free(e);
}

TEST(ops_give_their_values_and_their_slopes) {
    for (size_t i = 0; i < COUNT(rows); i++) {
        check_row(&rows[i], "float64", 1e-14);
        check_row(&rows[i], "float32", 1e-6);
    }
}

TEST(every_op_has_a_row_or_a_test_of_its_own) {
    const frl_public_op *const tables[] = {frl_arithmetic_ops, frl_axis_ops, frl_size_ops};
    for (size_t table = 0; table < COUNT(tables); table++) {
        for (const frl_public_op *op = tables[table]; op->name; op++) {
            bool has_row = strstr("uniform normal kernel", op->name);
            for (size_t i = 0; i < COUNT(rows); i++) has_row |= strcmp(rows[i].op, op->name) == 0;
            EXPECT(has_row, "the op '%s' needs a row", op->name);
        }
    }
}

// Whatever the operands, an op and its gradient run, or there is an error that names the op.
TEST(any_operands_are_taken_or_refused) {
    static const char letters[] = "abnmsxI";
    enum { KINDS = sizeof letters - 1 };
    for (size_t i = 0; i < COUNT(rows) * KINDS * KINDS; i++) {
        op_row row = rows[i / KINDS / KINDS];
        char chosen[] = {letters[i % KINDS], letters[i / KINDS % KINDS], 'b', 0};
        if (strlen(row.operands) < 2 && chosen[1] != 'a') continue;
        chosen[strlen(row.operands)] = 0;
        row.operands = chosen;
        ferrule_expression *e = NULL;
        ferrule_value operands[3] = {0};
        EXPECT_OK(ferrule_expression_new(&e, NULL, NULL));
        ferrule_value y = apply(operands, e, &row, 0, 0, 0);
        EXPECT(y.id || strstr(ferrule_last_error(), row.op), "%s", ferrule_last_error());
        for (size_t operand = 0; y.id && chosen[operand]; operand++)
            evaluate(e, ferrule_gradient(e, ferrule_op(e, "square", y, NULL), operands[operand]));
        ferrule_expression_free(e);
    }
}

TEST(mistakes_are_named_and_the_first_is_kept) {
    static const struct {
        op_row call;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {{"sofmax", "a", ""}, FERRULE_E_OPTION, "op 'sofmax': there is no such op; did you mean"},
        {{"add", "a", ""}, FERRULE_E_USAGE, "has 1 operand, but takes at least 2"},
        {{"add", "ap", ""}, FERRULE_E_SHAPE, "[2, 3] and [2] do not match"},
        {{"exp", "a", "base=2"}, FERRULE_E_OPTION, "unknown option 'base'"},
        {{"sum", "a", "axes=2"}, FERRULE_E_SHAPE, "[2, 3] has no axis 2"},
        {{"sum", "a", "axes=[1, -1]"}, FERRULE_E_OPTION, "listed twice"},
        {{"softmax", "n", ""}, FERRULE_E_SHAPE, "at least 1 axis"},
        {{"reshape", "a", "shape=[-1, -1]"}, FERRULE_E_OPTION, "only one -1"},
        {{"reshape", "a", "shape=4"}, FERRULE_E_SHAPE, "the sizes differ"},
        {{"transpose", "a", "order=0"}, FERRULE_E_SHAPE, "each axis"},
        {{"slice", "a", "end=4"}, FERRULE_E_SHAPE, "reaches outside"},
        {{"slice", "a", "first=2, end=1"}, FERRULE_E_SHAPE, "nothing would be left"},
        {{"clip", "a", "lowest=1, highest=0"}, FERRULE_E_OPTION, "swap them"},
        {{"convolution", "xk", "groups=2"}, FERRULE_E_SHAPE, "do not fit"},
        {{"labels", "a", ""}, FERRULE_E_USAGE, "only for a layer's function"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_expression *e = NULL;
        ferrule_value operands[3];
        EXPECT_OK(ferrule_expression_new(&e, NULL, NULL));
        ferrule_value y =
            ferrule_op(e, "nothing", apply(operands, e, &cases[i].call, 0, 0, 0), NULL);
        assert_int_not_equal(ferrule_context_new(NULL, NULL), FERRULE_OK);
        float out = 0;
        EXPECT_ERROR(cases[i].says, ferrule_evaluate(&out, e, y, FERRULE_FLOAT32, 1),
                     cases[i].status, cases[i].says);
        ferrule_expression_free(e);
    }
}

TEST(a_stopped_gradient_does_not_flow) {
    ferrule_expression *e = NULL;
    EXPECT_OK(ferrule_expression_new(&e, NULL, NULL));
    ferrule_value x = ferrule_number(e, 3);
    ferrule_value y = ferrule_multiply(e, x, ferrule_op(e, "stop_gradient", x, NULL));
    EXPECT_NEAR("the slope", evaluate(e, ferrule_gradient(e, y, x)).values[0], 3, 0);
    float out[2];
    EXPECT_ERROR("count", ferrule_evaluate(out, e, y, FERRULE_FLOAT32, 2), FERRULE_E_SHAPE,
                 "the count is 2");
    EXPECT_ERROR("stranger", ferrule_evaluate(out, e, (ferrule_value){99}, FERRULE_FLOAT32, 1),
                 FERRULE_E_USAGE, "not of this expression");
    ferrule_expression_free(e);
}

// The mean, the mean square, and the mean product with a second draw.
static array moments_of(const char *op, const char *options, int seed) {
    ferrule_expression *e = NULL;
    EXPECT_OK(ferrule_expression_new(&e, NULL, "training=true, seed=%d", seed));
    ferrule_value ones = ferrule_combine(e, "constant", NULL, 0, "values=1");
    ones = ferrule_op(e, "fill", ferrule_op(e, "pad", ones, "after=39999"), "value=1");
    ferrule_value x = ferrule_op(e, op, ones, "%s", options);
    const ferrule_value factors[] = {ones, x, ferrule_op(e, op, ones, "%s", options)};
    array moments = {0};
    for (size_t i = 0; i < COUNT(factors); i++)
        moments.values[i] =
            evaluate(e, ferrule_op(e, "mean", ferrule_multiply(e, x, factors[i]), "axes=0"))
                .values[0];
    ferrule_expression_free(e);
    return moments;
}

TEST(draws_have_their_distributions_and_follow_the_seed) {
    static const op_row draws[] = {{"uniform", "", "", {{0}, {0.5, 1.0 / 3, 0.25}}},
                                   {"normal", "", "", {{0}, {0, 1, 0}}},
                                   {"dropout", "", "rate=0.5", {{0}, {1, 2, 1}}}};
    for (const op_row *row = draws; row < draws + COUNT(draws); row++) {
        array moments = moments_of(row->op, row->options, 1);
        for (int i = 0; i < 3; i++)
            EXPECT_NEAR(row->op, moments.values[i], row->expected.values[i], 0.03);
        assert_true(moments_of(row->op, row->options, 1).values[0] == moments.values[0]);
        assert_true(moments_of(row->op, row->options, 2).values[0] != moments.values[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ops_give_their_values_and_their_slopes),
        cmocka_unit_test(every_op_has_a_row_or_a_test_of_its_own),
        cmocka_unit_test(any_operands_are_taken_or_refused),
        cmocka_unit_test(mistakes_are_named_and_the_first_is_kept),
        cmocka_unit_test(a_stopped_gradient_does_not_flow),
        cmocka_unit_test(draws_have_their_distributions_and_follow_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
