#include "support/sequences.h"
#include "support/witness.h"

#include "base/number.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 3, STEPS = 11 };

// h = r h + x, with r its only weight.
#define LINEAR(inputs, more)                                                                       \
    "{'dtype': 'float64', 'inputs': " inputs ", 'layers': ["                                       \
    "  {'type': 'simple_rnn', 'name': 'cell', 'units': 1, 'activation': 'identity',"               \
    "   'projected': true, 'bias': false, 'return_sequences': true" more "},"                      \
    "  {'type': 'loss', 'name': 'y', 'loss': 'mse'}]}"

static const char tagger[] =
    "{'inputs': {'x': [null, 3]}, 'layers': ["
    "  {'type': 'conv1d', 'filters': 12, 'kernel': 3, 'padding': 'causal'},"
    "  {'type': 'lstm', 'units': 20, 'return_sequences': true, 'dropout': 0.2},"
    "  {'type': 'dropout', 'rate': 0.2},"
    "  {'type': 'bidirectional', 'layer': 'gru', 'units': 17, 'return_sequences': true,"
    "   'recurrent_dropout': 0.3},"
    "  {'type': 'output', 'units': 4, 'loss': 'cross_entropy'}]}";

static test_sequences batch;

static ferrule_model *linear_model(const char *description, double weight) {
    ferrule_model *model = model_of(NULL, description);
    EXPECT_OK(
        ferrule_model_set_tensor(model, "cell.recurrent_weight", FERRULE_FLOAT64, 1, &weight));
    return model;
}

static double weight_of(const ferrule_model *model) {
    double weight = NAN;
    EXPECT_OK(
        ferrule_model_get_tensor(&weight, model, "cell.recurrent_weight", FERRULE_FLOAT64, 1));
    return weight;
}

typedef struct {
    const char *name;
    int64_t forward, backward;
    bool masked, has_start, has_fixed_length;
} by_hand_case;

typedef struct {
    double weight, velocity, loss, counted;
    double states[ROWS];
} by_hand;

static bool is_real(const test_array *mask, int64_t at) {
    return !mask->shape.rank || mask->values[at] != 0;
}

// One piece under SGD with momentum, with the derivative carried forward rather than back.
static void train_piece_by_hand(by_hand *run, const by_hand_case *with, int64_t first) {
    int64_t end = frl_min(first + with->forward, STEPS);
    double gradient = 0, counted = 0;
    for (int64_t row = 0; row < ROWS; row++) {
        double *state = &run->states[row], slope = 0;
        for (int64_t step = first, at = row * STEPS + first; step < end; step++, at++) {
            if (!is_real(&batch.x_mask, at)) continue;
            if (step >= end - with->backward) slope = *state + run->weight * slope;
            *state = run->weight * *state + batch.x.values[at];
            if (!is_real(&batch.y_mask, at)) continue;
            double error = *state - batch.y.values[at];
            run->loss += error * error;
            gradient += 2 * error * slope;
            counted++;
        }
    }
    if (counted == 0) return;
    run->counted += counted;
    run->velocity = 0.5 * run->velocity - 0.01 * gradient / counted;
    run->weight += run->velocity;
}

static void agrees_with_a_sum_by_hand(void **state) {
    const by_hand_case *with = *state;
    const double starts[ROWS] = {1, -2, 0.5};
    test_dice dice = {1};
    batch = (test_sequences){0};
    draw_array(&batch.x, &dice, FERRULE_SHAPE(ROWS, STEPS, 1), 0);
    draw_array(&batch.y, &dice, FERRULE_SHAPE(ROWS, STEPS, 1), 0);
    if (with->masked) {
        draw_mask(&batch.x_mask, &dice, (int64_t[]){9, 7, 10}, ROWS, STEPS, PAD_GAPS);
        batch.y_mask = batch.x_mask;
        for (int64_t i = 0; i < array_size(&batch.y); i++) // The second piece has no target.
            if (i % STEPS / with->forward == 1 || one_in(&dice, 4)) batch.y_mask.values[i] = 0;
    }
    by_hand run = {.weight = 0.6};
    for (int epoch = 0; epoch < 2; epoch++) {
        run.loss = run.counted = 0;
        for (int row = 0; row < ROWS; row++) run.states[row] = with->has_start ? starts[row] : 0;
        for (int64_t first = 0; first < STEPS; first += with->forward)
            train_piece_by_hand(&run, with, first);
    }

    ferrule_model *model = linear_model(
        with->has_start          ? LINEAR("{'x': [null, 1], 'h': [1]}", ", 'inputs': ['x', 'h']")
        : with->has_fixed_length ? LINEAR("{'x': [11, 1]}", "")
                                 : LINEAR("{'x': [null, 1]}", ""),
        0.6);
    ferrule_data *data = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &batch));
    if (with->has_start)
        EXPECT_OK(
            ferrule_data_add_array(data, "h", FERRULE_FLOAT64, FERRULE_SHAPE(ROWS, 1), starts));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data,
                                  "optimizer=sgd, momentum=0.5, truncate=%d, truncate_backward=%d",
                                  (int)with->forward, (int)with->backward));
    for (int epoch = 0; epoch < 2; epoch++) EXPECT_OK(ferrule_trainer_step(trainer));
    EXPECT_NEAR("weight", weight_of(model), run.weight, 1e-12);
    EXPECT_NEAR("loss", ferrule_trainer_figure(trainer, "loss"), run.loss / run.counted, 1e-12);
    EXPECT_NEAR("batch", ferrule_trainer_figure(trainer, "batch_loss"), run.loss / run.counted,
                1e-12);
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

