// The reference judges the other back ends, and is itself judged here by values from elsewhere:
// worked by hand, or, where they have many digits, taken from PyTorch in float64.
#include "support/rig.h"

#include <math.h>

typedef struct {
    ferrule_shape shape;
    double values[12];
    ferrule_dtype dtype; // Float64, unless it is an integer type.
} literal;

typedef struct {
    const char *name;
    const frl_op *op;
    const void *attributes;
    literal operands[7];   // One with no axes is absent.
    double expected[2][9]; // The outputs, or else the first operands afterwards.
} known_case;

// clang-format off
#define BINARY(function) &frl_op_binary, &(const frl_binary_attributes){function}
#define ACTIVATE(kind) &frl_op_activate, &(const frl_activation){kind}, \
    {{{1, {5}}, {-1000, -1, 0.5, 1000, NAN}}}
#define FORM(form) &frl_op_matmul, &(const frl_product_form){form}
#define LINE(size, stride, dilation, before, after) \
    {1, false, {size}, {stride}, {dilation}, {before}, {after}}
#define CONVOLUTION(...) &frl_op_convolution, &(const frl_convolution_attributes){__VA_ARGS__}
#define POOL(...) &(const frl_pool_attributes){__VA_ARGS__}
#define REDUCE(reduction) &(const frl_reduce_attributes){reduction, 1, 2}
#define UPDATE(...) &frl_op_update, &(const frl_update_rule){__VA_ARGS__}
#define ONE(value) {{1, {1}}, {value}}
#define ABSENT {{0}}
#define RATES(l2) ABSENT, {{1, {FRL_RATE_COUNT}}, {0.1, 0.5, 2, 1, 0.5, 0.5, 0.25, l2}}
#define COUNTING(rank, ...) {{rank, {__VA_ARGS__}}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}

