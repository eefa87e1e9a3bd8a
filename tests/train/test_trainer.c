// The training loop: what it visits, what it reports, and when it stops.
#include "support/models.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static double figure(const ferrule_trainer *trainer, const char *name) {
    return ferrule_trainer_figure(trainer, name);
}

TEST(a_network_learns_what_it_has_not_seen) {
    image_set images = new_images(NULL, 160, 4);
    ferrule_data *kept = NULL, *held_out = NULL;
    EXPECT_OK(ferrule_data_split(&kept, &held_out, images.data, 0.25, 1));
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_adapt(model, kept));
    assert_true(evaluated(model, held_out, "accuracy") < 0.7);
    EXPECT_OK(ferrule_model_fit(model, kept, "epochs=5, batch=16, learning_rate=0.01"));
    assert_true(evaluated(model, held_out, "accuracy") >= 0.95);
    ferrule_model_free(model);
    ferrule_data_free(kept);
    ferrule_data_free(held_out);
    free_images(&images);
}

TEST(several_inputs_and_losses_train_together) {
    enum { ROWS = 32 };
    float a[ROWS], b[ROWS], sum[ROWS];
    uint8_t larger[ROWS];
    for (int i = 0; i < ROWS; i++) {
        a[i] = (float)(i % 4) - 1.5F;
        b[i] = (float)(i / 4 % 3) - 1; // NOLINT(bugprone-integer-division): a grid.
        sum[i] = a[i] + b[i];
        larger[i] = a[i] > b[i];
    }
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "sum", FERRULE_FLOAT32, FERRULE_SHAPE(ROWS), sum));
    EXPECT_OK(ferrule_data_add_array(data, "b", FERRULE_FLOAT32, FERRULE_SHAPE(ROWS), b));
    EXPECT_OK(ferrule_data_add_array(data, "a", FERRULE_FLOAT32, FERRULE_SHAPE(ROWS), a));
    ferrule_model *model = model_of(
        NULL, "{'inputs': {'a': [1], 'b': [1]}, 'layers': ["
              "{'type': 'concat', 'name': 'both', 'inputs': ['a', 'b']},"
              "{'type': 'output', 'name': 'sum', 'loss': 'mse'},"
              "{'type': 'output', 'name': 'larger', 'inputs': 'both', 'activation': 'sigmoid'}]}");
    EXPECT_ERROR("a target short", ferrule_model_fit(model, data, NULL), FERRULE_E_DATA,
                 "'larger'");
    EXPECT_OK(ferrule_data_add_array(data, "larger", FERRULE_UINT8, FERRULE_SHAPE(ROWS), larger));
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=300, learning_rate=0.1, schedule=cosine"));
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_evaluate(&report, model, data, NULL));
    assert_true(ferrule_report_number(report, "rmse") < 1e-3);
    assert_non_null(strstr(ferrule_report_json(report), "\"accuracy\":1.0,"));
    ferrule_report_free(report);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

enum { VISITED = 10 };

typedef struct {
    int64_t order[2 * VISITED];
    int count;
    bool refuses;
} visits;

static bool note_visit(void *user, int64_t index, void *example) {
    visits *log = user;
    if (log->count < 2 * VISITED) log->order[log->count++] = index;
    *(float *)example = (float)index;
    return !log->refuses;
}

