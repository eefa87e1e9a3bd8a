// The ops' shape rules, and how a graph keeps its first error.
#include "support/rig.h"

#define ANY FERRULE_FREE

typedef struct {
    const char *name;
    const frl_op *op;
    const void *attributes;
    ferrule_shape operands[5]; // They end at the first with no axes.
    const char *gives, *says;  // The output's shape, or else part of the error.
} shape_case;

// clang-format off
#define FORM(form) &frl_op_matmul, &(const frl_product_form){form}
#define SUM &frl_op_binary, &(const frl_binary_attributes){FRL_ADD}
#define WINDOW(...) {.axes = 2, .size = {3, 2}, .stride = {2, 1}, .dilation = {1, 1}, __VA_ARGS__}
#define CONVOLUTION(groups) \
    &frl_op_convolution, &(const frl_convolution_attributes){WINDOW(.same = false), groups}
#define POOL(...) &frl_op_pool, &(const frl_pool_attributes){WINDOW(__VA_ARGS__), FRL_MAXIMUM}
#define REDUCE(first, end) &frl_op_reduce, &(const frl_reduce_attributes){FRL_SUM, first, end}
#define RESHAPE(...) &frl_op_reshape, &(const ferrule_shape){__VA_ARGS__}
#define CONCAT(axis) &frl_op_concat, &(const frl_concat_attributes){axis}
#define NORMALIZE &frl_op_normalize, &(const frl_normalize_attributes){1}

static const shape_case cases[] = {
    {"sum_broadcasts_both_ways", SUM, {{3, {ANY, 1, 4}}, {2, {5, 1}}}, "[?, 5, 4]"},
    {"sum_settles_a_free_axis", SUM, {{2, {ANY, 4}}, {2, {5, 4}}}, "[5, 4]"},
    {"sum_of_unequal_axes", SUM, {{2, {ANY, 3}}, {1, {4}}}, NULL, "[?, 3] and [4] do not match"},
    {"sum_too_large", SUM, {{2, {1 << 21, 1}}, {1, {1 << 21}}}, NULL, "too large"},
    {"product", FORM(FRL_PRODUCT), {{3, {ANY, ANY, 4}}, {2, {4, 6}}}, "[?, ?, 6]"},
    {"product_transposed_b", FORM(FRL_PRODUCT_TRANSPOSED_B), {{2, {2, 4}}, {2, {6, 4}}}, "[2, 6]"},
    {"product_transposed_a", FORM(FRL_PRODUCT_TRANSPOSED_A), {{3, {2, 3, 4}}, {2, {6, 5}}},
     "[4, 5]"},
    {"product_of_unequal_depths", FORM(FRL_PRODUCT), {{2, {2, 4}}, {2, {6, 4}}}, NULL,
     "cannot multiply matrices of shapes [2, 4] and [6, 4]"},
    {"product_of_unequal_rows", FORM(FRL_PRODUCT_TRANSPOSED_A), {{2, {2, 4}}, {2, {3, 4}}}, NULL,
     "cannot multiply"},
    {"product_with_a_vector", FORM(FRL_PRODUCT), {{2, {2, 4}}, {1, {4}}}, NULL, "cannot multiply"},
    {"convolution", CONVOLUTION(2), {{4, {ANY, 8, ANY, 6}}, {4, {3, 2, 3, 10}}}, "[?, 3, ?, 10]"},
    {"convolution_of_other_channels", CONVOLUTION(1), {{4, {1, 8, 8, 6}}, {4, {3, 2, 3, 10}}}, NULL,
     "the weights [3, 2, 3, 10] do not fit the input [1, 8, 8, 6]"},
    {"convolution_in_uneven_groups", CONVOLUTION(2), {{4, {1, 8, 8, 6}}, {4, {3, 2, 3, 9}}}, NULL,
     "in 2 groups"},
    {"convolution_of_another_size", CONVOLUTION(1), {{4, {1, 8, 8, 6}}, {4, {2, 3, 6, 9}}}, NULL,
     "do not fit"},
    {"pool_same", POOL(.same = true), {{4, {ANY, 5, 1, 3}}}, "[?, 3, 1, 3]"},
    {"pool_padded", POOL(.before = {2, 0}, .after = {0, 1}), {{4, {1, 5, 4, 3}}}, "[1, 3, 4, 3]"},
    {"pool_over_padding_alone", POOL(.after = {0, 2}), {{4, {1, 5, 4, 3}}}, NULL, "only padding"},
    {"pool_too_wide", POOL(.same = false), {{4, {1, 2, 4, 3}}}, NULL,
     "a window that spans [3, 2] does not fit in the input [1, 2, 4, 3]"},
    {"pool_of_a_sequence", POOL(.same = false), {{3, {1, 9, 3}}}, NULL,
     "[batch, height, width, channels], but got [1, 9, 3]"},
    {"reduce_the_middle", REDUCE(1, 3), {{4, {ANY, ANY, 3, 4}}}, "[?, 4]"},
    {"reduce_all", REDUCE(0, 2), {{2, {ANY, 3}}}, "[]"},
    {"reshape_keeps_the_batch", RESHAPE(3, {0, ANY, 2}), {{3, {ANY, 3, 4}}}, "[?, 6, 2]"},
    {"reshape_a_free_length", RESHAPE(2, {0, ANY}), {{3, {2, ANY, 4}}}, "[2, ?]"},
    {"reshape_with_a_remainder", RESHAPE(2, {ANY, 5}), {{2, {3, 4}}}, NULL, "cannot reshape [3, 4]"},
    {"reshape_to_another_size", RESHAPE(1, {13}), {{2, {3, 4}}}, NULL, "the sizes differ"},
    {"concat", CONCAT(1), {{3, {ANY, 1, 4}}, {3, {ANY, 2, 4}}, {3, {ANY, 3, 4}}}, "[?, 6, 4]"},
    {"concat_along_a_free_axis", CONCAT(1), {{2, {2, 3}}, {2, {2, ANY}}, {2, {2, 3}}}, "[2, ?]"},
    {"concat_settles_a_free_axis", CONCAT(2), {{3, {ANY, ANY, 1}}, {3, {ANY, 5, 2}}}, "[?, 5, 3]"},
    {"concat_of_unequal_axes", CONCAT(1), {{3, {2, 1, 4}}, {3, {2, 1, 5}}}, NULL,
     "cannot join [2, 1, 4] and [2, 1, 5] along axis 1"},
    {"concat_of_unequal_ranks", CONCAT(1), {{3, {2, 1, 4}}, {2, {2, 1}}}, NULL, "cannot join"},
    {"cross_entropy", &frl_op_cross_entropy, NULL, {{3, {ANY, 2, 4}}, {3, {ANY, 2, 4}}}, "[?, 2]"},
    {"cross_entropy_of_other_classes", &frl_op_cross_entropy, NULL, {{2, {2, 4}}, {2, {2, 3}}}, NULL,
     "needs targets of shape [2, 4], but they are [2, 3]"},
    {"moments", &frl_op_moments, NULL, {{3, {ANY, ANY, 4}}}, "[4]"},
    {"normalize_with_a_short_beta", NORMALIZE,
     {{2, {ANY, 4}}, {1, {4}}, {1, {4}}, {1, {4}}, {1, {3}}}, NULL, "statistics of shape [3]"},
};
// clang-format on

