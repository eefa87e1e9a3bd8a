// Losses and metrics count what is real, each position alike.
#include "support/sequences.h"

#include "base/number.h"

#include <math.h>
#include <string.h>

enum { ROWS = 7, STEPS = 9, WIDTH = 3 };

static test_sequences batch;
static const int64_t lengths[ROWS] = {9, 1, 4, 2, 8, 1, 5};

typedef struct {
    const char *name, *loss, *metric;
    int mask_rank; // Of the target.
} metric_case;

typedef struct {
    double loss, metric, count;
} by_hand;

// The model has no weights: its input is the logits, or the prediction.
static void add_step(by_hand *sum, const metric_case *with, int64_t step) {
    const double *x = &batch.x.values[step * WIDTH];
    if (strcmp(with->loss, "cross_entropy") == 0) {
        double truth = x[(int)batch.y.values[step]];
        sum->loss += log(exp(x[0]) + exp(x[1]) + exp(x[2])) - truth;
        sum->metric += truth == fmax(x[0], fmax(x[1], x[2]));
        sum->count++;
        return;
    }
    for (int64_t i = 0; i < WIDTH; i++) {
        if (with->mask_rank == 3 && batch.y_mask.values[step * WIDTH + i] == 0) continue;
        double y = batch.y.values[step * WIDTH + i], square = (x[i] - y) * (x[i] - y);
        bool is_binary = strcmp(with->metric, "accuracy") == 0;
        sum->loss += is_binary ? log1p(exp(x[i])) - x[i] * y : square;
        sum->metric += is_binary ? (x[i] > 0) == (y == 1) : square;
        sum->count++;
    }
}

static by_hand draw_case(const metric_case *with) {
    test_dice dice = {1};
    bool has_classes = strcmp(with->loss, "cross_entropy") == 0;
    ferrule_shape shape = FERRULE_SHAPE(ROWS, STEPS, WIDTH);
    batch = (test_sequences){0};
    draw_array(&batch.x, &dice, shape, 0);
    draw_mask(&batch.x_mask, &dice, lengths, ROWS, STEPS, PAD_GAPS);
    shape.rank -= has_classes;
    draw_array(&batch.y, &dice, shape,
               strcmp(with->metric, "accuracy") == 0 ? 4 - !has_classes : 0);
    shape.rank = with->mask_rank;
    batch.y_mask.shape = shape;
    int64_t marks = array_size(&batch.y_mask), values = array_size(&batch.y);
    for (int64_t i = 0; i < marks; i++) batch.y_mask.values[i] = i == 0 || !one_in(&dice, 3);
    for (int64_t i = 0; i < values; i++)
        batch.y.values[i] =
            batch.y_mask.values[i * marks / values] != 0 ? batch.y.values[i] - 1 : NAN;
    by_hand sum = {0};
    for (int64_t step = 0; step < array_size(&batch.x_mask); step++)
        if (batch.x_mask.values[step] != 0 &&
            (with->mask_rank == 3 || batch.y_mask.values[step * marks / ROWS / STEPS] != 0))
            add_step(&sum, with, step);
    double metric = sum.metric / sum.count;
    return (by_hand){sum.loss / sum.count, strcmp(with->metric, "rmse") ? metric : sqrt(metric)};
}

static void figures_agree_with_a_sum_by_hand(void **state) {
    const metric_case *with = *state;
    by_hand expected = draw_case(with);
    char text[256];
    frl_format(text, sizeof text,
               "{'dtype': 'float64', 'inputs': {'x': [null, 3]}, 'layers': [{'type': 'loss', "
               "'loss': '%s'}]}",
               with->loss);
    ferrule_model *model = model_of(NULL, text);
    ferrule_data *data = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &batch));
    for (int size = 1; size <= ROWS; size += 2) {
        ferrule_report *report = NULL;
        EXPECT_OK(ferrule_model_evaluate(&report, model, data, "batch=%d", size));
        EXPECT_NEAR("loss", ferrule_report_number(report, "loss"), expected.loss, 1e-12);
        EXPECT_NEAR("metric", ferrule_report_number(report, with->metric), expected.metric, 1e-12);
        ferrule_report_free(report);
        frl_format(text, sizeof text, "epochs=2, batch=%d, truncate=%d", size, size % 3 * 2);
        EXPECT_NEAR("epoch", fit_sequences(model, &batch, text), expected.loss, 1e-12);
    }
    ferrule_data_free(data);
    ferrule_model_free(model);
}

