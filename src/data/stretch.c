#include "data/stretch.h"

#include "base/sort.h"

#include <math.h>

const frl_field frl_stretch_fields[] = {
    {FRL_FIELD(frl_stretch_options, sequence), FRL_TEXT, "", "The column that names a sequence."},
    {FRL_FIELD(frl_stretch_options, window), FRL_POSITIVE, FRL_AUTO, "Steps in an example."},
    {FRL_FIELD(frl_stretch_options, horizon), FRL_POSITIVE, FRL_AUTO, "Steps to forecast."},
    {FRL_FIELD(frl_stretch_options, stride), FRL_POSITIVE, FRL_AUTO, "Steps between windows."},
    {0},
};

ferrule_status frl_stretches_add(frl_stretches *stretches, const ferrule_context *context,
                                 frl_stretch stretch) {
    ferrule_status status = frl_reserve(context, &stretches->items, &stretches->capacity,
                                        stretches->count + 1, sizeof stretch);
    if (status) return status;
    stretches->longest = frl_max(stretches->longest, stretch.steps);
    if (!stretches->count || stretch.steps < stretches->shortest)
        stretches->shortest = stretch.steps;
    stretches->items[stretches->count++] = stretch;
    return FERRULE_OK;
}

static bool is_less(const void *user, int64_t a, int64_t b) {
    (void)user;
    return a < b;
}

// Those held back are marked by an offset, so that sorting moves them without further memory.
int64_t frl_stretches_hold_back(const frl_stretches *stretches, int64_t *examples, int64_t *count,
                                double fraction) {
    const frl_stretch *items = stretches->items;
    int64_t kept = 0, used = 0;
    for (int64_t begin = 0, end = 0; begin < *count; begin = end) {
        int64_t series = items[examples[begin]].series_first;
        while (end < *count && items[examples[end]].series_first == series) end++;
        int64_t size = end - begin;
        int64_t cut = end - frl_min(frl_max(llround(fraction * (double)size), 1), size - 1);
        int64_t limit = cut < end ? items[examples[cut]].first : INT64_MAX;
        for (int64_t i = begin; i < end; i++) {
            if (i >= cut) {
                examples[used++] = examples[i] + stretches->count;
            } else if (items[examples[i]].first + stretches->horizon <= limit) {
                examples[used++] = examples[i];
                kept++;
            }
        }
    }
    frl_sort(examples, used, is_less, NULL);
    for (int64_t i = kept; i < used; i++) examples[i] -= stretches->count;
    *count = used;
    return kept;
}

typedef struct {
    const frl_table *table;
    int64_t column;
    int64_t *leaders; // For each row, the first with its name.
} grouping;

// Names go by their text, as numbers cannot tell "1.10" from "1.1", or long identifiers apart.
static int compare_names(const grouping *by, int64_t a, int64_t b) {
    frl_cell left = frl_table_cell(by->table, a, by->column);
    frl_cell right = frl_table_cell(by->table, b, by->column);
    left.kind = right.kind = FRL_CELL_TEXT;
    return frl_cell_compare(&left, &right);
}

static bool name_precedes(const void *user, int64_t a, int64_t b) {
    int order = compare_names(user, a, b);
    return order ? order < 0 : a < b;
}

static bool leader_precedes(const void *user, int64_t a, int64_t b) {
    const int64_t *leaders = ((const grouping *)user)->leaders;
    return leaders[a] != leaders[b] ? leaders[a] < leaders[b] : a < b;
}

// Sequences come in the order of their first rows, and keep the order of their own.
static ferrule_status gather(frl_table *table, int64_t column) {
    for (int64_t row = 0; row < table->rows; row++)
        if (frl_table_cell(table, row, column).length == 0)
            return frl_fail(FERRULE_E_DATA,
                            "line %lld has no '%s'; name the sequence on each of its rows",
                            (long long)frl_table_line(table, row), table->names[column]);
    int64_t *order = frl_allocate_raw(table->context, 2 * table->rows, sizeof *order);
    if (!order) return FERRULE_E_MEMORY;
    grouping by = {table, column, order + table->rows};
    for (int64_t i = 0; i < table->rows; i++) order[i] = i;
    frl_sort(order, table->rows, name_precedes, &by);
    for (int64_t i = 0; i < table->rows; i++) {
        bool goes_on = i && compare_names(&by, order[i - 1], order[i]) == 0;
        by.leaders[order[i]] = goes_on ? by.leaders[order[i - 1]] : order[i];
    }
    frl_sort(order, table->rows, leader_precedes, &by);
    ferrule_status status = frl_table_reorder(table, order);
    frl_release(table->context, order);
    return status;
}

static ferrule_status add_windows(frl_stretches *out, const ferrule_context *context,
                                  frl_stretch whole, const frl_stretch_options *options,
                                  bool forecast) {
    int64_t stride = frl_max(options->stride, 1);
    int64_t last = whole.series_end - options->window - (forecast ? 0 : out->horizon);
    frl_stretch window = whole;
    window.steps = options->window;
    if (forecast && last >= whole.first) window.first += (last - whole.first) % stride;
    ferrule_status status = FERRULE_OK;
    for (; window.first <= last && !status; window.first += stride)
        status = frl_stretches_add(out, context, window);
    return status;
}

static ferrule_status find_names(frl_stretches *out, frl_table *table, const char *name) {
    ferrule_status status = frl_table_find_column(&out->name_column, table, "sequence", name);
    if (status) return status;
    if (out->name_column == table->target)
        return frl_fail(FERRULE_E_OPTION, "'%s' cannot be both the sequence and the target",
                        table->names[table->target]);
    out->has_names = true;
    table->roles[out->name_column] = FRL_ROLE_IGNORED;
    return gather(table, out->name_column);
}

ferrule_status frl_stretches_cut_table(frl_stretches *out, frl_table *table,
                                       const frl_stretch_options *options, bool forecast) {
    const ferrule_context *context = table->context;
    if (!options->window && (options->horizon || options->stride))
        return frl_fail(FERRULE_E_OPTION, "the option '%s' needs 'window' too",
                        options->horizon ? "horizon" : "stride");
    if (!options->window && !options->sequence[0]) return FERRULE_OK;
    out->in_time_order = options->window;
    out->horizon = options->window ? frl_max(options->horizon, 1) : 0;
    ferrule_status status =
        options->sequence[0] ? find_names(out, table, options->sequence) : FERRULE_OK;
    grouping by = {table, out->name_column};
    int64_t too_short = 0;
    for (int64_t first = 0, end = 0; first < table->rows && !status; first = end) {
        while (end < table->rows && (!out->has_names || compare_names(&by, first, end) == 0)) end++;
        frl_stretch whole = {first, end - first, first, end};
        int64_t before = out->count;
        status = options->window ? add_windows(out, context, whole, options, forecast)
                                 : frl_stretches_add(out, context, whole);
        too_short += out->count == before;
    }
    long long needed = options->window + (forecast ? 0 : out->horizon);
    if (!status && !out->count)
        return frl_fail(FERRULE_E_DATA,
                        "no series has the %lld rows that a window%s needs; give more rows, or a "
                        "smaller 'window'",
                        needed, forecast ? "" : " with its horizon");
    if (!status && too_short)
        frl_log(context, FERRULE_LOG_WARNING,
                "series left out because they have under %lld rows: %lld", needed,
                (long long)too_short);
    return status;
}
