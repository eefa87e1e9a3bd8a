#include "data/counter.h"

#include "base/random.h"
#include "base/sort.h"

#include <string.h>

enum { USUAL_LENGTH = 256 };

static uint64_t hash_of(const frl_cell *cell) {
    uint64_t hash = 0;
    if (cell->kind == FRL_CELL_NUMBER) {
        memcpy(&hash, &(double){cell->number + 0.0}, sizeof hash); // Which turns -0 into 0.
    } else {
        for (size_t i = 0; i < cell->length; i++)
            hash = (hash ^ (unsigned char)cell->text[i]) * UINT64_C(0x100000001B3);
    }
    return frl_random_bits(hash, cell->length * (cell->kind != FRL_CELL_NUMBER));
}

static frl_cell cell_of(const frl_counter *counter, const frl_value_count *item) {
    frl_cell cell = item->cell;
    cell.text = counter->text.chars + item->start;
    return cell;
}

// The slot that has the cell, or else the empty one where it belongs.
static int32_t *find_slot(const frl_counter *counter, const frl_cell *cell, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        int32_t *slot = &counter->slots[at & (uint64_t)(counter->slot_count - 1)];
        if (!*slot) return slot;
        const frl_value_count *item = &counter->items[*slot - 1];
        if (item->hash != hash) continue;
        frl_cell other = cell_of(counter, item);
        if (frl_cell_compare(cell, &other) == 0) return slot;
    }
}

static ferrule_status index_items(frl_counter *counter, int64_t slot_count) {
    frl_release(counter->text.context, counter->slots);
    counter->slots = frl_allocate(counter->text.context, slot_count, sizeof *counter->slots);
    counter->slot_count = counter->slots ? slot_count : 0;
    for (int64_t i = 0; i < counter->count && counter->slots; i++) {
        frl_cell cell = cell_of(counter, &counter->items[i]);
        *find_slot(counter, &cell, counter->items[i].hash) = (int32_t)i + 1;
    }
    return counter->slots ? FERRULE_OK : FERRULE_E_MEMORY;
}

static bool is_over(const frl_counter *counter, int64_t most) {
    return counter->count >= most || counter->text.length / USUAL_LENGTH >= most;
}

static void forget_rarest(frl_counter *counter) {
    counter->has_forgotten = true;
    for (int64_t least = 2; is_over(counter, counter->most / 2 + 1); least *= 2) {
        int64_t kept = 0, length = 0;
        for (int64_t i = 0; i < counter->count; i++) {
            frl_value_count item = counter->items[i];
            if (item.count < least) continue;
            memmove(counter->text.chars + length, counter->text.chars + item.start,
                    item.cell.length);
            item.start = length;
            length += (int64_t)item.cell.length;
            counter->items[kept++] = item;
        }
        counter->count = kept;
        counter->text.length = length;
    }
}

ferrule_status frl_counter_add(frl_counter *counter, const frl_cell *cell, int64_t line,
                               int64_t times) {
    const uint64_t hash = hash_of(cell);
    const int32_t *found = counter->slots ? find_slot(counter, cell, hash) : NULL;
    if (found && *found) {
        counter->items[*found - 1].count += times;
        return FERRULE_OK;
    }
    bool is_full = is_over(counter, counter->most);
    if (is_full) forget_rarest(counter);
    bool is_crowded = 2 * (counter->count + 1) > counter->slot_count;
    ferrule_status status = frl_reserve(counter->text.context, &counter->items, &counter->capacity,
                                        counter->count + 1, sizeof *counter->items);
    if (!status && (is_full || is_crowded))
        status = index_items(counter, frl_max(counter->slot_count << is_crowded, 16));
    int64_t start = counter->text.length;
    frl_text_append_bytes(&counter->text, cell->text, cell->length);
    if (status || counter->text.status) return FERRULE_E_MEMORY;
    *find_slot(counter, cell, hash) = (int32_t)counter->count + 1;
    counter->items[counter->count++] = (frl_value_count){*cell, start, times, line, hash};
    return FERRULE_OK;
}

static bool comes_first(const void *items, int64_t a, int64_t b) {
    const frl_value_count *all = items;
    return frl_cell_compare(&all[a].cell, &all[b].cell) < 0;
}

static int compare_loosely(const frl_cell *a, const frl_cell *b) {
    return frl_loosely_compare(a->text, a->length, b->text, b->length);
}

// The spellings of a word come together, the commonest first.
static bool comes_first_loosely(const void *items, int64_t a, int64_t b) {
    const frl_value_count *all = items;
    int order = compare_loosely(&all[a].cell, &all[b].cell);
    return order ? order < 0 : all[a].count != all[b].count ? all[a].count > all[b].count : a < b;
}

// Those that are merged are left with a count of 0. "a" and "A" may well differ, so they stay.
static void merge_spellings(frl_counter *counter, int64_t *order, frl_spellings *spellings) {
    int64_t count = 0;
    for (int64_t i = 0; i < counter->count; i++)
        if (counter->items[i].cell.kind != FRL_CELL_NUMBER && counter->items[i].cell.length > 1)
            order[count++] = i;
    frl_sort(order, count, comes_first_loosely, counter->items);
    for (int64_t i = 1, leader = 0; i < count; i++) {
        frl_value_count *kept = &counter->items[order[leader]], *item = &counter->items[order[i]];
        if (compare_loosely(&kept->cell, &item->cell) != 0) {
            leader = i;
            continue;
        }
        if (spellings->count++ == 0) *spellings = (frl_spellings){1, *kept, *item};
        kept->count += item->count;
        item->count = 0;
    }
}

ferrule_status frl_counter_finish(frl_counter *counter, bool numbers_only,
                                  frl_spellings *spellings) {
    const ferrule_context *context = counter->text.context;
    if (counter->count == 0) return FERRULE_OK;
    int64_t *order = frl_allocate_raw(context, counter->count, sizeof *order), count = 0;
    frl_value_count *sorted =
        order ? frl_allocate_raw(context, counter->count, sizeof *sorted) : NULL;
    if (!sorted) {
        frl_release(context, order);
        return FERRULE_E_MEMORY;
    }
    for (frl_value_count *item = counter->items; item < counter->items + counter->count; item++)
        item->cell = cell_of(counter, item);
    if (spellings && !numbers_only) merge_spellings(counter, order, spellings);
    for (int64_t i = 0; i < counter->count; i++)
        if (counter->items[i].count &&
            (!numbers_only || counter->items[i].cell.kind == FRL_CELL_NUMBER))
            order[count++] = i;
    frl_sort(order, count, comes_first, counter->items);
    for (int64_t i = 0; i < count; i++) sorted[i] = counter->items[order[i]];
    frl_release(context, order);
    frl_release(context, counter->items);
    counter->items = sorted;
    counter->count = counter->capacity = count;
    return FERRULE_OK;
}

void frl_counter_free(frl_counter *counter) {
    frl_release(counter->text.context, counter->items);
    frl_release(counter->text.context, counter->slots);
    frl_text_free(&counter->text);
    *counter = (frl_counter){counter->text, counter->most};
}