static const metric_case metric_cases[] = {
    {"classes, with the input's mask", "cross_entropy", "accuracy", 0},
    {"classes, by example", "cross_entropy", "accuracy", 1},
    {"classes, by step", "cross_entropy", "accuracy", 2},
    {"binary, by step", "binary_cross_entropy", "accuracy", 2},
    {"binary, by value", "binary_cross_entropy", "accuracy", 3},
    {"values, by example", "mse", "rmse", 1},
    {"values, by step", "mse", "rmse", 2},
    {"values, by value", "mse", "rmse", 3},
};

TEST(each_output_has_its_own_weights_in_the_epoch) {
    test_dice dice = {2};
    static test_array whole;
    batch = (test_sequences){0};
    draw_array(&batch.x, &dice, FERRULE_SHAPE(ROWS, STEPS, WIDTH), 0);
    draw_array(&batch.y, &dice, FERRULE_SHAPE(ROWS, STEPS, 1), 0);
    draw_array(&whole, &dice, FERRULE_SHAPE(ROWS, 1), 0);
    draw_mask(&batch.x_mask, &dice, lengths, ROWS, STEPS, PAD_LEFT);
    ferrule_model *model =
        model_of(NULL, "{'dtype': 'float64', 'inputs': {'x': [null, 3]}, 'layers': ["
                       "  {'type': 'output', 'name': 'y', 'units': 1, 'loss': 'mse'},"
                       "  {'type': 'gru', 'inputs': ['x'], 'units': 2},"
                       "  {'type': 'output', 'name': 'whole', 'units': 1, 'loss': 'mse'}]}");
    ferrule_data *data = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &batch));
    EXPECT_OK(ferrule_data_add_array(data, "whole", FERRULE_FLOAT64, whole.shape, whole.values));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "batch=2, epochs=1, learning_rate=0"));
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    EXPECT_NEAR("loss", ferrule_trainer_figure(trainer, "loss"), evaluated(model, data, "loss"),
                1e-12);
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(a_batch_with_nothing_real_changes_nothing) {
    static const char description[] =
        "{'inputs': {'x': [null, 3]}, 'layers': [{'type': 'batch_norm'},"
        "  {'type': 'lstm', 'units': 2}, {'type': 'output', 'units': 1, 'loss': 'mse'}]}";
    static const char options[] = "optimizer=adamw, batch=2, epochs=3, shuffle=false";
    test_dice dice = {3};
    batch = (test_sequences){.y_mask = {FERRULE_SHAPE(4), {1, 1, 0, 0}}};
    draw_array(&batch.x, &dice, FERRULE_SHAPE(4, STEPS, WIDTH), 0);
    draw_array(&batch.y, &dice, FERRULE_SHAPE(4, 1), 0);
    ferrule_model *with = model_of(NULL, description), *without = model_of(NULL, description);
    double loss = fit_sequences(with, &batch, options);
    batch.x.shape.sizes[0] = batch.y.shape.sizes[0] = batch.y_mask.shape.sizes[0] = 2;
    EXPECT_NEAR("loss", fit_sequences(without, &batch, options), loss, 0);
    expect_same_weights("an empty batch", with, without, 0);
    ferrule_model_free(with);
    ferrule_model_free(without);
}

TEST(an_evaluation_of_nothing_is_refused) {
    batch = (test_sequences){.x.shape = FERRULE_SHAPE(1, 2, 1), .y.shape = FERRULE_SHAPE(1, 2, 1)};
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'x': [null, 1]}, 'layers': ["
                       "  {'type': 'activation', 'activation': 'relu'},"
                       "  {'type': 'mask_value'}, {'type': 'loss', 'loss': 'mse'}]}");
    ferrule_data *data = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &batch));
    EXPECT_ERROR("evaluate", ferrule_model_evaluate(&report, model, data, NULL), FERRULE_E_DATA,
                 "no loss to measure");
    EXPECT(isnan(fit_sequences(model, &batch, "epochs=1")), "an epoch of nothing has a loss");
    ferrule_data_free(data);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_output_has_its_own_weights_in_the_epoch),
        cmocka_unit_test(a_batch_with_nothing_real_changes_nothing),
        cmocka_unit_test(an_evaluation_of_nothing_is_refused),
    };
    return run_rows(figures_agree_with_a_sum_by_hand, metric_cases, COUNT(metric_cases),
                    sizeof *metric_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
