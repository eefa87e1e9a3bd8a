#include "support/rig.h"

#include "backend/reference/reference.h"
#include "plan/reverse.h"

#include <stdlib.h>

#define ROWS(width) FERRULE_SHAPE(FERRULE_FREE, width)

typedef struct {
    int64_t allocations;
    size_t most_bytes;
} ledger;

static void *allocate(void *user, size_t size_bytes) {
    ledger *account = user;
    account->allocations++;
    return size_bytes > account->most_bytes ? NULL : malloc(size_bytes);
}

static void release(void *user, void *block) {
    (void)user;
    free(block);
}

static frl_value plan_small_network(test_rig *rig) {
    frl_value x = rig_input(rig, FERRULE_SHAPE(FERRULE_FREE, FERRULE_FREE, 4));
    x = frl_matmul(&rig->graph, FRL_PRODUCT, x, rig_weights(rig, FERRULE_SHAPE(4, 8)));
    frl_value total = rig_differentiate(rig, frl_activate(&rig->graph, FRL_GELU, x));
    rig_plan(rig, true, total);
    return total;
}

static double run_at(test_rig *rig, frl_value total, int64_t batch, int64_t length) {
    rig->batch = batch;
    rig->length = length;
    rig_load(rig);
    rig_run(rig);
    return frl_get(rig_tensor(rig, total), 0);
}

TEST(sizes_up_to_the_largest_so_far_allocate_nothing) {
    ledger account = {.most_bytes = SIZE_MAX};
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new_with_allocator(&context, allocate, release, &account, NULL));
    test_rig rig;
    rig_init(&rig, context, FERRULE_FLOAT32, 0);
    frl_value total = plan_small_network(&rig);
    double small = run_at(&rig, total, 2, 3), large = run_at(&rig, total, 20, 9);
    int64_t before = account.allocations;
    for (int64_t batch = 1; batch <= 20; batch++) run_at(&rig, total, batch, 1 + batch % 9);
    assert_true(run_at(&rig, total, 2, 3) == small && run_at(&rig, total, 20, 9) == large);
    assert_int_equal(account.allocations, before);
    run_at(&rig, total, 40, 9);
    assert_int_equal(account.allocations, before + 1);
    rig_free(&rig);
    ferrule_context_free(context);
}

TEST(a_plan_outlives_a_batch_that_was_refused) {
    ledger account = {.most_bytes = 1 << 23};
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new_with_allocator(&context, allocate, release, &account, NULL));
    test_rig rig;
    rig_init(&rig, context, FERRULE_FLOAT32, 0);
    frl_value total = plan_small_network(&rig);
    double expected = run_at(&rig, total, 2, 3);
    rig.batch = 1000000;
    EXPECT_OK(rig_resize(&rig));
    assert_int_equal(frl_plan_bind(&rig.plan, (void *[FRL_MAX_REGIONS]){NULL}), FERRULE_E_MEMORY);
    assert_true(run_at(&rig, total, 2, 3) == expected);
    rig.batch = INT64_C(1) << 50;
    EXPECT_ERROR("huge", rig_resize(&rig), FERRULE_E_SHAPE, "too large");
    rig.batch = 0;
    EXPECT_ERROR("empty", rig_resize(&rig), FERRULE_E_SHAPE, "at least 1");
    assert_true(run_at(&rig, total, 2, 3) == expected);
    rig_free(&rig);
    ferrule_context_free(context);
}

TEST(a_chain_of_element_wise_ops_works_in_place) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
    frl_value x = rig_input(&rig, ROWS(4)), first = frl_affine(&rig.graph, x, 2, 0), last = first;
    for (int i = 0; i < 5; i++) last = frl_add(&rig.graph, x, frl_affine(&rig.graph, last, 1, 1));
    frl_keep(&rig.graph, last);
    rig_plan(&rig, true, FRL_NONE);
    rig_load(&rig);
    assert_ptr_equal(rig_tensor(&rig, last)->data, rig_tensor(&rig, first)->data);
    assert_ptr_not_equal(rig_tensor(&rig, x)->data, rig_tensor(&rig, first)->data);
    rig_free(&rig);
}

