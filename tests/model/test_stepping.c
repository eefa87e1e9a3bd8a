// The predictor's masks, packed inputs and state, on a recurrent layer that only adds up its input.
#include "support/models.h"
#include "support/witness.h"

#include <math.h>

#define ADDER                                                                                      \
    "'type': 'simple_rnn', 'name': 'sum', 'units': 1, 'activation': 'identity', "                  \
    "'projected': true, 'bias': false, 'return_sequences': true"

static const char running_sum[] = "{'inputs': {'x': [null, 1]}, 'layers': [{" ADDER "}]}";
static const char language[] =
    "{'inputs': {'x': [null, 2]}, 'layers': ["
    "  {'type': 'conv1d', 'name': 'near', 'filters': 3, 'kernel': 3, 'padding': 'causal'},"
    "  {'type': 'lstm', 'name': 'far', 'units': 4, 'return_sequences': true},"
    "  {'type': 'output', 'units': 3, 'loss': 'cross_entropy'}]}";

typedef struct {
    ferrule_model *model;
    ferrule_predictor *predictor;
} fixture;

static fixture open_adder(const char *description, const char *options) {
    fixture it = {model_of(NULL, description)};
    EXPECT_OK(ferrule_model_set_tensor(it.model, "sum.recurrent_weight", FERRULE_FLOAT32, 1,
                                       &(float){1}));
    EXPECT_OK(ferrule_predictor_new(&it.predictor, it.model, "%s", options));
    return it;
}

static void close_fixture(fixture it) {
    ferrule_predictor_free(it.predictor);
    ferrule_model_free(it.model);
}

#define FLOATS(...) (const float[]){__VA_ARGS__}, COUNT(((const float[]){__VA_ARGS__}))

static void give(fixture it, ferrule_shape shape, const float *values) {
    EXPECT_OK(ferrule_predictor_set_input(it.predictor, "x", FERRULE_FLOAT32, shape, values));
}

static void expect_run(fixture it, int rank, const float *expected, size_t count) {
    float output[16];
    ferrule_shape shape;
    EXPECT_OK(ferrule_predictor_run(it.predictor));
    EXPECT_OK(ferrule_predictor_output_shape(&shape, it.predictor, NULL));
    EXPECT_OK(ferrule_predictor_get_output(output, it.predictor, NULL, FERRULE_FLOAT32, count));
    assert_int_equal(shape.rank, rank);
    for (size_t i = 0; i < count; i++) EXPECT_NEAR("output", output[i], expected[i], 0);
}

static void expect_state(fixture it, const float *expected, size_t count) {
    double values[8];
    EXPECT_OK(ferrule_predictor_get_state(values, it.predictor, "sum.hidden", FERRULE_ALL_ROWS,
                                          FERRULE_FLOAT64, count));
    for (size_t i = 0; i < count; i++) EXPECT_NEAR("state", values[i], expected[i], 0);
}

TEST(a_mask_holds_for_one_run) {
    fixture it = open_adder(running_sum, "");
    const float x[] = {1, NAN, 2, 10, 20, INFINITY}, clean[] = {1, 2, 3, 10, 20, 30};
    const uint8_t gaps[] = {1, 0, 1, 1, 1, 0}, first_two[] = {1, 1, 0}, second_example[] = {0, 1};
    uint8_t mask[6];
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_OK(
        ferrule_predictor_set_mask(it.predictor, NULL, FERRULE_UINT8, FERRULE_SHAPE(2, 3), gaps));
    expect_run(it, 3, FLOATS(1, 0, 3, 10, 30, 0));
    EXPECT_OK(ferrule_predictor_get_mask(mask, it.predictor, NULL, 6));
    assert_memory_equal(mask, gaps, sizeof mask);

    const int64_t lengths[] = {0, 2};
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_OK(ferrule_predictor_set_lengths(it.predictor, NULL, lengths, 2));
    expect_run(it, 3, FLOATS(0, 0, 0, 10, 30, 0));
    give(it, FERRULE_SHAPE(2, 3, 1), clean);
    EXPECT_OK(ferrule_predictor_set_mask(it.predictor, NULL, FERRULE_UINT8, FERRULE_SHAPE(1, 3),
                                         first_two));
    expect_run(it, 3, FLOATS(1, 3, 0, 10, 30, 0));
    give(it, FERRULE_SHAPE(2, 3, 1), clean);
    EXPECT_OK(ferrule_predictor_set_mask(it.predictor, NULL, FERRULE_UINT8, FERRULE_SHAPE(2),
                                         second_example));
    expect_run(it, 3, FLOATS(0, 0, 0, 10, 30, 60));
    give(it, FERRULE_SHAPE(2, 3, 1), clean);
    expect_run(it, 3, FLOATS(1, 3, 6, 10, 30, 60));
    EXPECT_OK(ferrule_predictor_get_mask(mask, it.predictor, NULL, 6));
    assert_memory_equal(mask, "\1\1\1\1\1\1", sizeof mask);
    close_fixture(it);
}

