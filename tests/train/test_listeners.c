// Events, statistics, early stopping and checkpoints.
#include "support/models.h"
#include "support/witness.h"

#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALL_EVENTS = 2 * FERRULE_RUN_DONE - 1 };

typedef struct {
    char letters[256];
    int count, releases;
    char stop_at;
} diary;

static ferrule_status note_event(void *user, ferrule_trainer *trainer, ferrule_event event) {
    diary *seen = user;
    int bit = 0;
    while (1U << bit != event) bit++;
    char letter = "RefbgstvEX"[bit];
    if (seen->count < 255) seen->letters[seen->count++] = letter;
    if (letter == seen->stop_at) ferrule_trainer_stop(trainer);
    return FERRULE_OK;
}

static void note_release(void *user) {
    ((diary *)user)->releases++;
}

static void run_out(ferrule_trainer *trainer) {
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
}

static json_t *report_of(const ferrule_trainer *trainer, const char *name) {
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_trainer_report(&report, trainer, name));
    json_t *object = json_loads(ferrule_report_json(report), 0, NULL);
    ferrule_report_free(report);
    return object;
}

TEST(events_come_in_order_and_any_can_stop_the_run) {
    static const struct {
        char stop_at;
        const char *letters;
    } cases[] = {
        {0, "RefbfbgstvfbgsvEefbfbgstvfbgsvEX"}, {'f', "RefbfbgstvX"}, {'E', "RefbfbgstvfbgsvEX"}};
    image_set images = new_images(NULL, 16, 4);
    for (size_t i = 0; i < COUNT(cases); i++) {
        diary seen = {.stop_at = cases[i].stop_at};
        ferrule_model *model = model_of(NULL, image_network);
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(
            &trainer, model, images.data,
            "epochs=2, batch=4, accumulate=2, validation=0.25, validate_steps=1, "
            "statistics_steps=3, checkpoint=%s",
            temporary_path("stopped").chars));
        EXPECT_OK(ferrule_trainer_listen(trainer, ALL_EVENTS, note_event, note_release, &seen));
        run_out(trainer);
        assert_true(ferrule_trainer_figure(trainer, "saved") == 1);
        ferrule_trainer_free(trainer);
        assert_string_equal(seen.letters, cases[i].letters);
        assert_int_equal(seen.releases, 1);
        ferrule_model_free(model);
    }
    free_images(&images);
}

TEST(listening_changes_no_bit) {
    static const char tokens[] =
        "{'inputs': {'x': [48]}, 'layers': [{'type': 'embedding', 'vocabulary': 500, 'units': 3},"
        " {'type': 'gru', 'units': 4}, {'type': 'output', 'units': 3, 'loss': 'cross_entropy'}],"
        " 'train': {'sparse': true, 'weight_decay': 0.1}}";
    image_set images = new_images(NULL, 11, 4);
    for (size_t i = 0; i < 11 * images.image_size; i++)
        images.pixels[i] = floorf(fabsf(images.pixels[i]) * 99);
    for (int kind = 0; kind < 4; kind++) {
        model_file plain = {0};
        for (int from_step = 2; from_step >= 0; from_step--) {
            diary seen = {0};
            ferrule_model *model = model_of(NULL, kind == 1 ? tokens : image_network);
            ferrule_trainer *trainer = NULL;
            EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data,
                                          "epochs=3, statistics_steps=2, %s",
                                          kind == 2   ? "optimizer=lbfgs"
                                          : kind == 3 ? "batch=4, clip_norm=0.1, patience=9"
                                                      : "batch=4"));
            if (from_step) EXPECT_OK(ferrule_trainer_step(trainer));
            if (from_step < 2)
                EXPECT_OK(ferrule_trainer_listen(trainer, ALL_EVENTS, note_event, NULL, &seen));
            run_out(trainer);
            ferrule_trainer_free(trainer);
            if (from_step == 2) plain = file_of(model);
            EXPECT(saves_as(model, &plain), "kind %d changed, from step %d", kind, from_step);
            ferrule_model_free(model);
        }
        free(plain.bytes);
    }
    free_images(&images);
}

static const json_t *named(const json_t *report, const char *list, const char *name) {
    const json_t *items = json_object_get(report, list);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!strcmp(json_string_value(json_object_get(json_array_get(items, i), "name")), name))
            return json_array_get(items, i);
    fail_at(__FILE__, __LINE__, "%s has no %s", list, name);
}