TEST(a_result_does_not_take_the_memory_of_a_smaller_operand) {
    static const frl_tensor operands[] = {{FERRULE_UINT8, {2, {FERRULE_FREE, 4}}},
                                          {FERRULE_FLOAT32, {2, {FERRULE_FREE, 1}}}};
    for (size_t i = 0; i < COUNT(operands); i++) {
        test_rig rig;
        rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
        frl_value ones =
            frl_fill(&rig.graph, rig_fed(&rig, operands[i].dtype, operands[i].shape, 0, 1), 1);
        frl_value sum = frl_add(&rig.graph, rig_input(&rig, ROWS(4)), ones);
        frl_keep(&rig.graph, sum);
        rig_plan(&rig, true, FRL_NONE);
        assert_int_equal(rig.plan.homes[sum], sum);
        rig_free(&rig);
    }
}

TEST(an_operand_that_is_also_the_residual_is_not_overwritten) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
    frl_value x = frl_affine(&rig.graph, rig_input(&rig, ROWS(4)), 2, 0);
    frl_value ones = rig_stored(&rig, FERRULE_SHAPE(4), 1, 1);
    frl_value y = frl_apply(&rig.graph, &frl_op_normalize, FRL_OPERANDS(x, ones, ones, ones, ones),
                            &(frl_normalize_attributes){1});
    frl_value sum = frl_add(&rig.graph, y, x);
    frl_keep(&rig.graph, sum);
    rig_plan(&rig, true, FRL_NONE);
    assert_int_equal(rig.plan.step_count, 2);
    assert_int_equal(rig.plan.homes[sum], sum);
    rig_free(&rig);
}

TEST(stored_values_change_only_after_the_commit_step) {
    for (int guarded = 0; guarded < 2; guarded++) {
        test_rig rig;
        rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
        frl_value x = rig_fed(&rig, rig.dtype, ROWS(1), 8, 8);
        frl_value moving = rig_stored(&rig, FERRULE_SHAPE(1), 2, 2);
        frl_value mean = frl_reduce(&rig.graph, FRL_MEAN, x, 0, 1);
        frl_apply(&rig.graph, &frl_op_track, FRL_OPERANDS(moving, mean, x),
                  &(frl_track_attributes){0.5});
        frl_value old = frl_affine(&rig.graph, moving, 1, 0);
        frl_value guard = frl_affine(&rig.graph, mean, 1, 1);
        frl_keep(&rig.graph, old);
        frl_keep(&rig.graph, guard);
        rig_plan(&rig, true, guarded ? guard : FRL_NONE);
        rig_load(&rig);
        frl_plan_run(&rig.plan, 0, rig.plan.commit_step);
        EXPECT_NEAR("before", frl_get(rig_tensor(&rig, moving), 0), 2, 0);
        if (guarded) EXPECT_NEAR("guard", frl_get(rig_tensor(&rig, guard), 0), 9, 0);
        frl_plan_run(&rig.plan, rig.plan.commit_step, rig.plan.step_count);
        EXPECT_NEAR("after", frl_get(rig_tensor(&rig, moving), 0), 5, 0);
        EXPECT_NEAR("what a reader saw", frl_get(rig_tensor(&rig, old), 0), 2, 0);
        rig_free(&rig);
    }
}

TEST(the_first_node_to_overflow_is_found) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
    frl_value x = rig_fed(&rig, rig.dtype, ROWS(4), 1, 2);
    for (rig.graph.layer = 0; rig.graph.layer < 4; rig.graph.layer++)
        x = frl_affine(&rig.graph, x, 1e15, 0);
    frl_keep(&rig.graph, x);
    rig_plan(&rig, true, FRL_NONE);
    rig_load(&rig);
    const frl_node *fault = frl_plan_find_fault(&rig.plan);
    assert_true(fault && fault->layer == 2);
    rig.leaves[0].lowest = rig.leaves[0].highest = 0;
    rig_load(&rig);
    assert_null(frl_plan_find_fault(&rig.plan));
    rig_free(&rig);
}

