// Every layer type that can take a sequence, in several forms and stacks, for the property tests.
#ifndef TESTS_SUPPORT_STACKS_H
#define TESTS_SUPPORT_STACKS_H

#include "support/sequences.h"

enum { STACK_VOCABULARY = 7, STACK_OUTPUTS = 2 };

// The layers between an input "x" and a squared error "y".
typedef struct {
    const char *name, *layers;
    const char *refuses; // The layer that cannot step.
    enum { OF_VALUES, OF_INDICES, OF_FRAMES } input;
    bool pads_with_zeros; // It finds its padding by that value, with no mask.
    bool trains_on_batch; // In training, an example depends on the others or on its place.
    bool minds_padding;   // By design, any padding but that at the end changes the answer.
} test_stack;

extern const test_stack stacks[];
extern const size_t stack_count;

// With no weight at zero or at one.
ferrule_model *stack_model(const test_stack *stack, ferrule_context *context, ferrule_dtype dtype,
                           bool channels_first);

// Examples with no padding.
void draw_stack_input(test_array *x, test_dice *dice, const test_stack *stack, int64_t rows,
                      int64_t steps);

#endif
