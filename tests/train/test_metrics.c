// The metrics as a program uses them. tests/peers compares their figures with scikit-learn's.
#include "support/dice.h"
#include "support/models.h"
#include "support/refusal.h"

#include <math.h>

static ferrule_tensor wrapped(ferrule_shape shape, double *values) {
    ferrule_tensor tensor;
    EXPECT_OK(ferrule_tensor_wrap(&tensor, FERRULE_FLOAT64, shape, NULL, values));
    return tensor;
}

static ferrule_metrics *metrics_of(const char *kind, int64_t width, const char *options) {
    ferrule_metrics *metrics = NULL;
    EXPECT_OK(ferrule_metrics_new(&metrics, NULL, kind, width, "%s", options));
    return metrics;
}

static double figure(const ferrule_metrics *metrics, const char *name) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_metrics_report(&report, metrics));
    double value = ferrule_report_number(report, name);
    ferrule_report_free(report);
    return value;
}

TEST(bad_arguments_are_refused) {
    static const struct {
        const char *kind;
        int64_t width;
        const char *options, *says;
    } cases[] = {
        {"class", 3, "", "did you mean 'classes'"},
        {"classes", 1, "", "the kind is 'binary'"},
        {"values", 0, "", "'width' must be"},
        {"classes", 3, "threshold=0.3", "use 'costs'"},
        {"binary", 3, "threshold=[0.3, 0.4]", "one each"},
        {"classes", 3, "costs=[1, 2]", "a number for each"},
        {"classes", 2, "costs=[1, 2], threshold=0.1", "not both"},
        {"classes", 2, "curves=exact, thresholds=5", "not both"},
        {"values", 2, "logits=true", "is for classes"},
        {"values", 2, "functions=near", "no metric 'near'"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_metrics *metrics = NULL;
        EXPECT_ERROR(cases[i].says,
                     ferrule_metrics_new(&metrics, NULL, cases[i].kind, cases[i].width, "%s",
                                         cases[i].options),
                     FERRULE_E_OPTION, cases[i].says);
        assert_null(metrics);
    }
}

TEST(a_bad_batch_adds_nothing) {
    double good[] = {0.9, 0.1, 0.2, 0.8}, spoilt[] = {0.9, 0.1, NAN, 0.8};
    double indices[] = {0, 1}, beyond[] = {0, 2}, blank[] = {1, 0, 0, 0};
    ferrule_shape pairs = FERRULE_SHAPE(2, 2), two = FERRULE_SHAPE(2);
    ferrule_tensor scores = wrapped(pairs, good), classes = wrapped(two, indices);
    const struct {
        ferrule_tensor predictions, targets;
        const ferrule_tensor *mask;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {wrapped(pairs, spoilt), classes, NULL, FERRULE_E_DATA, "row 1: a prediction is NaN"},
        {scores, wrapped(two, beyond), NULL, FERRULE_E_DATA, "row 1: a target is 2"},
        {scores, wrapped(pairs, blank), NULL, FERRULE_E_DATA, "row 1: the target has no class"},
        {wrapped(FERRULE_SHAPE(4), good), classes, NULL, FERRULE_E_SHAPE, "last axis must be 2"},
        {scores, wrapped(FERRULE_SHAPE(4), blank), NULL, FERRULE_E_SHAPE, "targets have shape [4]"},
        {scores, classes, &scores, FERRULE_E_SHAPE, "not the classes"},
        {scores, {0}, NULL, FERRULE_E_USAGE, "ferrule_metrics_add"},
    };
    ferrule_metrics *metrics = metrics_of("classes", 2, "");
    for (size_t i = 0; i < COUNT(cases); i++)
        EXPECT_ERROR(
            cases[i].says,
            ferrule_metrics_add(metrics, cases[i].predictions, cases[i].targets, cases[i].mask),
            cases[i].status, cases[i].says);
    EXPECT_NEAR("rows", figure(metrics, "rows"), 0, 0);
    assert_true(isnan(figure(metrics, "accuracy")) && isnan(figure(metrics, "roc_auc")));
    ferrule_metrics *other = metrics_of("classes", 2, "bins=4");
    EXPECT_ERROR("unlike", ferrule_metrics_merge(metrics, other), FERRULE_E_USAGE, "same kind");
    EXPECT_ERROR("itself", ferrule_metrics_merge(other, other), FERRULE_E_USAGE, "themselves");
    ferrule_metrics_free(other);
    ferrule_metrics_free(metrics);
}

enum { EXAMPLES = 6, STEPS = 5, WIDTH = 3, ROWS = EXAMPLES * STEPS };

static void expect_same_figures(const ferrule_metrics *a, const ferrule_metrics *b) {
    static const char *const names[] = {"rows",  "accuracy", "f1",   "roc_auc", "pr_auc", "ndcg",
                                        "brier", "matthews", "rmse", "r2",      "pearson"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (!isnan(figure(a, names[i])) || !isnan(figure(b, names[i])))
            EXPECT_NEAR(names[i], figure(a, names[i]), figure(b, names[i]), 1e-12);
}

// The batch has its channels first, and NaN for padding. Its real rows also go singly to two parts.
static void compare_with_single_rows(test_dice *dice, const char *kind, const char *options) {
    double scores[EXAMPLES][WIDTH][STEPS], targets[ROWS][WIDTH], real[ROWS];
    ferrule_metrics *whole = metrics_of(kind, WIDTH, options);
    ferrule_metrics *parts[] = {metrics_of(kind, WIDTH, options), metrics_of(kind, WIDTH, options)};
    for (int row = 0; row < ROWS; row++) {
        double own[WIDTH];
        int64_t truth = roll(dice, 0, WIDTH - 1);
        real[row] = !one_in(dice, 3);
        for (int i = 0; i < WIDTH; i++) {
            own[i] = real[row] != 0 ? (double)roll(dice, 0, 8) / 8 : NAN;
            scores[row / STEPS][i][row % STEPS] = own[i];
            targets[row][i] = real[row] != 0 ? (double)(i == truth) : NAN;
        }
        if (real[row] != 0)
            EXPECT_OK(ferrule_metrics_add(parts[roll(dice, 0, 1)],
                                          wrapped(FERRULE_SHAPE(WIDTH), own),
                                          wrapped(FERRULE_SHAPE(WIDTH), targets[row]), NULL));
    }
    ferrule_tensor turned = wrapped(FERRULE_SHAPE(EXAMPLES, WIDTH, STEPS), scores[0][0]);
    ferrule_tensor mask = wrapped(FERRULE_SHAPE(EXAMPLES, STEPS), real);
    EXPECT_OK(ferrule_tensor_transpose(&turned, turned, 1, 2));
    for (int pass = 0; pass < 2; pass++) {
        ferrule_metrics_clear(whole);
        EXPECT_OK(ferrule_metrics_add(whole, turned, wrapped(turned.shape, targets[0]), &mask));
    }
    EXPECT_OK(ferrule_metrics_merge(parts[0], parts[1]));
    expect_same_figures(whole, parts[0]);
    ferrule_metrics_free(parts[0]);
    ferrule_metrics_free(parts[1]);
    ferrule_metrics_free(whole);
}

TEST(padding_batches_and_merging_change_no_figure) {
    static const char *const kinds[] = {"classes", "binary", "values"};
    test_dice dice = {7};
    for (int trial = 0; trial < 24; trial++)
        compare_with_single_rows(&dice, kinds[trial % 3],
                                 trial % 2 ? "top=2, detail=full" : "thresholds=5");
}

// The probability given to the true class, of rows whose class is not the first.
static double belief(void *calls, const double *prediction, const double *target, size_t width) {
    double sum = 0;
    for (size_t i = 0; i < width; i++) sum += prediction[i] * target[i];
    ++*(int *)calls;
    return target[0] == 1 ? NAN : sum;
}

TEST(a_function_of_the_users_is_averaged) {
    ferrule_context *context = NULL;
    int calls = 0;
    EXPECT_OK(ferrule_context_new(&context, NULL));
    EXPECT_OK(ferrule_context_add_metric(context, "belief", belief, &calls));
    EXPECT_ERROR("again", ferrule_context_add_metric(context, "belief", belief, NULL),
                 FERRULE_E_USAGE, "already");
    image_set images = new_images(context, 30, 4);
    ferrule_model *model = model_of(context, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    float output[30][IMAGE_CLASSES];
    predict_images(output[0], model, &images, 30);
    double sum = 0, count = 0;
    for (int i = 0; i < 30; i++) {
        sum += images.classes[i] ? output[i][images.classes[i]] : 0;
        count += images.classes[i] > 0;
    }
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_evaluate(&report, model, images.data, "functions=belief, batch=7"));
    EXPECT_NEAR("mean", ferrule_report_number(report, "mean_belief"), sum / count, 1e-6);
    assert_int_equal(calls, 30);
    ferrule_report_free(report);
    ferrule_model_free(model);
    free_images(&images);
    ferrule_context_free(context);
}

TEST(parts_of_a_data_set_add_up_to_its_evaluation) {
    ferrule_data *table = NULL, *parts[2] = {0};
    EXPECT_OK(new_fruit_table(&table, NULL, 60));
    EXPECT_OK(ferrule_data_split(&parts[0], &parts[1], table, 0.3, 1));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_model_fit(model, table, "epochs=1"));
    ferrule_metrics *metrics = metrics_of("classes", 3, ""), *wrong = metrics_of("binary", 3, "");
    for (int i = 0; i < 2; i++) {
        EXPECT_OK(ferrule_metrics_add_model(metrics, model, parts[i], "batch=5"));
        ferrule_data_free(parts[i]);
    }
    static const char *const names[] = {"rows", "accuracy", "f1", "roc_auc", "brier"};
    for (size_t i = 0; i < COUNT(names); i++)
        EXPECT_NEAR(names[i], figure(metrics, names[i]), evaluated(model, table, names[i]), 1e-6);
    EXPECT_ERROR("kind", ferrule_metrics_add_model(wrong, model, table, NULL), FERRULE_E_SHAPE,
                 "kind 'classes' and width 3");
    ferrule_metrics_free(wrong);
    ferrule_metrics_free(metrics);
    ferrule_model_free(model);
    ferrule_data_free(table);
}

static ferrule_status add_merge_and_report(ferrule_context *context, const char *options) {
    double scores[] = {0.9, 0.1, 0.2, 0.8}, classes[] = {0, 1};
    ferrule_metrics *parts[2] = {0};
    ferrule_report *report = NULL;
    ferrule_tensor turned = wrapped(FERRULE_SHAPE(2, 2), scores);
    ferrule_status status = ferrule_tensor_transpose(&turned, turned, 0, 1);
    for (int i = 0; i < 2 && !status; i++)
        status = ferrule_metrics_new(&parts[i], context, "classes", 2, "%s", options);
    if (!status)
        status = ferrule_metrics_add(parts[1], turned, wrapped(FERRULE_SHAPE(2), classes), NULL);
    if (!status) status = ferrule_metrics_merge(parts[0], parts[1]);
    if (!status) status = ferrule_metrics_report(&report, parts[0]);
    if (!status) EXPECT_NEAR(options, ferrule_report_number(report, "roc_auc"), 1, 0);
    ferrule_report_free(report);
    for (int i = 0; i < 2; i++) ferrule_metrics_free(parts[i]);
    return status;
}

TEST(any_allocation_may_be_refused) {
    int left = 0;
    ferrule_context *context = new_refusing_context(&left);
    for (int counted = 0; counted < 2; counted++) {
        for (int refused = 1; refused == 1 || left <= 0; refused++) {
            left = refused;
            ferrule_status status =
                add_merge_and_report(context, counted ? "thresholds=4" : "detail=full");
            assert_int_equal(status, left > 0 ? FERRULE_OK : FERRULE_E_MEMORY);
        }
    }
    ferrule_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(a_bad_batch_adds_nothing),
        cmocka_unit_test(padding_batches_and_merging_change_no_figure),
        cmocka_unit_test(a_function_of_the_users_is_averaged),
        cmocka_unit_test(parts_of_a_data_set_add_up_to_its_evaluation),
        cmocka_unit_test(any_allocation_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
