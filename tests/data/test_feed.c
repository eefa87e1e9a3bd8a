// Arrays and callbacks on their way to a network's ports.
#include "support/support.h"

#include "data/feed.h"
#include "data/fit.h"

#include <math.h>

static ferrule_data *new_pair(const char *x_name, frl_tensor x, const char *y_name, frl_tensor y) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, x_name, x.dtype, x.shape, x.data));
    EXPECT_OK(ferrule_data_add_array(data, y_name, y.dtype, y.shape, y.data));
    return data;
}

TEST(bytes_are_pixels_and_rows_come_in_the_order_asked_for) {
    static const char *const names[][2] = {
        {"in", "out"}, {"x", "y"}, {"X", "labels"}, {"arr_0", "arr_1"}};
    uint8_t pixels[] = {0, 51, 102, 153, 204, 255}, classes[] = {2, 0, 1};
    frl_port ports[] = {{"in", FRL_PORT_INPUT, FERRULE_SHAPE(1, 2, 1)},
                        {"out", FRL_PORT_CLASSES, FERRULE_SHAPE(3)}};
    for (size_t i = 0; i < COUNT(names); i++) {
        ferrule_data *data =
            new_pair(names[i][0], (frl_tensor){FERRULE_UINT8, FERRULE_SHAPE(3, 2), pixels},
                     names[i][1], (frl_tensor){FERRULE_UINT8, FERRULE_SHAPE(3, 1), classes});
        frl_feed feed;
        float x[4];
        int32_t y[2];
        const int64_t rows[] = {2, 0};
        EXPECT_OK(frl_feed_init(&feed, data, &(frl_ports){ports, 1, 2}, FRL_FOR_TRAINING));
        EXPECT_OK(frl_feed_fill(&feed, 0, &(frl_tensor){FERRULE_FLOAT32, .data = x}, rows, 2));
        EXPECT_OK(frl_feed_fill(&feed, 1, &(frl_tensor){FERRULE_INT32, .data = y}, rows, 2));
        assert_true(x[0] == 0.8F && x[1] == 1 && x[2] == 0 && x[3] == 0.2F && y[0] == 1 &&
                    y[1] == 2);
        frl_feed_free(&feed);
        ferrule_data_free(data);
    }
}

TEST(a_bad_array_is_refused_before_any_work) {
    const struct {
        const char *x_name;
        ferrule_shape x_shape;
        double last_x, last_y;
        frl_port_kind kind;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"w", FERRULE_SHAPE(2, 2, 3), 0, 0, FRL_PORT_CLASSES, FERRULE_E_DATA,
         "or 'x', but there are only: w, y"},
        {"x", FERRULE_SHAPE(2, 3, 2), 0, 0, FRL_PORT_CLASSES, FERRULE_E_SHAPE,
         "shape [2, 3], but they have shape [3, 2]"},
        {"x", FERRULE_SHAPE(2, 6), NAN, 0, FRL_PORT_CLASSES, FERRULE_E_DATA,
         "array 'x', index 1: it holds NaN"},
        {"x", FERRULE_SHAPE(2, 6), 0, 3, FRL_PORT_CLASSES, FERRULE_E_DATA,
         "index 1: 3 is not a class"},
        {"x", FERRULE_SHAPE(2, 6), 0, 0.5, FRL_PORT_CLASSES, FERRULE_E_DATA, "0.5 is not a class"},
        {"x", FERRULE_SHAPE(2, 6), 0, -1, FRL_PORT_BINARY, FERRULE_E_DATA,
         "-1 is not between 0 and 1"},
        {"x", FERRULE_SHAPE(2, 6), 0, INFINITY, FRL_PORT_VALUES, FERRULE_E_DATA,
         "it holds infinity"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        double x[12] = {[11] = cases[i].last_x}, y[] = {0, cases[i].last_y};
        frl_port ports[] = {
            {"in", FRL_PORT_INPUT, FERRULE_SHAPE(2, 3)},
            {"out", cases[i].kind, FERRULE_SHAPE(cases[i].kind == FRL_PORT_CLASSES ? 3 : 1)}};
        ferrule_data *data =
            new_pair(cases[i].x_name, (frl_tensor){FERRULE_FLOAT64, cases[i].x_shape, x}, "y",
                     (frl_tensor){FERRULE_FLOAT64, FERRULE_SHAPE(2), y});
        frl_feed feed;
        EXPECT_ERROR(cases[i].says,
                     frl_feed_init(&feed, data, &(frl_ports){ports, 1, 2}, FRL_FOR_TRAINING),
                     cases[i].status, cases[i].says);
        frl_feed_free(&feed);
        ferrule_data_free(data);
    }
}

