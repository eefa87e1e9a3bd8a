// One stack in one precision, with a few sequences, which the property tests present in many ways.
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "support/stacks.h"

enum { TRIAL_ROWS = 4, TRIAL_STEPS = 17 };

typedef struct {
    const test_stack *stack;
    ferrule_dtype dtype;
    double tolerance;
    test_dice dice;
    ferrule_model *model;
    int64_t lengths[TRIAL_ROWS];
    test_array x, x_mask; // Padded on the right.
} test_trial;

// A prediction, and a flag for each of its positions.
typedef struct {
    test_array y;
    uint8_t real[MOST_VALUES];
} test_answer;

// Runs `property` on every stack, in float64 and on the tuned float32 path. Returns the failures.
#define RUN_TRIALS(property) run_trials(#property, property)
int run_trials(const char *name, void (*property)(test_trial *trial));

// The trial's sequences with some padding, and no targets yet.
void pad_trial(test_sequences *out, test_trial *trial, test_padding padding, int64_t steps);

// One of them with none.
void take_alone(test_sequences *out, const test_trial *trial, int64_t row);

// These two do not hand over a mask that the stack is to find for itself.
void set_sequences(ferrule_predictor *predictor, const test_trial *trial,
                   const test_sequences *sequences);
double train_once(ferrule_model *model, const test_trial *trial, const test_sequences *sequences,
                  const char *options);

void run_and_read(test_answer *out, ferrule_predictor *predictor);
void predict_sequences(test_answer *out, const ferrule_model *model, const test_trial *trial,
                       const test_sequences *sequences);

// Adds targets and their mask. A target depends on its row, from `first_row` on, and on its place
// among that row's real ones. Returns how many are real.
int64_t add_targets(test_sequences *sequences, const test_trial *trial, int64_t first_row);

// Appends the real values of one row of an answer. The rest must be zeros.
void append_real(test_array *list, const test_answer *answer, int64_t row);

void expect_same_values(const char *label, const test_trial *trial, const test_array *actual,
                        const test_array *expected);

#endif
