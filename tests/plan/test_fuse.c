// Fusion, the order of steps and the sharing of memory change no result; and fusion does happen.
#include "support/rig.h"

#include "base/text.h"
#include "plan/cost.h"

#include <string.h>

enum { CHANNELS = 3, MOST_BLOCKS = 12 };

// Graphs are written in a small stack language, one letter for each block. Every value on the stack
// is [batch, length, CHANNELS], and it starts as two copies of the input.
//   d dense   c convolution   n batch normalisation   b bias   r relu   t tanh   v view   o dropout
//   + add     * multiply      " copy the top          ~ swap the top two
//   f normalisation by fixed statistics               p maximum pooling
typedef struct {
    test_rig rig;
    frl_value stack[MOST_BLOCKS + 2], clock, result;
    int depth;
} machine;

static frl_value batch_norm(test_rig *rig, frl_value x) {
    ferrule_shape channels = FERRULE_SHAPE(CHANNELS);
    frl_value gamma = rig_weights(rig, channels), beta = rig_weights(rig, channels);
    frl_value moving = rig_stored(rig, channels, -1, 1);
    frl_value mean = frl_apply(&rig->graph, &frl_op_moments, FRL_OPERANDS(x), NULL);
    frl_apply(&rig->graph, &frl_op_track, FRL_OPERANDS(moving, mean, x),
              &(frl_track_attributes){0.5});
    return frl_apply(&rig->graph, &frl_op_normalize, FRL_OPERANDS(x, mean, mean + 1, gamma, beta),
                     &(frl_normalize_attributes){0.1, true});
}

static frl_value fixed_norm(test_rig *rig, frl_value x) {
    ferrule_shape channels = FERRULE_SHAPE(CHANNELS);
    frl_value mean = rig_stored(rig, channels, -1, 1), variance = rig_stored(rig, channels, 1, 2);
    frl_value gamma = rig_weights(rig, channels), beta = rig_weights(rig, channels);
    return frl_apply(&rig->graph, &frl_op_normalize, FRL_OPERANDS(x, mean, variance, gamma, beta),
                     &(frl_normalize_attributes){0.1});
}

static frl_value add_block(machine *at, char letter, frl_value x) {
    static const frl_convolution_attributes convolution = {{1, true, {2}, {1}, {1}}, 1};
    test_rig *rig = &at->rig;
    frl_graph *graph = &rig->graph;
    switch (letter) {
    case 'd':
        return frl_matmul(graph, FRL_PRODUCT, x,
                          rig_weights(rig, FERRULE_SHAPE(CHANNELS, CHANNELS)));
    case 'c':
        return frl_convolution(graph, &convolution, x,
                               rig_weights(rig, FERRULE_SHAPE(2, CHANNELS, CHANNELS)));
    case 'n': return batch_norm(rig, x);
    case 'f': return fixed_norm(rig, x);
    case 'p':
        return frl_pool_window(graph, &(frl_pool_attributes){convolution.window, FRL_MAXIMUM}, x);
    case 'b': return frl_add(graph, x, rig_weights(rig, FERRULE_SHAPE(CHANNELS)));
    case 'r': return frl_activate(graph, FRL_RELU, x);
    case 't': return frl_activate(graph, FRL_TANH, x);
    case 'v': return frl_reshape_like(graph, frl_reshape(graph, x, FERRULE_SHAPE(FERRULE_FREE)), x);
    case 'o':
        return frl_apply(graph, &frl_op_dropout, FRL_OPERANDS(x, at->clock),
                         &(frl_dropout_attributes){0.25, (uint64_t)x});
    case '+': return frl_add(graph, at->stack[--at->depth], x);
    case '*': return frl_binary(graph, FRL_MULTIPLY, at->stack[--at->depth], x);
    case '"': return at->stack[at->depth++] = x;
    default: {
        frl_value under = at->stack[at->depth - 1];
        at->stack[at->depth - 1] = x;
        return under;
    }
    }
}

static void build(machine *at, const char *program, const ferrule_context *context,
                  ferrule_dtype dtype) {
    test_rig *rig = &at->rig;
    rig_init(rig, context, dtype, frl_random_key(0, program));
    at->clock = rig_fed(rig, FERRULE_INT64, FERRULE_SHAPE(FRL_CLOCK_SIZE), 0, 100);
    frl_value top = rig_fed(rig, dtype, FERRULE_SHAPE(FERRULE_FREE, FERRULE_FREE, CHANNELS), -2, 2);
    at->stack[0] = top;
    at->depth = 1;
    for (; *program; program++) top = add_block(at, *program, top);
    at->result = top;
}

