// Views, wrapped memory, and the elements of public tensors.
#include "tensor/tensors.h"

#include "support/dice.h"

#include <math.h>

TEST(views_share_the_callers_memory) {
    float values[] = {1, 2, 3, 4, 5, 6};
    ferrule_tensor matrix, view;
    EXPECT_OK(ferrule_tensor_wrap(&matrix, FERRULE_FLOAT32, FERRULE_SHAPE(2, 3), NULL, values));
    assert_ptr_equal(address_of(matrix), values);
    assert_false(matrix.is_view);
    EXPECT_OK(ferrule_tensor_reshape(&view, matrix, FERRULE_SHAPE(FERRULE_FREE, 2)));
    EXPECT_TENSOR(view, "detached [3, 2] 1 2 3 4 5 6");
    EXPECT_OK(ferrule_tensor_transpose(&view, matrix, 0, 1));
    EXPECT_TENSOR(view, "detached [3, 2] 1 4 2 5 3 6");
    EXPECT_OK(ferrule_tensor_slice(&view, view, 0, 0, 3, 2));
    EXPECT_TENSOR(view, "detached [2, 2] 1 4 3 6");
    EXPECT_OK(ferrule_tensor_select(&view, view, 1, 1));
    EXPECT_OK(ferrule_tensor_set(view, FERRULE_INDEX(1), 60));
    assert_true(values[5] == 60 && view.is_view);
    EXPECT_OK(ferrule_tensor_select(&view, view, 0, 0));
    EXPECT_TENSOR(view, "detached [] 4");
    ferrule_tensor_free(matrix);
    EXPECT_OK(ferrule_tensor_wrap(&view, FERRULE_FLOAT32, FERRULE_SHAPE(2, 3), (int64_t[]){0, -2},
                                  &values[4]));
    EXPECT_TENSOR(view, "detached [2, 3] 5 3 1 5 3 1");
}

TEST(bad_views_and_positions_are_refused) {
    ferrule_memory *memory = open_memory(NULL, "");
    ferrule_tensor matrix = counting(memory, FERRULE_FLOAT32, FERRULE_SHAPE(2, 3)), view;
    double values[6];
    const ferrule_status shape = FERRULE_E_SHAPE;
    EXPECT_ERROR("axis", ferrule_tensor_select(&view, matrix, 2, 0), shape, "has no axis 2");
    EXPECT_MISUSE(ferrule_tensor_get(values, view, FERRULE_INDEX(0)), "making it failed");
    EXPECT_ERROR("swap", ferrule_tensor_transpose(&view, matrix, 0, -1), shape, "no axis -1");
    EXPECT_ERROR("end", ferrule_tensor_slice(&view, matrix, 1, 0, 4, 1), shape, "no position 3");
    EXPECT_ERROR("start", ferrule_tensor_slice(&view, matrix, 1, -1, 2, 1), shape, "position -1");
    EXPECT_ERROR("empty", ferrule_tensor_slice(&view, matrix, 1, 2, 2, 1), shape, "is empty");
    EXPECT_ERROR("step", ferrule_tensor_slice(&view, matrix, 1, 0, 2, 0), shape, "is empty");
    EXPECT_ERROR("count", ferrule_tensor_reshape(&view, matrix, FERRULE_SHAPE(4, FERRULE_FREE)),
                 shape, "keep its 6 elements");
    EXPECT_ERROR("free", ferrule_tensor_reshape(&view, matrix, FERRULE_SHAPE(-1, -1)), shape,
                 "at most one axis free");
    EXPECT_OK(ferrule_tensor_transpose(&view, matrix, 0, 1));
    EXPECT_ERROR("copy", ferrule_tensor_copy(view, matrix), shape, "[2, 3] to one of shape [3, 2]");
    EXPECT_ERROR("order", ferrule_tensor_reshape(&view, view, FERRULE_SHAPE(6)), shape, "copy it");
    EXPECT_ERROR("rank", ferrule_tensor_set(matrix, FERRULE_INDEX(1), 0), shape, "takes 2");
    EXPECT_ERROR("index", ferrule_tensor_get(values, matrix, FERRULE_INDEX(0, 3)), shape,
                 "no position 3 on axis 1");
    EXPECT_ERROR("read", ferrule_tensor_read(values, matrix, FERRULE_FLOAT64, 5), shape, "not 5");
    EXPECT_ERROR("size", ferrule_tensor_new(&view, memory, FERRULE_UINT8, FERRULE_SHAPE(0)), shape,
                 "at least 1");
    EXPECT_ERROR(
        "stride",
        ferrule_tensor_wrap(&view, FERRULE_UINT8, FERRULE_SHAPE(2), (int64_t[]){INT64_MIN}, values),
        shape, "spans more than");
    EXPECT_MISUSE(ferrule_tensor_read(values, matrix, (ferrule_dtype)99, 6), "not an element type");
    EXPECT_MISUSE(
        ferrule_tensor_wrap(&view, FERRULE_INT32, FERRULE_SHAPE(1), NULL, (char *)values + 1),
        "aligned");
    EXPECT_MISUSE(ferrule_tensor_detach(NULL, matrix), "NULL");
    ferrule_memory_free(memory);
}

