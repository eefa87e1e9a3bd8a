#include "base/sort.h"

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
