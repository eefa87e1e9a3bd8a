// Describing a model, by calls or in JSON, and what is said when the description is wrong.
#include "support/models.h"

#include <stdlib.h>
#include <string.h>

#define LAYERS(list) "{'inputs': {'x': [4]}, 'layers': [" list "]}"
#define WITH_KEY(member) "{" member ", 'layers': [{'type': 'flatten'}]}"

TEST(a_wrong_description_says_where_and_what) {
    static const struct {
        const char *text;
        ferrule_status status;
        const char *says[3];
    } cases[] = {
        {"", FERRULE_E_FORMAT, {"empty"}},
        {"a,b\n1,2\n", FERRULE_E_FORMAT, {"neither a JSON description"}},
        {"{'layers': [\n{'type': 'flatten'},]}", FERRULE_E_FORMAT, {"line 2"}},
        {"[1]", FERRULE_E_FORMAT, {"object"}},
        {"{}", FERRULE_E_OPTION, {"needs \"layers\""}},
        {WITH_KEY("'input': {}"), FERRULE_E_OPTION, {"did you mean 'inputs'"}},
        {WITH_KEY("'dtype': 'int32'"), FERRULE_E_OPTION, {"dtype", "float64"}},
        {WITH_KEY("'train': 5"), FERRULE_E_OPTION, {"\"train\" must be an object"}},
        {WITH_KEY("'inputs': [4]"), FERRULE_E_OPTION, {"a shape for each name"}},
        {WITH_KEY("'inputs': {'x': [4, 0]}"), FERRULE_E_OPTION, {"input 'x'", "at least 1"}},
        {WITH_KEY("'inputs': {'x': [1,1,1,1,1,1,1,1]}"), FERRULE_E_SHAPE, {"at most 7 axes"}},
        {WITH_KEY("'inputs': {'a': [1], 'b': [1]}"), FERRULE_E_OPTION, {"several inputs"}},
        {LAYERS("{'units': 3}"), FERRULE_E_OPTION, {"layer 1", "\"type\""}},
        {LAYERS("{'type': 'dence'}"), FERRULE_E_OPTION, {"layer 1", "did you mean 'dense'"}},
        {LAYERS("{'type': 'dense'}"), FERRULE_E_OPTION, {"'dense_1'", "'units'"}},
        {LAYERS("{'type': 'dense', 'name': 'wide', 'unit': 3}"),
         FERRULE_E_OPTION,
         {"layer 'wide'", "did you mean 'units'"}},
        {LAYERS("{'type': 'dense', 'units': 2.5}"), FERRULE_E_OPTION, {"'units'", "2.5"}},
        {LAYERS("{'type': 'dense', 'units': 2, 'units': 3}"), FERRULE_E_FORMAT, {"duplicate"}},
        {LAYERS("{'type': 'flatten', 'name': 'x'}"), FERRULE_E_OPTION, {"'x' is used twice"}},
        {LAYERS("{'type': 'flatten', 'name': 'a\\nb'}"), FERRULE_E_OPTION, {"printable"}},
        {LAYERS("{'type': 'flatten', 'name': 'first'}, {'type': 'flatten', 'inputs': ['frist']}"),
         FERRULE_E_OPTION,
         {"layer 2", "did you mean 'first'"}},
        {LAYERS("{'type': 'add'}"), FERRULE_E_OPTION, {"'add_1'", "at least 2 inputs"}},
        {LAYERS("{'type': 'flatten', 'inputs': ['x', 'x']}"), FERRULE_E_OPTION, {"at most 1"}},
        {LAYERS("{'type': 'dense', 'name': 'h', 'units': 5},"
                "{'type': 'add', 'name': 'sum', 'inputs': ['x', 'h']}"),
         FERRULE_E_SHAPE,
         {"layer 'sum'", "4]", "5]"}},
        {LAYERS("{'type': 'conv2d', 'filters': 2, 'kernel': 3}"),
         FERRULE_E_SHAPE,
         {"layer 'conv2d_1'", "4]", "channels]"}},
        {"{'inputs': {'a': [1], 'b': [1]}, 'layers': [{'type': 'flatten', 'inputs': 'a'}]}",
         FERRULE_E_OPTION,
         {"input 'b'", "no layer takes it"}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_model *model = NULL;
        ferrule_status status = load_description(&model, NULL, cases[i].text);
        for (size_t j = 0; j < COUNT(cases[i].says) && cases[i].says[j]; j++)
            EXPECT_ERROR(cases[i].text, status, cases[i].status, cases[i].says[j]);
        assert_null(model);
    }
}

TEST(a_builder_reports_its_first_error) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(4));
    x = ferrule_layer(builder, "dense", x, "units=3, activaton=relu");
    ferrule_layer(builder, "no_such_layer", x, NULL);
    ferrule_model *model = NULL;
    EXPECT_ERROR("another failure", load_description(&model, NULL, ""), FERRULE_E_FORMAT, "empty");
    EXPECT_ERROR("build", ferrule_model_build(&model, builder, NULL), FERRULE_E_OPTION,
                 "did you mean 'activation'");
    assert_null(model);
    ferrule_builder_free(builder);
}

