// Parts of a data set.
#include "data/data.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

static ferrule_data *subset(const ferrule_data *data, const int64_t *rows, int64_t count) {
    ferrule_data *part = frl_allocate(data->context, 1, sizeof *part);
    int64_t *copy = frl_allocate_raw(data->context, count, sizeof *copy);
    if (!part || !copy) {
        frl_release(data->context, part);
        frl_release(data->context, copy);
        return NULL;
    }
    atomic_fetch_add(&data->source->references, 1);
    memcpy(copy, rows, (size_t)count * sizeof *copy);
    *part = (ferrule_data){data->context, data->source, copy, count};
    return part;
}

// Lists the rows that are kept and then the others, each in the order that they had. Returns how
// many are kept, of the `*count` that are listed.
static int64_t arrange(int64_t *rows, int64_t *count, const ferrule_data *data, double fraction,
                       int64_t seed) {
    int64_t total = *count;
    if (data->source->stretches.in_time_order) {
        for (int64_t i = 0; i < total; i++) rows[i] = frl_data_row(data, i);
        return frl_stretches_hold_back(&data->source->stretches, rows, count, fraction);
    }
    if (total < 2) return 0;
    uint64_t key = frl_random_key(seed, "holdout");
    int64_t left = frl_clamp(llround(fraction * (double)total), 1, total - 1), kept = 0;
    for (int64_t i = 0; i < total; i++) {
        bool held = frl_random_bits(key, (uint64_t)i) % (uint64_t)(total - i) < (uint64_t)left;
        rows[held ? total - left-- : kept++] = frl_data_row(data, i);
    }
    return kept;
}

ferrule_status ferrule_data_split(ferrule_data **kept, ferrule_data **held_out,
                                  const ferrule_data *data, double fraction, int64_t seed) {
    if (kept) *kept = NULL;
    if (held_out) *held_out = NULL;
    if (!kept || !held_out || !data) return frl_fail_null();
    int64_t total = ferrule_data_count(data);
    if (!(fraction > 0 && fraction < 1))
        return frl_fail(FERRULE_E_USAGE,
                        "the fraction to hold out must be between 0 and 1, but is %g", fraction);
    int64_t *rows = frl_allocate_raw(data->context, total, sizeof *rows);
    if (!rows) return FERRULE_E_MEMORY;
    int64_t count = arrange(rows, &total, data, fraction, seed);
    bool has_both = count > 0 && count < total;
    if (has_both) *kept = subset(data, rows, count);
    if (*kept) *held_out = subset(data, rows + count, total - count);
    frl_release(data->context, rows);
    if (*held_out) return FERRULE_OK;
    ferrule_data_free(*kept);
    *kept = NULL;
    if (has_both) return FERRULE_E_MEMORY;
    return frl_fail_in_data(frl_fail(FERRULE_E_DATA, "there are too few examples to hold any out"),
                            data);
}

ferrule_status frl_data_table_rows(ferrule_data *out, const ferrule_data *data) {
    const frl_stretches *stretches = &data->source->stretches;
    *out =
        (ferrule_data){data->context, data->source,
                       frl_allocate_raw(data->context, data->source->table.rows, sizeof(int64_t))};
    if (!out->rows) return FERRULE_E_MEMORY;
    for (int64_t i = 0, row = 0; i < ferrule_data_count(data); i++) {
        int64_t example = frl_data_row(data, i);
        frl_stretch rows = stretches->count ? stretches->items[example]
                                            : (frl_stretch){example, 1, example, example + 1};
        int64_t end = frl_min(rows.first + rows.steps + stretches->horizon, rows.series_end);
        for (row = frl_max(row, rows.first); row < end; row++) out->rows[out->count++] = row;
    }
    return FERRULE_OK;
}