TEST(bad_masks_are_refused_and_take_their_input_with_them) {
    fixture it = open_adder(running_sum, "");
    ferrule_predictor *predictor = it.predictor;
    const float x[6] = {0}, halves[] = {1, 0.5F};
    const int64_t lengths[] = {4, 1};
    EXPECT_ERROR("early", ferrule_predictor_set_lengths(predictor, NULL, lengths, 2),
                 FERRULE_E_USAGE, "set it before its mask");
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_ERROR(
        "shape",
        ferrule_predictor_set_mask(predictor, NULL, FERRULE_FLOAT32, FERRULE_SHAPE(2, 2), x),
        FERRULE_E_SHAPE, "does not fit values of shape [3, 1]");
    EXPECT_ERROR("unmasked", ferrule_predictor_run(predictor), FERRULE_E_USAGE, "has not been set");
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_ERROR("count", ferrule_predictor_set_lengths(predictor, NULL, lengths, 1),
                 FERRULE_E_SHAPE, "2 examples, but 1 lengths");
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_OK(ferrule_predictor_set_lengths(predictor, NULL, lengths, 2));
    EXPECT_ERROR("long", ferrule_predictor_run(predictor), FERRULE_E_DATA, "length 4; give 0 to 3");
    give(it, FERRULE_SHAPE(2, 3, 1), x);
    EXPECT_OK(
        ferrule_predictor_set_mask(predictor, NULL, FERRULE_FLOAT32, FERRULE_SHAPE(2), halves));
    EXPECT_ERROR("weights", ferrule_predictor_run(predictor), FERRULE_E_DATA, "holds 0.5");
    close_fixture(it);
}

TEST(packed_sequences_come_out_packed) {
    fixture it = open_adder("{'inputs': {'x': [null, 1]}, 'layers': [{" ADDER "},"
                            "  {'type': 'max_pool1d', 'size': 2}]}",
                            "");
    const float x[] = {1, 2, 3, 4, 5, 10, 20};
    const int64_t starts[] = {0, 5, 5, 7}, bad[][4] = {{1, 5, 5, 7}, {0, 5, 4, 7}, {0, 5, 5, 8}};
    int64_t pooled[4];
    EXPECT_OK(ferrule_predictor_set_packed_input(it.predictor, NULL, FERRULE_FLOAT32,
                                                 FERRULE_SHAPE(7, 1), x, starts, 3));
    expect_run(it, 2, FLOATS(3, 10, 30));
    EXPECT_OK(ferrule_predictor_get_starts(pooled, it.predictor, NULL, 3));
    assert_memory_equal(pooled, ((int64_t[]){0, 2, 2, 3}), sizeof pooled);
    for (size_t i = 0; i < COUNT(bad); i++)
        EXPECT_ERROR("offsets",
                     ferrule_predictor_set_packed_input(it.predictor, NULL, FERRULE_FLOAT32,
                                                        FERRULE_SHAPE(7, 1), x, bad[i], 3),
                     FERRULE_E_SHAPE, "must go from 0 to that");
    give(it, FERRULE_SHAPE(1, 2, 1), x);
    expect_run(it, 3, FLOATS(3));
    EXPECT_ERROR("padded", ferrule_predictor_get_starts(pooled, it.predictor, NULL, 1),
                 FERRULE_E_USAGE, "is not packed");
    close_fixture(it);
}

