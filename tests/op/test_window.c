#include "support/dice.h"
#include "support/support.h"

#include "op/window.h"

// TensorFlow's rule, which Keras follows.
TEST(same_padding_puts_the_odd_cell_at_the_end) {
    static const struct {
        int64_t input, size, stride, dilation, output, before;
    } cases[] = {
        {5, 3, 1, 1, 5, 1},   {5, 2, 1, 1, 5, 0},     {5, 4, 1, 1, 5, 1},
        {32, 3, 2, 1, 16, 0}, {7, 3, 2, 1, 4, 1},     {8, 1, 3, 1, 3, 0},
        {6, 3, 1, 2, 6, 2},   {224, 7, 2, 1, 112, 2}, {1, 5, 1, 1, 1, 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        frl_window window = {1, true, {cases[i].size}, {cases[i].stride}, {cases[i].dilation}};
        frl_geometry geometry = frl_window_geometry(&window, &FERRULE_SHAPE(1, cases[i].input, 1));
        EXPECT(geometry.output[2] == cases[i].output && geometry.before[2] == cases[i].before,
               "row %zu gives %lld outputs after %lld cells of padding", i,
               (long long)geometry.output[2], (long long)geometry.before[2]);
    }
}

static int64_t count_placements(const frl_window *window, int axis, int64_t input) {
    int64_t count = 0, last_tap = (window->size[axis] - 1) * window->dilation[axis];
    for (int64_t start = -window->before[axis]; start + last_tap < input + window->after[axis];
         start += window->stride[axis])
        count++;
    return count;
}

static void check_a_random_tap(test_dice *dice, const frl_window *window,
                               const ferrule_shape *input, const ferrule_shape *output) {
    int64_t cell = 0, tap = 0, source = 0;
    bool inside = true;
    for (int axis = 0; axis < window->axes; axis++) {
        int64_t place = roll(dice, 0, output->sizes[axis + 1] - 1);
        int64_t offset = roll(dice, 0, window->size[axis] - 1);
        int64_t at =
            place * window->stride[axis] + offset * window->dilation[axis] - window->before[axis];
        inside &= 0 <= at && at < input->sizes[axis + 1];
        cell = cell * output->sizes[axis + 1] + place;
        tap = tap * window->size[axis] + offset;
        source = source * input->sizes[axis + 1] + at;
    }
    frl_geometry geometry = frl_window_geometry(window, input);
    assert_int_equal(geometry.input_cells, frl_shape_count(input));
    assert_int_equal(geometry.output_cells, frl_shape_count(output));
    assert_int_equal(frl_geometry_source(&geometry, cell, tap), inside ? source : -1);
}

TEST(outputs_are_the_places_where_the_window_fits) {
    test_dice dice = {1};
    for (int trial = 0; trial < 2000; trial++) {
        frl_window window = {.axes = (int)roll(&dice, 1, FRL_MAX_AXES)};
        ferrule_shape input = {window.axes + 2, {1, 1, 1, 1, 1}}, expected = input, output;
        for (int axis = 0; axis < window.axes; axis++) {
            window.size[axis] = roll(&dice, 1, 4);
            window.stride[axis] = roll(&dice, 1, 3);
            window.dilation[axis] = roll(&dice, 1, 3);
            window.before[axis] = roll(&dice, 0, 2);
            window.after[axis] = roll(&dice, 0, 2);
            input.sizes[axis + 1] = roll(&dice, 1, 12);
            expected.sizes[axis + 1] = count_placements(&window, axis, input.sizes[axis + 1]);
        }
        ferrule_status status = frl_window_output(&output, &window, &input);
        if (frl_shape_count(&expected) == 0) {
            EXPECT_ERROR("no place", status, FERRULE_E_SHAPE, "does not fit");
            continue;
        }
        EXPECT_OK(status);
        assert_string_equal(frl_shape_text(&output).chars, frl_shape_text(&expected).chars);
        for (int i = 0; i < 5; i++) check_a_random_tap(&dice, &window, &input, &output);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(same_padding_puts_the_odd_cell_at_the_end),
        cmocka_unit_test(outputs_are_the_places_where_the_window_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