TEST(each_epoch_visits_every_example_once_in_a_new_order) {
    static const float zeros[VISITED];
    visits log = {0};
    ferrule_data *data = NULL;
    ferrule_shape shape = FERRULE_SHAPE(VISITED, 1);
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_callback(data, "x", FERRULE_FLOAT32, shape, note_visit, &log));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, shape, zeros));
    ferrule_model *model = model_of(NULL, "{'layers': [{'type': 'output', 'loss': 'mse'}]}");
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=2, batch=4"));
    unsigned seen[2] = {0};
    for (int i = 0; i < 2 * VISITED; i++) seen[i / VISITED] |= 1U << log.order[i];
    assert_true(seen[0] == (1U << VISITED) - 1 && seen[1] == seen[0]);
    assert_memory_not_equal(log.order, log.order + VISITED, sizeof log.order / 2);

    log.count = 0;
    EXPECT_OK(ferrule_model_fit(model, data, "shuffle=false"));
    for (int i = 0; i < 2 * VISITED; i++) assert_int_equal(log.order[i], i % VISITED);
    log.refuses = true;
    EXPECT_ERROR("refused", ferrule_model_fit(model, data, NULL), FERRULE_E_DATA, "'x'");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(losses_are_means_over_examples_at_any_batch_size) {
    // With a weight of 1 and no learning, the errors are 1, 1, 1, 1 and 6.
    static const float x[] = {1, 2, 3, 4, 5}, y[] = {2, 1, 4, 3, 11};
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(5), x));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(5), y));
    ferrule_model *model =
        model_of(NULL, "{'layers': [{'type': 'output', 'loss': 'mse', 'initializer': 'ones'}]}");
    for (int batch = 1; batch <= 6; batch++) {
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=2, learning_rate=0, batch=%d",
                                      batch));
        assert_true(isnan(figure(trainer, "loss")) && isnan(figure(trainer, "no such figure")));
        while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR("training", figure(trainer, "loss"), 8, 1e-6);
        EXPECT_ERROR("past the end", ferrule_trainer_step(trainer), FERRULE_E_USAGE, "is over");
        ferrule_trainer_free(trainer);
        ferrule_report *report = NULL;
        EXPECT_OK(ferrule_model_evaluate(&report, model, data, "batch=%d", batch));
        EXPECT_NEAR("examples", ferrule_report_number(report, "examples"), 5, 0);
        EXPECT_NEAR("loss", ferrule_report_number(report, "loss"), 8, 1e-12);
        EXPECT_NEAR("rmse", ferrule_report_number(report, "rmse"), sqrt(8), 1e-12);
        ferrule_report_free(report);
    }
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(patience_stops_the_run_and_keeps_the_best_weights) {
    enum { PATIENCE = 3, MOST = 100 };
    image_set images = new_images(NULL, 40, 4);
    for (int i = 0; i < 40; i += 4) images.classes[i] = i % IMAGE_CLASSES; // Noise to overfit.
    // A twin with no patience holds back the same rows, and shows each epoch's weights.
    static const char network[] = "{'layers': [{'type': 'batch_norm'}, {'type': 'flatten'},"
                                  "{'type': 'output', 'units': 3, 'loss': 'cross_entropy'}]}";
    ferrule_model *model = model_of(NULL, network), *twin = model_of(NULL, network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data,
                                  "learning_rate=0.01, validation=0.5, epochs=%d, patience=%d",
                                  MOST, PATIENCE));
    double least = INFINITY;
    int epochs = 0, best = 0;
    while (!ferrule_trainer_done(trainer)) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR("epoch", figure(trainer, "epoch"), ++epochs, 0);
        if (figure(trainer, "validation_loss") < least) best = epochs;
        least = fmin(least, figure(trainer, "validation_loss"));
    }
    EXPECT(best > 1 && epochs == best + PATIENCE && epochs < MOST, "best %d of %d", best, epochs);
    EXPECT_NEAR("best", figure(trainer, "best_epoch"), best, 0);
    ferrule_trainer_free(trainer);

    EXPECT_OK(ferrule_model_fit(twin, images.data, "learning_rate=0.01, validation=0.5, epochs=%d",
                                best));
    float kept[40 * IMAGE_CLASSES], expected[40 * IMAGE_CLASSES];
    predict_images(kept, model, &images, 40);
    predict_images(expected, twin, &images, 40);
    assert_memory_equal(kept, expected, sizeof kept);
    ferrule_model_free(twin);
    ferrule_model_free(model);
    free_images(&images);
}

TEST(wrong_options_are_refused_before_any_work) {
    static const struct {
        const char *section;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"'epoch': 3", FERRULE_E_OPTION, "did you mean 'epochs'"},
        {"'optimizer': 'adan'", FERRULE_E_OPTION, "adam"},
        {"'batch': 0", FERRULE_E_OPTION, "'batch'"},
        {"'learning_rate': -1", FERRULE_E_OPTION, "'learning_rate'"},
        {"'momentum': 0.9", FERRULE_E_OPTION, "for the optimizer sgd"},
        {"'optimizer': 'sgd', 'nesterov': true", FERRULE_E_OPTION, "needs a 'momentum'"},
        {"'patience': 2, 'validation': 0", FERRULE_E_OPTION, "needs a 'validation'"},
        {"'checkpoint': 'elsewhere'", FERRULE_E_OPTION, "'checkpoint'"},
    };
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 9));
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "{'layers': [{'type': 'output'}], 'train': {%s}}",
                 cases[i].section);
        ferrule_model *model = model_of(NULL, text);
        EXPECT_ERROR(text, ferrule_model_fit(model, table, NULL), cases[i].status, cases[i].says);
        assert_null(ferrule_model_tensor(model, 0, NULL));
        ferrule_model_free(model);
    }
    ferrule_model *model = model_of(NULL, table_network);
    path_text lost = temporary_path("no/such/folder");
    ferrule_trainer *trainer = NULL, *second = NULL;
    EXPECT_ERROR("path", ferrule_trainer_new(&trainer, model, table, "checkpoint=%s", lost.chars),
                 FERRULE_E_SYSTEM, lost.chars);
    EXPECT_OK(ferrule_trainer_new(&trainer, model, table, NULL));
    EXPECT_ERROR("two trainers", ferrule_trainer_new(&second, model, table, NULL), FERRULE_E_USAGE,
                 "has a trainer already");
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    ferrule_data_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_network_learns_what_it_has_not_seen),
        cmocka_unit_test(several_inputs_and_losses_train_together),
        cmocka_unit_test(each_epoch_visits_every_example_once_in_a_new_order),
        cmocka_unit_test(losses_are_means_over_examples_at_any_batch_size),
        cmocka_unit_test(patience_stops_the_run_and_keeps_the_best_weights),
        cmocka_unit_test(wrong_options_are_refused_before_any_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