static double number(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

static void expect_digest(const json_t *digest, const double *values, int count) {
    double sum = 0, magnitudes = 0, squares = 0, lowest = INFINITY, highest = -INFINITY,
           in_first = 0;
    for (int i = 0; i < count; i++) {
        sum += values[i];
        magnitudes += fabs(values[i]);
        lowest = fmin(lowest, values[i]);
        highest = fmax(highest, values[i]);
    }
    for (int i = 0; i < count; i++) {
        squares += pow(values[i] - sum / count, 2);
        in_first += values[i] < lowest + (highest - lowest) / 20;
    }
    double size = magnitudes / count;
    EXPECT_NEAR("count", number(digest, "count"), count, 0);
    EXPECT_NEAR("mean", number(digest, "mean") / size, sum / count / size, 1e-4);
    EXPECT_NEAR("deviation", number(digest, "deviation") / size, sqrt(squares / (count - 1)) / size,
                1e-4);
    EXPECT_NEAR("magnitude", number(digest, "mean_magnitude") / size, 1, 1e-4);
    EXPECT_NEAR("range", number(digest, "max") - number(digest, "min"), highest - lowest, 1e-6);
    EXPECT_NEAR("first bin",
                json_number_value(json_array_get(json_object_get(digest, "histogram"), 0)),
                in_first, 0);
}

enum { HIDDEN_WEIGHTS = 2 * 2 * 8 * 24, STEM_VALUES = 9 * 4 * 4 * 8 };
static double gradients[HIDDEN_WEIGHTS], activations[STEM_VALUES];

static ferrule_status copy_views(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)user;
    ferrule_tensor view;
    if (event != FERRULE_GRADIENTS_READY) return FERRULE_OK;
    EXPECT_ERROR("within", ferrule_trainer_step(trainer), FERRULE_E_USAGE,
                 "a listener cannot train");
    EXPECT_OK(ferrule_trainer_view(&view, trainer, FERRULE_GRADIENTS, "hidden.weight"));
    EXPECT_OK(ferrule_tensor_read(gradients, view, FERRULE_FLOAT64, HIDDEN_WEIGHTS));
    EXPECT_OK(ferrule_trainer_view(&view, trainer, FERRULE_ACTIVATIONS, "stem"));
    return ferrule_tensor_read(activations, view, FERRULE_FLOAT64, STEM_VALUES);
}

TEST(statistics_are_all_of_one_step) {
    static double before[HIDDEN_WEIGHTS], after[HIDDEN_WEIGHTS];
    const double biases[8] = {-99, -99};
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *model = model_of(NULL, image_network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data,
                                  "statistics_steps=2, bias.learning_rate=0.0005, "
                                  "collect_steps=2, profile=true"));
    EXPECT_OK(ferrule_model_set_tensor(model, "stem.bias", FERRULE_FLOAT64, 8, biases));
    EXPECT_OK(ferrule_trainer_listen(trainer, ALL_EVENTS, copy_views, NULL, NULL));
    for (int step = 0; step < 4; step++) {
        memcpy(before, after, sizeof before);
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_OK(ferrule_model_get_tensor(after, model, "hidden.weight", FERRULE_FLOAT64,
                                           HIDDEN_WEIGHTS));
    }
    json_t *statistics = report_of(trainer, "statistics"), *scores = report_of(trainer, "scores");
    json_t *profile = report_of(trainer, "profile"), *run = report_of(trainer, "run");
    for (int i = 0; i < HIDDEN_WEIGHTS; i++) before[i] = after[i] - before[i];
    expect_digest(named(statistics, "parameters", "hidden.weight"), after, HIDDEN_WEIGHTS);
    expect_digest(named(statistics, "gradients", "hidden.weight"), gradients, HIDDEN_WEIGHTS);
    expect_digest(named(statistics, "updates", "hidden.weight"), before, HIDDEN_WEIGHTS);
    expect_digest(named(statistics, "activations", "stem"), activations, STEM_VALUES);
    EXPECT_NEAR("dead", number(named(statistics, "activations", "stem"), "dead"), 0.25, 0);
    EXPECT_NEAR("rate", number(named(statistics, "updates", "hidden.bias"), "learning_rate"),
                0.0005, 0);
    EXPECT_NEAR("step", number(statistics, "step"), 4, 0);
    EXPECT_NEAR("score", json_number_value(json_array_get(json_object_get(scores, "losses"), 1)),
                number(statistics, "loss"), 0);
    assert_true(number(named(profile, "layers", "stem"), "backward") > 0);
    assert_true(json_is_true(json_object_get(named(run, "tensors", "norm.mean"), "is_statistic")));
    json_decref(statistics);
    json_decref(scores);
    json_decref(profile);
    json_decref(run);
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    free_images(&images);
}