static const by_hand_case by_hand_cases[] = {
    {"pieces", 4, 4},
    {"single steps", 1, 1},
    {"a shorter way back", 5, 2},
    {"one piece and a shorter way back", 20, 3},
    {"a piece with no target", 3, 3, .masked = true},
    {"an initial state", 4, 4, .masked = true, .has_start = true},
    {"a fixed length", 4, 3, .has_fixed_length = true},
};

// With no memory and the same input throughout, only dropout can tell two pieces apart.
TEST(each_piece_draws_its_own_dropout) {
    double losses[2];
    for (int64_t pieces = 1; pieces <= 2; pieces++) {
        batch = (test_sequences){.x.shape = FERRULE_SHAPE(4, 6 * pieces, 8),
                                 .y.shape = FERRULE_SHAPE(4, 6 * pieces, 8)};
        for (int64_t i = 0; i < array_size(&batch.x); i++) batch.x.values[i] = (double)(1 + i % 8);
        ferrule_model *model =
            model_of(NULL, "{'inputs': {'x': [null, 8]}, 'layers': ["
                           "{'type': 'dropout', 'rate': 0.5}, {'type': 'loss', 'loss': 'mse'}]}");
        losses[pieces - 1] = fit_sequences(model, &batch, "epochs=1, truncate=6");
        ferrule_model_free(model);
    }
    EXPECT(fabs(losses[0] - losses[1]) > 1e-3, "both pieces lost %g", losses[0]);
}

static void draw_tagged(void) {
    test_dice dice = {2};
    int64_t lengths[MOST_ROWS];
    for (int i = 0; i < MOST_ROWS; i++) lengths[i] = i == 7 ? MOST_STEPS : roll(&dice, 1, 14);
    batch = (test_sequences){0};
    draw_array(&batch.x, &dice, FERRULE_SHAPE(MOST_ROWS, MOST_STEPS, 3), 0);
    draw_array(&batch.y, &dice, FERRULE_SHAPE(MOST_ROWS, MOST_STEPS), 4);
    draw_mask(&batch.x_mask, &dice, lengths, MOST_ROWS, MOST_STEPS, PAD_RIGHT);
}

static const char *const ways[] = {"truncate=0", "truncate=5, truncate_backward=3"};

// Saves and loads the model after each `stride` steps.
static model_file train_in_parts(int threads, const char *way, int stride) {
    ferrule_context *context = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=%d", threads));
    EXPECT_OK(wrap_sequences(&data, context, &batch));
    ferrule_model *model = model_of(context, tagger);
    for (bool done = false; !done; model = reloaded(model, context)) {
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, model, data,
                                      "batch=4, epochs=3, validation=0.1, resume=true, %s", way));
        for (int i = 0; i < stride && !ferrule_trainer_done(trainer); i++)
            EXPECT_OK(ferrule_trainer_step(trainer));
        done = ferrule_trainer_done(trainer);
        ferrule_trainer_free(trainer);
    }
    model_file file = file_of(model);
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_context_free(context);
    return file;
}

TEST(the_file_depends_neither_on_threads_nor_on_resuming) {
    draw_tagged();
    for (size_t way = 0; way < COUNT(ways); way++) {
        model_file unbroken = train_in_parts(1, ways[way], 1000);
        for (int threads = 1; threads <= 3; threads++) {
            model_file file = train_in_parts(threads, ways[way], threads == 3 ? 1000 : threads);
            EXPECT(file.size_bytes == unbroken.size_bytes &&
                       memcmp(file.bytes, unbroken.bytes, file.size_bytes) == 0,
                   "%s: the file differs on %d threads", ways[way], threads);
            free(file.bytes);
        }
        free(unbroken.bytes);
    }
}

TEST(steps_allocate_nothing_whatever_their_lengths) {
    draw_tagged();
    for (size_t way = 0; way < COUNT(ways); way++) {
        test_witness witness;
        witness_open(&witness);
        ferrule_model *model = model_of(witness.context, tagger);
        ferrule_data *data = NULL;
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(wrap_sequences(&data, witness.context, &batch));
        EXPECT_OK(ferrule_trainer_new(&trainer, model, data,
                                      "batch=3, epochs=8, validation=0.1, %s", ways[way]));
        witness.countdown = 1;
        while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
        assert_int_equal(witness.countdown, 1);
        ferrule_trainer_free(trainer);
        ferrule_data_free(data);
        ferrule_model_free(model);
        witness_close(&witness);
    }
}