TEST(a_data_set_is_predicted_a_batch_at_a_time) {
    fixture it = open_adder(running_sum, "");
    const float x[] = {1, 2, 3, 10, 20, NAN, 100, NAN, NAN};
    const int64_t lengths[] = {3, 2, 1};
    float output[4];
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 3, 1), x));
    EXPECT_ERROR("bad data", ferrule_predictor_set_data(it.predictor, data), FERRULE_E_DATA, "NaN");
    EXPECT_ERROR("no data", ferrule_predictor_run_examples(it.predictor, 0, 1), FERRULE_E_USAGE,
                 "no data set");
    EXPECT_OK(ferrule_data_add_array(data, "lengths", FERRULE_INT64, FERRULE_SHAPE(3), lengths));
    EXPECT_OK(ferrule_predictor_set_data(it.predictor, data));
    EXPECT_ERROR("past the end", ferrule_predictor_run_examples(it.predictor, 2, 2),
                 FERRULE_E_USAGE, "the data set has 3");
    EXPECT_OK(ferrule_predictor_run_examples(it.predictor, 1, 2));
    EXPECT_OK(ferrule_predictor_get_output(output, it.predictor, NULL, FERRULE_FLOAT32, 4));
    assert_memory_equal(output, ((float[]){10, 30, 100, 0}), sizeof output);
    close_fixture(it);
    ferrule_data_free(data);
}

TEST(an_untrimmed_batch_has_the_steps_of_its_data_set) {
    fixture it = open_adder(running_sum, "trim=false");
    const float x[] = {1, 2, 3, 10, 20, NAN};
    const int64_t lengths[] = {3, 2};
    float output[3];
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(2, 3, 1), x));
    EXPECT_OK(ferrule_data_add_array(data, "lengths", FERRULE_INT64, FERRULE_SHAPE(2), lengths));
    EXPECT_OK(ferrule_predictor_set_data(it.predictor, data));
    EXPECT_OK(ferrule_predictor_run_examples(it.predictor, 1, 1));
    EXPECT_OK(ferrule_predictor_get_output(output, it.predictor, NULL, FERRULE_FLOAT32, 3));
    assert_memory_equal(output, ((float[]){10, 30, 0}), sizeof output);
    close_fixture(it);
    ferrule_data_free(data);
}

TEST(rows_advance_unevenly_and_are_set_and_reset_alone) {
    fixture it = open_adder(running_sum, "stateful=true");
    const float one[] = {1, 10}, two[] = {2, 3, 20, NAN};
    const int64_t lengths[] = {2, 1};
    float output[2], second = 0;
    give(it, FERRULE_SHAPE(2, 1), one);
    expect_run(it, 2, FLOATS(1, 10));
    give(it, FERRULE_SHAPE(2, 2, 1), two);
    EXPECT_OK(ferrule_predictor_set_lengths(it.predictor, NULL, lengths, 2));
    expect_run(it, 3, FLOATS(3, 6, 30, 0));
    EXPECT_OK(ferrule_predictor_get_state(&second, it.predictor, NULL, 1, FERRULE_FLOAT32, 1));
    EXPECT_NEAR("one row", second, 30, 0);
    EXPECT_OK(ferrule_predictor_reset(it.predictor, NULL, 0));
    expect_state(it, FLOATS(0, 30));
    EXPECT_OK(ferrule_predictor_set_state(it.predictor, NULL, 1, FERRULE_FLOAT64, 1, &(double){7}));
    EXPECT_OK(ferrule_predict(it.predictor, output, 2, one, 2));
    assert_memory_equal(output, ((float[]){1, 17}), sizeof output);
    close_fixture(it);
}

