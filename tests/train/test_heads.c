// Losses and output layers as a program meets them. Their numbers are checked in tests/peers.
#include "support/models.h"

#include "base/number.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 64, MOST = ROWS * 64 };

static float x[MOST], y[MOST], extra[MOST], predicted[MOST];

static void draw(float *values, uint64_t key, double low, double high) {
    for (uint64_t i = 0; i < MOST; i++)
        values[i] = (float)(low + (high - low) * frl_random_uniform(key, i));
}

static void add(ferrule_data *data, const char *name, ferrule_shape shape, const float *values) {
    EXPECT_OK(ferrule_data_add_array(data, name, FERRULE_FLOAT32, shape, values));
}

// `target` may have no axes, for none.
static ferrule_data *data_of(ferrule_shape input, ferrule_shape target) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    add(data, "x", input, x);
    if (target.rank) add(data, "y", target, y);
    return data;
}

static void predict(const ferrule_model *model, ferrule_shape input, size_t count) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=%d", ROWS));
    EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32, input, x));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_get_output(predicted, predictor, NULL, FERRULE_FLOAT32, count));
    ferrule_predictor_free(predictor);
}

static double loss_in_batches(const ferrule_model *model, const ferrule_data *data, int batch) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_evaluate(&report, model, data, "batch=%d", batch));
    double loss = ferrule_report_number(report, "loss");
    ferrule_report_free(report);
    return loss;
}

TEST(training_and_evaluation_report_one_loss_whatever_the_batches) {
    static const char *const runs[] = {"batch=64", "batch=7", "batch=7, truncate=2"};
    static float mask[MOST];
    draw(x, 1, -1, 1);
    draw(y, 2, -1, 1);
    draw(extra, 3, 0, 2);
    for (int i = 0; i < MOST; i++) mask[i] = extra[MOST - 1 - i] > 0.6F ? 1 : 0;
    ferrule_data *data = data_of(FERRULE_SHAPE(ROWS, 5, 2), (ferrule_shape){0});
    add(data, "a", FERRULE_SHAPE(ROWS, 5, 3), y);
    add(data, "a_mask", FERRULE_SHAPE(ROWS, 5), mask);
    add(data, "a_weight", FERRULE_SHAPE(ROWS, 5), extra);
    add(data, "b", FERRULE_SHAPE(ROWS, 5), y);
    add(data, "sample_weight", FERRULE_SHAPE(ROWS), extra);
    for (size_t i = 0; i < COUNT(runs); i++) {
        ferrule_model *model = model_of(
            NULL, "{'inputs': {'x': [5, 2]}, 'layers': [{'name': 'a', 'type': 'output', 'units': 3,"
                  "'loss': 'l1', 'reduction': 'sum_positions', 'loss_weight': 0.25},"
                  "{'name': 'b', 'type': 'output', 'inputs': ['x'], 'units': 1, 'components': 2,"
                  "'loss': 'mixture_density', 'loss_weight': 3}]}");
        double loss = loss_in_batches(model, data, ROWS);
        EXPECT_NEAR("batches", loss_in_batches(model, data, 5), loss, 1e-6);
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=1, learning_rate=1e-20, %s",
                                      runs[i]));
        while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR(runs[i], ferrule_trainer_figure(trainer, "loss"), loss, 1e-5);
        ferrule_trainer_free(trainer);
        ferrule_model_free(model);
    }
    ferrule_data_free(data);
}

TEST(only_some_losses_have_their_targets_standardised) {
    static const struct {
        const char *loss;
        double first_guess; // From weights of zero.
    } cases[] = {{"huber", 100}, {"l1", 100}, {"mape", 0}, {"poisson", M_LN2}, {"wasserstein", 0}};
    draw(x, 1, -1, 1);
    for (int i = 0; i < ROWS; i++) y[i] = i % 2 ? 90 : 110;
    ferrule_data *sets[] = {data_of(FERRULE_SHAPE(ROWS, 1), FERRULE_SHAPE(ROWS)), NULL};
    EXPECT_OK(ferrule_data_new_table(&sets[1], NULL, (const char *[]){"x", "y"}, 2, NULL));
    static const char *const records[][2] = {{"1", "90"}, {"2", "110"}, {"4", "100"}};
    for (size_t i = 0; i < COUNT(records); i++)
        EXPECT_OK(ferrule_data_add_record(sets[1], records[i]));
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        char text[256];
        frl_format(text, sizeof text,
                   "{'standardize': true, 'layers': [{'type': 'output', 'initializer': 'zeros', "
                   "'loss': '%s'}]}",
                   cases[i / 2].loss);
        ferrule_model *model = model_of(NULL, text);
        EXPECT_OK(ferrule_model_adapt(model, sets[i % 2]));
        model = reloaded(model, NULL);
        predict(model, FERRULE_SHAPE(1, 1), 1);
        EXPECT_NEAR(cases[i / 2].loss, predicted[0], cases[i / 2].first_guess, 1e-5);
        ferrule_model_free(model);
    }
    ferrule_data_free(sets[0]);
    ferrule_data_free(sets[1]);
}