TEST(runs_stop_early_as_asked) {
    static const struct {
        const char *options, *logged;
        double steps;
    } cases[] = {
        {"learning_rate=0, patience=3", NULL, 2 * 4},
        {"learning_rate=0, patience=3, validate_epochs=2", NULL, 2 * 6},
        {"learning_rate=0.001, patience=2, min_delta=5", NULL, 2 * 3},
        {"monitor=accuracy, goal=0", NULL, 2},
        {"monitor=accuracy, goal=2, log_steps=40", "step 40: loss ", 2 * 20},
        {"goal=50", NULL, 2},
        {"max_loss=0.001", "because of 'max_loss'", 1},
        {"max_seconds=0", "because of 'max_seconds'", 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        test_witness witness;
        witness_open(&witness);
        ferrule_data *table = NULL;
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(new_fruit_table(&table, NULL, 12));
        ferrule_model *model = model_of(witness.context, table_network);
        EXPECT_OK(ferrule_trainer_new_with_validation(&trainer, model, table, table,
                                                      "batch=6, epochs=20, %s", cases[i].options));
        run_out(trainer);
        EXPECT_NEAR(cases[i].options, ferrule_trainer_figure(trainer, "step"), cases[i].steps, 0);
        EXPECT_LOGGED(cases[i].options, &witness, cases[i].logged);
        ferrule_trainer_free(trainer);
        EXPECT_ERROR("monitor", ferrule_model_fit(model, table, "validation=0.5, monitor=rmse"),
                     FERRULE_E_OPTION, "'rmse', which is not a figure");
        ferrule_model_free(model);
        ferrule_data_free(table);
        witness_close(&witness);
    }
}

// With nothing learnt, the first epoch is the best. Keras lowers the rate after epochs 3 and 7.
TEST(a_plateau_lowers_the_rate) {
    static const double factors[] = {1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.3, 0.3};
    ferrule_data *table = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 6));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_trainer_new(
        &trainer, model, table,
        "learning_rate=1e-9, schedule=plateau[factor=0.5, patience=2, cooldown=3, floor=0.3]"));
    for (size_t i = 0; i < COUNT(factors); i++) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR("factor", 1e9 * ferrule_trainer_figure(trainer, "learning_rate"), factors[i],
                    1e-9);
    }
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    ferrule_data_free(table);
}

TEST(the_latest_checkpoints_and_the_best_are_kept_across_a_resume) {
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 10));
    ferrule_model *model = model_of(NULL, table_network), *plain = model_of(NULL, table_network);
    temporary_file("run-step1.txt", "", 0);
    temporary_file("run-step01.model", "", 0);
    temporary_file("run-step7.model.partial", "", 0); // Of a run that was killed.
    for (int epochs = 2; epochs <= 4; epochs += 2)
        EXPECT_OK(ferrule_model_fit(model, table,
                                    "batch=2, epochs=%d, resume=true, checkpoint=%s, "
                                    "checkpoint_steps=3, keep_last=2, keep_every=3, keep_best=true",
                                    epochs, temporary_path("run.model").chars));
    glob_t found;
    char names[512] = "";
    assert_int_equal(glob(temporary_path("run*").chars, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s ",
                 strrchr(found.gl_pathv[i], '/') + 1);
    globfree(&found);
    assert_string_equal(names, "run-best.model run-step01.model run-step1.txt run-step18.model "
                               "run-step20.model run-step9.model run.model ");
    ferrule_model_free(model);
    EXPECT_OK(ferrule_model_load(&model, NULL, temporary_path("run-step9.model").chars, NULL));
    EXPECT_OK(ferrule_model_fit(model, table, "resume=true, epochs=4"));
    EXPECT_OK(ferrule_model_fit(plain, table, "batch=2, epochs=4"));
    model_file file = file_of(plain);
    assert_true(saves_as(model, &file));
    free(file.bytes);
    ferrule_model_free(plain);
    ferrule_model_free(model);
    ferrule_data_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_in_order_and_any_can_stop_the_run),
        cmocka_unit_test(listening_changes_no_bit),
        cmocka_unit_test(statistics_are_all_of_one_step),
        cmocka_unit_test(runs_stop_early_as_asked),
        cmocka_unit_test(a_plateau_lowers_the_rate),
        cmocka_unit_test(the_latest_checkpoints_and_the_best_are_kept_across_a_resume),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
