// Seeded draws for property tests.
#ifndef TESTS_SUPPORT_DICE_H
#define TESTS_SUPPORT_DICE_H

#include "base/random.h"

// Start one as `test_dice dice = {seed}`.
typedef struct {
    uint64_t key, position;
} test_dice;

// Both ends included.
static inline int64_t roll(test_dice *dice, int64_t lowest, int64_t highest) {
    uint64_t bits = frl_random_bits(dice->key, dice->position++);
    return lowest + (int64_t)(bits % (uint64_t)(highest - lowest + 1));
}

static inline bool one_in(test_dice *dice, int64_t chances) {
    return roll(dice, 1, chances) == 1;
}

// A size up to `most` that favours 1 and the edges of vectors and register tiles.
static inline int64_t roll_size(test_dice *dice, int64_t most) {
    static const int64_t widths[] = {6, 8, 16, 64};
    int64_t width = widths[roll(dice, 0, FRL_COUNT(widths) - 1)];
    if (one_in(dice, 8)) return 1;
    if (width > most || one_in(dice, 3)) return roll(dice, 1, most);
    int64_t multiple = width * roll(dice, 1, most / width);
    return frl_min(most, multiple + roll(dice, -1, 1));
}

#endif
