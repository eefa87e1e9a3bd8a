// The writers of predictions, on models whose weights are set so that the answers are known.
#include "io/files.h"
#include "support/models.h"

#include "io/archive.h"

#include <stdlib.h>
#include <unistd.h>

static ferrule_data *table_of(const char *text) {
    ferrule_data *data = NULL;
    EXPECT_OK(
        ferrule_data_open(&data, NULL, temporary_file("in.csv", text, strlen(text)).chars, NULL));
    return data;
}

// One output layer, named "out", with these weights and no bias.
static ferrule_model *new_model(ferrule_context *context, const ferrule_data *data,
                                ferrule_shape input, const char *options, const float *weights,
                                size_t count) {
    ferrule_model *model = NULL;
    ferrule_builder *builder = ferrule_builder_new(context);
    ferrule_layer(builder, "output", ferrule_input(builder, "in", input), "name=out, %s", options);
    EXPECT_OK(ferrule_model_build(&model, builder, NULL));
    ferrule_builder_free(builder);
    if (data) EXPECT_OK(ferrule_model_adapt(model, data));
    EXPECT_OK(ferrule_model_set_tensor(model, "out.weight", FERRULE_FLOAT32, count, weights));
    return model;
}

static ferrule_model *new_identity(ferrule_context *context) {
    static const float weights[16] = {[0] = 1, [5] = 1, [10] = 1, [15] = 1};
    return new_model(context, NULL, FERRULE_SHAPE(4), "units=4", weights, 16);
}

// A stream and a saved file get the same text.
static void expect_csv(const ferrule_model *model, const ferrule_data *data, const char *expected) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    EXPECT_OK(ferrule_predictions_write(model, data, stream));
    assert_int_equal(fclose(stream), 0);
    assert_string_equal(text, expected);
    free(text);
    EXPECT_OK(ferrule_predictions_save(model, data, temporary_path("out.csv").chars));
    frl_text saved = bytes_of(temporary_path("out.csv").chars);
    assert_string_equal(saved.chars, expected);
    frl_text_free(&saved);
}

