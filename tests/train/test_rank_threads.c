// When one rank fails, stops or differs, all end alike and none is left waiting. The ranks are
// threads, so this also runs under ThreadSanitizer.
#include "support/crew.h"
#include "support/models.h"

#include "base/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static test_crew crew;

static const char network[] = "{'dtype': 'float64', 'layers': [{'type': 'dense', 'units': 5},"
                              "{'type': 'batch_norm'}, {'type': 'output'}]}";

static void start(int size) {
    crew_start(&crew, size);
    for (test_rank *rank = crew.ranks; rank < crew.ranks + size; rank++) {
        rank->model = model_of(rank->context, network);
        EXPECT_OK(new_fruit_table(&rank->data, rank->context, 21));
    }
    crew.options = "epochs=2, batch=8, validation=0.2";
}

static void expect_all_failed(ferrule_status status, const char *says) {
    for (const test_rank *rank = crew.ranks; rank < crew.ranks + crew.size; rank++)
        EXPECT(rank->status == status && strstr(rank->message, says),
               "rank %d gave %d, '%s', not '%s'", rank->number, rank->status, rank->message, says);
    crew_free(&crew);
}

static ferrule_status fit_and_evaluate(test_rank *rank) {
    ferrule_status status = fit_together(rank);
    if (!status)
        status = ferrule_model_evaluate(&rank->report, rank->model, rank->data, "collective=true");
    return ferrule_context_conclude(rank->context, status, NULL);
}

static void refuse_each_allocation(const char *options) {
    bool was_refused = true;
    for (int call = 1; was_refused; call += is_long_form() ? 1 : 7) {
        start(2);
        crew.options = options;
        test_rank *unlucky = &crew.ranks[call % 2];
        unlucky->allocations_left = call;
        crew_run(&crew, fit_and_evaluate);
        was_refused = unlucky->allocations_left <= 0;
        EXPECT(was_refused || call > 100, "there were only %d allocations", call);
        expect_all_failed(was_refused ? FERRULE_E_MEMORY : FERRULE_OK, was_refused ? "rank " : "");
    }
}

TEST(an_allocation_refused_on_one_rank_fails_on_all) {
    refuse_each_allocation("epochs=2, batch=8, validation=0.2, statistics_steps=2");
    refuse_each_allocation("epochs=2, batch=4, average_steps=3");
}

TEST(a_transport_that_fails_at_any_call_fails_every_rank) {
    bool was_cut = true;
    for (int call = 1; was_cut; call += is_long_form() ? 1 : 3) {
        start(2);
        crew.ranks[1].exchanges_left = call;
        crew_run(&crew, fit_and_evaluate);
        was_cut = crew.is_cut;
        EXPECT(was_cut || call > 50, "there were only %d exchanges", call);
        expect_all_failed(was_cut ? FERRULE_E_SYSTEM : FERRULE_OK,
                          was_cut ? "has lost the others: the line is dead" : "");
    }
}

// ---- Listeners, which only the last rank has

static struct {
    ferrule_event event;
    bool fails; // Or else stops the run.
} interruption;

static ferrule_status interrupt(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)user, (void)event;
    if (!interruption.fails) ferrule_trainer_stop(trainer);
    return interruption.fails ? FERRULE_E_DATA : FERRULE_OK;
}

static ferrule_status fit_with_interruption(test_rank *rank) {
    ferrule_trainer *trainer = NULL;
    ferrule_status status =
        ferrule_trainer_new(&trainer, rank->model, rank->data, "%s", rank->crew->options);
    if (!status && rank->number == rank->crew->size - 1)
        status = ferrule_trainer_listen(trainer, interruption.event, interrupt, NULL, NULL);
    while (!status && !ferrule_trainer_done(trainer)) status = ferrule_trainer_step(trainer);
    rank->steps = ferrule_trainer_figure(trainer, "step");
    ferrule_trainer_free(trainer);
    return status;
}

TEST(a_listener_that_fails_or_stops_does_so_for_all) {
    static const char *const ways[] = {"epochs=3, batch=8, validation=0.2",
                                       "epochs=3, batch=6, validation=0.2, average_steps=2"};
    for (size_t way = 0; way < 2 * COUNT(ways); way++) {
        for (unsigned event = 1; event <= FERRULE_RUN_DONE; event *= 2) {
            interruption.event = (ferrule_event)event;
            interruption.fails = way % 2;
            start(3);
            crew.options = ways[way / 2];
            crew_run(&crew, fit_with_interruption);
            const test_rank *first = crew.ranks, *last = first + 2;
            EXPECT(interruption.fails || (first->steps == last->steps &&
                                          (first->steps <= 3 || event == FERRULE_RUN_DONE) &&
                                          weight_difference(first->model, last->model) == 0),
                   "event %u: stopped after %g and %g steps", event, first->steps, last->steps);
            expect_all_failed(interruption.fails ? FERRULE_E_DATA : FERRULE_OK,
                              interruption.fails ? "rank 2: " : "");
        }
    }
}

// ---- Ranks that differ

TEST(a_rank_with_other_data_is_named) {
    start(3);
    EXPECT_OK(
        ferrule_data_add_record(crew.ranks[1].data, (const char *const[]){"5", "red", "lime"}));
    crew_run(&crew, fit_together);
    expect_all_failed(FERRULE_E_USAGE, "rank 1: unlike rank 0, it has other data");
}

TEST(a_rank_with_another_network_is_named) {
    start(2);
    ferrule_model_free(crew.ranks[1].model);
    crew.ranks[1].model = model_of(crew.ranks[1].context, table_network);
    crew_run(&crew, fit_together);
    expect_all_failed(FERRULE_E_USAGE, "rank 1: unlike rank 0, it has another network");
}

