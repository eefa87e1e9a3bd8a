#include "train/order.h"

#include "base/random.h"

#include <string.h>

enum { MOST_ROWS = 1 << 20, LEAST_ROWS = 1 << 12, MOST_BYTES = 1 << 28, WINDOW_BLOCKS = 1024 };

int64_t frl_window_rows(int64_t example_bytes) {
    return frl_clamp(MOST_BYTES / frl_max(example_bytes, 1), LEAST_ROWS, MOST_ROWS);
}

ferrule_status frl_order_init(frl_order *order, const ferrule_context *context,
                              const frl_rows *rows, int64_t window_rows, int64_t most_taken) {
    bool is_whole = rows->span <= window_rows;
    *order = (frl_order){rows, is_whole ? rows->span : frl_divide_up(window_rows, WINDOW_BLOCKS)};
    order->block_count = frl_divide_up(rows->span, order->block_rows);
    // Even windows, or the last would be a few blocks, each perhaps of one class.
    order->window_blocks =
        frl_divide_up(order->block_count, frl_divide_up(order->block_count, WINDOW_BLOCKS));
    int64_t room = frl_min(order->window_blocks * order->block_rows, rows->count);
    order->blocks = frl_allocate_raw(
        context, order->block_count + room + (is_whole ? 0 : frl_min(most_taken, rows->count)),
        sizeof(int64_t));
    if (!order->blocks) return FERRULE_E_MEMORY;
    order->window = order->blocks + order->block_count;
    order->taken = order->window + room;
    return FERRULE_OK;
}

void frl_order_free(frl_order *order, const ferrule_context *context) {
    frl_release(context, order->blocks);
    *order = (frl_order){0};
}

void frl_order_begin_epoch(frl_order *order, bool shuffles, uint64_t key) {
    order->shuffles = shuffles;
    order->key = key;
    order->first = order->count = order->next_block = 0;
    for (int64_t i = 0; i < order->block_count; i++) order->blocks[i] = i;
    if (shuffles) frl_shuffle(order->blocks, order->block_count, frl_random_bits(~key, 0));
}

static void next_window(frl_order *order) {
    const int64_t start = order->next_block;
    order->first += order->count;
    order->count = 0;
    order->next_block = frl_min(start + order->window_blocks, order->block_count);
    for (int64_t i = start; i < order->next_block; i++) {
        int64_t row = order->blocks[i] * order->block_rows;
        int64_t end = frl_min(row + order->block_rows, order->rows->span);
        for (row = frl_rows_next(order->rows, row); row < end;
             row = frl_rows_next(order->rows, row + 1))
            order->window[order->count++] = row;
    }
    if (order->shuffles)
        frl_shuffle(order->window, order->count,
                    start ? frl_random_bits(~order->key, (uint64_t)start) : order->key);
}

const int64_t *frl_order_take(frl_order *order, int64_t position, int64_t count) {
    if (position < order->first) order->first = order->count = order->next_block = 0;
    for (int64_t done = 0; done < count;) {
        while (position + done >= order->first + order->count) next_window(order);
        const int64_t *from = order->window + (position + done - order->first);
        int64_t part = frl_min(count - done, order->window + order->count - from);
        if (part == count) return from;
        memcpy(order->taken + done, from, (size_t)part * sizeof *from);
        done += part;
    }
    return order->taken;
}
