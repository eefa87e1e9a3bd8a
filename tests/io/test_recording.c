// The log and the page, from C. tests/peers opens the page in a browser, and reads the event files.
#include "support/models.h"
#include "support/refusal.h"
#include "support/shell.h"

#include "io/report/history.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

// A list of the log's records.
static json_t *read_log(const char *name) {
    char *text = read_text(temporary_path(name).chars);
    json_t *records = json_array();
    for (const char *line = text; *line; line += strcspn(line, "\n") + 1) {
        json_t *record = json_loadb(line, strcspn(line, "\n"), 0, NULL);
        EXPECT(record && strchr(line, '\n'), "not a line of JSON: %.80s", line);
        json_array_append_new(records, record);
    }
    free(text);
    return records;
}

// The step and the loss of each record of an event. Frees `records`.
static json_t *losses_of(json_t *records, const char *event) {
    json_t *losses = json_array();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        if (frl_record_is(record, event))
            json_array_append_new(losses, json_pack("[OO]", json_object_get(record, "step"),
                                                    json_object_get(record, "loss")));
    }
    json_decref(records);
    return losses;
}

// The run that a page holds.
static json_t *read_page(const char *name) {
    char *text = read_text(temporary_path(name).chars);
    const char *start = strstr(text, "id=\"run\">\n");
    EXPECT(start && strstr(start, "</html>"), "%s is not whole", name);
    start = strchr(start, '\n') + 1;
    json_t *run = json_loadb(start, strcspn(start, "\n"), 0, NULL);
    EXPECT(run, "%s holds no JSON", name);
    free(text);
    return run;
}

static const json_t *curve_of(const json_t *run, const char *group, const char *name) {
    const json_t *curves = json_object_get(run, "curves");
    for (size_t i = 0; i < json_array_size(curves); i++) {
        const json_t *curve = json_array_get(curves, i);
        if (!strcmp(frl_member_text(curve, "group"), group) &&
            !strcmp(frl_member_text(curve, "name"), name))
            return json_object_get(curve, "values");
    }
    fail_at(__FILE__, __LINE__, "there is no curve of %s %s", group, name);
}

static ferrule_trainer *recorded(ferrule_model *model, const ferrule_data *data, const char *name,
                                 const char *options) {
    ferrule_trainer *trainer = NULL;
    path_text path = temporary_path(name);
    char log[sizeof path.chars + 8];
    snprintf(log, sizeof log, "%s.jsonl", path.chars);
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "batch=10, epochs=6, %s", options));
    EXPECT_OK(ferrule_trainer_record(trainer, NULL, "report=%s, log=%s, steps=2", path.chars, log));
    return trainer;
}

static void finish(ferrule_trainer *trainer) {
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
}

TEST(the_log_has_the_trainers_figures_and_changes_no_result) {
    ferrule_data *data = NULL;
    EXPECT_OK(new_fruit_table(&data, NULL, 50));
    ferrule_model *model = model_of(NULL, table_network),
                  *unwatched = model_of(NULL, table_network);
    ferrule_trainer *trainer = recorded(model, data, "plain", "");
    json_t *expected = json_array();
    for (json_int_t step = 1; !ferrule_trainer_done(trainer); step++) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        if (step == 1 || step % 2 == 0)
            json_array_append_new(
                expected, json_pack("[If]", step, ferrule_trainer_figure(trainer, "batch_loss")));
    }
    ferrule_trainer_free(trainer);
    json_t *steps = losses_of(read_log("plain.jsonl"), "step"), *run = read_page("plain");
    assert_true(json_equal(steps, expected));
    assert_string_equal(frl_member_text(run, "state"), "finished");
    EXPECT_NEAR("evaluation", frl_member_number(json_object_get(run, "evaluation"), "loss"),
                evaluated(model, data, "loss"), 1e-5);
    EXPECT_OK(ferrule_model_fit(unwatched, data, "batch=10, epochs=6"));
    model_file file = file_of(unwatched);
    assert_true(saves_as(model, &file));
    free(file.bytes);
    json_decref(json_pack("[ooo]", expected, steps, run));
    ferrule_model_free(unwatched);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