TEST(the_number_of_rows_changes_only_after_a_reset) {
    fixture it = open_adder(running_sum, "stateful=true, batch=2");
    const float x[] = {1, 2, 3};
    expect_state(it, FLOATS(0, 0));
    EXPECT_OK(
        ferrule_predictor_set_state(it.predictor, NULL, FERRULE_ALL_ROWS, FERRULE_FLOAT32, 3, x));
    give(it, FERRULE_SHAPE(2, 1), x);
    EXPECT_ERROR("fewer", ferrule_predictor_run(it.predictor), FERRULE_E_SHAPE, "reset all");
    EXPECT_ERROR(
        "set fewer",
        ferrule_predictor_set_state(it.predictor, NULL, FERRULE_ALL_ROWS, FERRULE_FLOAT32, 2, x),
        FERRULE_E_SHAPE, "3 values, not 2");
    give(it, FERRULE_SHAPE(3, 1), x);
    expect_run(it, 2, FLOATS(2, 4, 6));
    EXPECT_OK(ferrule_predictor_reset(it.predictor, NULL, FERRULE_ALL_ROWS));
    give(it, FERRULE_SHAPE(2, 1), x);
    expect_run(it, 2, FLOATS(1, 2));
    close_fixture(it);
}

TEST(a_failed_call_takes_no_step) {
    fixture it = open_adder(running_sum, "stateful=true");
    const float x[] = {1, 2}, spoilt[] = {1, NAN};
    float output[3];
    EXPECT_ERROR("first", ferrule_predict(it.predictor, output, 2, spoilt, 2), FERRULE_E_NUMERIC,
                 "row 1 of state 'sum.hidden'");
    expect_state(it, FLOATS(0));
    EXPECT_OK(ferrule_predict(it.predictor, output, 2, x, 2));
    EXPECT_ERROR("NaN", ferrule_predict(it.predictor, output, 2, spoilt, 2), FERRULE_E_NUMERIC,
                 "no step was taken");
    EXPECT_ERROR("room", ferrule_predict(it.predictor, output, 3, x, 2), FERRULE_E_SHAPE, "not 3");
    EXPECT_ERROR("set NaN",
                 ferrule_predictor_set_state(it.predictor, NULL, FERRULE_ALL_ROWS, FERRULE_FLOAT32,
                                             2, spoilt),
                 FERRULE_E_NUMERIC, "cannot hold NaN");
    EXPECT_ERROR("row", ferrule_predictor_reset(it.predictor, NULL, 2), FERRULE_E_USAGE,
                 "no row 2");
    EXPECT_ERROR("name", ferrule_predictor_reset(it.predictor, "sum.hiden", 0), FERRULE_E_USAGE,
                 "did you mean 'sum.hidden'");
    expect_state(it, FLOATS(1, 2));
    close_fixture(it);
}

TEST(an_initial_state_is_taken_after_a_reset_and_not_over_one_that_is_set) {
    fixture it = open_adder("{'inputs': {'x': [null, 1], 'start': [1]}, 'layers': ["
                            "  {" ADDER ", 'inputs': ['x', 'start']}]}",
                            "stateful=true, batch=2");
    const float x[] = {1, 2}, start[] = {100, 200};
    const float expected[][2] = {{101, 7}, {102, 9}, {103, 202}};
    EXPECT_OK(ferrule_predictor_set_state(it.predictor, NULL, 1, FERRULE_FLOAT32, 1, &(float){5}));
    for (size_t i = 0; i < COUNT(expected); i++) {
        if (i == 2) EXPECT_OK(ferrule_predictor_reset(it.predictor, "sum.hidden", 1));
        give(it, FERRULE_SHAPE(2, 1), x);
        EXPECT_OK(ferrule_predictor_set_input(it.predictor, "start", FERRULE_FLOAT32,
                                              FERRULE_SHAPE(2, 1), start));
        expect_run(it, 2, expected[i], 2);
    }
    close_fixture(it);
}

