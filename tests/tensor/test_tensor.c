#include "support/support.h"

#include "tensor/tensor.h"

#include <math.h>
#include <string.h>

#define ANY FERRULE_FREE

TEST(shapes_are_checked) {
    static const struct {
        ferrule_shape shape;
        bool may_be_free;
        const char *says; // NULL if it is accepted.
    } cases[] = {
        {{0}},
        {{2, {1 << 20, 1 << 20}}},
        {{2, {ANY, 3}}, true},
        {{2, {ANY, 3}}, false, "[?, 3] must be at least 1"},
        {{2, {3, 0}}, true, "[3, 0] must be at least 1"},
        {{1, {-2}}, true, "at least 1"},
        {{2, {1 << 20, (1 << 20) + 1}}, false, "too large"},
        {{3, {1 << 20, ANY, INT64_MAX}}, true, "too large"},
        {{FERRULE_MAX_RANK + 1}, false, "9 axes, but the most is 8"},
        {{-1}, false, "-1 axes"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_status status = frl_shape_check(&cases[i].shape, cases[i].may_be_free);
        if (cases[i].says) EXPECT_ERROR(cases[i].says, status, FERRULE_E_SHAPE, cases[i].says);
        if (!cases[i].says) EXPECT_OK(status);
    }
}

TEST(a_product_is_free_if_one_of_its_axes_is) {
    ferrule_shape shape = FERRULE_SHAPE(ANY, 3, 4), scalar = {0};
    assert_int_equal(frl_shape_count(&shape), ANY);
    assert_int_equal(frl_shape_product(&shape, 1, 3), 12);
    assert_int_equal(frl_shape_channels(&shape), 4);
    assert_int_equal(frl_shape_rows(&FERRULE_SHAPE(2, 3, ANY)), 6);
    assert_int_equal(frl_shape_count(&scalar), 1);
    assert_int_equal(frl_shape_rows(&scalar), 1);
    assert_int_equal(frl_shape_channels(&scalar), 1);
}

TEST(a_free_axis_agrees_with_any_size_but_equals_none) {
    ferrule_shape open = FERRULE_SHAPE(ANY, 3), known = FERRULE_SHAPE(2, 3);
    assert_true(frl_shapes_agree(&open, &known));
    assert_false(frl_shape_equal(&open, &known));
    assert_false(frl_shapes_agree(&open, &FERRULE_SHAPE(2, 4)));
    assert_false(frl_shapes_agree(&open, &FERRULE_SHAPE(2, 3, 1)));
    assert_true(frl_shape_equal(&known, &(ferrule_shape){2, {2, 3, 99}}));
}

TEST(the_batch_axis_goes_on_and_comes_off) {
    ferrule_shape batched = frl_shape_batched(ANY, &FERRULE_SHAPE(5, 6));
    ferrule_shape example = frl_shape_example(&batched);
    assert_string_equal(frl_shape_text(&batched).chars, "[?, 5, 6]");
    assert_string_equal(frl_shape_text(&example).chars, "[5, 6]");
}

TEST(repeated_axes_have_no_stride) {
    int64_t strides[4];
    frl_shape_broadcast_strides(strides, &FERRULE_SHAPE(3, 1, 5), 4);
    assert_memory_equal(strides, ((int64_t[]){0, 5, 0, 1}), sizeof strides);
}

TEST(the_longest_shape_fits_its_text) {
    ferrule_shape shape = {.rank = FERRULE_MAX_RANK};
    for (int axis = 0; axis < shape.rank; axis++) shape.sizes[axis] = INT64_MIN;
    assert_int_equal(strlen(frl_shape_text(&shape).chars),
                     FERRULE_MAX_RANK * strlen("-9223372036854775808, "));
}

TEST(every_type_converts_to_every_other) {
    static const double values[] = {0, 1, 200, 255};
    for (ferrule_dtype from = 0; frl_dtype_is_valid(from); from++) {
        for (ferrule_dtype to = 0; frl_dtype_is_valid(to); to++) {
            void *source = test_malloc(COUNT(values) * frl_dtype_size(from));
            void *target = test_malloc(COUNT(values) * frl_dtype_size(to));
            frl_convert(from, source, FERRULE_FLOAT64, values, COUNT(values));
            frl_convert(to, target, from, source, COUNT(values));
            for (int i = 0; i < (int)COUNT(values); i++)
                EXPECT(frl_element_get(to, target, i) == values[i], "type %d to %d", from, to);
            test_free(source);
            test_free(target);
        }
    }
    assert_true(frl_dtype_is_valid(FERRULE_UINT8));
    assert_false(frl_dtype_is_valid((ferrule_dtype)-1));
}

TEST(the_first_value_that_is_not_finite_is_found) {
    const float floats[] = {1, -INFINITY, NAN};
    const double doubles[] = {1e300, 0, NAN};
    const int32_t integers[] = {-1};
    assert_int_equal(frl_find_non_finite(FERRULE_FLOAT32, floats, 3), 1);
    assert_int_equal(frl_find_non_finite(FERRULE_FLOAT64, doubles, 3), 2);
    assert_int_equal(frl_find_non_finite(FERRULE_FLOAT64, doubles, 2), -1);
    assert_int_equal(frl_find_non_finite(FERRULE_INT32, integers, 1), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_are_checked),
        cmocka_unit_test(a_product_is_free_if_one_of_its_axes_is),
        cmocka_unit_test(a_free_axis_agrees_with_any_size_but_equals_none),
        cmocka_unit_test(the_batch_axis_goes_on_and_comes_off),
        cmocka_unit_test(repeated_axes_have_no_stride),
        cmocka_unit_test(the_longest_shape_fits_its_text),
        cmocka_unit_test(every_type_converts_to_every_other),
        cmocka_unit_test(the_first_value_that_is_not_finite_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