static ferrule_status fail_before_fitting(test_rank *rank) {
    if (rank->number != 1) return fit_and_evaluate(rank);
    return ferrule_context_conclude(rank->context, FERRULE_E_DATA, "the sensor is unplugged");
}

TEST(a_failure_of_the_program_ends_the_others_work) {
    start(3);
    crew_run(&crew, fail_before_fitting);
    expect_all_failed(FERRULE_E_DATA, "rank 1: the sensor is unplugged");
}

static ferrule_status leave_early(test_rank *rank) {
    return rank->number ? ferrule_context_conclude(rank->context, FERRULE_OK, NULL)
                        : fit_and_evaluate(rank);
}

TEST(ranks_that_make_other_calls_are_told) {
    start(2);
    crew_run(&crew, leave_early);
    expect_all_failed(FERRULE_E_USAGE, "the ranks are out of step");
}

TEST(a_bad_example_on_one_rank_fails_on_all) {
    enum { ROWS = 8 };
    static const float x[2][ROWS] = {{1, 2, 3}, {1, 2, 3, [7] = NAN}}, y[ROWS] = {0};
    for (int standardizes = 0; standardizes < 2; standardizes++) {
        crew_start(&crew, 2);
        for (test_rank *rank = crew.ranks; rank < crew.ranks + 2; rank++) {
            char text[256];
            frl_format(text, sizeof text,
                       "{'standardize': %s, 'layers': [{'type': 'batch_norm'},"
                       "{'type': 'output', 'units': 1, 'loss': 'mse'}]}",
                       standardizes ? "true" : "false");
            rank->model = model_of(rank->context, text);
            EXPECT_OK(ferrule_data_new(&rank->data, rank->context));
            EXPECT_OK(ferrule_data_add_array(rank->data, "x", FERRULE_FLOAT32,
                                             FERRULE_SHAPE(ROWS, 1), x[rank->number]));
            EXPECT_OK(ferrule_data_add_array(rank->data, "y", FERRULE_FLOAT32,
                                             FERRULE_SHAPE(ROWS, 1), y));
        }
        crew.options = "batch=4, shuffle=false";
        crew_run(&crew, fit_together);
        expect_all_failed(FERRULE_E_DATA, "rank 1: array 'x', index 7");
    }
}

TEST(divergence_is_reported_on_all) {
    start(2);
    crew.options = "optimizer=sgd, learning_rate=1e300, batch=4";
    crew_run(&crew, fit_together);
    expect_all_failed(FERRULE_E_NUMERIC, "lower the learning rate");
}

TEST(what_ranks_cannot_do_is_refused) {
    start(2);
    ferrule_trainer *trainer = NULL;
    EXPECT_ERROR("no data", ferrule_trainer_new(&trainer, crew.ranks[0].model, NULL, NULL),
                 FERRULE_E_USAGE, "ranks share the rows of a data set");
    EXPECT_ERROR("no table", ferrule_context_join(crew.ranks[0].context, 0, 2, NULL, NULL),
                 FERRULE_E_USAGE, "NULL");
    crew.options = "optimizer=lbfgs, average_steps=2";
    crew_run(&crew, fit_together);
    expect_all_failed(FERRULE_E_OPTION, "set average_steps=0");
}

// ---- Checkpoints

TEST(a_run_resumes_on_another_number_of_ranks) {
    path_text path = temporary_path("resumed.safetensors");
    char options[sizeof path + 128];
    start(1);
    crew_fit(&crew, "epochs=3, batch=8");
    model_file unbroken = file_of(crew.ranks[0].model);
    crew_free(&crew);

    frl_format(options, sizeof options, "epochs=3, batch=8, resume=true, checkpoint=%s",
               path.chars);
    interruption.event = FERRULE_STEP_DONE;
    interruption.fails = false;
    for (int step = 0; step < 9; step++) {
        start(1 + (step + 1) % MOST_RANKS);
        for (test_rank *rank = crew.ranks; step && rank < crew.ranks + crew.size; rank++) {
            ferrule_model_free(rank->model);
            EXPECT_OK(ferrule_model_load(&rank->model, rank->context, path.chars, NULL));
        }
        crew.options = options;
        crew_run(&crew, fit_with_interruption);
        EXPECT(crew.ranks[0].steps == step + 1, "%g steps: %s", crew.ranks[0].steps,
               crew.ranks[0].message);
        expect_all_failed(FERRULE_OK, "");
    }
    ferrule_model *resumed = NULL, *expected = NULL;
    EXPECT_OK(ferrule_model_load(&resumed, NULL, path.chars, NULL));
    EXPECT_OK(
        ferrule_model_load_memory(&expected, NULL, unbroken.bytes, unbroken.size_bytes, NULL));
    EXPECT_NEAR("the weights", weight_difference(resumed, expected), 0, 1e-9);
    ferrule_model_free(resumed);
    ferrule_model_free(expected);
    free(unbroken.bytes);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allocation_refused_on_one_rank_fails_on_all),
        cmocka_unit_test(a_transport_that_fails_at_any_call_fails_every_rank),
        cmocka_unit_test(a_listener_that_fails_or_stops_does_so_for_all),
        cmocka_unit_test(a_rank_with_other_data_is_named),
        cmocka_unit_test(a_rank_with_another_network_is_named),
        cmocka_unit_test(a_failure_of_the_program_ends_the_others_work),
        cmocka_unit_test(ranks_that_make_other_calls_are_told),
        cmocka_unit_test(a_bad_example_on_one_rank_fails_on_all),
        cmocka_unit_test(divergence_is_reported_on_all),
        cmocka_unit_test(what_ranks_cannot_do_is_refused),
        cmocka_unit_test(a_run_resumes_on_another_number_of_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
