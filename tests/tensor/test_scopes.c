// Scopes, and moving tensors between them. The first three cases are Deeplearning4j's.
#include "tensor/tensors.h"

TEST(a_detached_view_is_a_compact_copy) {
    ferrule_memory *memory =
        open_memory(NULL, "size=10000000, allocation=overallocate, slack=3, "
                          "spill=reallocate, learning=first_cycle, reset=close");
    ferrule_tensor matrix, row, column, copy;
    EXPECT_OK(ferrule_tensor_new(&matrix, memory, FERRULE_FLOAT64, FERRULE_SHAPE(10, 10)));
    for (int i = 0; i < 10; i++) {
        EXPECT_OK(ferrule_tensor_select(&row, matrix, 0, i));
        EXPECT_OK(ferrule_tensor_copy(row, counting(memory, FERRULE_FLOAT32, FERRULE_SHAPE(10))));
    }
    EXPECT_OK(ferrule_tensor_select(&column, matrix, 1, 1));
    EXPECT_OK(ferrule_tensor_detach(&copy, column));
    EXPECT_TENSOR(column, "ws [10] 2 2 2 2 2 2 2 2 2 2");
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_TENSOR(copy, "detached [10] 2 2 2 2 2 2 2 2 2 2");
    assert_true(column.is_view && !copy.is_view && copy.strides[0] == 1);
    ferrule_memory_free(memory);
}

TEST(detaching_leaves_the_source_and_the_offset) {
    static const struct {
        const char *options;
        ferrule_dtype dtype;
        double offset;
    } cases[] = {
        {"size=1024, alignment=8", FERRULE_FLOAT32, 24},
        {"size=1024, alignment=8", FERRULE_FLOAT64, 40},
        {"size=1024, alignment=8", FERRULE_FLOAT16, 16},
        {"size=1024", FERRULE_FLOAT32, 32},
        {"size=1024, alignment=64", FERRULE_UINT8, 64},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_memory *memory = open_memory(NULL, cases[i].options);
        ferrule_tensor tensor = counting(memory, cases[i].dtype, FERRULE_SHAPE(5)), copy, same;
        EXPECT_FIGURE(memory, "offset", cases[i].offset);
        EXPECT_OK(ferrule_tensor_detach(&copy, tensor));
        EXPECT_OK(ferrule_tensor_detach(&same, copy));
        EXPECT_FIGURE(memory, "offset", cases[i].offset);
        EXPECT_TENSOR(tensor, "ws [5] 1 2 3 4 5");
        assert_ptr_not_equal(address_of(copy), address_of(tensor));
        assert_ptr_equal(address_of(same), address_of(copy));
        EXPECT_OK(ferrule_workspace_close(memory, "ws"));
        EXPECT_TENSOR(copy, "detached [5] 1 2 3 4 5");
        ferrule_memory_free(memory);
    }
}

TEST(moving_never_changes_the_type) {
    for (ferrule_dtype dtype = 0; dtype <= FERRULE_BFLOAT16; dtype++) {
        ferrule_memory *memory = open_memory(NULL, "size=10485760, learning=none");
        ferrule_tensor outer = counting(memory, dtype, FERRULE_SHAPE(3, 4)), same, moved, copy;
        EXPECT_OK(ferrule_workspace_define(memory, "inner", "size=1024"));
        EXPECT_OK(ferrule_workspace_open(memory, "inner"));
        ferrule_tensor inner = counting(memory, dtype, FERRULE_SHAPE(3, 4));
        EXPECT_OK(ferrule_tensor_leverage_to(&same, outer, "ws", FERRULE_OR_FAIL));
        EXPECT_OK(ferrule_tensor_leverage_to(&moved, inner, "ws", FERRULE_OR_FAIL));
        EXPECT_OK(ferrule_tensor_detach(&copy, same));
        EXPECT_OK(ferrule_workspace_close(memory, "inner"));
        assert_ptr_equal(address_of(same), address_of(outer));
        EXPECT_TENSOR(moved, "ws [3, 4] 1 2 3 4 5 6 7 8 9 10 11 12");
        EXPECT_TENSOR(copy, "detached [3, 4] 1 2 3 4 5 6 7 8 9 10 11 12");
        assert_true(same.dtype == dtype && moved.dtype == dtype && copy.dtype == dtype);
        ferrule_memory_free(memory);
    }
}