TEST(integers_take_only_what_they_can_hold) {
    static const struct {
        double value;
        ferrule_dtype dtype;
        bool fits;
    } cases[] = {
        {255, FERRULE_UINT8, true},     {256, FERRULE_UINT8, false},    {-1, FERRULE_UINT8, false},
        {-0x1p31, FERRULE_INT32, true}, {0x1p31, FERRULE_INT32, false}, {0.5, FERRULE_INT32, false},
        {-0x1p63, FERRULE_INT64, true}, {0x1p63, FERRULE_INT64, false}, {NAN, FERRULE_INT64, false},
    };
    ferrule_memory *memory = open_memory(NULL, "");
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_tensor pair = counting(memory, cases[i].dtype, FERRULE_SHAPE(2));
        double values[] = {7, cases[i].value};
        ferrule_status wanted = cases[i].fits ? FERRULE_OK : FERRULE_E_DATA;
        assert_int_equal(ferrule_tensor_write(pair, FERRULE_FLOAT64, 2, values), wanted);
        assert_int_equal(ferrule_tensor_set(pair, FERRULE_INDEX(1), cases[i].value), wanted);
        EXPECT_OK(ferrule_tensor_read(values, pair, FERRULE_FLOAT64, 2));
        assert_true(values[0] == (cases[i].fits ? 7 : 1));
        assert_true(values[1] == (cases[i].fits ? cases[i].value : 2));
    }
    ferrule_tensor large = counting(memory, FERRULE_INT64, FERRULE_SHAPE(1));
    EXPECT_OK(ferrule_tensor_write(large, FERRULE_INT64, 1, &(int64_t){INT64_MAX}));
    EXPECT_OK(ferrule_tensor_detach(&large, large));
    assert_true(*(int64_t *)address_of(large) == INT64_MAX);
    ferrule_memory_free(memory);
}

TEST(overlapping_copies_read_before_they_write) {
    ferrule_memory *memory = open_memory(NULL, "");
    ferrule_tensor matrix = counting(memory, FERRULE_BFLOAT16, FERRULE_SHAPE(3, 3)), from, to;
    EXPECT_OK(ferrule_tensor_transpose(&from, matrix, 0, 1));
    EXPECT_OK(ferrule_tensor_copy(matrix, from));
    EXPECT_TENSOR(matrix, "ws [3, 3] 1 4 7 2 5 8 3 6 9");
    EXPECT_OK(ferrule_tensor_slice(&from, matrix, 1, 0, 2, 1));
    EXPECT_OK(ferrule_tensor_slice(&to, matrix, 1, 1, 3, 1));
    EXPECT_OK(ferrule_tensor_copy(to, from));
    EXPECT_TENSOR(matrix, "ws [3, 3] 1 1 4 2 2 5 3 3 6");
    ferrule_memory_free(memory);
}