TEST(a_builder_refuses_misuse) {
    ferrule_model *model = NULL;
    ferrule_layer(NULL, "flatten", ferrule_input(NULL, "x", FERRULE_SHAPE(4)), NULL);
    EXPECT_ERROR("no builder", ferrule_model_build(&model, NULL, NULL), FERRULE_E_MEMORY, "memory");

    static const int32_t strangers[] = {0, -3, 2, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < COUNT(strangers); i++) {
        ferrule_builder *builder = ferrule_builder_new(NULL);
        EXPECT_ERROR("empty", ferrule_model_build(&model, builder, NULL), FERRULE_E_USAGE,
                     "no inputs or layers");
        ferrule_input(builder, "x", FERRULE_SHAPE(4));
        ferrule_layer(builder, "flatten", (ferrule_node){strangers[i]}, NULL);
        EXPECT_ERROR("stranger", ferrule_model_build(&model, builder, NULL), FERRULE_E_USAGE,
                     "not a node of this builder");
        ferrule_builder_free(builder);
    }
}

TEST(calls_and_json_make_the_same_model) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node parts[2] = {ferrule_input(builder, "x", FERRULE_SHAPE(4))};
    parts[1] = ferrule_layer(builder, "dense", parts[0], "units=%d, name=%s", 3, "a, b=é");
    ferrule_node both = ferrule_join(builder, "concat", parts, 2, NULL);
    both = ferrule_layer(builder, "dropout", both, "rate=%g", 0.1);
    ferrule_layer(builder, "output", both, "units=2, activation=softmax");
    ferrule_model *built = NULL;
    EXPECT_OK(ferrule_model_build(&built, builder, "seed=%d", 7));
    ferrule_builder_free(builder);

    ferrule_model *read =
        model_of(NULL, "{'seed': 7, 'inputs': {'x': [4]}, 'layers': ["
                       "{'type': 'dense', 'units': 3, 'name': 'a, b=é'},"
                       "{'type': 'concat', 'inputs': ['x', 'a, b=é']},"
                       "{'type': 'dropout', 'rate': 0.1},"
                       "{'type': 'output', 'units': 2, 'activation': 'softmax'}]}");
    model_file file = file_of(built);
    assert_true(saves_as(read, &file));
    read = reloaded(read, NULL);
    assert_string_equal(ferrule_model_tensor(read, 0, NULL), "a, b=é.weight");
    free(file.bytes);
    ferrule_model_free(built);
    ferrule_model_free(read);
}

