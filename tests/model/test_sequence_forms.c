// However a sequence reaches a predictor, every layer gives the same answer for it.
#include "support/trial.h"
#include "support/witness.h"

#include "base/number.h"
#include "layer/layer.h"

static test_sequences batch, piece;
static test_answer whole, answer;
static test_array expected, actual;

TEST(every_layer_type_is_tried) {
    for (const frl_layer_type *const *type = frl_layer_types; *type; type++) {
        char quoted[FRL_NAME_SIZE];
        frl_format(quoted, sizeof quoted, "': '%s'", (*type)->name);
        bool found = (*type)->head; // An output is the dense layer and the loss that end each one.
        found |= strstr("space_to_batch batch_to_space resize_rows", (*type)->name) !=
                 NULL;                                              // No example stays one.
        found |= strstr("multi_field cdae", (*type)->name) != NULL; // No stack has their inputs.
        for (size_t i = 0; i < stack_count; i++) found |= strstr(stacks[i].layers, quoted) != NULL;
        EXPECT(found, "add a stack with the layer '%s' to tests/support/stacks.c", (*type)->name);
    }
}

static void padded_equals_alone(test_trial *trial) {
    for (test_padding padding = 0; padding < (trial->stack->minds_padding ? 1 : PADDINGS);
         padding++) {
        pad_trial(&batch, trial, padding, TRIAL_STEPS - padding);
        predict_sequences(&whole, trial->model, trial, &batch);
        for (int64_t row = 0; row < TRIAL_ROWS; row++) {
            take_alone(&piece, trial, row);
            predict_sequences(&answer, trial->model, trial, &piece);
            actual.shape = expected.shape = FERRULE_SHAPE(0);
            append_real(&expected, &answer, 0);
            append_real(&actual, &whole, row);
            expect_same_values("padded", trial, &actual, &expected);
        }
    }
}

// Steps [first, first + count) of each row. With a count of 0, one step with no axis of time.
static void cut(test_array *to, const test_array *from, int64_t first, int64_t count) {
    int64_t rows = from->shape.sizes[0], steps = from->shape.sizes[1];
    int64_t size = array_size(from) / rows / steps, taken = frl_max(count, 1) * size;
    to->shape = count ? from->shape : frl_shape_example(&from->shape);
    to->shape.sizes[0] = rows;
    if (count) to->shape.sizes[1] = count;
    for (int64_t row = 0; row < rows; row++)
        memcpy(&to->values[row * taken], &from->values[(row * steps + first) * size],
               (size_t)taken * sizeof(double));
}

static void step_through(ferrule_predictor *predictor, test_trial *trial) {
    bool at_each_step = whole.y.shape.rank > 2 && whole.y.shape.sizes[1] == TRIAL_STEPS;
    for (int64_t first = 0, count = 0; first < TRIAL_STEPS; first += frl_max(count, 1)) {
        count = roll(&trial->dice, 0, frl_min(TRIAL_STEPS - first, 5));
        cut(&piece.x, &batch.x, first, count);
        cut(&piece.x_mask, &batch.x_mask, first, count);
        set_sequences(predictor, trial, &piece);
        run_and_read(&answer, predictor);
        if (!at_each_step) continue;
        cut(&expected, &whole.y, first, count);
        expect_same_values("a piece", trial, &answer.y, &expected);
    }
    if (!at_each_step) expect_same_values("the end", trial, &answer.y, &whole.y);
}

static void stepping_equals_one_pass(test_trial *trial) {
    ferrule_predictor *predictor = NULL;
    ferrule_status status = ferrule_predictor_new(&predictor, trial->model, "stateful=true");
    if (trial->stack->refuses) {
        char says[FRL_NAME_SIZE];
        frl_format(says, sizeof says, "'%s'", trial->stack->refuses);
        EXPECT_ERROR("the layer", status, FERRULE_E_USAGE, says);
        EXPECT_ERROR("the cause", status, FERRULE_E_USAGE, "it cannot step, because");
        return;
    }
    EXPECT_OK(status);
    for (test_padding padding = 0; padding < PADDINGS; padding++) {
        pad_trial(&batch, trial, padding, TRIAL_STEPS);
        predict_sequences(&whole, trial->model, trial, &batch);
        step_through(predictor, trial);
        EXPECT_OK(ferrule_predictor_reset(predictor, NULL, FERRULE_ALL_ROWS));
    }
    ferrule_predictor_free(predictor);
}

// Moves the last axis to just after the first.
static void turn(test_array *array) {
    static test_array before;
    before = *array;
    int64_t channels = frl_shape_channels(&array->shape);
    int64_t plane = array_size(array) / array->shape.sizes[0] / channels;
    for (int axis = 1; axis < before.shape.rank; axis++)
        array->shape.sizes[axis] = axis == 1 ? channels : before.shape.sizes[axis - 1];
    for (int64_t row = 0, from = 0; row < array->shape.sizes[0]; row++)
        for (int64_t position = 0; position < plane; position++)
            for (int64_t channel = 0; channel < channels; channel++)
                array->values[(row * channels + channel) * plane + position] =
                    before.values[from++];
}