// The result becomes the guard, and the weights are all that comes of the gradients.
static void add_training(machine *at) {
    test_rig *rig = &at->rig;
    at->result = rig_differentiate(rig, at->result);
    frl_value rates = rig_fed(rig, rig->dtype, FERRULE_SHAPE(FRL_RATE_COUNT), 0.1, 0.2);
    for (int i = 0; i < rig->leaf_count; i++) {
        const rig_leaf *leaf = &rig->leaves[i];
        if (!leaf->gradient) continue;
        rig->graph.values[leaf->gradient].kept = false;
        frl_apply(&rig->graph, &frl_op_update,
                  FRL_OPERANDS(leaf->value, FRL_NONE, FRL_NONE, FRL_NONE, rates, leaf->gradient),
                  &(frl_update_rule){FRL_RULE_PLAIN});
    }
}

typedef struct {
    const char *name, *program;
    bool trains;
    const char *steps; // All of them; in training, some that come in a row.
} fusion_case;

static const fusion_case cases[] = {
    {"dense", "dbr", false, "matmul+bias+relu"},
    {"convolution", "cbr", false, "convolution+bias+relu"},
    {"residual", "cbrcb+r", false, "convolution+bias+relu convolution+bias+add+relu"},
    {"residual_on_the_left", "db~+", false, "matmul+bias+add"},
    {"two_branches", "db~db+r", false, "matmul+bias matmul+bias+add+relu"},
    {"batch_norm", "cn+r", false, "convolution moments track normalize+add+relu"},
    {"fixed_statistics", "cbf+r", false, "convolution+bias+normalize+add+relu"},
    {"normalized_after_relu", "drf", false, "matmul+relu normalize"},
    {"pooled_relu", "drp", true, "max_pool_gradient product_update"},
    {"bias_after_relu", "drb", false, "matmul+relu binary"},
    {"residual_after_relu", "dr+", false, "matmul+relu binary"},
    {"second_bias", "dbb", false, "matmul+bias binary"},
    {"other_activation", "dbt", false, "matmul+bias activate"},
    {"value_used_twice", "d\"r*", false, "matmul activate binary"},
    {"value_added_to_itself", "d\"+", false, "matmul binary"},
    {"unused_branch", "cbt~d", false, "matmul"},
    {"unused_reader", "d\"t~r", false, "matmul+relu"},
    {"relu_gradient_and_update", "drd", true, "matmul+relu_gradient product_update product_update"},
    {"gradient_of_a_residual", "cr\"c+", true, "convolution_input_gradient+add+relu_gradient"},
};

static void has_the_expected_steps(void **state) {
    const fusion_case *row = *state;
    machine at;
    build(&at, row->program, NULL, FERRULE_FLOAT32);
    if (row->trains) add_training(&at);
    frl_keep(&at.rig.graph, at.result);
    rig_plan(&at.rig, true, row->trains ? at.result : FRL_NONE);
    frl_text text = {0};
    for (int64_t i = 0; i < at.rig.plan.step_count; i++) {
        char name[FRL_NAME_SIZE];
        frl_step_name(name, &at.rig.plan.steps[i]);
        frl_text_format(&text, "%s%s", i ? " " : "", name);
    }
    const char *steps = frl_text_string(&text);
    EXPECT(row->trains ? strstr(steps, row->steps) != NULL : strcmp(steps, row->steps) == 0,
           "wanted \"%s\", but the steps are \"%s\"", row->steps, steps);
    frl_text_free(&text);
    rig_free(&at.rig);
}

static void draw_program(char program[MOST_BLOCKS + 1], test_dice *dice) {
    static const char letters[] = "dddccnffpbbbrrrtvo\"\"\"+++*~~";
    int64_t length = 0;
    for (int64_t wanted = roll(dice, 1, MOST_BLOCKS), depth = 1; length < wanted;) {
        char letter = letters[roll(dice, 0, sizeof letters - 2)];
        if (depth == 0 && strchr("+*~", letter)) continue;
        depth += (letter == '"') - (letter == '+' || letter == '*');
        program[length++] = letter;
    }
    program[length] = '\0';
}

