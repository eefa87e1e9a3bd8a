#include "support/models.h"

#include <math.h>

static const char line[] = "{'inputs': {'x': [2]}, 'layers': ["
                           "{'type': 'output', 'name': 'line', 'units': 1, 'loss': 'mse'}]}";

static void set(ferrule_model *model, const char *name, size_t count, const double *values) {
    EXPECT_OK(ferrule_model_set_tensor(model, name, FERRULE_FLOAT64, count, values));
}

static ferrule_predictor *predictor_of(const ferrule_model *model) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    return predictor;
}

static float at_one_and_ten(ferrule_predictor *predictor) {
    float y = NAN;
    EXPECT_OK(ferrule_predict(predictor, &y, 1, (float[]){1, 10}, 2));
    return y;
}

TEST(a_graph_has_named_inputs_and_outputs) {
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'left': [2], 'right': [2]}, 'layers': ["
                       "{'type': 'add', 'name': 'sum', 'inputs': ['left', 'right']},"
                       "{'type': 'concat', 'name': 'both', 'inputs': ['right', 'left']}]}");
    ferrule_predictor *predictor = predictor_of(model);
    const double left[] = {1, 2, 3, 4};
    const int32_t right[] = {10, 20, 30, 40};
    ferrule_shape two = FERRULE_SHAPE(2, 2), shape;
    EXPECT_ERROR("unnamed",
                 ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT64, two, left),
                 FERRULE_E_USAGE, "several inputs");
    EXPECT_ERROR("misspelt",
                 ferrule_predictor_set_input(predictor, "lefts", FERRULE_FLOAT64, two, left),
                 FERRULE_E_USAGE, "did you mean 'left'");
    EXPECT_OK(ferrule_predictor_set_input(predictor, "left", FERRULE_FLOAT64, two, left));
    EXPECT_ERROR("one set", ferrule_predictor_run(predictor), FERRULE_E_USAGE, "'right' has not");
    EXPECT_OK(ferrule_predictor_set_input(predictor, "left", FERRULE_FLOAT64, two, left));
    EXPECT_OK(
        ferrule_predictor_set_input(predictor, "right", FERRULE_INT32, FERRULE_SHAPE(1, 2), right));
    EXPECT_ERROR("counts", ferrule_predictor_run(predictor), FERRULE_E_SHAPE, "has 1 examples");

    EXPECT_OK(ferrule_predictor_set_input(predictor, "left", FERRULE_FLOAT64, two, left));
    EXPECT_OK(ferrule_predictor_set_input(predictor, "right", FERRULE_INT32, two, right));
    EXPECT_OK(ferrule_predictor_run(predictor));
    float sum[4];
    double both[8];
    EXPECT_OK(ferrule_predictor_get_output(sum, predictor, "sum", FERRULE_FLOAT32, 4));
    EXPECT_OK(ferrule_predictor_get_output(both, predictor, "both", FERRULE_FLOAT64, 8));
    EXPECT_OK(ferrule_predictor_output_shape(&shape, predictor, "both"));
    assert_memory_equal(sum, ((float[]){11, 22, 33, 44}), sizeof sum);
    assert_memory_equal(both, ((double[]){10, 20, 1, 2, 30, 40, 3, 4}), sizeof both);
    assert_true(shape.rank == 2 && shape.sizes[0] == 2 && shape.sizes[1] == 4);
    assert_int_equal(ferrule_predictor_class(predictor, "sum", 0), -1);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

TEST(a_free_axis_takes_any_length) {
    ferrule_model *model = model_of(
        NULL, "{'inputs': {'x': [null, 1]}, 'layers': [{'type': 'global_pool', 'mode': 'sum'}]}");
    ferrule_predictor *predictor = predictor_of(model);
    const float steps[] = {1, 2, 3, 4, 5, 6};
    static const int64_t lengths[] = {2, 6, 1, 4};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        double sum = 0, length = (double)lengths[i];
        EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32,
                                              FERRULE_SHAPE(1, lengths[i], 1), steps));
        EXPECT_OK(ferrule_predictor_run(predictor));
        EXPECT_OK(ferrule_predictor_get_output(&sum, predictor, NULL, FERRULE_FLOAT64, 1));
        EXPECT_NEAR("sum", sum, length * (length + 1) / 2, 0);
    }
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

