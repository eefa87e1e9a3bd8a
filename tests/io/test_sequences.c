// .ts files, sequences in tables, windows and text: how they are read, split and fed.
#include "io/files.h"
#include "support/dice.h"
#include "support/models.h"

#include "model/model.h"

#include <math.h>

#define TS_HEADER "# A comment\n@problemName Tiny\n@dimensions 2\n@classLabel true up down\n@data\n"
#define LAST "{'layers': [{'type': 'gru', 'units': 3}, {'type': 'output'}]}"
#define EACH                                                                                       \
    "{'layers': [{'type': 'gru', 'units': 3, 'return_sequences': true}, {'type': 'output'}]}"
#define WRITER                                                                                     \
    "{'layers': [{'type': 'embedding', 'units': 2}, {'type': 'gru', 'units': 3, "                  \
    "'return_sequences': true}, {'type': 'output'}]}"

static const char cases[] = TS_HEADER "1,2,3:4,?,6:up\n\n7,NaN:8,?: down\n";
static const char visits[] = "id,x,kind\nb,1,p\na,2,q\nb,3,\n1.10,4,p\nb,5,p\n1.1,6,q\n";

static path_text file_of_text(const char *name, const char *text) {
    return temporary_file(name, text, strlen(text));
}

static ferrule_data *opened(const char *text, const char *options) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_open(&data, NULL, file_of_text("data", text).chars, "%s", options));
    return data;
}

// The model as it comes back from its file.
static ferrule_model *fitted(const char *description, const ferrule_data *data) {
    ferrule_model *model = model_of(NULL, description);
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=1"));
    return reloaded(model, NULL);
}