// The model of a view: for each axis of the base, its first position, and which axis of the view
// steps along it and by how much.
typedef struct {
    int64_t first, step;
    int axis;
} source_axis;

static void take_a_view(ferrule_tensor *view, source_axis sources[3], test_dice *dice) {
    int axis = (int)roll(dice, 0, view->shape.rank - 1);
    int other = (int)roll(dice, 0, view->shape.rank - 1);
    int64_t size = view->shape.sizes[axis], first = roll(dice, 0, size / 2);
    int64_t end = roll(dice, first + 1, size), step = roll(dice, 1, 3), kind = roll(dice, 0, 2);
    EXPECT_OK(kind == 0   ? ferrule_tensor_transpose(view, *view, axis, other)
              : kind == 1 ? ferrule_tensor_slice(view, *view, axis, first, end, step)
                          : ferrule_tensor_select(view, *view, axis, first));
    if (kind == 1) assert_int_equal(view->shape.sizes[axis], frl_divide_up(end - first, step));
    for (source_axis *source = sources; source < sources + 3; source++) {
        if (kind == 0 && (source->axis == axis || source->axis == other)) {
            source->axis = axis + other - source->axis;
        } else if (kind != 0 && source->axis == axis) {
            *source = (source_axis){source->first + first * source->step, source->step * step,
                                    kind == 1 ? axis : -1};
        } else if (kind == 2 && source->axis > axis) {
            source->axis--;
        }
    }
}

TEST(random_views_read_and_write_the_right_elements) {
    ferrule_memory *memory = open_memory(NULL, "");
    test_dice dice = {4};
    for (int trial = 0; trial < 2000; trial++) {
        ferrule_shape shape =
            FERRULE_SHAPE(roll(&dice, 1, 6), roll(&dice, 1, 6), roll(&dice, 1, 6));
        ferrule_dtype dtype = (ferrule_dtype)roll(&dice, 0, FERRULE_BFLOAT16);
        ferrule_tensor base = counting(memory, dtype, shape), view = base;
        source_axis sources[3] = {{0, 1, 0}, {0, 1, 1}, {0, 1, 2}};
        for (int64_t left = roll(&dice, 0, 4); left && view.shape.rank; left--)
            take_a_view(&view, sources, &dice);
        int64_t values[MOST_ELEMENTS], zeros[MOST_ELEMENTS] = {0}, after[MOST_ELEMENTS];
        EXPECT_OK(ferrule_tensor_read(values, view, FERRULE_INT64, count_of(view)));
        EXPECT_OK(ferrule_tensor_write(view, FERRULE_INT64, count_of(view), zeros));
        EXPECT_OK(ferrule_tensor_read(after, base, FERRULE_INT64, count_of(base)));
        for (size_t i = 0; i < count_of(view); i++) {
            int64_t index[3] = {0}, rest = (int64_t)i, place = 0;
            for (int axis = view.shape.rank - 1; axis >= 0; rest /= view.shape.sizes[axis--])
                index[axis] = rest % view.shape.sizes[axis];
            for (int axis = 0; axis < 3; axis++) {
                source_axis source = sources[axis];
                place = place * shape.sizes[axis] + source.first +
                        (source.axis < 0 ? 0 : source.step * index[source.axis]);
            }
            EXPECT(values[i] == place + 1 && after[place] == 0, "trial %d, element %zu", trial, i);
            after[place] = place + 1;
        }
        for (size_t i = 0; i < count_of(base); i++) assert_int_equal(after[i], i + 1);
    }
    ferrule_memory_free(memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_share_the_callers_memory),
        cmocka_unit_test(bad_views_and_positions_are_refused),
        cmocka_unit_test(integers_take_only_what_they_can_hold),
        cmocka_unit_test(overlapping_copies_read_before_they_write),
        cmocka_unit_test(random_views_read_and_write_the_right_elements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