TEST(what_the_cpu_back_end_declines_goes_to_the_reference) {
    for (int wide = 0; wide < 2; wide++) {
        test_rig rig;
        rig_init(&rig, NULL, wide ? FERRULE_FLOAT64 : FERRULE_FLOAT32, 0);
        plan_small_network(&rig);
        int64_t declined = 0;
        for (int64_t i = 0; i < rig.plan.step_count; i++) {
            declined += rig.plan.steps[i].backend == &frl_reference_backend;
            if (rig.plan.steps[i].node->op == &frl_op_matmul)
                assert_ptr_equal(rig.plan.steps[i].backend, rig.plan.preferred);
        }
        assert_int_equal(declined > 0, rig.dtype == FERRULE_FLOAT64);
        rig_free(&rig);
    }
}

TEST(an_op_that_lacks_a_kernel_or_a_derivative_is_named) {
    static const frl_op stranger = {.name = "stranger", .outputs = 1};
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT32, 0);
    frl_value x = rig_input(&rig, ROWS(4)), gradient = FRL_NONE;
    frl_value y = frl_apply(&rig.graph, &stranger, FRL_OPERANDS(x), NULL);
    EXPECT_ERROR("kernel", frl_plan_init(&rig.plan, &rig.graph, FRL_NONE), FERRULE_E_USAGE,
                 "no back end runs the op 'stranger'");
    EXPECT_ERROR("derivative", frl_differentiate(&gradient, &rig.graph, y, &x, 1), FERRULE_E_USAGE,
                 "the op 'stranger' has no derivative");
    rig_free(&rig);
}

TEST(gradients_add_up_over_uses_and_are_zero_without_any) {
    test_rig rig;
    rig_init(&rig, NULL, FERRULE_FLOAT64, 0);
    frl_graph *graph = &rig.graph;
    frl_value sources[] = {rig_input(&rig, ROWS(4)), rig_input(&rig, ROWS(4))}, gradients[2];
    frl_value x = sources[0], square = frl_binary(graph, FRL_MULTIPLY, x, x);
    frl_add(graph, square, sources[1]);
    frl_value y = frl_add(graph, frl_binary(graph, FRL_MULTIPLY, square, x), square);
    EXPECT_OK(frl_differentiate(gradients, graph, y, sources, 2));
    frl_keep(graph, gradients[0]);
    frl_keep(graph, gradients[1]);
    rig_plan(&rig, true, FRL_NONE);
    rig_load(&rig);
    rig_run(&rig);
    for (int64_t i = 0; i < rig.batch * 4; i++) {
        double at = frl_get(rig_tensor(&rig, x), i);
        EXPECT_NEAR("x^3 + x^2", frl_get(rig_tensor(&rig, gradients[0]), i), (3 * at + 2) * at,
                    1e-14);
        EXPECT_NEAR("unused", frl_get(rig_tensor(&rig, gradients[1]), i), 0, 0);
    }
    rig_free(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_up_to_the_largest_so_far_allocate_nothing),
        cmocka_unit_test(a_plan_outlives_a_batch_that_was_refused),
        cmocka_unit_test(a_chain_of_element_wise_ops_works_in_place),
        cmocka_unit_test(a_result_does_not_take_the_memory_of_a_smaller_operand),
        cmocka_unit_test(an_operand_that_is_also_the_residual_is_not_overwritten),
        cmocka_unit_test(stored_values_change_only_after_the_commit_step),
        cmocka_unit_test(the_first_node_to_overflow_is_found),
        cmocka_unit_test(what_the_cpu_back_end_declines_goes_to_the_reference),
        cmocka_unit_test(an_op_that_lacks_a_kernel_or_a_derivative_is_named),
        cmocka_unit_test(gradients_add_up_over_uses_and_are_zero_without_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
