// A model trained on the sequences of a table takes raw rows as they come.
#include "support/models.h"

#include <ferrule/io.h>

static const char *const names[] = {"machine", "heat", "mode", "verdict"};
static const char table[] = "machine,heat,mode,verdict\n"
                            "a,20,idle,fine\na,,busy,fine\na,95,busy,hot\na,60,idle,warm\n"
                            "b,30,busy,fine\nb,70,busy,warm\n";
static const char *const rows[][4] = {
    {"a", "20", "idle", "fine"},
    {"a", "", "busy", "fine"},
    {"a", "95", "busy", "hot"},
    {"a", "60", "idle", "warm"},
};

TEST(records_step_as_their_table_is_predicted) {
    ferrule_model *model = model_of(
        NULL,
        "{'layers': [{'type': 'gru', 'units': 5, 'return_sequences': true}, {'type': 'output'}]}");
    ferrule_data *data = NULL;
    path_text path = temporary_file("machines.csv", table, sizeof table - 1);
    EXPECT_OK(ferrule_data_open(&data, NULL, path.chars, "sequence=machine"));
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=150, learning_rate=0.05"));

    ferrule_predictor *whole = NULL, *stepping = NULL;
    float expected[4][3], actual[3];
    EXPECT_OK(ferrule_predictor_new(&whole, model, NULL));
    EXPECT_OK(ferrule_predictor_new(&stepping, model, "stateful=true"));
    EXPECT_ERROR("stateless", ferrule_predict_record(whole, names, rows[0], COUNT(names)),
                 FERRULE_E_USAGE, "stateful=true");
    EXPECT_ERROR("stateful", ferrule_predictor_set_data(stepping, data), FERRULE_E_USAGE,
                 "not stateful");
    EXPECT_OK(ferrule_predictor_set_data(whole, data));
    EXPECT_OK(ferrule_predictor_run_examples(whole, 0, 1));
    EXPECT_OK(ferrule_predictor_get_output(expected, whole, NULL, FERRULE_FLOAT32, 12));
    for (int step = 0; step < 4; step++) {
        const char *const spoilt[] = {"a", "very", "idle", ""};
        EXPECT_ERROR("text", ferrule_predict_record(stepping, names, spoilt, COUNT(names)),
                     FERRULE_E_DATA, "column 'heat'");
        EXPECT_OK(ferrule_predict_record(stepping, names, rows[step], COUNT(names)));
        EXPECT_OK(ferrule_predictor_get_output(actual, stepping, NULL, FERRULE_FLOAT32, 3));
        for (int i = 0; i < 3; i++) EXPECT_NEAR("probability", actual[i], expected[step][i], 1e-5);
        assert_string_equal(
            ferrule_model_class_name(model, NULL, ferrule_predictor_class(stepping, NULL, 0)),
            rows[step][3]);
    }
    ferrule_predictor_free(stepping);
    ferrule_predictor_free(whole);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_step_as_their_table_is_predicted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
