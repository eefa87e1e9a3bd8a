// Merges the censuses of ranks that have each been through a share of the rows.
#include "data/census.h"

#include "data/date.h"

#include <string.h>

typedef struct {
    frl_census *columns;
    int64_t count;
    const bool *is_done;
} merger;

// A column's block is its struct, the counter's items, and their text.
static void pack(frl_text *out, const frl_census *column) {
    const frl_counter *values = &column->values;
    frl_text_append_bytes(out, column, sizeof *column);
    if (values->count == 0) return;
    frl_text_append_bytes(out, values->items, (size_t)values->count * sizeof *values->items);
    frl_text_append_bytes(out, values->text.chars, (size_t)values->text.length);
}

// Returns false once the figures are no longer finite.
static bool merge_extent(frl_extent *extent, const frl_extent *other) {
    if (other->running.count == 0) return true;
    if (extent->running.count == 0) {
        *extent = *other;
        return true;
    }
    extent->lowest = fmin(extent->lowest, other->lowest);
    extent->highest = fmax(extent->highest, other->highest);
    return frl_running_merge(&extent->running, &other->running);
}

static void keep_earlier(int64_t *row, int64_t later) {
    if (!*row) *row = later;
}

static void merge_figures(frl_census *column, const frl_census *other) {
    column->numbers += other->numbers;
    column->words += other->words;
    column->marks += other->marks;
    column->missing += other->missing;
    column->has_fraction |= other->has_fraction;
    column->cycles |= other->cycles;
    if (column->of_dates.running.count && other->of_dates.running.count)
        column->cycles |= frl_date_differences(other->of_dates.first, column->of_dates.first);
    keep_earlier(&column->first_word, other->first_word);
    keep_earlier(&column->first_undated, other->first_undated);
    keep_earlier(&column->first_huge, other->first_huge);
    if (!merge_extent(&column->of_numbers, &other->of_numbers))
        keep_earlier(&column->first_huge, INT64_MAX);
    merge_extent(&column->of_dates, &other->of_dates);
    merge_extent(&column->of_times, &other->of_times);
    column->values.has_forgotten |= other->values.has_forgotten;
}

static ferrule_status merge_block(void *user, const void *bytes, int64_t size_bytes) {
    (void)size_bytes;
    const merger *job = user;
    const char *at = bytes;
    ferrule_status status = FERRULE_OK;
    for (int64_t i = 0; i < job->count && !status; i++) {
        if (job->is_done[i]) continue;
        frl_census other;
        memcpy(&other, at, sizeof other);
        at += sizeof other;
        merge_figures(&job->columns[i], &other);
        const char *text = at + (size_t)other.values.count * sizeof(frl_value_count);
        for (; at < text && !status; at += sizeof(frl_value_count)) {
            frl_value_count item;
            memcpy(&item, at, sizeof item);
            item.cell.text = text + item.start;
            status = frl_counter_add(&job->columns[i].values, &item.cell, item.line, item.count);
        }
        at = text + (other.values.count ? other.values.text.length : 0);
    }
    return status;
}

ferrule_status frl_census_merge_ranks(frl_census *columns, int64_t count, const bool *is_done,
                                      frl_group *group) {
    frl_text own = {.context = group->context};
    for (int64_t i = 0; i < count; i++) {
        if (is_done[i]) continue;
        pack(&own, &columns[i]);
        frl_census_clear(&columns[i]);
    }
    ferrule_status status = frl_group_visit(group, FERRULE_OK, "merging a table's columns", &own,
                                            merge_block, &(merger){columns, count, is_done});
    frl_text_free(&own);
    return status;
}
