// A table's columns as identifiers, routes and weights, and the layers that take them.
#include "support/models.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"user", "item", "age", "trust", "score"};

// Each of 20 users scores 6 items, as 1 or 3. Each also scores 5 that nobody else does, as 9.
static ferrule_data *new_scores(const char *options) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new_table(&data, NULL, names, COUNT(names), "%s", options));
    for (int row = 0; row < 20 * 11; row++) {
        int user = row / 11, item = row % 11;
        char cells[3][32];
        snprintf(cells[0], sizeof cells[0], "12345678901234567%02d", user); // One double for all.
        snprintf(cells[1], sizeof cells[1], item < 6 ? "film %d" : "rare %d",
                 item < 6 ? item : row);
        snprintf(cells[2], sizeof cells[2], "%d", 20 + user);
        EXPECT_OK(ferrule_data_add_record(data, (const char *[]){cells[0], cells[1], cells[2],
                                                                 user % 2 ? "0" : "2",
                                                                 item >= 6  ? "9"
                                                                 : user % 2 ? "3"
                                                                            : "1"}));
    }
    return data;
}

static float predicted(const ferrule_model *model, const char *user, const char *item) {
    ferrule_predictor *predictor = NULL;
    float score = 0;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predict_record(predictor, names, (const char *[]){user, item, "30"}, 3));
    EXPECT_OK(ferrule_predictor_get_output(&score, predictor, NULL, FERRULE_FLOAT32, 1));
    ferrule_predictor_free(predictor);
    return score;
}

static int64_t rows_of(const ferrule_model *model, const char *tensor) {
    ferrule_shape shape;
    const char *name = NULL;
    for (size_t i = 0; (name = ferrule_model_tensor(model, i, &shape)); i++)
        if (strcmp(name, tensor) == 0) return shape.sizes[0];
    fail_at(__FILE__, __LINE__, "there is no tensor '%s'", tensor);
}

#define FACTORS(first, second)                                                                     \
    "{'inputs': {'user': null, 'item': null}, 'layers': ["                                         \
    "{'type': 'embedding', 'name': 'u', 'inputs': 'user', 'units': 1" first "},"                   \
    "{'type': 'embedding', 'name': 'i', 'inputs': 'item', 'units': 1" second "},"                  \
    "{'type': 'add', 'inputs': ['u', 'i']}, {'type': 'flatten'}, {'type': 'loss'}],"               \
    "'train': {'learning_rate': 0.05, 'schedule': 'cosine', 'epochs': 60}}"

TEST(an_unseen_identifier_gets_a_learned_fallback) {
    for (int hides = 0; hides < 2; hides++) {
        ferrule_data *data = new_scores(hides ? "" : "hiding=0");
        ferrule_model *model = model_of(NULL, FACTORS("", ""));
        EXPECT_OK(ferrule_model_fit(model, data, NULL));
        model = reloaded(model, NULL);
        assert_int_equal(rows_of(model, "u.weight"), 21);
        assert_int_equal(rows_of(model, "i.weight"), 107);
        assert_true(predicted(model, "1234567890123456701", "film 2") >
                    predicted(model, "1234567890123456702", "film 2") + 1);
        float unseen = predicted(model, "1234567890123456701", "new");
        // Of the hidden items, about 33 an epoch are rare ones and 3 are not.
        EXPECT(!hides || fabsf(unseen - 8.9F) < 0.4F, "a new item gets %g", unseen);
        ferrule_model *untrained = model_of(NULL, FACTORS("", ""));
        float before[107], after[107];
        EXPECT_OK(ferrule_model_adapt(untrained, data));
        EXPECT_OK(ferrule_model_get_tensor(before, untrained, "i.weight", FERRULE_FLOAT32, 107));
        EXPECT_OK(ferrule_model_get_tensor(after, model, "i.weight", FERRULE_FLOAT32, 107));
        assert_int_equal(before[0] != after[0], hides);
        ferrule_model_free(untrained);
        assert_true(predicted(model, "1234567890123456701", "FILM 2") == unseen);
        assert_true(predicted(model, "1234567890123456701", NULL) == unseen);
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

TEST(hiding_resumes_exactly_and_spares_evaluation) {
    ferrule_data *data = new_scores("");
    ferrule_model *whole = model_of(NULL, FACTORS("", "")),
                  *broken = model_of(NULL, FACTORS("", ""));
    EXPECT_OK(ferrule_model_fit(whole, data, "epochs=3"));
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, broken, data, "epochs=3"));
    for (int step = 0; step < 10; step++) EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
    broken = reloaded(broken, NULL);
    EXPECT_OK(ferrule_model_fit(broken, data, "resume=true"));
    model_file file = file_of(whole);
    assert_true(saves_as(broken, &file));
    free(file.bytes);
    ferrule_data_free(data);

    EXPECT_OK(ferrule_data_new_table(&data, NULL, names, COUNT(names), NULL));
    for (int row = 0; row < 50; row++)
        EXPECT_OK(ferrule_data_add_record(
            data, (const char *[]){"1234567890123456700", "rare 7", "1", "1", "0"}));
    EXPECT_NEAR("error", evaluated(whole, data, "rmse"),
                predicted(whole, "1234567890123456700", "rare 7"), 1e-5);
    ferrule_model_free(whole);
    ferrule_model_free(broken);
    ferrule_data_free(data);
}

