#include "support/trial.h"

#include "tensor/shape.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void (*property_in_hand)(test_trial *trial);

static void try_stack(void **state) {
    static test_trial trial;
    for (int precise = 0; precise < 2; precise++) {
        trial = (test_trial){*state, precise ? FERRULE_FLOAT64 : FERRULE_FLOAT32,
                             precise ? 1e-11 : 1e-4,
                             .dice = {frl_random_key(precise, ((const test_stack *)*state)->name)}};
        trial.model = stack_model(trial.stack, NULL, trial.dtype, false);
        for (int row = 0; row < TRIAL_ROWS; row++) trial.lengths[row] = roll(&trial.dice, 3, 12);
        draw_stack_input(&trial.x, &trial.dice, trial.stack, TRIAL_ROWS, TRIAL_STEPS);
        draw_mask(&trial.x_mask, &trial.dice, trial.lengths, TRIAL_ROWS, TRIAL_STEPS, PAD_RIGHT);
        property_in_hand(&trial);
        ferrule_model_free(trial.model);
    }
}

int run_trials(const char *name, void (*property)(test_trial *trial)) {
    print_message("%s\n", name);
    property_in_hand = property;
    return run_rows(try_stack, stacks, stack_count, sizeof *stacks);
}

void pad_trial(test_sequences *out, test_trial *trial, test_padding padding, int64_t steps) {
    *out = (test_sequences){0};
    draw_mask(&out->x_mask, &trial->dice, trial->lengths, TRIAL_ROWS, steps, padding);
    move_steps(&out->x, &out->x_mask, &trial->x, &trial->x_mask);
    int64_t size = array_size(&out->x) / array_size(&out->x_mask);
    for (int64_t i = 0; i < array_size(&out->x) && trial->stack->pads_with_zeros; i++)
        if (out->x_mask.values[i / size] == 0) out->x.values[i] = 0;
}

void take_alone(test_sequences *out, const test_trial *trial, int64_t row) {
    *out = (test_sequences){.x.shape = trial->x.shape};
    out->x.shape.sizes[0] = 1;
    out->x.shape.sizes[1] = trial->lengths[row];
    memcpy(out->x.values, &trial->x.values[row * array_size(&trial->x) / TRIAL_ROWS],
           (size_t)array_size(&out->x) * sizeof(double));
}

void set_sequences(ferrule_predictor *predictor, const test_trial *trial,
                   const test_sequences *sequences) {
    const test_array *x = &sequences->x, *mask = &sequences->x_mask;
    EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT64, x->shape, x->values));
    if (mask->shape.rank && !trial->stack->pads_with_zeros)
        EXPECT_OK(ferrule_predictor_set_mask(predictor, NULL, FERRULE_FLOAT64, mask->shape,
                                             mask->values));
}

double train_once(ferrule_model *model, const test_trial *trial, const test_sequences *sequences,
                  const char *options) {
    static test_sequences given;
    char all[256];
    given = *sequences;
    if (trial->stack->pads_with_zeros) given.x_mask.shape.rank = 0;
    snprintf(all, sizeof all, "optimizer=sgd, learning_rate=0.5, epochs=1, shuffle=false, %s",
             options);
    return fit_sequences(model, &given, all);
}

void run_and_read(test_answer *out, ferrule_predictor *predictor) {
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_output_shape(&out->y.shape, predictor, NULL));
    size_t count = (size_t)array_size(&out->y);
    EXPECT(count <= MOST_VALUES, "the output is too large");
    EXPECT_OK(ferrule_predictor_get_output(out->y.values, predictor, NULL, FERRULE_FLOAT64, count));
    EXPECT_OK(ferrule_predictor_get_mask(out->real, predictor, NULL, count / STACK_OUTPUTS));
}

void predict_sequences(test_answer *out, const ferrule_model *model, const test_trial *trial,
                       const test_sequences *sequences) {
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    set_sequences(predictor, trial, sequences);
    run_and_read(out, predictor);
    ferrule_predictor_free(predictor);
}

int64_t add_targets(test_sequences *sequences, const test_trial *trial, int64_t first_row) {
    static test_answer answer;
    predict_sequences(&answer, trial->model, trial, sequences);
    sequences->y.shape = sequences->y_mask.shape = answer.y.shape;
    sequences->y_mask.shape.rank--;
    int64_t size = array_size(&answer.y) / answer.y.shape.sizes[0], total = 0;
    for (int64_t i = 0, place = 0; i < array_size(&answer.y); i++) {
        bool real = answer.real[i / STACK_OUTPUTS];
        if (i % size == 0) place = 0;
        sequences->y_mask.values[i / STACK_OUTPUTS] = real;
        sequences->y.values[i] =
            real ? frl_random_normal((uint64_t)(first_row + i / size), (uint64_t)place++) : NAN;
        total += real;
    }
    return total;
}

void append_real(test_array *list, const test_answer *answer, int64_t row) {
    int64_t size = array_size(&answer->y) / answer->y.shape.sizes[0];
    list->shape.rank = 1;
    for (int64_t i = row * size; i < (row + 1) * size; i++) {
        bool real = answer->real[i / STACK_OUTPUTS];
        EXPECT(real || answer->y.values[i] == 0, "padding gave %g", answer->y.values[i]);
        if (real) list->values[list->shape.sizes[0]++] = answer->y.values[i];
    }
}

void expect_same_values(const char *label, const test_trial *trial, const test_array *actual,
                        const test_array *expected) {
    EXPECT(frl_shape_equal(&actual->shape, &expected->shape) && array_size(actual) > 0,
           "%s: the shape is %s, not %s", label, frl_shape_text(&actual->shape).chars,
           frl_shape_text(&expected->shape).chars);
    for (int64_t i = 0; i < array_size(actual); i++)
        EXPECT_NEAR(label, actual->values[i], expected->values[i], trial->tolerance);
}