TEST(wrong_counts_and_names_are_refused) {
    ferrule_model *model = model_of(NULL, line);
    ferrule_predictor *predictor = predictor_of(model);
    float x[4] = {0}, y[4];
    EXPECT_ERROR("too soon", ferrule_predictor_get_output(y, predictor, NULL, FERRULE_FLOAT32, 1),
                 FERRULE_E_USAGE, "no output until");
    EXPECT_ERROR("input", ferrule_predict(predictor, y, 1, x, 3), FERRULE_E_SHAPE, "multiple of 2");
    EXPECT_ERROR("output", ferrule_predict(predictor, y, 1, x, 4), FERRULE_E_SHAPE, "2 values");
    EXPECT_ERROR("record", ferrule_predict_record(predictor, NULL, (const char *[]){"1", "2"}, 2),
                 FERRULE_E_USAGE, "not trained on a table");
    EXPECT_ERROR("tensor", ferrule_model_get_tensor(y, model, "line.weights", FERRULE_FLOAT32, 2),
                 FERRULE_E_USAGE, "did you mean 'line.weight'");
    EXPECT_ERROR("size", ferrule_model_set_tensor(model, "line.weight", FERRULE_FLOAT32, 3, x),
                 FERRULE_E_SHAPE, "2 values, not 3");
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

TEST(a_predictor_keeps_the_weights_that_it_was_made_with) {
    ferrule_model *model = model_of(NULL, line);
    set(model, "line.weight", 2, (double[]){2, 3});
    ferrule_predictor *first = predictor_of(model);
    set(model, "line.bias", 1, (double[]){100});
    ferrule_predictor *second = predictor_of(model);

    ferrule_data *data = NULL;
    const float x[] = {1, 10}, y[] = {0};
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(1, 2), x));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(1), y));
    EXPECT_OK(ferrule_model_fit(model, data, "learning_rate=0.1"));
    ferrule_predictor *third = predictor_of(model);

    EXPECT_NEAR("first", at_one_and_ten(first), 32, 0);
    EXPECT_NEAR("second", at_one_and_ten(second), 132, 0);
    assert_true(at_one_and_ten(third) < 125);
    ferrule_predictor_free(first);
    ferrule_predictor_free(second);
    ferrule_predictor_free(third);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(a_predictor_from_before_the_preprocessing_is_refused) {
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'x': [3]}, 'layers': [{'type': 'output', 'units': 3, 'loss': "
                       "'cross_entropy'}]}");
    ferrule_predictor *predictor = predictor_of(model);
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 9));
    EXPECT_OK(ferrule_model_adapt(model, table));
    float x[3] = {0}, y[3];
    EXPECT_ERROR("arrays", ferrule_predict(predictor, y, 3, x, 3), FERRULE_E_USAGE, "a new one");
    EXPECT_ERROR("record", ferrule_predict_record(predictor, NULL, (const char *[]){"1", "red"}, 2),
                 FERRULE_E_USAGE, "a new one");
    ferrule_predictor_free(predictor);
    ferrule_data_free(table);
    ferrule_model_free(model);
}

TEST(a_saved_model_answers_raw_records_in_class_names) {
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 30));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_model_fit(model, table, "epochs=60, learning_rate=0.05"));
    ferrule_data_free(table);
    model = reloaded(model, NULL);
    ferrule_predictor *predictor = predictor_of(model);
    static const char *const names[] = {"colour", "note", "weight"};
    static const struct {
        const char *cells[3], *fruit;
    } cases[] = {{{"red", "", "149.5"}, "apple"},
                 {{"green", "ripe", "118"}, "lime"},
                 {{"green", NULL, "9.1e2"}, "melon"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        EXPECT_OK(ferrule_predict_record(predictor, names, cases[i].cells, 3));
        int64_t class = ferrule_predictor_class(predictor, NULL, 0);
        assert_string_equal(ferrule_model_class_name(model, NULL, class), cases[i].fruit);
        const char *in_order[] = {cases[i].cells[2], cases[i].cells[0]};
        EXPECT_OK(ferrule_predict_record(predictor, NULL, in_order, 2));
        assert_int_equal(ferrule_predictor_class(predictor, NULL, 0), class);
    }
    EXPECT_ERROR("text", ferrule_predict_record(predictor, NULL, (const char *[]){"big", "red"}, 2),
                 FERRULE_E_DATA, "column 'weight'");
    assert_int_equal(ferrule_predictor_class(predictor, NULL, 0), -1);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

TEST(an_answer_does_not_depend_on_the_rest_of_the_batch) {
    image_set images = new_images(NULL, 7, 4);
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    float all[7 * IMAGE_CLASSES], few[7 * IMAGE_CLASSES];
    predict_images(all, model, &images, 7);
    for (size_t count = 1; count < 7; count++) {
        predict_images(few, model, &images, count);
        for (size_t i = 0; i < count * IMAGE_CLASSES; i++) EXPECT_NEAR("few", few[i], all[i], 1e-5);
    }
    ferrule_model_free(model);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_has_named_inputs_and_outputs),
        cmocka_unit_test(a_free_axis_takes_any_length),
        cmocka_unit_test(wrong_counts_and_names_are_refused),
        cmocka_unit_test(a_predictor_keeps_the_weights_that_it_was_made_with),
        cmocka_unit_test(a_predictor_from_before_the_preprocessing_is_refused),
        cmocka_unit_test(a_saved_model_answers_raw_records_in_class_names),
        cmocka_unit_test(an_answer_does_not_depend_on_the_rest_of_the_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