// Keeping every value rules out fusion and shared memory, and the last value as guard holds every
// update back to the end.
static void plan_plainly(test_rig *rig) {
    frl_value last = FRL_NONE;
    for (frl_value value = 1; value < rig->graph.value_count; value++) {
        frl_keep(&rig->graph, value);
        if (frl_producer(&rig->graph, value)) last = value;
    }
    rig_plan(rig, false, last);
}

static void expect_same(const char *program, const machine *pair, frl_value value, double within) {
    const frl_tensor *plain = rig_tensor(&pair[0].rig, value);
    const frl_tensor *fused = rig_tensor(&pair[1].rig, value);
    int64_t i = find_difference(fused, plain, within);
    EXPECT(i < 0, "%s: element %lld of value %d is %.12g, but %.12g in the plain plan", program,
           (long long)i, value, frl_get(fused, i), frl_get(plain, i));
}

static void compare_plans(const char *program, const ferrule_context *reference,
                          ferrule_dtype dtype, bool trains) {
    machine pair[2];
    for (int i = 0; i < 2; i++) {
        build(&pair[i], program, i ? NULL : reference, dtype);
        if (trains) add_training(&pair[i]);
        frl_keep(&pair[i].rig.graph, pair[i].result);
    }
    plan_plainly(&pair[0].rig);
    rig_plan(&pair[1].rig, true, trains ? pair[1].result : FRL_NONE);
    static const int64_t sizes[][2] = {{3, 5}, {1, 2}, {2, 9}};
    for (size_t size = 0; size < COUNT(sizes); size++) {
        for (int i = 0; i < 2; i++) {
            pair[i].rig.batch = sizes[size][0];
            pair[i].rig.length = sizes[size][1];
            rig_load(&pair[i].rig);
            rig_run(&pair[i].rig);
        }
        double within = dtype == FERRULE_FLOAT64 ? 1e-12 : 1e-3;
        expect_same(program, pair, pair[0].result, within);
        for (int i = 0; i < pair[0].rig.leaf_count; i++)
            expect_same(program, pair, pair[0].rig.leaves[i].value, within);
    }
    for (int i = 0; i < 2; i++) rig_free(&pair[i].rig);
}

TEST(random_graphs_give_what_a_plain_plan_gives) {
    ferrule_context *reference = NULL;
    EXPECT_OK(ferrule_context_new(&reference, "backend=reference"));
    test_dice dice = {1};
    for (int trial = 0; trial < 2000; trial++) {
        char program[MOST_BLOCKS + 1];
        draw_program(program, &dice);
        compare_plans(program, reference, trial % 4 ? FERRULE_FLOAT64 : FERRULE_FLOAT32, trial % 3);
    }
    ferrule_context_free(reference);
}

TEST(a_kept_value_is_not_fused_away) {
    machine at;
    build(&at, "d\"r", NULL, FERRULE_FLOAT32);
    frl_keep(&at.rig.graph, at.stack[1]);
    frl_keep(&at.rig.graph, at.result);
    rig_plan(&at.rig, true, FRL_NONE);
    assert_int_equal(at.rig.plan.step_count, 2);
    rig_free(&at.rig);
}

TEST(a_fused_residual_still_has_its_shape_checked) {
    machine at;
    build(&at, "d", NULL, FERRULE_FLOAT32);
    frl_value other = rig_input(&at.rig, frl_shape_of(&at.rig.graph, at.result));
    frl_keep(&at.rig.graph, frl_add(&at.rig.graph, at.result, other));
    rig_plan(&at.rig, true, FRL_NONE);
    assert_int_equal(at.rig.plan.step_count, 1);
    EXPECT_OK(rig_resize(&at.rig));
    frl_plan_set_shape(&at.rig.plan, other, &FERRULE_SHAPE(3, 1, CHANNELS));
    EXPECT_ERROR("residual", frl_plan_measure(&at.rig.plan), FERRULE_E_SHAPE,
                 "[3, 5, 3] is added to [3, 1, 3]");
    rig_free(&at.rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_give_what_a_plain_plan_gives),
        cmocka_unit_test(a_kept_value_is_not_fused_away),
        cmocka_unit_test(a_fused_residual_still_has_its_shape_checked),
    };
    return run_rows(has_the_expected_steps, cases, COUNT(cases), sizeof *cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
