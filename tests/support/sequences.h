// Batches of padded sequences, for the tests that use sequence models as a program would.
#ifndef TESTS_SUPPORT_SEQUENCES_H
#define TESTS_SUPPORT_SEQUENCES_H

#include "support/dice.h"
#include "support/models.h"

enum { MOST_ROWS = 12, MOST_STEPS = 24, MOST_VALUES = MOST_ROWS * MOST_STEPS * 12 };

// The arrays "x", "x_mask", "y" and "y_mask". One whose shape has no axes is left out.
typedef struct {
    ferrule_shape shape;
    double values[MOST_VALUES];
} test_array;

typedef struct {
    test_array x, x_mask, y, y_mask;
} test_sequences;

typedef enum { PAD_RIGHT, PAD_LEFT, PAD_GAPS, PADDINGS } test_padding;

int64_t array_size(const test_array *array);

// Normal draws, or if `limit` is above 0, whole numbers from 1 and below it.
void draw_array(test_array *array, test_dice *dice, ferrule_shape shape, int64_t limit);

// A mask in which row i has lengths[i] real steps.
void draw_mask(test_array *mask, test_dice *dice, const int64_t *lengths, int64_t rows,
               int64_t steps, test_padding padding);

// Moves the real steps of each row to those that `to_mask` marks, and fills the rest with NaN,
// infinities and other nonsense.
void move_steps(test_array *to, const test_array *to_mask, const test_array *from,
                const test_array *from_mask);

// Free the data even if this fails.
ferrule_status wrap_sequences(ferrule_data **out, ferrule_context *context,
                              const test_sequences *sequences);

// Trains, and gives the loss of the last epoch.
double fit_sequences(ferrule_model *model, const test_sequences *sequences, const char *options);

void expect_same_weights(const char *label, const ferrule_model *a, const ferrule_model *b,
                         double tolerance);

#endif