static void expect_refused_everywhere(ferrule_tensor tensor, ferrule_memory *memory,
                                      const char *says) {
    ferrule_tensor out, live;
    double value = 0;
    void *address = NULL;
    EXPECT_OK(ferrule_tensor_wrap(&live, FERRULE_FLOAT64, FERRULE_SHAPE(1), NULL, &value));
    EXPECT_MISUSE(ferrule_tensor_check(tensor, NULL), says);
    EXPECT_MISUSE(ferrule_tensor_slice(&out, tensor, 0, 0, 1, 1), says);
    EXPECT_MISUSE(ferrule_tensor_select(&out, tensor, 0, 0), says);
    EXPECT_MISUSE(ferrule_tensor_transpose(&out, tensor, 0, 0), says);
    EXPECT_MISUSE(ferrule_tensor_reshape(&out, tensor, FERRULE_SHAPE(1)), says);
    EXPECT_MISUSE(ferrule_tensor_get(&value, tensor, FERRULE_INDEX(0)), says);
    EXPECT_MISUSE(ferrule_tensor_set(tensor, FERRULE_INDEX(0), 1), says);
    EXPECT_MISUSE(ferrule_tensor_read(&value, tensor, FERRULE_FLOAT64, 1), says);
    EXPECT_MISUSE(ferrule_tensor_write(tensor, FERRULE_FLOAT64, 1, &value), says);
    EXPECT_MISUSE(ferrule_tensor_copy(tensor, live), says);
    EXPECT_MISUSE(ferrule_tensor_copy(live, tensor), says);
    EXPECT_MISUSE(ferrule_tensor_data(&address, tensor), says);
    EXPECT_MISUSE(ferrule_tensor_detach(&out, tensor), says);
    EXPECT_MISUSE(ferrule_tensor_leverage(&out, tensor), says);
    EXPECT_MISUSE(ferrule_tensor_leverage_to(&out, tensor, "ws", FERRULE_OR_KEEP), says);
    EXPECT_MISUSE(ferrule_tensor_migrate(&out, tensor, memory, FERRULE_OR_KEEP), says);
}

TEST(a_stale_tensor_is_refused_even_once_its_memory_is_reused) {
    ferrule_memory *memory = open_memory(NULL, "size=64");
    ferrule_tensor tensor = counting(memory, FERRULE_FLOAT32, FERRULE_SHAPE(1)), freed, next;
    void *address = address_of(tensor);
    EXPECT_OK(ferrule_tensor_detach(&freed, tensor));
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    expect_refused_everywhere(tensor, memory, "workspace 'ws', which has since been closed;");
    EXPECT_OK(ferrule_workspace_open(memory, "ws"));
    EXPECT_OK(ferrule_tensor_new(&next, memory, FERRULE_FLOAT32, FERRULE_SHAPE(1)));
    assert_ptr_equal(address_of(next), address);
    expect_refused_everywhere(tensor, memory, "'ws', which has since been closed and reopened");

    ferrule_tensor_free(freed);
    EXPECT_OK(ferrule_tensor_detach(&next, next));
    ferrule_tensor_free(freed);
    expect_refused_everywhere(freed, memory, "was freed");
    EXPECT_TENSOR(next, "detached [1] 0");
    ferrule_tensor_free((ferrule_tensor){0});
    expect_refused_everywhere((ferrule_tensor){0}, memory, "never made");
    ferrule_memory_free(memory);
}