static void predict_packed(const ferrule_model *model, const test_trial *trial, bool turned,
                           int64_t *starts) {
    int64_t given[TRIAL_ROWS + 1] = {0};
    for (int64_t row = 0, filled = 0; row < TRIAL_ROWS; row++, filled += array_size(&piece.x)) {
        take_alone(&piece, trial, row);
        memcpy(&actual.values[filled], piece.x.values,
               (size_t)array_size(&piece.x) * sizeof(double));
        given[row + 1] = given[row] + trial->lengths[row];
    }
    actual.shape = frl_shape_example(&trial->x.shape);
    actual.shape.sizes[0] = given[TRIAL_ROWS];
    if (turned && trial->stack->input != OF_INDICES) turn(&actual);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(ferrule_predictor_set_packed_input(predictor, NULL, FERRULE_FLOAT64, actual.shape,
                                                 actual.values, given, TRIAL_ROWS));
    run_and_read(&answer, predictor);
    for (int64_t row = 0; row <= TRIAL_ROWS; row++) starts[row] = row;
    if (answer.y.shape.rank < whole.y.shape.rank)
        EXPECT_OK(ferrule_predictor_get_starts(starts, predictor, NULL, TRIAL_ROWS));
    ferrule_predictor_free(predictor);
}

static void packed_equals_padded(test_trial *trial) {
    int64_t starts[TRIAL_ROWS + 1];
    pad_trial(&batch, trial, PAD_RIGHT, TRIAL_STEPS);
    predict_sequences(&whole, trial->model, trial, &batch);
    predict_packed(trial->model, trial, false, starts);
    int64_t size = array_size(&answer.y) / answer.y.shape.sizes[0];
    expected.shape = FERRULE_SHAPE(0);
    for (int64_t row = 0; row < TRIAL_ROWS; row++) {
        append_real(&expected, &whole, row);
        assert_int_equal(starts[row + 1] * size, array_size(&expected));
    }
    answer.y.shape = FERRULE_SHAPE(array_size(&answer.y));
    expect_same_values("packed", trial, &answer.y, &expected);
}

static void take_one_step(const ferrule_model *model, const test_trial *trial, bool turned) {
    ferrule_predictor *predictor = NULL;
    cut(&piece.x, &batch.x, 1, 0);
    cut(&piece.x_mask, &batch.x_mask, 1, 0);
    if (turned && trial->stack->input != OF_INDICES) turn(&piece.x);
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "stateful=true"));
    set_sequences(predictor, trial, &piece);
    run_and_read(&answer, predictor);
    ferrule_predictor_free(predictor);
}

static void channels_first_equals_last(test_trial *trial) {
    ferrule_model *turned = stack_model(trial->stack, NULL, trial->dtype, true);
    int64_t starts[TRIAL_ROWS + 1];
    pad_trial(&batch, trial, PAD_GAPS, TRIAL_STEPS);
    add_targets(&batch, trial, 0);
    piece = batch;
    if (trial->stack->input != OF_INDICES) turn(&piece.x);
    turn(&piece.y);
    predict_sequences(&whole, trial->model, trial, &batch);
    predict_sequences(&answer, turned, trial, &piece);
    turn(&whole.y);
    expect_same_values("padded", trial, &answer.y, &whole.y);
    EXPECT_NEAR("loss", train_once(turned, trial, &piece, ""),
                train_once(trial->model, trial, &batch, ""), 0);
    expect_same_weights("trained", turned, trial->model, 0);

    predict_packed(trial->model, trial, false, starts);
    expected = answer.y;
    turn(&expected);
    predict_packed(turned, trial, true, starts);
    expect_same_values("packed", trial, &answer.y, &expected);
    if (!trial->stack->refuses) {
        take_one_step(trial->model, trial, false);
        expected = answer.y;
        turn(&expected);
        take_one_step(turned, trial, true);
        expect_same_values("one step", trial, &answer.y, &expected);
    }
    ferrule_model_free(turned);
}

static void memory_levels_off(test_trial *trial) {
    test_witness witness;
    witness_open(&witness);
    ferrule_model *model = stack_model(trial->stack, witness.context, trial->dtype, false);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "batch=%d, length=%d, stateful=%s",
                                    MOST_ROWS / 2, MOST_STEPS,
                                    trial->stack->refuses ? "false" : "true"));
    witness.countdown = 1;
    batch = (test_sequences){0};
    for (int64_t steps = 3; steps <= MOST_STEPS; steps++) {
        draw_stack_input(&batch.x, &trial->dice, trial->stack, roll(&trial->dice, 1, MOST_ROWS / 2),
                         steps);
        set_sequences(predictor, trial, &batch);
        run_and_read(&answer, predictor);
        if (!trial->stack->refuses)
            EXPECT_OK(ferrule_predictor_reset(predictor, NULL, FERRULE_ALL_ROWS));
    }
    assert_int_equal(witness.countdown, 1);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    witness_close(&witness);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layer_type_is_tried)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    failures += RUN_TRIALS(padded_equals_alone);
    failures += RUN_TRIALS(stepping_equals_one_pass);
    failures += RUN_TRIALS(packed_equals_padded);
    failures += RUN_TRIALS(channels_first_equals_last);
    failures += RUN_TRIALS(memory_levels_off);
    return failures > 0;
}
