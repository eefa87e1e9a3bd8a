// The order of an epoch's examples. Up to a million are shuffled together. More, or more than a
// disk's cache holds, go a window at a time: blocks from all over the source, shuffled within. It
// depends on the key and the data alone, so a run resumes exactly, on any machine.
#ifndef FRL_TRAIN_ORDER_H
#define FRL_TRAIN_ORDER_H

#include "data/rows.h"

typedef struct {
    const frl_rows *rows;
    int64_t block_rows, block_count, window_blocks;
    int64_t *blocks; // In this epoch's order.
    bool shuffles;
    uint64_t key;

    int64_t *window;
    int64_t first, count, next_block; // The window's place in the epoch, and what comes after it.
    int64_t *taken;                   // For a step that has rows of two windows.
} frl_order;

// The rows in a window, for examples that take so much of a file each, or 0 if they are in none.
int64_t frl_window_rows(int64_t example_bytes);

// `rows` must outlive the order. A step takes at most `most_taken`. Free it even if this fails.
ferrule_status frl_order_init(frl_order *order, const ferrule_context *context,
                              const frl_rows *rows, int64_t window_rows, int64_t most_taken);
void frl_order_free(frl_order *order, const ferrule_context *context);

void frl_order_begin_epoch(frl_order *order, bool shuffles, uint64_t key);

// The rows at `count` places from `position`, which are good until the next call.
const int64_t *frl_order_take(frl_order *order, int64_t position, int64_t count);

#endif