TEST(misused_scopes_are_named) {
    ferrule_memory *memory = open_memory(NULL, "");
    ferrule_tensor tensor = counting(memory, FERRULE_FLOAT32, FERRULE_SHAPE(1)), out;
    EXPECT_OK(ferrule_workspace_define(memory, "inner", NULL));
    EXPECT_MISUSE(ferrule_workspace_define(memory, "inner", NULL), "'inner' is defined already");
    EXPECT_MISUSE(ferrule_workspace_define(memory, "", NULL), "1 to 127 bytes");
    EXPECT_MISUSE(ferrule_workspace_open(memory, "iner"), "did you mean 'inner'");
    EXPECT_MISUSE(ferrule_workspace_borrow(memory, "inner"), "'inner': it is not open");
    EXPECT_MISUSE(ferrule_workspace_close(memory, "inner"), "'inner': it is not open");
    EXPECT_MISUSE(ferrule_tensor_leverage_to(&out, tensor, "inner", FERRULE_OR_FAIL),
                  "'inner': it is not open");
    EXPECT_MISUSE(ferrule_tensor_leverage_to(&out, tensor, "other", FERRULE_OR_FAIL),
                  "'other': it has not been defined");
    EXPECT_MISUSE(ferrule_tensor_migrate(&out, tensor, memory, (ferrule_fallback)3), "fallback");
    EXPECT_MISUSE(ferrule_tensor_check(tensor, "inner"), "in workspace 'ws', not 'inner'");
    EXPECT_OK(ferrule_tensor_check(tensor, "ws"));
    EXPECT_OK(ferrule_tensor_detach(&out, tensor));
    EXPECT_OK(ferrule_tensor_check(out, "inner"));

    EXPECT_OK(ferrule_workspace_open(memory, "inner"));
    EXPECT_MISUSE(ferrule_workspace_open(memory, "ws"), "'ws': it is open in an outer scope");
    EXPECT_MISUSE(ferrule_workspace_close(memory, "ws"), "'ws' yet: workspace 'inner' is still");
    EXPECT_OK(ferrule_workspace_borrow(memory, "ws"));
    EXPECT_MISUSE(ferrule_workspace_borrow(memory, "ws"), "'ws': it is borrowed already");
    EXPECT_OK(ferrule_workspace_open(memory, NULL));
    EXPECT_MISUSE(ferrule_tensor_migrate(&out, tensor, memory, FERRULE_OR_FAIL), "is current");
    EXPECT_MISUSE(ferrule_workspace_close(memory, "ws"), "a scope-out is still open");
    EXPECT_OK(ferrule_workspace_close(memory, NULL));
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_OK(ferrule_workspace_close(memory, "inner"));
    EXPECT_MISUSE(ferrule_memory_check_closed(memory), "workspace 'ws' is still open");
    EXPECT_OK(ferrule_workspace_close(memory, "ws"));
    EXPECT_OK(ferrule_memory_check_closed(memory));
    EXPECT_MISUSE(ferrule_workspace_close(memory, NULL), "no scope is open");
    ferrule_memory_free(memory);
}

TEST(copies_can_be_forbidden) {
    ferrule_memory *memory = NULL;
    EXPECT_OK(ferrule_memory_new(&memory, NULL, "copies=forbid"));
    EXPECT_OK(ferrule_workspace_define(memory, "ws", NULL));
    EXPECT_OK(ferrule_workspace_open(memory, "ws"));
    ferrule_tensor tensor = counting(memory, FERRULE_FLOAT32, FERRULE_SHAPE(1)), out;
    EXPECT_OK(ferrule_tensor_leverage_to(&out, tensor, "ws", FERRULE_OR_FAIL));
    EXPECT_OK(ferrule_tensor_detach(&out, tensor));
    EXPECT_MISUSE(ferrule_tensor_leverage(&out, tensor), "out of workspace 'ws'");
    EXPECT_MISUSE(ferrule_tensor_leverage_to(&out, tensor, "other", FERRULE_OR_DETACH),
                  "forbidden");
    ferrule_memory_free(memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_detached_view_is_a_compact_copy),
        cmocka_unit_test(detaching_leaves_the_source_and_the_offset),
        cmocka_unit_test(moving_never_changes_the_type),
        cmocka_unit_test(a_stale_tensor_is_refused_even_once_its_memory_is_reused),
        cmocka_unit_test(misused_scopes_are_named),
        cmocka_unit_test(copies_can_be_forbidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
