// Parts of a data set.
#include "data/data.h"

#include "base/random.h"

#include <math.h>

static ferrule_status hold_back_ends(frl_rows *kept, frl_rows *held, const ferrule_data *data,
                                     const frl_rows *rows, double fraction) {
    int64_t *list = frl_allocate_raw(data->context, rows->count, sizeof *list), count = 0;
    ferrule_status status =
        list ? frl_rows_start(kept, data->context, rows->span) : FERRULE_E_MEMORY;
    if (!status) status = frl_rows_start(held, data->context, rows->span);
    if (!status) {
        FRL_FOR_ROWS (row, rows) list[count++] = row;
        int64_t first = frl_stretches_hold_back(&data->source->stretches, list, &count, fraction);
        for (int64_t i = 0; i < count; i++) frl_rows_add(i < first ? kept : held, list[i]);
        frl_rows_finish(kept);
        frl_rows_finish(held);
    }
    frl_release(data->context, list);
    return status;
}

ferrule_status frl_data_hold_back(frl_rows *kept, frl_rows *held, const ferrule_data *data,
                                  const frl_rows *rows, double fraction, uint64_t key) {
    *kept = *held = (frl_rows){0};
    if (data->source->stretches.in_time_order)
        return hold_back_ends(kept, held, data, rows, fraction);
    int64_t count = llround(fraction * (double)rows->count);
    return frl_rows_deal(held, kept, data->context, rows,
                         frl_max(frl_min(count, rows->count - 1), 1), key);
}

// It takes over the rows.
static ferrule_data *part_of(const ferrule_data *data, frl_rows *rows) {
    ferrule_data *part = frl_allocate(data->context, 1, sizeof *part);
    if (!part) return NULL;
    atomic_fetch_add(&data->source->references, 1);
    *part = (ferrule_data){data->context, data->source, *rows};
    *rows = (frl_rows){0};
    return part;
}

ferrule_status ferrule_data_split(ferrule_data **kept, ferrule_data **held_out,
                                  const ferrule_data *data, double fraction, int64_t seed) {
    if (kept) *kept = NULL;
    if (held_out) *held_out = NULL;
    if (!kept || !held_out || !data) return frl_fail_null();
    if (!(fraction > 0 && fraction < 1))
        return frl_fail(FERRULE_E_USAGE,
                        "the fraction to hold out must be between 0 and 1, but is %g", fraction);
    frl_rows all = frl_data_rows(data), first, second;
    ferrule_status status =
        frl_data_hold_back(&first, &second, data, &all, fraction, frl_random_key(seed, "holdout"));
    if (!status && !(first.count && second.count))
        status = frl_fail_in_data(
            frl_fail(FERRULE_E_DATA, "there are too few examples to hold any out"), data);
    if (!status) *kept = part_of(data, &first);
    if (*kept) *held_out = part_of(data, &second);
    frl_rows_free(&first, data->context);
    frl_rows_free(&second, data->context);
    if (*held_out) return FERRULE_OK;
    ferrule_data_free(*kept);
    *kept = NULL;
    return status ? status : FERRULE_E_MEMORY;
}

ferrule_status frl_data_table_rows(ferrule_data *out, const ferrule_data *data) {
    const frl_stretches *stretches = &data->source->stretches;
    const frl_rows examples = frl_data_rows(data);
    *out = (ferrule_data){data->context, data->source, .fitters = data->fitters};
    if (!stretches->count) return frl_rows_copy(&out->part, data->context, &data->part);
    ferrule_status status = frl_rows_start(&out->part, data->context, data->source->table.rows);
    if (status) return status;
    int64_t row = 0;
    FRL_FOR_ROWS (example, &examples) {
        frl_stretch rows = stretches->items[example];
        int64_t end = frl_min(rows.first + rows.steps + stretches->horizon, rows.series_end);
        for (row = frl_max(row, rows.first); row < end; row++) frl_rows_add(&out->part, row);
    }
    frl_rows_finish(&out->part);
    return FERRULE_OK;
}
