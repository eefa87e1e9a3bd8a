// A set of a source's rows, in their order. It takes a bit for each, so that a set of the rows of a
// file that is larger than memory is itself small.
#ifndef FRL_DATA_ROWS_H
#define FRL_DATA_ROWS_H

#include "base/context.h"

// Every member is below `span`. With no bits, every row below that is one.
typedef struct {
    int64_t count, span;
    uint64_t *bits;
    int64_t *before; // For each group of words, the members that come before it.
} frl_rows;

static inline frl_rows frl_all_rows(int64_t count) {
    return (frl_rows){count, count};
}

// Makes an empty set. Add rows, and then finish it.
ferrule_status frl_rows_start(frl_rows *out, const ferrule_context *context, int64_t span);
void frl_rows_finish(frl_rows *rows);
void frl_rows_free(frl_rows *rows, const ferrule_context *context);

static inline void frl_rows_add(frl_rows *rows, int64_t row) {
    rows->bits[row / 64] |= UINT64_C(1) << row % 64;
}

ferrule_status frl_rows_copy(frl_rows *out, const ferrule_context *context, const frl_rows *rows);

// Member number `index`.
int64_t frl_rows_at(const frl_rows *rows, int64_t index);

// The first member from `row` on, or `span`.
int64_t frl_rows_next(const frl_rows *rows, int64_t row);

#define FRL_FOR_ROWS(row, rows)                                                                    \
    for (int64_t row = frl_rows_next(rows, 0); (row) < (rows)->span;                               \
         (row) = frl_rows_next(rows, (row) + 1))

// The same for `count` members, from number `first` on.
#define FRL_FOR_SOME_ROWS(row, rows, first, count)                                                 \
    for (int64_t left_ = (count), (row) = left_ ? frl_rows_at(rows, first) : 0; left_--;           \
         (row) = frl_rows_next(rows, (row) + 1))

// Deals `count` of the members, chosen by `key`, into `chosen`, and the others into `rest` unless
// that is NULL. Free both even if this fails.
ferrule_status frl_rows_deal(frl_rows *chosen, frl_rows *rest, const ferrule_context *context,
                             const frl_rows *rows, int64_t count, uint64_t key);

#endif