// The first part goes on beyond its checkpoint, and leaves half a line, as if it were killed.
TEST(a_resumed_run_is_recorded_as_an_unbroken_one) {
    ferrule_data *data = NULL;
    EXPECT_OK(new_fruit_table(&data, NULL, 50));
    ferrule_model *model = model_of(NULL, table_network);
    finish(recorded(model, data, "whole", "validation=0.2"));
    ferrule_model_free(model);
    model = model_of(NULL, table_network);
    ferrule_trainer *trainer = recorded(model, data, "broken", "validation=0.2");
    model_file checkpoint = {0};
    for (int step = 1; step <= 21; step++) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        if (step == 13) checkpoint = file_of(model);
    }
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    json_t *runs[] = {read_page("whole"), read_page("broken")};
    assert_string_equal(frl_member_text(runs[1], "state"), "stopped");
    shell_ok("printf '{\"step\":22,\"ev' >>broken.jsonl");
    EXPECT_OK(
        ferrule_model_load_memory(&model, NULL, checkpoint.bytes, checkpoint.size_bytes, NULL));
    finish(recorded(model, data, "broken", "resume=true"));
    json_decref(runs[1]);
    runs[1] = read_page("broken");
    static const char *const events[] = {"step", "epoch", "validation"};
    for (size_t i = 0; i < COUNT(events); i++) {
        json_t *whole = losses_of(read_log("whole.jsonl"), events[i]);
        json_t *broken = losses_of(read_log("broken.jsonl"), events[i]);
        EXPECT(json_array_size(whole) >= 6 && json_equal(whole, broken), "the log's %s", events[i]);
        EXPECT(
            json_equal(curve_of(runs[0], events[i], "loss"), curve_of(runs[1], events[i], "loss")),
            "the page's %s", events[i]);
        json_decref(json_pack("[oo]", whole, broken));
    }
    json_decref(json_pack("[oo]", runs[0], runs[1]));
    free(checkpoint.bytes);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

TEST(a_long_curve_keeps_its_shape_in_fixed_memory) {
    frl_history history = {0};
    for (int step = 1; step <= 100001; step++)
        frl_history_add(&history, "step", "loss", (frl_point){step, 3.0 * step});
    const frl_curve *curve = frl_history_find(&history, "step", "loss");
    assert_in_range(curve->count, FRL_MOST_POINTS / 2, FRL_MOST_POINTS);
    for (int64_t i = 0; i + 1 < curve->count; i++) {
        double middle = ((double)i + 0.5) * (double)curve->span + 0.5;
        EXPECT_NEAR("step", curve->points[i].step, middle, 1e-12);
        EXPECT_NEAR("value", curve->points[i].value, 3 * middle, 1e-12);
    }
    EXPECT_NEAR("latest", curve->latest, 300003, 0);
    frl_history_free(&history);
}

TEST(the_page_of_a_stream_is_refreshed_as_it_goes) {
    ferrule_data *batch = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_fruit_table(&batch, NULL, 12));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "schedule=constant"));
    EXPECT_ERROR("test", ferrule_trainer_record(trainer, batch, "log=/dev/null"), FERRULE_E_USAGE,
                 "no epochs");
    EXPECT_OK(ferrule_trainer_record(trainer, NULL, "report=%s, steps=1, refresh_seconds=0",
                                     temporary_path("stream").chars));
    for (size_t step = 1; step <= 3; step++) {
        EXPECT_OK(ferrule_trainer_learn(trainer, batch));
        json_t *run = read_page("stream");
        assert_string_equal(frl_member_text(run, "state"), "training");
        assert_int_equal(json_array_size(curve_of(run, "step", "loss")), step);
        json_decref(run);
    }
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    ferrule_data_free(batch);
}

static void count_warnings(void *count, ferrule_log_level level, const char *message) {
    *(int *)count += level == FERRULE_LOG_WARNING && strstr(message, "will not be kept up");
}

TEST(a_full_disk_costs_the_record_but_not_the_run) {
    ferrule_context *context = NULL;
    ferrule_data *data = NULL;
    int warnings = 0;
    EXPECT_OK(ferrule_context_new(&context, NULL));
    ferrule_context_set_log(context, count_warnings, &warnings);
    EXPECT_OK(new_fruit_table(&data, context, 50));
    ferrule_model *model = model_of(context, table_network);
    ferrule_trainer *trainer = recorded(model, data, "full", "");
    EXPECT_OK(ferrule_trainer_step(trainer));
    struct rlimit before;
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &before) == 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10000, before.rlim_max}), 0);
    ferrule_status status = FERRULE_OK;
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    EXPECT_OK(status);
    assert_int_equal(warnings, 2);
    json_decref(read_page("full"));
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_context_free(context);
}

TEST(any_allocation_may_be_refused) {
    int left = 0;
    ferrule_context *context = new_refusing_context(&left);
    ferrule_data *data = NULL;
    EXPECT_OK(new_fruit_table(&data, context, 12));
    ferrule_model *model = model_of(context, table_network);
    for (int refused = 1; left <= 0; refused++) {
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=1, batch=12"));
        left = refused;
        ferrule_status status =
            ferrule_trainer_record(trainer, data, "report=/dev/null, log=/dev/null, tensorboard=%s",
                                   temporary_path("events").chars);
        if (!status) status = ferrule_trainer_step(trainer);
        EXPECT(!status || (status == FERRULE_E_MEMORY && left <= 0), "%d: %s", refused,
               ferrule_last_error());
        ferrule_trainer_free(trainer);
    }
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_has_the_trainers_figures_and_changes_no_result),
        cmocka_unit_test(a_resumed_run_is_recorded_as_an_unbroken_one),
        cmocka_unit_test(a_long_curve_keeps_its_shape_in_fixed_memory),
        cmocka_unit_test(the_page_of_a_stream_is_refreshed_as_it_goes),
        cmocka_unit_test(a_full_disk_costs_the_record_but_not_the_run),
        cmocka_unit_test(any_allocation_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