static const known_case cases[] = {
    {"subtract", BINARY(FRL_SUBTRACT), {{{2, {2, 1}}, {10, 20}}, COUNTING(1, 3)},
     {{9, 8, 7, 19, 18, 17}}},
    {"sigmoid_cross_entropy", BINARY(FRL_SIGMOID_CROSS_ENTROPY),
     {{{1, {3}}, {-1000, 0.5, 1000}}, {{1, {3}}, {1, 0.25, 1}}}, {{1000, 0.8490769842, 0}}},
    {"relu", ACTIVATE(FRL_RELU), {{0, 0, 0.5, 1000, NAN}}},
    {"leaky_relu", ACTIVATE(FRL_LEAKY_RELU), {{-200, -0.2, 0.5, 1000, NAN}}},
    {"elu", ACTIVATE(FRL_ELU), {{-1, -0.6321205588, 0.5, 1000, NAN}}},
    {"sigmoid", ACTIVATE(FRL_SIGMOID), {{0, 0.2689414214, 0.6224593312, 1, NAN}}},
    {"tanh", ACTIVATE(FRL_TANH), {{-1, -0.7615941560, 0.4621171573, 1, NAN}}},
    {"gelu", ACTIVATE(FRL_GELU), {{0, -0.1586552539, 0.3457312306, 1000, NAN}}},
    {"silu", ACTIVATE(FRL_SILU), {{0, -0.2689414214, 0.3112296656, 1000, NAN}}},
    {"softplus", ACTIVATE(FRL_SOFTPLUS), {{0, 0.3132616875, 0.9740769842, 1000, NAN}}},
    {"softmax", &frl_op_softmax, NULL, {{{2, {2, 3}}, {1, 2, 3, 1e9, -1e9, 1e9}}},
     {{0.0900305732, 0.2447284711, 0.6652409558, 0.5, 0, 0.5}}},
    {"cross_entropy_of_classes", &frl_op_cross_entropy, NULL,
     {{{2, {3, 3}}, {1, 2, 3, 1000, 0, 0, NAN, 0, 0}}, {{1, {3}}, {0, 1, -1}, FERRULE_INT32}},
     {{2.4076059644, 1000, 0}}},
    {"cross_entropy_of_a_distribution", &frl_op_cross_entropy, NULL,
     {COUNTING(2, 1, 3), {{2, {1, 3}}, {0.25, 0, 0.75}}}, {{0.9076059644}}},
    {"product", FORM(FRL_PRODUCT), {COUNTING(2, 2, 3), COUNTING(2, 3, 2)}, {{22, 28, 49, 64}}},
    {"product_transposed_b", FORM(FRL_PRODUCT_TRANSPOSED_B), {COUNTING(2, 1, 3), COUNTING(2, 2, 3)},
     {{14, 32}}},
    {"product_transposed_a", FORM(FRL_PRODUCT_TRANSPOSED_A), {COUNTING(2, 3, 2), COUNTING(2, 3, 1)},
     {{22, 28}}},
    {"convolution_does_not_flip", CONVOLUTION({2, false, {2, 2}, {1, 1}, {1, 1}}, 1),
     {COUNTING(4, 1, 3, 3, 1), COUNTING(4, 2, 2, 1, 1)}, {{37, 47, 67, 77}}},
    {"convolution_strided_dilated_padded", CONVOLUTION(LINE(2, 2, 3, 1, 2), 1),
     {COUNTING(3, 1, 6, 1), {{3, {2, 1, 1}}, {1, 10}}}, {{30, 52, 4}}},
    {"convolution_in_groups", CONVOLUTION(LINE(1, 1, 1, 0, 0), 2),
     {COUNTING(3, 1, 1, 4), COUNTING(3, 1, 2, 4)}, {{11, 14, 37, 44}}},
    {"max_pool_ignores_padding_and_keeps_nan", &frl_op_pool, POOL(LINE(2, 2, 1, 1, 0), FRL_MAXIMUM),
     {{{3, {1, 5, 1}}, {-3, NAN, 7, 2, NAN}}}, {{-3, NAN, NAN}}},
    {"mean_pool", &frl_op_pool, POOL(LINE(2, 2, 1, 1, 0), FRL_MEAN), {COUNTING(3, 1, 3, 1)},
     {{1, 2.5}}},
    {"mean_pool_counting_padding", &frl_op_pool, POOL(LINE(2, 2, 1, 1, 0), FRL_MEAN, true),
     {COUNTING(3, 1, 3, 1)}, {{0.5, 2.5}}},
    {"max_pool_gradient_goes_to_the_first", &frl_op_max_pool_gradient,
     POOL(LINE(2, 1, 1, 0, 0), FRL_MAXIMUM),
     {{{3, {1, 4, 1}}, {1, 5, 5, 5}}, COUNTING(3, 1, 3, 1), {{3, {1, 3, 1}}, {5, 5, 5}}},
     {{0, 3, 3, 0}}},
    {"mean", &frl_op_reduce, REDUCE(FRL_MEAN), {COUNTING(3, 2, 3, 2)}, {{3, 4, 9, 10}}},
    {"maximum_keeps_nan", &frl_op_reduce, REDUCE(FRL_MAXIMUM), {{{2, {2, 3}}, {1, NAN, 3, -4, -2, -3}}},
     {{NAN, -2}}},
    {"maximum_gradient_goes_to_the_first", &frl_op_maximum_gradient, REDUCE(FRL_MAXIMUM),
     {{{2, {1, 3}}, {1, 5, 5}}, ONE(7), ONE(5)}, {{0, 7, 0}}},
    {"moments", &frl_op_moments, NULL, {{{2, {2, 2}}, {1, 1e9, 5, 1e9 + 2}}}, {{3, 1e9 + 1}, {4, 1}}},
    {"normalize", &frl_op_normalize, &(const frl_normalize_attributes){1},
     {{{2, {2, 1}}, {1, 7}}, ONE(3), ONE(3), ONE(10), ONE(0.5)}, {{-9.5, 20.5}}},
    {"concat", &frl_op_concat, &(const frl_concat_attributes){1},
     {{{2, {2, 1}}, {-1, -2}}, COUNTING(2, 2, 2)}, {{-1, 1, 2, -2, 3, 4}}},
    {"update_plain", UPDATE(FRL_RULE_PLAIN), {ONE(4), ABSENT, ABSENT, RATES(0.25), ONE(2)},
     {{1.4}}},
    {"update_momentum", UPDATE(FRL_RULE_MOMENTUM), {ONE(4), ONE(6), ABSENT, RATES(0), ONE(2)},
     {{1.3}, {7}}},
    {"update_nesterov", UPDATE(FRL_RULE_NESTEROV), {ONE(4), ONE(6), ABSENT, RATES(0), ONE(2)},
     {{1.25}, {7}}},
    {"update_adam", UPDATE(FRL_RULE_ADAM), {ONE(4), ONE(6), ONE(20), RATES(0), ONE(2)},
     {{1.92}, {4}}},
    {"product_update", &frl_op_product_update, &(const frl_update_rule){FRL_RULE_PLAIN},
     {{{2, {2, 1}}, {4, 8}}, ABSENT, ABSENT, RATES(0), COUNTING(2, 3, 2), COUNTING(2, 3, 1)},
     {{-2.4, -1.6}}},
    {"track_unbiased", &frl_op_track, &(const frl_track_attributes){0.75, true},
     {ONE(4), ONE(8), COUNTING(2, 3, 1)}, {{6}}},
};
// clang-format on