TEST(a_decoder_steps_while_its_encoder_waits) {
    fixture it =
        open_adder("{'inputs': {'source': [null, 1], 'x': [null, 1]}, 'layers': ["
                   "  {'type': 'last_step', 'name': 'end', 'inputs': ['source']},"
                   "  {" ADDER ", 'inputs': ['x', 'end']},"
                   "  {'type': 'duplicate_to_sequence', 'name': 'again', 'inputs': ['end', 'sum']},"
                   "  {'type': 'add', 'inputs': ['sum', 'again']}]}",
                   "stateful=true");
    const float source[] = {7, 100}, x[] = {1}, expected[] = {201, 202};
    for (int64_t call = 0; call < 2; call++) {
        const int64_t length = call == 0 ? 2 : 0;
        EXPECT_OK(ferrule_predictor_set_input(it.predictor, "source", FERRULE_FLOAT32,
                                              FERRULE_SHAPE(1, 2, 1), source));
        EXPECT_OK(ferrule_predictor_set_lengths(it.predictor, "source", &length, 1));
        give(it, FERRULE_SHAPE(1, 1, 1), x);
        expect_run(it, 3, &expected[call], 1);
    }
    close_fixture(it);
}

TEST(a_model_of_fixed_length_steps_too) {
    fixture it = open_adder("{'inputs': {'x': [50, 1]}, 'layers': [{" ADDER "}]}", "stateful=true");
    const float x[] = {1, 2, 3};
    give(it, FERRULE_SHAPE(1, 3, 1), x);
    expect_run(it, 3, FLOATS(1, 3, 6));
    give(it, FERRULE_SHAPE(1, 1), x);
    expect_run(it, 2, FLOATS(7));
    close_fixture(it);
}

TEST(indices_step_and_are_checked_where_they_are_real) {
    fixture it = open_adder("{'inputs': {'x': [null]}, 'layers': ["
                            "  {'type': 'embedding', 'name': 'table', 'vocabulary': 3, 'units': 1},"
                            "  {" ADDER "}]}",
                            "stateful=true");
    ferrule_predictor_free(it.predictor);
    EXPECT_OK(ferrule_model_set_tensor(it.model, "table.weight", FERRULE_FLOAT32, 3,
                                       (float[]){1, 10, 100}));
    EXPECT_OK(ferrule_predictor_new(&it.predictor, it.model, "stateful=true"));
    const uint8_t bytes[] = {2, 1};
    const float padded[] = {0, 1, 2, 3}, bad[][2] = {{0, 3}, {-1, 0}, {0.5F, 0}, {NAN, 0}};
    const int64_t lengths[] = {2, 1};
    EXPECT_OK(
        ferrule_predictor_set_input(it.predictor, NULL, FERRULE_UINT8, FERRULE_SHAPE(2), bytes));
    expect_run(it, 2, FLOATS(100, 10));
    for (size_t i = 0; i < COUNT(bad); i++) {
        give(it, FERRULE_SHAPE(2), bad[i]);
        EXPECT_ERROR("index", ferrule_predictor_run(it.predictor), FERRULE_E_DATA,
                     "input 'x', example");
    }
    give(it, FERRULE_SHAPE(2, 2), padded);
    EXPECT_OK(ferrule_predictor_set_lengths(it.predictor, NULL, lengths, 2));
    expect_run(it, 3, FLOATS(101, 111, 110, 0));
    close_fixture(it);
}

TEST(state_is_listed_and_needs_a_stateful_predictor_of_sequences) {
    fixture it = {model_of(NULL, language)};
    ferrule_shape shape;
    EXPECT_OK(ferrule_predictor_new(&it.predictor, it.model, "stateful=true, batch=5"));
    assert_string_equal(ferrule_predictor_state(it.predictor, 0, &shape), "near.history");
    assert_true(shape.rank == 3 && shape.sizes[0] == 5 && shape.sizes[1] == 2);
    assert_string_equal(ferrule_predictor_state(it.predictor, 1, NULL), "far.hidden");
    assert_string_equal(ferrule_predictor_state(it.predictor, 2, NULL), "far.cell");
    assert_null(ferrule_predictor_state(it.predictor, 3, NULL));
    close_fixture(it);

    it = open_adder(running_sum, "");
    assert_null(ferrule_predictor_state(it.predictor, 0, NULL));
    EXPECT_ERROR("stateless", ferrule_predictor_reset(it.predictor, NULL, FERRULE_ALL_ROWS),
                 FERRULE_E_USAGE, "stateful=true");
    close_fixture(it);

    it.model = model_of(NULL, "{'inputs': {'x': [2]}, 'layers': [{'type': 'dense', 'units': 1}]}");
    EXPECT_ERROR("flat", ferrule_predictor_new(&it.predictor, it.model, "stateful=true"),
                 FERRULE_E_USAGE, "no input is a sequence");
    close_fixture(it);
}