TEST(a_ts_file_is_a_row_for_each_step) {
    expect_reads_as("cases", file_of_text("cases", cases).chars, NULL,
                    "dimension_1|dimension_2|class / 1|4| / 2|| / 3|6|'up' / 7|8|'down'", NULL);
    ferrule_data *data = opened(cases, "");
    assert_int_equal(ferrule_data_count(data), 2);
    ferrule_model *model = fitted(LAST, data);
    assert_string_equal(ferrule_model_class_name(model, NULL, 1), "up");
    EXPECT_NEAR("mean", model->ports.items[0].encoder.columns[1].mean, 6, 1e-15);
    ferrule_data_free(data);
    data = opened(TS_HEADER "1,2,3,4,5:1,2,3,4,5:up\n", "");
    assert_true(isfinite(evaluated(model, data, "loss")));
    ferrule_data_free(data);
    data = opened("@problemName\n@classLabel true up\n@data\n1:2:3:up\n", "");
    ferrule_report *report = NULL;
    EXPECT_ERROR("wider", ferrule_model_evaluate(&report, model, data, NULL), FERRULE_E_SHAPE,
                 "it has 3 dimensions, but the model was trained on 2");
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(bad_sequences_are_refused) {
    static const struct {
        const char *text, *options;
        ferrule_status status;
        const char *says;
    } bad[] = {
        {TS_HEADER "1:2:up\n1:up\n", "", FERRULE_E_FORMAT, "line 7: this case has 1 dimensions"},
        {TS_HEADER "1,x:2,3:up\n", "", FERRULE_E_DATA, "'x', step 2 of dimension 1, is not"},
        {TS_HEADER "1:2:left\n", "", FERRULE_E_DATA, "'left' is not among"},
        {TS_HEADER "?:?:up\n", "", FERRULE_E_DATA, "no values"},
        {TS_HEADER, "", FERRULE_E_DATA, "no cases"},
        {"@problemName a\n1:2\n", "", FERRULE_E_FORMAT, "no @data"},
        {"@problemName a\n@timeStamps true\n@data\n", "", FERRULE_E_FORMAT, "time stamps"},
        {"@problemName a\n@data\n1,2\n", "", FERRULE_E_DATA, "can only be predicted"},
        {cases, "window=2", FERRULE_E_OPTION, "'window' does not apply"},
        {"id,x\na,1\n,2\n", "sequence=id", FERRULE_E_DATA, "line 3 has no 'id'"},
        {visits, "sequence=di", FERRULE_E_DATA, "choose from id, x, kind"},
        {visits, "horizon=2", FERRULE_E_OPTION, "needs 'window'"},
        {visits, "window=6", FERRULE_E_DATA, "no series has the 7 rows"},
        {"a", "tokens=characters", FERRULE_E_DATA, "too little text"},
        {"abc", "tokens=words, stride=2", FERRULE_E_OPTION, "'stride' does not apply"},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        expect_refused(file_of_text("bad", bad[i].text).chars, bad[i].options, bad[i].status,
                       bad[i].says);
}

TEST(rows_are_gathered_by_name_and_split_whole) {
    expect_reads_as(
        "visits", file_of_text("visits", visits).chars, "sequence=id",
        "id|x|kind / 'b'|1|'p' / 'b'|3| / 'b'|5|'p' / 'a'|2|'q' / 1.1|4|'p' / 1.1|6|'q'", NULL);
    ferrule_data *data = opened(visits, "sequence=id"), *kept = NULL, *held = NULL;
    EXPECT_OK(ferrule_data_split(&kept, &held, data, 0.25, 4));
    assert_true(ferrule_data_count(kept) == 3 && ferrule_data_count(held) == 1);
    ferrule_model *model = fitted(EACH, data);
    frl_feed feed;
    float marks[3];
    int32_t classes[3];
    frl_tensor values = {FERRULE_INT32, FERRULE_SHAPE(1, 3), classes};
    frl_tensor mask = {FERRULE_FLOAT32, FERRULE_SHAPE(1, 3), marks};
    EXPECT_OK(frl_feed_init(&feed, data, &model->ports, FRL_FOR_TRAINING));
    EXPECT_OK(frl_feed_fill_steps(&feed, 1, (frl_place){&values, &mask},
                                  frl_feed_pick(&feed, &feed.rows, 0, 1), 1));
    assert_memory_equal(marks, ((float[]){1, 0, 1}), sizeof marks);
    EXPECT_OK(frl_feed_fill_steps(&feed, 1, (frl_place){&values, &mask},
                                  frl_feed_pick(&feed, &feed.rows, 1, 1), 1));
    assert_memory_equal(classes, ((int32_t[]){1, 0, 0}), sizeof classes);
    frl_feed_free(&feed);
    ferrule_model_free(model);
    ferrule_data_free(held);
    ferrule_data_free(kept);
    ferrule_data_free(data);
    data = opened("id,x,kind\na,1,p\na,2,q\n", "sequence=id");
    model = model_of(NULL, LAST);
    EXPECT_ERROR("labels", ferrule_model_fit(model, data, NULL), FERRULE_E_DATA,
                 "line 2, column 3 ('kind'): it is 'p', but 'q' later in the sequence");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_window_has_the_past_and_its_target_the_future) {
    ferrule_data *data =
        opened("y\n1\n3\n-200\n7\n-200.0\n-200\n2\n", "window=2, horizon=2, missing=-200");
    ferrule_model *model = fitted(LAST, data);
    const frl_column *scale = model->ports.items[1].encoder.columns;
    EXPECT_NEAR("mean", scale->mean, 13.0 / 4, 1e-15);
    frl_feed feed;
    EXPECT_OK(frl_feed_init(&feed, data, &model->ports, FRL_FOR_EVALUATION));
    assert_int_equal(feed.rows.count, 3);
    double x[2], y[2], marks[2];
    frl_tensor values = {FERRULE_FLOAT64, FERRULE_SHAPE(1, 2), y};
    frl_tensor mask = {FERRULE_FLOAT64, FERRULE_SHAPE(1, 2), marks};
    EXPECT_OK(frl_feed_fill(&feed, 0, &(frl_tensor){FERRULE_FLOAT64, .data = x},
                            frl_feed_pick(&feed, &feed.rows, 1, 1), 1));
    EXPECT_OK(frl_feed_fill_steps(&feed, 1, (frl_place){&values, &mask},
                                  frl_feed_pick(&feed, &feed.rows, 1, 1), 1));
    EXPECT_NEAR("past", x[0] * scale->deviation + scale->mean, 3, 1e-14);
    EXPECT_NEAR("future", y[0] * scale->deviation + scale->mean, 7, 1e-14);
    assert_true(x[1] == 0 && y[1] == 0 && marks[0] == 1 && marks[1] == 0);
    frl_feed_free(&feed);
    // 3 stands for 7 twice, and 7 for 2 once.
    EXPECT_NEAR("baseline", evaluated(model, data, "last_value_rmse"), sqrt(57.0 / 3), 1e-14);
    ferrule_data_free(data);
    EXPECT_OK(ferrule_data_open_for(&data, model, file_of_text("new", "y\n1\n-200\n5\n").chars,
                                    "purpose=predict"));
    assert_int_equal(ferrule_data_count(data), 2);
    assert_int_equal(frl_table_cell(&data->source->table, 1, 0).kind, FRL_CELL_MISSING);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(no_row_that_is_trained_on_is_a_held_out_target) {
    test_dice dice = {7};
    for (int trial = 0; trial < 40; trial++) {
        frl_text table = {0}, options = {0};
        frl_text_append(&table, "id,y\n");
        for (int row = 0; row < 150; row++) frl_text_format(&table, "s%d,%d\n", row % 2, row);
        int64_t horizon = roll(&dice, 1, 5);
        frl_text_format(&options, "sequence=id, window=%d, horizon=%d, stride=%d",
                        (int)roll(&dice, 1, 6), (int)horizon, (int)roll(&dice, 1, 4));
        ferrule_data *data = opened(table.chars, options.chars), *kept = NULL, *held = NULL, rows;
        EXPECT_OK(ferrule_data_split(&kept, &held, data, 0.3, trial));
        const int64_t all = ferrule_data_count(data), held_count = ferrule_data_count(held);
        EXPECT_NEAR("share", (double)held_count / (double)all, 0.3, 0.03);
        assert_true(ferrule_data_count(kept) + held_count >= all - 2 * (horizon - 1));
        EXPECT_OK(frl_data_table_rows(&rows, kept));
        const frl_rows used = frl_data_rows(&rows);
        for (int64_t i = 0; i < held_count; i++) {
            const frl_stretch *window = frl_data_stretch(held, frl_data_row(held, i));
            FRL_FOR_ROWS (row, &used)
                EXPECT(row < window->first + window->steps || row >= window->series_end,
                       "%s: row %d", options.chars, (int)row);
        }
        frl_rows_free(&rows.part, NULL);
        ferrule_data_free(held);
        ferrule_data_free(kept);
        ferrule_data_free(data);
        frl_text_free(&options);
        frl_text_free(&table);
    }
}

static void expect_tokens(const ferrule_model *model, const char *text, const char *expected) {
    int32_t tokens[32];
    size_t count = 0;
    EXPECT_OK(ferrule_model_tokenize(tokens, &count, model, text, COUNT(tokens)));
    frl_text spelt = {0};
    for (size_t i = 0; i < count; i++)
        frl_text_format(&spelt, "%s|", ferrule_model_token(model, tokens[i]));
    assert_string_equal(frl_text_string(&spelt), expected);
    frl_text_free(&spelt);
    EXPECT_ERROR("room", ferrule_model_tokenize(tokens, &count, model, text, 1), FERRULE_E_USAGE,
                 "room for 1");
}

TEST(the_vocabulary_is_that_of_the_training_text) {
    ferrule_data *kept = NULL, *held = NULL;
    ferrule_data *data = opened("aé\r\nb aé\nb azzz", "tokens=characters, window=5");
    EXPECT_OK(ferrule_data_split(&kept, &held, data, 0.3, 0));
    ferrule_model *model = fitted(WRITER, kept);
    expect_tokens(model, "é\nz a", "é|\n|<unknown>| |a|");
    assert_true(ferrule_model_token(model, 5) && !ferrule_model_token(model, 6));
    ferrule_model_free(model);
    ferrule_data_free(held);
    ferrule_data_free(kept);
    ferrule_data_free(data);
    data = opened("don't go, Zoë—don't\n'go',  Zoë— once\n", "tokens=words");
    model = fitted(WRITER, data);
    expect_tokens(model, "Zoë—don't 'go',once\n", "Zoë|—|don't|'|go|'|,|<unknown>|\n|");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

// The loss is worked out again from each window's predictions, one at a time.
TEST(every_token_but_the_first_is_scored_once) {
    static const char text[] = "to be, or not to be";
    enum { WINDOW = 4, TOKENS = sizeof text - 1, CLASSES = 9 };
    ferrule_data *data = opened(text, "tokens=characters, window=4");
    ferrule_model *model = fitted(WRITER, data);
    ferrule_predictor *predictor = NULL;
    int32_t tokens[TOKENS];
    EXPECT_OK(ferrule_model_tokenize(tokens, &(size_t){0}, model, text, TOKENS));
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    double sum = 0, chances[WINDOW * CLASSES];
    for (int64_t first = 0; first < TOKENS - 1; first += WINDOW) {
        int64_t steps = frl_min(WINDOW, TOKENS - 1 - first);
        EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_INT32,
                                              FERRULE_SHAPE(1, steps), tokens + first));
        EXPECT_OK(ferrule_predictor_run(predictor));
        EXPECT_OK(ferrule_predictor_get_output(chances, predictor, NULL, FERRULE_FLOAT64,
                                               (size_t)(steps * CLASSES)));
        for (int64_t i = 0; i < steps; i++)
            sum -= log(chances[i * CLASSES + tokens[first + i + 1]]);
    }
    EXPECT_NEAR("loss", evaluated(model, data, "loss"), sum / (TOKENS - 1), 1e-6);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_code_for_missing_is_known_in_a_record_too) {
    ferrule_data *data = opened("x,y\n1,2\n-200,3\n4,9\n", "missing=\"n.d.,-200\"");
    ferrule_model *model = fitted("{'layers': [{'type': 'output'}]}", data);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    const char *cells[] = {"2.5", "-200.0", "n.d."};
    double answers[3];
    for (int i = 0; i < 3; i++) {
        EXPECT_OK(ferrule_predict_record(predictor, NULL, &cells[i], 1));
        EXPECT_OK(ferrule_predictor_get_output(&answers[i], predictor, NULL, FERRULE_FLOAT64, 1));
        assert_true(answers[i] == answers[0]);
    }
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

static frl_text predicted(const ferrule_model *model, const char *name) {
    ferrule_data *data = NULL;
    path_text path = temporary_path("answers.npz");
    EXPECT_OK(ferrule_data_open_for(&data, model, sample_path(name).chars, "purpose=predict"));
    EXPECT_OK(ferrule_predictions_save(model, data, path.chars));
    ferrule_data_free(data);
    EXPECT_OK(ferrule_data_open(&data, NULL, path.chars, NULL));
    const frl_array *y = frl_data_array(data, "y");
    frl_text spelt = {0};
    frl_text_append(&spelt, frl_shape_text(&y->tensor.shape).chars);
    for (int64_t i = 0; i < (y->starts ? 2 * y->starts[3] : frl_tensor_count(&y->tensor)); i++)
        frl_text_format(&spelt, " %.0f", frl_get(&y->tensor, i));
    ferrule_data_free(data);
    return spelt;
}

// The model passes its input on, so each answer should be the input, with zeros for its NaN.
TEST(answers_are_laid_out_as_their_inputs_were) {
    static const char *const files[][3] = {
        {"padded.npz", "[null, 2]}",
         "[3, 4, 2] 0 1 2 3 0 0 0 0 8 9 0 0 0 0 0 0 16 17 18 19 20 21 0 0"},
        {"packed.npz", "[null, 2]}", "[3, 3, 2] 0 1 2 3 8 9 16 17 18 19 20 21"},
        {"turned.npz", "[2, null]}, 'layout': 'channels_first'",
         "[3, 2, 4] 0 2 0 0 1 3 0 0 8 0 0 0 9 0 0 0 16 18 20 0 17 19 21 0"},
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        char description[200];
        frl_format(description, sizeof description,
                   "{'inputs': {'x': %s, 'layers': [{'type': 'mask'}]}", files[i][1]);
        ferrule_model *model = model_of(NULL, description);
        frl_text spelt = predicted(model, files[i][0]);
        assert_string_equal(spelt.chars, files[i][2]);
        frl_text_free(&spelt);
        ferrule_model_free(model);
    }
}

typedef struct {
    const char *text, *options, *description, *out;
} job;

static ferrule_status train_and_predict(ferrule_context *context, const void *user) {
    const job *work = user;
    ferrule_data *data = NULL;
    ferrule_model *model = NULL;
    ferrule_status status = load_description(&model, context, work->description);
    if (!status)
        status =
            ferrule_data_open_for(&data, model, temporary_path("job").chars, "%s", work->options);
    if (!status) status = ferrule_model_fit(model, data, "epochs=0");
    if (!status) status = ferrule_predictions_save(model, data, temporary_path(work->out).chars);
    ferrule_model_free(model);
    ferrule_data_free(data);
    return status;
}

TEST(each_kind_survives_a_refused_allocation) {
    static const job jobs[] = {{cases, "", EACH, "out.npz"},
                               {visits, "sequence=id, missing=6", EACH, "out.csv"},
                               {visits, "window=2, target=x", LAST, "out.csv"},
                               {visits, "tokens=words, window=9", WRITER, "out.csv"}};
    for (size_t i = 0; i < COUNT(jobs); i++) {
        file_of_text("job", jobs[i].text);
        expect_survives_refusals(train_and_predict, &jobs[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ts_file_is_a_row_for_each_step),
        cmocka_unit_test(bad_sequences_are_refused),
        cmocka_unit_test(rows_are_gathered_by_name_and_split_whole),
        cmocka_unit_test(a_window_has_the_past_and_its_target_the_future),
        cmocka_unit_test(no_row_that_is_trained_on_is_a_held_out_target),
        cmocka_unit_test(the_vocabulary_is_that_of_the_training_text),
        cmocka_unit_test(every_token_but_the_first_is_scored_once),
        cmocka_unit_test(a_code_for_missing_is_known_in_a_record_too),
        cmocka_unit_test(answers_are_laid_out_as_their_inputs_were),
        cmocka_unit_test(each_kind_survives_a_refused_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