TEST(what_a_model_describes_loads_as_the_same_model) {
    image_set images = new_images(NULL, 4, 4);
    ferrule_model *model = model_of(NULL, image_network), *again = NULL;
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_describe(&report, model));
    const char *text = ferrule_report_json(report);
    assert_non_null(strstr(text, "\"inputs\":{\"x\":[4,4,3]}"));
    assert_non_null(strstr(text, "\"initializer\":\"glorot_uniform\""));
    EXPECT_OK(ferrule_model_load_memory(&again, NULL, text, strlen(text), NULL));
    EXPECT_OK(ferrule_model_adapt(again, images.data));
    model_file file = file_of(model);
    assert_true(saves_as(again, &file));
    free(file.bytes);
    ferrule_report_free(report);
    ferrule_model_free(again);
    ferrule_model_free(model);
    free_images(&images);
}

TEST(a_description_reads_the_same_as_editors_save_it) {
    static const char plain[] = "{\"inputs\": {\"x\": [2]},\r\n\"layers\": [{\"type\": \"dense\", "
                                "\"units\": 2}]}\r\n";
    enum { LENGTH = sizeof plain - 1 };
    char marked[3 + LENGTH] = "\xEF\xBB\xBF", wide[2 + 2 * LENGTH] = "\xFF\xFE";
    for (size_t i = 0; i < LENGTH; i++) marked[3 + i] = wide[2 + 2 * i] = plain[i];
    ferrule_model *models[3] = {0};
    EXPECT_OK(ferrule_model_load_memory(&models[0], NULL, plain, LENGTH, NULL));
    EXPECT_OK(ferrule_model_load_memory(&models[1], NULL, marked, sizeof marked, NULL));
    EXPECT_OK(ferrule_model_load_memory(&models[2], NULL, wide, sizeof wide, NULL));
    model_file file = file_of(models[0]);
    assert_true(saves_as(models[1], &file) && saves_as(models[2], &file));
    free(file.bytes);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
}

TEST(sizes_left_to_the_data_are_needed_before_use) {
    ferrule_model *model = model_of(NULL, table_network);
    ferrule_predictor *predictor = NULL;
    size_t size_bytes = 0;
    EXPECT_ERROR("predictor", ferrule_predictor_new(&predictor, model, NULL), FERRULE_E_USAGE,
                 "left to the data");
    EXPECT_ERROR("save", ferrule_model_save_memory(&size_bytes, model, NULL, 0), FERRULE_E_USAGE,
                 "left to the data");
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 9));
    EXPECT_OK(ferrule_model_adapt(model, table));
    ferrule_shape shape;
    assert_string_equal(ferrule_model_tensor(model, 0, &shape), "dense_1.weight");
    assert_int_equal(shape.sizes[0], 3); // A weight and two colours.
    assert_string_equal(ferrule_model_tensor(model, 3, &shape), "output_1.bias");
    assert_int_equal(shape.sizes[0], 3);
    assert_null(ferrule_model_tensor(model, 4, NULL));
    ferrule_data_free(table);
    ferrule_model_free(model);
}

TEST(data_of_the_wrong_shape_names_both_shapes) {
    image_set images = new_images(NULL, 4, 4);
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'photo': [5, 5, 3]}, 'layers': [{'type': 'flatten'},"
                       "{'type': 'output', 'units': 3, 'loss': 'cross_entropy'}]}");
    ferrule_status status = ferrule_model_fit(model, images.data, NULL);
    EXPECT_ERROR("input", status, FERRULE_E_SHAPE, "'photo'");
    EXPECT_ERROR("wanted", status, FERRULE_E_SHAPE, "[5, 5, 3]");
    EXPECT_ERROR("given", status, FERRULE_E_SHAPE, "[4, 4, 3]");
    ferrule_model_free(model);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_description_says_where_and_what),
        cmocka_unit_test(a_builder_reports_its_first_error),
        cmocka_unit_test(a_builder_refuses_misuse),
        cmocka_unit_test(calls_and_json_make_the_same_model),
        cmocka_unit_test(what_a_model_describes_loads_as_the_same_model),
        cmocka_unit_test(a_description_reads_the_same_as_editors_save_it),
        cmocka_unit_test(sizes_left_to_the_data_are_needed_before_use),
        cmocka_unit_test(data_of_the_wrong_shape_names_both_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