static void gives_its_shape_or_says_why_not(void **state) {
    const shape_case *row = *state;
    frl_graph graph;
    EXPECT_OK(frl_graph_init(&graph, NULL));
    frl_value operands[FRL_MAX_INPUTS] = {FRL_NONE};
    for (size_t i = 0; i < COUNT(row->operands) && row->operands[i].rank; i++)
        operands[i] = frl_fed(&graph, FERRULE_FLOAT32, row->operands[i]);
    ferrule_shape shape =
        frl_shape_of(&graph, frl_apply(&graph, row->op, operands, row->attributes));
    if (row->gives) {
        EXPECT_OK(graph.status);
        assert_string_equal(frl_shape_text(&shape).chars, row->gives);
    } else {
        EXPECT_ERROR(row->name, graph.status, FERRULE_E_SHAPE, row->says);
    }
    frl_graph_free(&graph);
}

TEST(a_graph_keeps_its_first_error) {
    frl_graph graph;
    EXPECT_OK(frl_graph_init(&graph, NULL));
    frl_value x = frl_fed(&graph, FERRULE_FLOAT32, FERRULE_SHAPE(2, 3));
    frl_value wrong = frl_matmul(&graph, FRL_PRODUCT, x, x);
    assert_int_equal(wrong, FRL_NONE);
    assert_int_equal(frl_activate(&graph, FRL_RELU, wrong), FRL_NONE);
    assert_int_equal(frl_add(&graph, x, x), FRL_NONE);
    frl_graph_fail(&graph, FERRULE_E_USAGE, "a later error");
    assert_int_equal(graph.node_count, 0);
    EXPECT_ERROR("first error", graph.status, FERRULE_E_SHAPE, "cannot multiply");
    frl_graph_free(&graph);
}

// Its derivative was made on the understanding that the axes are equal.
TEST(a_free_axis_that_turns_out_to_be_1_does_not_broadcast) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
    frl_value x = rig_input(&rig, FERRULE_SHAPE(ANY, ANY));
    frl_keep(&rig.graph, frl_add(&rig.graph, x, rig_input(&rig, FERRULE_SHAPE(ANY, 4))));
    rig_plan(&rig, false, FRL_NONE);
    rig.length = 1;
    EXPECT_ERROR("length 1", rig_resize(&rig), FERRULE_E_SHAPE, "[3, 1] and [3, 4] do not match");
    rig.length = 4;
    EXPECT_OK(rig_resize(&rig));
    rig_free(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_keeps_its_first_error),
        cmocka_unit_test(a_free_axis_that_turns_out_to_be_1_does_not_broadcast),
    };
    return run_rows(gives_its_shape_or_says_why_not, cases, COUNT(cases), sizeof *cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