TEST(a_table_feeds_every_kind_of_target) {
    static const char *const heads[] = {"'loss': 'hinge'", "'loss': 'f_measure'", "'loss': 'kld'",
                                        "'loss': 'mixture_density', 'components': 2"};
    static const char *const records[][2] = {{"-2", "-1"}, {"-1", "-1"}, {"1", "1"}, {"3", "1"}};
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new_table(&data, NULL, (const char *[]){"x", "y"}, 2, NULL));
    for (size_t i = 0; i < COUNT(records); i++)
        EXPECT_OK(ferrule_data_add_record(data, records[i]));
    for (size_t i = 0; i < COUNT(heads); i++) {
        char text[256];
        frl_format(text, sizeof text, "{'layers': [{'type': 'output', %s}]}", heads[i]);
        ferrule_model *model = model_of(NULL, text);
        EXPECT_OK(ferrule_model_fit(model, data, "epochs=50, learning_rate=0.05"));
        model = reloaded(model, NULL);
        // A Gaussian that ignored the input would have a loss of 1.42.
        double accuracy = evaluated(model, data, "accuracy");
        EXPECT(i < 3 ? accuracy == 1 : isnan(accuracy) && evaluated(model, data, "loss") < 1,
               "%s: accuracy %g", heads[i], accuracy);
        ferrule_model_free(model);
    }
    ferrule_model *model =
        model_of(NULL, "{'layers': [{'type': 'one_class_output', 'hidden': 2}]}");
    EXPECT_ERROR("no target", ferrule_model_fit(model, data, NULL), FERRULE_E_DATA, "leave out");
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(what_does_not_suit_a_loss_is_refused) {
    static const struct {
        const char *head, *array; // The array is all `value`.
        ferrule_shape shape;
        float value;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"loss', 'loss': 'mse', 'weights': [1, 2]", NULL, {0}, 0, FERRULE_E_OPTION, "of the 4"},
        {"loss', 'loss': 'multi_label', 'weights': 1", NULL, {0}, 0, FERRULE_E_OPTION, "no term"},
        {"loss', 'loss': 'f_measure'", NULL, {0}, 0, FERRULE_E_SHAPE, "1 or 2 outputs"},
        {"loss', 'loss': 'mixture_density', 'components': 2", NULL, {0}, 0, FERRULE_E_SHAPE, "2 +"},
        {"loss', 'loss': 'mixture_density'", NULL, {0}, 0, FERRULE_E_SHAPE, "shape [3, 2]"},
        {"loss', 'loss': 'multi_label'",
         "y_mask",
         {3, {2, 3, 4}},
         1,
         FERRULE_E_SHAPE,
         "cannot mask"},
        {"loss'", "y_weight", {1, {2}}, -1, FERRULE_E_DATA, "0 or more"},
        {"loss'", "y_weight", {1, {2}}, NAN, FERRULE_E_DATA, "0 or more"},
        {"loss'", "sample_weight", {2, {2, 4}}, 1, FERRULE_E_SHAPE, "one weight for each"},
        {"loss'", "sample_weight", {3, {2, 3, 4}}, 1, FERRULE_E_SHAPE, "one weight for each"},
        {"one_class_output', 'hidden': 1",
         "sample_weight",
         {1, {2}},
         1,
         FERRULE_E_DATA,
         "no target"},
        {"center_loss_output', 'units': 1", NULL, {0}, 0, FERRULE_E_SHAPE, "one unit"},
        {"yolo2_output', 'priors': [1, 2, 3]", NULL, {0}, 0, FERRULE_E_OPTION, "and a height"},
        {"yolo2_output', 'priors': [1, 2]", NULL, {0}, 0, FERRULE_E_SHAPE, "(5 + classes)"},
    };
    draw(x, 1, -1, 1);
    draw(y, 2, 0, 1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[256];
        frl_format(text, sizeof text, "{'inputs': {'x': [3, 4]}, 'layers': [{'type': '%s}]}",
                   cases[i].head);
        ferrule_data *data = data_of(FERRULE_SHAPE(2, 3, 4), FERRULE_SHAPE(2, 3, 4));
        for (int j = 0; j < MOST; j++) extra[j] = cases[i].value;
        if (cases[i].array) add(data, cases[i].array, cases[i].shape, extra);
        ferrule_model *model = NULL;
        ferrule_status status = load_description(&model, NULL, text);
        if (!status) status = ferrule_model_fit(model, data, "epochs=1");
        EXPECT_ERROR(text, status, cases[i].status, cases[i].says);
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

TEST(centres_find_their_classes) {
    draw(x, 1, -0.5, 0.5);
    for (size_t i = 0; i < ROWS; i++) {
        y[i] = (float)(i % 2);
        x[2 * i + i % 2] += 2;
    }
    ferrule_data *data = data_of(FERRULE_SHAPE(ROWS, 2), FERRULE_SHAPE(ROWS));
    ferrule_model *model =
        model_of(NULL, "{'layers': [{'name': 'y', 'type': 'center_loss_output', 'alpha': 0.2}]}");
    EXPECT_OK(ferrule_model_fit(model, data, "epochs=40, learning_rate=0.05"));
    assert_true(evaluated(model, data, "accuracy") == 1);
    float centers[4];
    EXPECT_OK(ferrule_model_get_tensor(centers, model, "y.centers", FERRULE_FLOAT32, 4));
    for (int i = 0; i < 4; i++) EXPECT_NEAR("centre", centers[i], i % 3 ? 0 : 2, 0.15);

    // A step whose loss is not finite moves nothing.
    x[0] = 1e30F;
    EXPECT_ERROR("huge", ferrule_model_fit(model, data, "batch=%d", ROWS), FERRULE_E_NUMERIC,
                 "'y'");
    EXPECT_OK(ferrule_model_get_tensor(extra, model, "y.centers", FERRULE_FLOAT32, 4));
    for (int i = 0; i < 4; i++) assert_true(extra[i] == centers[i]);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

// Stops after `steps` steps, unless the run ends first.
static void train_one_class(ferrule_model *model, const ferrule_data *data, int steps,
                            bool resume) {
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data,
                                  "epochs=60, batch=16, learning_rate=0.005, resume=%s",
                                  resume ? "true" : "false"));
    for (int i = 0; i < steps && !ferrule_trainer_done(trainer); i++)
        EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
}