TEST(columns_that_share_a_table_share_its_numbers) {
    ferrule_data *data = new_scores("");
    ferrule_model *model = model_of(NULL, FACTORS("", ", 'weights_of': 'u'"));
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=2"));
    assert_int_equal(rows_of(model, "u.weight"), 1 + 20 + 106);
    assert_true(predicted(model, "film 1", "rare 8") == predicted(model, "rare 8", "film 1"));
    assert_true(predicted(model, "film 1", "rare 8") != predicted(model, "new", "film 1"));
    ferrule_model_free(model);
    ferrule_data_free(data);
}

static const char fields_and_values[] =
    "{'inputs': {'ids': null, 'rest': null}, 'layers': ["
    "{'type': 'multi_field', 'name': 'm', 'inputs': 'ids', 'units': 2},"
    "{'type': 'dense', 'name': 'd', 'inputs': 'rest', 'units': 2},"
    "{'type': 'add', 'inputs': ['m', 'd']}, {'type': 'output'}]}";

TEST(one_input_takes_the_columns_that_are_left) {
    ferrule_data *data = new_scores("route=\"ids=item,1\", ignore=trust");
    ferrule_model *model = model_of(NULL, fields_and_values);
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=1"));
    model = reloaded(model, NULL);
    assert_int_equal(rows_of(model, "m.weight"), 107 + 21);
    assert_int_equal(rows_of(model, "d.weight"), 1);
    assert_true(isfinite(predicted(model, "new", "film 1")));
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(bad_routes_and_weights_are_refused) {
    static const struct {
        const char *description, *options;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {fields_and_values, "", FERRULE_E_DATA, "no column is named after input 'ids' or 'rest'"},
        {fields_and_values, "route=\"id=user\"", FERRULE_E_DATA, "did you mean 'ids'?"},
        {fields_and_values, "route=\"ids=usr\"", FERRULE_E_DATA, "did you mean 'user'?"},
        {fields_and_values, "route=user", FERRULE_E_DATA, "a list of INPUT=COLUMNS"},
        {fields_and_values, "route=\"ids=score\"", FERRULE_E_DATA, "which is the target"},
        {fields_and_values, "route=\"ids=1,2,3,4\"", FERRULE_E_DATA, "is left for input 'rest'"},
        {FACTORS(", 'vocabulary': 20", ""), "", FERRULE_E_SHAPE, "their fallback need 21"},
        {FACTORS("", ""), "route=\"user=user,age\"", FERRULE_E_SHAPE, "gives shape [2]"},
        {FACTORS("", ""), "weight=item, route=\"item=age\"", FERRULE_E_DATA, "is not a weight"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_data *data = new_scores(cases[i].options);
        ferrule_model *model = model_of(NULL, cases[i].description);
        EXPECT_ERROR(cases[i].options, ferrule_model_fit(model, data, NULL), cases[i].status,
                     cases[i].says);
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

// The users who score 3 have no weight, so the best constant is the mean of the others' scores.
TEST(a_column_weighs_the_rows) {
    ferrule_data *data = new_scores("weight=trust, route=\"x=age\"");
    ferrule_model *model =
        model_of(NULL, "{'layers': [{'type': 'scale', 'factor': 0}, {'type': 'output'}]}");
    EXPECT_OK(ferrule_model_fit(model, data,
                                "batch=220, epochs=200, learning_rate=0.02, schedule=cosine"));
    EXPECT_NEAR("mean", predicted(model, "", ""), (6 * 1 + 5 * 9) / 11.0, 1e-3);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(each_field_of_an_array_has_its_own_range) {
    int64_t indices[][2] = {{0, 6}, {2, 1}};
    float targets[] = {1, 2}, output = 0;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_INT64, FERRULE_SHAPE(2, 2), indices));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(2), targets));
    ferrule_model *model = model_of(
        NULL, "{'layers': [{'type': 'multi_field', 'name': 'm', 'units': 1}, {'type': 'loss'}]}");
    EXPECT_OK(ferrule_model_fit(model, data, "sparse=true"));
    assert_int_equal(rows_of(model, "m.weight"), 3 + 7);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predict(predictor, &output, 1, (float[]){2, 6}, 2));
    EXPECT_ERROR("another field's row", ferrule_predict(predictor, &output, 1, (float[]){3, 0}, 2),
                 FERRULE_E_DATA, "3 is not an index of field 1 of layer 'm', whose 3");
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unseen_identifier_gets_a_learned_fallback),
        cmocka_unit_test(hiding_resumes_exactly_and_spares_evaluation),
        cmocka_unit_test(columns_that_share_a_table_share_its_numbers),
        cmocka_unit_test(one_input_takes_the_columns_that_are_left),
        cmocka_unit_test(bad_routes_and_weights_are_refused),
        cmocka_unit_test(a_column_weighs_the_rows),
        cmocka_unit_test(each_field_of_an_array_has_its_own_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
