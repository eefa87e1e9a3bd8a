// How a workspace is sized, what it does when it is full, and what it takes from the allocator.
#include "tensor/tensors.h"

#include "base/sanitizer.h"

#include <math.h>

static ferrule_status new_bytes(ferrule_tensor *out, ferrule_memory *memory, int64_t count) {
    return ferrule_tensor_new(out, memory, FERRULE_UINT8, FERRULE_SHAPE(count));
}

TEST(policies_size_the_arena) {
    static const int64_t needs[] = {0, 160, 480, 320, 800};
    static const struct {
        const char *options;
        double sizes[COUNT(needs)];
    } cases[] = {
        {"", {0, 208, 208, 208, 208}},
        {"slack=3", {0, 640, 640, 640, 640}},
        {"allocation=strict", {0, 160, 160, 160, 160}},
        {"size=170, learning=none", {176, 176, 176, 176, 176}},
        {"min_size=400", {400, 400, 400, 400, 400}},
        {"spill=reallocate", {0, 208, 624, 624, 1040}},
        {"spill=reallocate, learning=none, max_size=500", {0, 208, 496, 496, 496}},
        {"learning=over_time, learning_cycles=3, allocation=strict", {0, 0, 0, 480, 480}},
        {"learning=over_time, learning_cycles=4, spill=fail", {0, 0, 0, 0, 1040}},
        {"size=800, reset=ring, spill=reallocate", {800, 800, 800, 800, 800}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_memory *memory = open_memory(NULL, cases[i].options);
        for (size_t cycle = 0; cycle < COUNT(needs); cycle++) {
            ferrule_tensor tensor;
            for (int64_t taken = 0; taken < needs[cycle]; taken += 80)
                EXPECT_OK(new_bytes(&tensor, memory, 80));
            EXPECT_OK(ferrule_workspace_close(memory, "ws"));
            EXPECT_NEAR(cases[i].options, ferrule_workspace_figure(memory, "ws", "size"),
                        cases[i].sizes[cycle], 0);
            EXPECT_OK(ferrule_workspace_open(memory, "ws"));
        }
        EXPECT_FIGURE(memory, "cycles", 5);
        EXPECT_FIGURE(memory, "peak", 800);
        ferrule_memory_free(memory);
    }
}

TEST(bad_policies_are_refused) {
    static const char *const cases[][2] = {
        {"spil=fail", "did you mean 'spill'"},  {"alignment=12", "'alignment' must be"},
        {"size=-1", "workspace 'other'"},       {"reset=ring", "give it a 'size'"},
        {"size=64, max_size=32", "'max_size'"},
    };
    ferrule_memory *memory = open_memory(NULL, "");
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_ERROR(cases[i][0], ferrule_workspace_define(memory, "other", "%s", cases[i][0]),
                     FERRULE_E_OPTION, cases[i][1]);
    assert_true(isnan(ferrule_workspace_figure(memory, "other", "size")));
    assert_true(isnan(ferrule_workspace_figure(memory, "ws", "other")));
    ferrule_memory_free(memory);
}

TEST(a_full_workspace_spills_or_fails) {
    ferrule_memory *memory = open_memory(NULL, "size=32");
    ferrule_tensor tensor = counting(memory, FERRULE_FLOAT64, FERRULE_SHAPE(5));
    EXPECT_TENSOR(tensor, "ws [5] 1 2 3 4 5");
    EXPECT_FIGURE(memory, "offset", 0);
    EXPECT_FIGURE(memory, "spilled", 48);
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_FIGURE(memory, "spilled", 0);
    EXPECT_OK(ferrule_workspace_define(memory, "fixed", "size=32, spill=fail"));
    EXPECT_OK(ferrule_workspace_open(memory, "fixed"));
    EXPECT_OK(new_bytes(&tensor, memory, 10));
    EXPECT_ERROR("full", new_bytes(&tensor, memory, 17), FERRULE_E_MEMORY,
                 "'fixed' has no room for a tensor of 17 bytes, with 16 of 32 in use");
    EXPECT_OK(new_bytes(&tensor, memory, 16));
    ferrule_memory_free(memory);
}

TEST(a_ring_keeps_tensors_until_it_comes_round) {
    ferrule_memory *memory = open_memory(NULL, "size=80, reset=ring");
    ferrule_tensor batches[3], tensor;
    for (size_t i = 0; i < COUNT(batches); i++) {
        if (i) EXPECT_OK(ferrule_workspace_open(memory, "ws"));
        if (i) EXPECT_TENSOR(batches[0], "ws [4] 1 2 3 4");
        batches[i] = counting(memory, FERRULE_FLOAT64, FERRULE_SHAPE(4));
        EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    }
    EXPECT_FIGURE(memory, "offset", 32);
    EXPECT_MISUSE(ferrule_tensor_check(batches[0], NULL), "'ws', a ring that has since come round");
    EXPECT_TENSOR(batches[1], "ws [4] 1 2 3 4");
    EXPECT_OK(ferrule_workspace_open(memory, "ws"));
    EXPECT_MISUSE(ferrule_tensor_migrate(&tensor, batches[1], memory, FERRULE_OR_FAIL),
                  "making room for the copy");
    EXPECT_ERROR("too large", new_bytes(&tensor, memory, 81), FERRULE_E_MEMORY, "has no room");
    ferrule_memory_free(memory);
}

TEST(debug_modes_keep_out_of_the_arena) {
    static const char *const cases[][2] = {{"spill", "ws [2] 1 2"}, {"bypass", "detached [2] 1 2"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_memory *memory = NULL;
        EXPECT_OK(ferrule_memory_new(&memory, NULL, "debug=%s", cases[i][0]));
        EXPECT_OK(ferrule_workspace_define(memory, "ws", "size=64, spill=fail"));
        EXPECT_OK(ferrule_workspace_open(memory, "ws"));
        EXPECT_TENSOR(counting(memory, FERRULE_INT32, FERRULE_SHAPE(2)), cases[i][1]);
        EXPECT_FIGURE(memory, "offset", 0);
        ferrule_memory_free(memory);
    }
}

// It closes what it opened only if all goes well.
static ferrule_status run_cycle(ferrule_memory *memory) {
    ferrule_tensor tensor, view;
    ferrule_status status = ferrule_workspace_open(memory, "outer");
    for (int i = 1; i <= 3 && !status; i++) {
        status = ferrule_workspace_open(memory, "inner");
        if (!status) status = new_bytes(&tensor, memory, 100 * (int64_t)i);
        if (!status) status = ferrule_tensor_slice(&view, tensor, 0, 0, 100, 2);
        if (!status) status = ferrule_tensor_leverage(&view, view);
        if (!status) status = ferrule_workspace_close(memory, "inner");
    }
    return status ? status : ferrule_workspace_close(memory, "outer");
}

static ferrule_status learn(ferrule_memory **out, ferrule_context *context) {
    ferrule_status status = ferrule_memory_new(out, context, "debug=%s", "none");
    if (!status) status = ferrule_workspace_define(*out, "outer", "size=16");
    if (!status) status = ferrule_workspace_define(*out, "inner", "spill=reallocate");
    return status ? status : run_cycle(*out);
}

TEST(a_cycle_after_the_first_allocates_nothing) {
    test_witness witness;
    witness_open(&witness);
    ferrule_memory *memory = NULL;
    EXPECT_OK(learn(&memory, witness.context));
    witness.countdown = 1;
    for (int cycle = 0; cycle < 100; cycle++) EXPECT_OK(run_cycle(memory));
    assert_int_equal(witness.countdown, 1);
    ferrule_memory_free(memory);
    witness_close(&witness);
}

static ferrule_status use_everything(ferrule_context *context, const void *user) {
    (void)user;
    ferrule_memory *memory = NULL;
    ferrule_tensor tensor = {0};
    ferrule_status status = learn(&memory, context);
    for (int i = 0; i < 10 && !status; i++) status = ferrule_workspace_open(memory, NULL);
    for (int i = 0; i < 10 && !status; i++) status = new_bytes(&tensor, memory, 8);
    if (!status) status = ferrule_tensor_copy(tensor, tensor);
    ferrule_memory_free(memory);
    return status;
}

TEST(any_allocation_may_be_refused) {
    expect_survives_refusals(use_everything, NULL);
}

TEST(an_arena_that_cannot_grow_closes_and_tries_again) {
    test_witness witness;
    witness_open(&witness);
    ferrule_memory *memory = open_memory(witness.context, "size=16, allocation=strict");
    ferrule_tensor tensor;
    EXPECT_OK(new_bytes(&tensor, memory, 64));
    witness.countdown = 1;
    EXPECT_ERROR("close", ferrule_workspace_close(memory, "ws"), FERRULE_E_MEMORY, "'ws'");
    EXPECT_FIGURE(memory, "size", 16);
    EXPECT_FIGURE(memory, "depth", 0);
    EXPECT_OK(ferrule_workspace_open(memory, "ws"));
    EXPECT_OK(new_bytes(&tensor, memory, 64));
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_FIGURE(memory, "size", 64);
    ferrule_memory_free(memory);
    witness_close(&witness);
}

#if FRL_ADDRESS_SANITIZER
TEST(only_live_elements_may_be_touched) {
    ferrule_memory *memory = open_memory(NULL, "size=64");
    char *bytes = address_of(counting(memory, FERRULE_UINT8, FERRULE_SHAPE(5)));
    assert_ptr_equal(__asan_region_is_poisoned(bytes, 64), bytes + 5);
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    assert_true(__asan_address_is_poisoned(bytes));
    ferrule_memory_free(memory);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(policies_size_the_arena),
        cmocka_unit_test(bad_policies_are_refused),
        cmocka_unit_test(a_full_workspace_spills_or_fails),
        cmocka_unit_test(a_ring_keeps_tensors_until_it_comes_round),
        cmocka_unit_test(debug_modes_keep_out_of_the_arena),
        cmocka_unit_test(a_cycle_after_the_first_allocates_nothing),
        cmocka_unit_test(any_allocation_may_be_refused),
        cmocka_unit_test(an_arena_that_cannot_grow_closes_and_tries_again),
#if FRL_ADDRESS_SANITIZER
        cmocka_unit_test(only_live_elements_may_be_touched),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