static ferrule_status train_briefly(ferrule_context *context, const void *description) {
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_status status = load_description(&model, context, description);
    if (!status) status = wrap_sequences(&data, context, &batch);
    if (!status) status = ferrule_model_fit(model, data, "epochs=1, truncate=2");
    ferrule_data_free(data);
    ferrule_model_free(model);
    return status;
}

TEST(every_allocation_may_be_refused) {
    batch = (test_sequences){.x.shape = FERRULE_SHAPE(2, 5, 1), .y.shape = FERRULE_SHAPE(2, 5, 1)};
    expect_survives_refusals(train_briefly, LINEAR("{'x': [null, 1]}", ""));
}

TEST(what_cannot_be_cut_is_refused) {
    static const struct {
        const char *input, *layers, *options;
        ferrule_shape x, y;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"[null, 1]",
         "{'type': 'gru', 'units': 2}",
         "truncate=2",
         {3, {2, 6, 1}},
         {2, {2, 1}},
         FERRULE_E_OPTION,
         "mask the targets of all but the last step"},
        {"[6]",
         "{'type': 'dense', 'units': 2}",
         "truncate=2",
         {2, {2, 6}},
         {2, {2, 1}},
         FERRULE_E_OPTION,
         "no input is one"},
        {"[null, 1]",
         "{'type': 'max_pool1d'}",
         "truncate=2",
         {3, {2, 6, 1}},
         {3, {2, 3, 1}},
         FERRULE_E_SHAPE,
         "it has 3 steps, but 'x' has 6"},
        {"[6, 1]",
         "{'type': 'flatten'}",
         "truncate=2",
         {3, {2, 6, 1}},
         {2, {2, 1}},
         FERRULE_E_SHAPE,
         "with 'truncate'"},
        {"[6, 1]",
         "{'type': 'mask'}",
         "truncate=2, truncate_backward=3",
         {3, {2, 6, 1}},
         {3, {2, 6, 1}},
         FERRULE_E_OPTION,
         "raise 'truncate' from 2"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char description[256];
        frl_format(
            description, sizeof description,
            "{'inputs': {'x': %s}, 'layers': [%s, {'type': 'output', 'units': 1, 'loss': 'mse'}]}",
            cases[i].input, cases[i].layers);
        batch = (test_sequences){.x.shape = cases[i].x, .y.shape = cases[i].y};
        ferrule_model *model = model_of(NULL, description);
        ferrule_data *data = NULL;
        EXPECT_OK(wrap_sequences(&data, NULL, &batch));
        EXPECT_ERROR(cases[i].layers, ferrule_model_fit(model, data, "%s", cases[i].options),
                     cases[i].status, cases[i].says);
        ferrule_data_free(data);
        ferrule_model_free(model);
    }
}

TEST(divergence_in_a_later_piece_keeps_the_checkpoint) {
    test_dice dice = {3};
    batch = (test_sequences){0};
    draw_array(&batch.x, &dice, FERRULE_SHAPE(2, 24, 1), 0);
    draw_array(&batch.y, &dice, FERRULE_SHAPE(2, 24, 1), 0);
    path_text path = temporary_path("checkpoint");
    ferrule_model *model = linear_model(LINEAR("{'x': [null, 1]}", ""), 0.5), *kept = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(wrap_sequences(&data, NULL, &batch));
    EXPECT_OK(ferrule_model_fit(
        model, data, "optimizer=sgd, epochs=1, truncate=4, checkpoint=\"%s\"", path.chars));
    double good = weight_of(model);
    EXPECT_ERROR("fit",
                 ferrule_model_fit(model, data,
                                   "learning_rate=1e9, epochs=2, resume=true, checkpoint=\"%s\"",
                                   path.chars),
                 FERRULE_E_NUMERIC, "holds the last good checkpoint");
    EXPECT_OK(ferrule_model_load(&kept, NULL, path.chars, NULL));
    EXPECT_NEAR("checkpoint", weight_of(kept), good, 0);
    ferrule_model_free(kept);
    ferrule_model_free(model);
    ferrule_data_free(data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_piece_draws_its_own_dropout),
        cmocka_unit_test(the_file_depends_neither_on_threads_nor_on_resuming),
        cmocka_unit_test(steps_allocate_nothing_whatever_their_lengths),
        cmocka_unit_test(every_allocation_may_be_refused),
        cmocka_unit_test(what_cannot_be_cut_is_refused),
        cmocka_unit_test(divergence_in_a_later_piece_keeps_the_checkpoint),
    };
    return run_rows(agrees_with_a_sum_by_hand, by_hand_cases, COUNT(by_hand_cases),
                    sizeof *by_hand_cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
