#include "data/rows.h"

#include "base/random.h"

#include <string.h>

enum { GROUP_WORDS = 8, GROUP_ROWS = 64 * GROUP_WORDS };

static int64_t group_count(const frl_rows *rows) {
    return rows->span / GROUP_ROWS + 1;
}

static size_t block_bytes(const frl_rows *rows) {
    return (size_t)group_count(rows) * (GROUP_WORDS + 1) * sizeof(uint64_t);
}

ferrule_status frl_rows_start(frl_rows *out, const ferrule_context *context, int64_t span) {
    *out = (frl_rows){.span = span};
    out->bits = frl_allocate(context, 1, block_bytes(out));
    if (!out->bits) return FERRULE_E_MEMORY;
    out->before = (int64_t *)(out->bits + group_count(out) * GROUP_WORDS);
    return FERRULE_OK;
}

void frl_rows_finish(frl_rows *rows) {
    rows->count = 0;
    for (int64_t word = 0; word < group_count(rows) * GROUP_WORDS; word++) {
        if (word % GROUP_WORDS == 0) rows->before[word / GROUP_WORDS] = rows->count;
        rows->count += __builtin_popcountll(rows->bits[word]);
    }
}

void frl_rows_free(frl_rows *rows, const ferrule_context *context) {
    frl_release(context, rows->bits);
    *rows = (frl_rows){0};
}

ferrule_status frl_rows_copy(frl_rows *out, const ferrule_context *context, const frl_rows *rows) {
    *out = frl_all_rows(rows->span);
    if (!rows->bits) return FERRULE_OK;
    ferrule_status status = frl_rows_start(out, context, rows->span);
    if (status) return status;
    memcpy(out->bits, rows->bits, block_bytes(rows));
    out->count = rows->count;
    return FERRULE_OK;
}

int64_t frl_rows_at(const frl_rows *rows, int64_t index) {
    if (!rows->bits) return index;
    int64_t low = 0;
    for (int64_t high = group_count(rows); high - low > 1;) {
        int64_t middle = (low + high) / 2;
        *(rows->before[middle] <= index ? &low : &high) = middle;
    }
    int64_t word = low * GROUP_WORDS;
    for (index -= rows->before[low]; index >= __builtin_popcountll(rows->bits[word]); word++)
        index -= __builtin_popcountll(rows->bits[word]);
    uint64_t bits = rows->bits[word];
    for (; index > 0; index--) bits &= bits - 1;
    return word * 64 + __builtin_ctzll(bits);
}

int64_t frl_rows_next(const frl_rows *rows, int64_t row) {
    for (; rows->bits && row < rows->span; row = (row / 64 + 1) * 64) {
        uint64_t ahead = rows->bits[row / 64] >> row % 64;
        if (ahead) return row + __builtin_ctzll(ahead);
    }
    return frl_min(row, rows->span);
}

ferrule_status frl_rows_deal(frl_rows *chosen, frl_rows *rest, const ferrule_context *context,
                             const frl_rows *rows, int64_t count, uint64_t key) {
    if (rest) *rest = (frl_rows){0};
    ferrule_status status = frl_rows_start(chosen, context, rows->span);
    if (!status && rest) status = frl_rows_start(rest, context, rows->span);
    if (status) return status;
    uint64_t seen = 0;
    FRL_FOR_ROWS (row, rows) {
        bool is_chosen =
            frl_random_bits(key, seen) % ((uint64_t)rows->count - seen) < (uint64_t)count;
        if (is_chosen || rest) frl_rows_add(is_chosen ? chosen : rest, row);
        count -= is_chosen;
        seen++;
    }
    frl_rows_finish(chosen);
    if (rest) frl_rows_finish(rest);
    return FERRULE_OK;
}