// Example i is {i, 10 i}, but example 3 is NaN and example 4 cannot be read.
static bool read_example(void *calls, int64_t index, void *example) {
    ++*(int *)calls;
    ((double *)example)[0] = index == 3 ? NAN : (double)index;
    ((double *)example)[1] = 10.0 * (double)index;
    return index != 4;
}

static ferrule_data *new_callback(int64_t count, int *calls) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_callback(data, "anything", FERRULE_FLOAT64, FERRULE_SHAPE(count, 2),
                                        read_example, calls));
    return data;
}

TEST(a_callback_is_asked_only_for_what_a_batch_needs) {
    int calls = 0;
    float x[4];
    frl_feed feed;
    ferrule_data *data = new_callback(1000, &calls);
    frl_port port = {"in", FRL_PORT_INPUT, FERRULE_SHAPE(2)};
    frl_tensor batch = {FERRULE_FLOAT32, .data = x};
    EXPECT_OK(frl_feed_init(&feed, data, &(frl_ports){&port, 1, 1}, FRL_FOR_PREDICTION));
    EXPECT_OK(frl_feed_fill(&feed, 0, &batch, ((int64_t[]){999, 1}), 2));
    assert_true(calls == 2 && x[0] == 999 && x[1] == 9990 && x[2] == 1 && x[3] == 10);
    EXPECT_ERROR("NaN", frl_feed_fill(&feed, 0, &batch, &(int64_t){3}, 1), FERRULE_E_DATA,
                 "index 3: it holds NaN");
    EXPECT_ERROR("false", frl_feed_fill(&feed, 0, &batch, &(int64_t){4}, 1), FERRULE_E_DATA,
                 "index 4: the callback failed");
    frl_feed_free(&feed);
    ferrule_data_free(data);
}

TEST(each_channel_is_standardised_by_itself) {
    int calls = 0;
    double x[2];
    ferrule_data *data = new_callback(3, &calls);
    frl_port port = {"in", FRL_PORT_INPUT, FERRULE_SHAPE(2)};
    EXPECT_OK(frl_fit_array(&port.encoder, data, &(frl_ports){&port, 1, 1}, 0));
    frl_port_encode(&port, &(frl_tensor){FERRULE_FLOAT64, .data = x}, 0, FERRULE_INT32,
                    (int32_t[]){2, 0}, 2);
    EXPECT_NEAR("first", x[0], sqrt(1.5), 1e-14);
    EXPECT_NEAR("second", x[1], -sqrt(1.5), 1e-14);
    frl_encoder_free(&port.encoder, NULL);
    ferrule_data_free(data);
}

TEST(a_survey_tells_classes_from_values) {
    const struct {
        frl_tensor y;
        int64_t classes; // 0 for values.
    } cases[] = {
        {{FERRULE_INT64, FERRULE_SHAPE(2), (int64_t[]){4, 1}}, 5},
        {{FERRULE_INT64, FERRULE_SHAPE(2), (int64_t[]){4, -1}}, 0},
        {{FERRULE_FLOAT32, FERRULE_SHAPE(2), (float[]){4, 1}}, 0},
        {{FERRULE_FLOAT32, FERRULE_SHAPE(2, 3), (float[]){0, 0, 1, 0.5F, 0.5F, 0}}, 3},
        {{FERRULE_FLOAT32, FERRULE_SHAPE(2, 3), (float[]){0, 0, 1, 0.5F, 0.6F, 0}}, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        frl_survey survey;
        ferrule_data *data = new_pair("x", cases[i].y, "y", cases[i].y);
        frl_port ports[] = {
            {"in", FRL_PORT_INPUT, FERRULE_SHAPE(frl_tensor_count(&cases[i].y) / 2)},
            {"out", FRL_PORT_VALUES, FERRULE_SHAPE(2)}};
        EXPECT_OK(frl_survey_array(&survey, data, &(frl_ports){ports, 1, 2}, 1));
        EXPECT((survey.names_classes ? survey.classes : 0) == cases[i].classes, "case %zu", i);
        ferrule_data_free(data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_are_pixels_and_rows_come_in_the_order_asked_for),
        cmocka_unit_test(a_bad_array_is_refused_before_any_work),
        cmocka_unit_test(a_callback_is_asked_only_for_what_a_batch_needs),
        cmocka_unit_test(each_channel_is_standardised_by_itself),
        cmocka_unit_test(a_survey_tells_classes_from_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
