#include "base/sort.h"

#include <string.h>

// Puts `item` at `place` in a heap whose root is the last in order, and lets it sink.
static void sink(int64_t *heap, int64_t count, int64_t place, int64_t item,
                 frl_precedes_function *precedes, const void *user) {
    for (int64_t child = 2 * place + 1; child < count; child = 2 * place + 1) {
        if (child + 1 < count && precedes(user, heap[child], heap[child + 1])) child++;
        if (!precedes(user, item, heap[child])) break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = item;
}

void frl_sort(int64_t *items, int64_t count, frl_precedes_function *precedes, const void *user) {
    for (int64_t i = count / 2 - 1; i >= 0; i--) sink(items, count, i, items[i], precedes, user);
    for (int64_t end = count - 1; end > 0; end--) {
        int64_t item = items[end];
        items[end] = items[0];
        sink(items, end, 0, item, precedes, user);
    }
}

// Byte `place` of an integer that has the same order as the value.
static size_t digit_of(double value, int place) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 63 ? ~bits : bits | UINT64_C(1) << 63) >> 8 * place & 0xFF;
}

// A radix sort from the lowest byte, which passes over those that all the values share.
void frl_sort_reals(double *values, double *spare, int64_t count) {
    int64_t starts[8][256] = {0};
    for (int64_t i = 0; i < count; i++)
        for (int place = 0; place < 8; place++) starts[place][digit_of(values[i], place)]++;
    double *from = values, *to = spare;
    for (int place = 0; place < 8 && count > 0; place++) {
        int64_t *start = starts[place];
        if (start[digit_of(from[0], place)] == count) continue;
        for (int64_t digit = 255, end = count; digit >= 0; digit--)
            start[digit] = end -= start[digit];
        for (int64_t i = 0; i < count; i++) to[start[digit_of(from[i], place)]++] = from[i];
        double *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != values) memcpy(values, from, (size_t)count * sizeof *values);
}