// Every form of input, at sizes up to 4 by 6.
static ferrule_status run_forms(ferrule_predictor *predictor, bool stateful) {
    static const float x[4 * 6 * 2] = {1}, mask[4 * 6] = {1, 0, 1};
    static const int64_t lengths[] = {1, 0, 1, 1}, starts[] = {0, 6, 6, 7, 9};
    ferrule_status status = FERRULE_OK;
    for (int64_t turn = 0; turn < 24 && !status; turn++) {
        int64_t form = turn % 4, rows = 4 - turn % 3, steps = 1 + turn / 4;
        status = form == 3 ? ferrule_predictor_set_packed_input(predictor, NULL, FERRULE_FLOAT32,
                                                                FERRULE_SHAPE(starts[rows], 2), x,
                                                                starts, (size_t)rows)
                           : ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32,
                                                         FERRULE_SHAPE(rows, steps, 2), x);
        if (!status && form == 1)
            status = ferrule_predictor_set_lengths(predictor, NULL, lengths, (size_t)rows);
        if (!status && form == 2)
            status = ferrule_predictor_set_mask(predictor, NULL, FERRULE_FLOAT32,
                                                FERRULE_SHAPE(rows, steps), mask);
        if (!status) status = ferrule_predictor_run(predictor);
        if (!status && stateful)
            status = ferrule_predictor_reset(predictor, NULL, FERRULE_ALL_ROWS);
    }
    return status;
}

TEST(a_prepared_predictor_allocates_nothing) {
    for (int stateful = 0; stateful < 2; stateful++) {
        test_witness witness;
        witness_open(&witness);
        fixture it = {model_of(witness.context, language)};
        EXPECT_OK(ferrule_predictor_new(&it.predictor, it.model, "batch=4, length=6, stateful=%s",
                                        stateful ? "true" : "false"));
        witness.countdown = 1;
        EXPECT_OK(run_forms(it.predictor, stateful));
        assert_int_equal(witness.countdown, 1);
        close_fixture(it);
        witness_close(&witness);
    }
}

static ferrule_status run_unprepared(ferrule_context *context, const void *stateful) {
    fixture it = {0};
    ferrule_status status = load_description(&it.model, context, language);
    if (!status)
        status = ferrule_predictor_new(&it.predictor, it.model, stateful ? "stateful=true" : NULL);
    if (!status) status = run_forms(it.predictor, stateful);
    close_fixture(it);
    return status;
}

TEST(every_allocation_may_be_refused) {
    expect_survives_refusals(run_unprepared, NULL);
    expect_survives_refusals(run_unprepared, "stateful");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_holds_for_one_run),
        cmocka_unit_test(bad_masks_are_refused_and_take_their_input_with_them),
        cmocka_unit_test(packed_sequences_come_out_packed),
        cmocka_unit_test(a_data_set_is_predicted_a_batch_at_a_time),
        cmocka_unit_test(an_untrimmed_batch_has_the_steps_of_its_data_set),
        cmocka_unit_test(rows_advance_unevenly_and_are_set_and_reset_alone),
        cmocka_unit_test(the_number_of_rows_changes_only_after_a_reset),
        cmocka_unit_test(a_failed_call_takes_no_step),
        cmocka_unit_test(an_initial_state_is_taken_after_a_reset_and_not_over_one_that_is_set),
        cmocka_unit_test(a_decoder_steps_while_its_encoder_waits),
        cmocka_unit_test(a_model_of_fixed_length_steps_too),
        cmocka_unit_test(indices_step_and_are_checked_where_they_are_real),
        cmocka_unit_test(state_is_listed_and_needs_a_stateful_predictor_of_sequences),
        cmocka_unit_test(a_prepared_predictor_allocates_nothing),
        cmocka_unit_test(every_allocation_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