TEST(one_class_finds_anomalies_and_resumes_exactly) {
    static const char text[] = "{'layers': [{'type': 'one_class_output', 'hidden': 4, 'nu': 0.1, "
                               "'window': 50}]}";
    draw(x, 1, 2, 3);
    ferrule_data *data = data_of(FERRULE_SHAPE(ROWS, 3), (ferrule_shape){0});
    ferrule_model *model = model_of(NULL, text), *stopped = model_of(NULL, text);
    train_one_class(model, data, 1000, false);
    train_one_class(stopped, data, 239, false);
    stopped = reloaded(stopped, NULL);
    train_one_class(stopped, data, 1000, true);
    model_file file = file_of(model);
    assert_true(saves_as(stopped, &file));
    EXPECT_NEAR("batches", loss_in_batches(model, data, 5), evaluated(model, data, "loss"), 1e-5);

    predict(model, FERRULE_SHAPE(ROWS, 3), ROWS);
    int below = 0;
    for (int i = 0; i < ROWS; i++) below += predicted[i] < 0;
    assert_in_range(below, 1, ROWS / 4);
    draw(x, 2, -1, 1);
    predict(model, FERRULE_SHAPE(ROWS, 3), ROWS);
    for (int i = 0; i < ROWS; i++) assert_true(predicted[i] < 0);
    free(file.bytes);
    ferrule_model_free(stopped);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

// An image is a grid of 2 by 3, in which one cell shows the class of an object: wide or tall.
TEST(yolo_finds_its_objects_in_either_layout) {
    enum { IMAGES = 12, CELLS = 6, OUTPUTS = 14 };
    for (int first = 0; first < 2; first++) {
        ferrule_box wanted[IMAGES];
        for (int i = 0; i < MOST; i++) x[i] = y[i] = 0;
        for (int i = 0; i < IMAGES; i++) {
            int cell = i % CELLS, label = i / CELLS, row = cell / 3;
            double across = cell % 3 + 0.3, down = row + 0.6, width = label ? 0.3 : 0.8;
            wanted[i] = (ferrule_box){across - width, down - 1 + width, across + width,
                                      down + 1 - width, .label = label};
            double target[] = {wanted[i].left,   wanted[i].top, wanted[i].right,
                               wanted[i].bottom, !label,        label};
            x[i * CELLS * 2 + (first ? label * CELLS + cell : cell * 2 + label)] = 1;
            for (int j = 0; j < 6; j++)
                y[i * CELLS * 6 + (first ? j * CELLS + cell : cell * 6 + j)] = (float)target[j];
        }
        ferrule_shape input =
            first ? FERRULE_SHAPE(IMAGES, 2, 2, 3) : FERRULE_SHAPE(IMAGES, 2, 3, 2);
        ferrule_data *data =
            data_of(input, first ? FERRULE_SHAPE(IMAGES, 6, 2, 3) : FERRULE_SHAPE(IMAGES, 2, 3, 6));
        char text[256];
        frl_format(text, sizeof text,
                   "{'layout': 'channels_%s', 'layers': [{'type': 'dense', 'units': 14}, "
                   "{'type': 'yolo2_output', 'priors': [[1.5, 0.5], [0.5, 1.5]]}]}",
                   first ? "first" : "last");
        ferrule_model *model = model_of(NULL, text);
        EXPECT_OK(ferrule_model_fit(model, data, "epochs=400, learning_rate=0.05"));
        predict(model, input, (size_t)IMAGES * CELLS * OUTPUTS);
        for (size_t i = 0; i < IMAGES; i++) {
            ferrule_box found[4];
            size_t count = 0;
            EXPECT_OK(ferrule_find_boxes(found, &count, COUNT(found),
                                         first ? FERRULE_SHAPE(OUTPUTS, 2, 3)
                                               : FERRULE_SHAPE(2, 3, OUTPUTS),
                                         &predicted[i * CELLS * OUTPUTS],
                                         "boxes=2, channels_first=%s", first ? "true" : "false"));
            assert_int_equal(count, 1);
            assert_int_equal(found->label, wanted[i].label);
            EXPECT_NEAR("left", found->left, wanted[i].left, 0.05);
            EXPECT_NEAR("top", found->top, wanted[i].top, 0.05);
            EXPECT_NEAR("right", found->right, wanted[i].right, 0.05);
            EXPECT_NEAR("bottom", found->bottom, wanted[i].bottom, 0.05);
        }
        ferrule_model_free(model);
        ferrule_data_free(data);
    }
}

TEST(a_box_is_suppressed_by_a_surer_one_of_its_class) {
    static const float cells[] = {
        0.9F, 0.5F, 2, 1, 0.75F, 1, 0, // Overlaps the third by 9 / 11.
        0.9F, 0.5F, 2, 1, 0.75F, 0, 1, //
        0.1F, 0.5F, 2, 1, 1,     1, 0, //
        0.5F, 0.5F, 1, 9, 0.25F, 1, 0,
    };
    ferrule_shape shape = FERRULE_SHAPE(1, 2, 14);
    ferrule_box found[4];
    size_t count = 0;
    EXPECT_OK(ferrule_find_boxes(found, &count, 4, shape, cells, "boxes=2, overlap=0.81"));
    assert_true(count == 2 && found[0].confidence == 1 && found[1].label == 1);
    EXPECT_OK(ferrule_find_boxes(found, &count, 4, shape, cells, "boxes=2, overlap=0.82"));
    assert_int_equal(count, 3);
    EXPECT_OK(ferrule_find_boxes(found, &count, 4, shape, cells, "boxes=2, threshold=0.25"));
    assert_true(count == 3 && found[2].top == -4);
    EXPECT_OK(ferrule_find_boxes(found, &count, 1, shape, cells, "boxes=2"));
    assert_int_equal(count, 1);
    EXPECT_ERROR("boxes", ferrule_find_boxes(found, &count, 4, shape, cells, "boxes=3"),
                 FERRULE_E_SHAPE, "3 * (5 + classes)");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_and_evaluation_report_one_loss_whatever_the_batches),
        cmocka_unit_test(only_some_losses_have_their_targets_standardised),
        cmocka_unit_test(a_table_feeds_every_kind_of_target),
        cmocka_unit_test(what_does_not_suit_a_loss_is_refused),
        cmocka_unit_test(centres_find_their_classes),
        cmocka_unit_test(one_class_finds_anomalies_and_resumes_exactly),
        cmocka_unit_test(yolo_finds_its_objects_in_either_layout),
        cmocka_unit_test(a_box_is_suppressed_by_a_surer_one_of_its_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