static frl_value add_operand(test_rig *rig, const known_case *row, int index) {
    const literal *operand = &row->operands[index];
    if (operand->shape.rank == 0) return FRL_NONE;
    if (row->op->mutates & FRL_OPERAND(index)) return rig_stored(rig, operand->shape, 0, 0);
    return rig_fed(rig, operand->dtype ? operand->dtype : rig->dtype, operand->shape, 0, 0);
}

static void gives_the_known_values(void **state) {
    const known_case *row = *state;
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT64, 0);
    frl_value operands[FRL_MAX_INPUTS] = {FRL_NONE};
    for (int i = 0; i < (int)COUNT(row->operands); i++) operands[i] = add_operand(&rig, row, i);
    frl_value output = frl_apply(&rig.graph, row->op, operands, row->attributes);
    frl_value results[2] = {FRL_NONE};
    for (int i = 0; i < 2; i++) {
        if (i < row->op->outputs) results[i] = output + i;
        if (row->op->mutates & FRL_OPERAND(i)) results[i] = operands[i];
        frl_keep(&rig.graph, results[i]);
    }
    rig_plan(&rig, false, FRL_NONE);
    rig_load(&rig);
    for (size_t i = 0; i < COUNT(row->operands); i++) {
        const frl_tensor *to = rig_tensor(&rig, operands[i]);
        if (!operands[i]) continue;
        frl_convert(to->dtype, to->data, FERRULE_FLOAT64, row->operands[i].values,
                    frl_tensor_count(to));
    }
    rig_run(&rig);
    assert_true(results[0]);
    for (int i = 0; i < 2 && results[i]; i++) {
        const frl_tensor *result = rig_tensor(&rig, results[i]);
        for (int64_t j = 0; j < (int64_t)COUNT(row->expected[i]); j++) {
            double got = j < frl_tensor_count(result) ? frl_get(result, j) : 0;
            if (!isnan(got) || !isnan(row->expected[i][j]))
                EXPECT_NEAR(row->name, got, row->expected[i][j], 1e-10);
        }
    }
    rig_free(&rig);
}

enum { EXAMPLES = 4, WIDTH = 5000 };

// The share of elements at which two draws agree, the second on a clock moved on by `change`.
static double dropout_agreement(int hand, int64_t change) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT64, 0);
    frl_value x = rig_fed(&rig, rig.dtype, FERRULE_SHAPE(EXAMPLES, WIDTH), 3, 3), clocks[2], y[2];
    for (int i = 0; i < 2; i++) {
        clocks[i] = rig_fed(&rig, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE), 7, 7);
        y[i] = frl_apply(&rig.graph, &frl_op_dropout, FRL_OPERANDS(x, clocks[i]),
                         &(frl_dropout_attributes){0.25});
        frl_keep(&rig.graph, y[i]);
    }
    rig_plan(&rig, false, FRL_NONE);
    rig_load(&rig);
    ((int64_t *)rig_tensor(&rig, clocks[1])->data)[hand] += change;
    rig_run(&rig);
    const double *first = rig_tensor(&rig, y[0])->data, *second = rig_tensor(&rig, y[1])->data;
    int64_t shift = hand == FRL_CLOCK_FIRST_EXAMPLE ? change * WIDTH : 0;
    int64_t count = (int64_t)EXAMPLES * WIDTH - shift, agreed = 0, dropped = 0;
    for (int64_t i = 0; i < count; i++) {
        assert_true(second[i] == 0 || second[i] == 4);
        dropped += second[i] == 0;
        agreed += second[i] == first[i + shift];
    }
    rig_free(&rig);
    EXPECT_NEAR("share dropped", (double)dropped / (double)count, 0.25, 0.015);
    return (double)agreed / (double)count;
}

TEST(dropout_draws_by_seed_step_and_place_in_the_whole_batch) {
    const double by_chance = 0.25 * 0.25 + 0.75 * 0.75;
    EXPECT_NEAR("same clock", dropout_agreement(FRL_CLOCK_STEP, 0), 1, 0);
    EXPECT_NEAR("next step", dropout_agreement(FRL_CLOCK_STEP, 1), by_chance, 0.015);
    EXPECT_NEAR("next seed", dropout_agreement(FRL_CLOCK_SEED, 1), by_chance, 0.015);
    EXPECT_NEAR("later part of the batch", dropout_agreement(FRL_CLOCK_FIRST_EXAMPLE, 1), 1, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dropout_draws_by_seed_step_and_place_in_the_whole_batch)};
    return run_rows(gives_the_known_values, cases, COUNT(cases), sizeof *cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