// The column `a` is standardised to -1 and 1.
TEST(a_table_is_answered_in_its_own_words_and_units) {
    static const struct {
        const char *table, *options;
        float weights[2];
        size_t count;
        const char *expected;
    } cases[] = {
        {"a,kind\n0,no\n2,yes\n",
         "",
         {-100, 100},
         2,
         "kind,probability_no,probability_yes\nno,1,0\nyes,0,1\n"},
        {"a,kind\n0,no\n2,yes\n",
         "units=1",
         {0},
         1,
         "kind,probability_no,probability_yes\nno,0.5,0.5\nno,0.5,0.5\n"},
        {"a,kind\n0,no\n2,yes\n",
         "activation=identity, loss=cross_entropy",
         {-1000, 1000},
         2,
         "kind,probability_no,probability_yes\nno,1,0\nyes,0,1\n"},
        {"0,-1\n2,1\n", "", {-100, 100}, 2, "class,probability_-1,probability_1\n-1,1,0\n1,0,1\n"},
        {"a,price\n0,100\n2,300\n", "loss=squared_error", {0.5F}, 1, "price\n150\n250\n"},
        {"a,time\n0,1700000001\n2,1700000005\n",
         "loss=squared_error",
         {0.5F},
         1,
         "time\n1700000002\n1700000004\n"},
        {"a,@sum\n0,\"+1,\"\"\n2\"\n2,=cmd()\n",
         "",
         {-100, 100},
         2,
         "'@sum,\"probability_+1,\"\"\n2\",probability_=cmd()\n\"'+1,\"\"\n2\",1,0\n'=cmd(),0,1\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_data *data = table_of(cases[i].table);
        ferrule_model *model = new_model(NULL, data, FERRULE_SHAPE_FROM_DATA, cases[i].options,
                                         cases[i].weights, cases[i].count);
        expect_csv(model, data, cases[i].expected);
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

TEST(an_npz_holds_the_bytes_that_numpy_would_write) {
    ferrule_data *data = NULL;
    ferrule_model *model = new_identity(NULL);
    path_text matrix = sample_path("matrix.npy"), path = temporary_path("out.NPZ");
    EXPECT_OK(ferrule_data_open(&data, NULL, matrix.chars, "purpose=predict"));
    EXPECT_OK(ferrule_predictions_save(model, data, path.chars));
    frl_input input;
    frl_archive archive;
    frl_names names = {0};
    frl_text actual = {0}, expected = bytes_of(matrix.chars);
    EXPECT_OK(frl_input_open(&input, NULL, path.chars));
    EXPECT_OK(frl_archive_open(&archive, &names, &input));
    assert_int_equal(names.count, 1);
    assert_string_equal(frl_names_get(&names, 0), "y.npy");
    EXPECT_OK(frl_archive_read(&actual, &archive, 0));
    assert_int_equal(actual.length, expected.length);
    assert_memory_equal(actual.chars, expected.chars, (size_t)expected.length);
    frl_text_free(&actual);
    frl_text_free(&expected);
    frl_names_free(&names);
    frl_archive_close(&archive);
    frl_input_close(&input);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_lone_matrix_may_still_have_its_target_column) {
    ferrule_data *data = NULL;
    ferrule_model *model =
        new_model(NULL, NULL, FERRULE_SHAPE(3), "units=1", (float[]){0, 0, 1}, 3);
    EXPECT_OK(ferrule_data_open(&data, NULL, sample_path("matrix.npy").chars, "purpose=predict"));
    expect_csv(model, data, "y\n2\n6\n10\n14\n18\n22\n");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(each_output_gets_its_own_columns_and_array) {
    static const char description[] =
        "{\"inputs\": {\"in\": [2]}, \"layers\": ["
        "{\"type\": \"activation\", \"name\": \"kept\", \"activation\": \"relu\"},"
        "{\"type\": \"loss\", \"name\": \"side\", \"activation\": \"softmax\", \"inputs\": "
        "[\"in\"]}]}";
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_model_load_memory(&model, NULL, BYTES(description), NULL));
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "in", FERRULE_FLOAT32, FERRULE_SHAPE(1, 2),
                                     ((float[]){-500, 0.1F})));
    expect_csv(model, data,
               "kept_0,kept_1,side,side_probability_0,side_probability_1\n0,0.1,1,0,1\n");
    EXPECT_OK(ferrule_predictions_save(model, data, temporary_path("out.npz").chars));
    expect_reads_as("npz", temporary_path("out.npz").chars, NULL,
                    "kept [1, 2] 0 0.1; side [1, 2] 0 1", NULL);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

enum { MANY = 700 }; // Several batches, and a short one.

static bool count_up(void *bad_index, int64_t index, void *example) {
    for (int64_t i = 0; i < 4; i++) ((float *)example)[i] = (float)(4 * index + i) / 8;
    return !bad_index || index != *(int64_t *)bad_index;
}

TEST(every_example_is_written_in_order_or_the_old_file_stays) {
    static const char *const names[] = {"many.csv", "many.npz"};
    ferrule_model *model = new_identity(NULL);
    ferrule_data *data = NULL, *back = NULL;
    int64_t bad_index = 0;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_callback(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(MANY, 4),
                                        count_up, &bad_index));
    for (size_t i = 0; i < COUNT(names); i++) {
        path_text path = temporary_path(names[i]), partial;
        bad_index = -1;
        EXPECT_OK(ferrule_predictions_save(model, data, path.chars));
        bad_index = MANY - 1;
        EXPECT_ERROR(names[i], ferrule_predictions_save(model, data, path.chars), FERRULE_E_DATA,
                     "index 699");
        frl_format(partial.chars, sizeof partial.chars, "%s.partial", path.chars);
        assert_int_not_equal(access(partial.chars, F_OK), 0);
        EXPECT_OK(ferrule_data_open(&back, NULL, path.chars, NULL));
        assert_int_equal(ferrule_data_count(back), MANY);
        const frl_source *source = back->source;
        for (int j = 0; j < 4 * MANY; j++)
            EXPECT_NEAR(names[i],
                        source->is_table ? frl_table_cell(&source->table, j / 4, j % 4).number
                                         : frl_get(&source->arrays[0].tensor, j),
                        j / 8.0, 0);
        ferrule_data_free(back);
    }
    bad_index = -1;
    EXPECT_ERROR("full", ferrule_predictions_save(model, data, "/dev/full"), FERRULE_E_SYSTEM,
                 "No space");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(an_answer_that_is_not_finite_names_its_line) {
    ferrule_data *known = table_of("a,b\n0,1\n2,5\n"), *wild = table_of("a\n1\n1e30\n");
    ferrule_model *model =
        new_model(NULL, known, FERRULE_SHAPE_FROM_DATA, "loss=squared_error", (float[]){1e20F}, 1);
    EXPECT_ERROR("wild", ferrule_predictions_save(model, wild, temporary_path("wild.csv").chars),
                 FERRULE_E_NUMERIC, "in.csv: line 3: the output of layer 'out' is not finite");
    ferrule_model_free(model);
    ferrule_data_free(known);
    ferrule_data_free(wild);
}

static ferrule_status load_and_predict(ferrule_context *context, const void *name) {
    static const char description[] =
        "{\"inputs\": {\"x\": [4]}, \"layers\": [{\"type\": \"output\", \"units\": 2}]}";
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_status status = ferrule_model_load_memory(&model, context, BYTES(description), NULL);
    if (!status) status = ferrule_data_open(&data, context, sample_path("keras.npz").chars, NULL);
    if (!status) status = ferrule_predictions_save(model, data, temporary_path(name).chars);
    ferrule_model_free(model);
    ferrule_data_free(data);
    return status;
}

TEST(rows_that_are_not_examples_are_saved_whole_or_refused) {
    static const float x[300 * 2] = {1, 2, 3, 4, 5, 6};
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'x': [2]}, 'layers': [{'type': 'resize_rows', 'size': 1}]}");
    ferrule_data *few = NULL, *many = NULL, *saved = NULL;
    EXPECT_OK(ferrule_data_new(&few, NULL));
    EXPECT_OK(ferrule_data_new(&many, NULL));
    EXPECT_OK(ferrule_data_add_array(few, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 2), x));
    EXPECT_OK(ferrule_data_add_array(many, "x", FERRULE_FLOAT32, FERRULE_SHAPE(300, 2), x));
    path_text path = temporary_path("rows.npz");
    EXPECT_OK(ferrule_predictions_save(model, few, path.chars));
    EXPECT_OK(ferrule_data_open(&saved, NULL, path.chars, NULL));
    assert_int_equal(ferrule_data_count(saved), 6);
    EXPECT_ERROR("two batches", ferrule_predictions_save(model, many, path.chars), FERRULE_E_SHAPE,
                 "at most 256");
    EXPECT_ERROR("a CSV", ferrule_predictions_save(model, few, temporary_path("rows.csv").chars),
                 FERRULE_E_SHAPE, "6 rows for 3 examples");
    ferrule_data_free(few);
    ferrule_data_free(many);
    ferrule_data_free(saved);
    ferrule_model_free(model);
}

TEST(the_writers_survive_a_refused_allocation) {
    expect_survives_refusals(load_and_predict, "short.csv");
    expect_survives_refusals(load_and_predict, "short.npz");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_answered_in_its_own_words_and_units),
        cmocka_unit_test(an_npz_holds_the_bytes_that_numpy_would_write),
        cmocka_unit_test(a_lone_matrix_may_still_have_its_target_column),
        cmocka_unit_test(each_output_gets_its_own_columns_and_array),
        cmocka_unit_test(every_example_is_written_in_order_or_the_old_file_stays),
        cmocka_unit_test(an_answer_that_is_not_finite_names_its_line),
        cmocka_unit_test(rows_that_are_not_examples_are_saved_whole_or_refused),
        cmocka_unit_test(the_writers_survive_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
