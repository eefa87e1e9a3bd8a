// ROC and precision-recall curves. At each threshold, the scores that reach it count as yes.
#include "train/metrics/parts.h"

#include "base/sort.h"

enum { NEGATIVE, POSITIVE, MASKED };

int64_t frl_curves_bin_count(const ferrule_metrics *metrics) {
    return metrics->columns * (metrics->curves.steps + 1) * 2;
}

static double *bin_at(const frl_curves *curves, int64_t column, int64_t step) {
    return &curves->bins[(column * (curves->steps + 1) + step) * 2];
}

static ferrule_status allocate_bins(ferrule_metrics *metrics) {
    frl_curves *curves = &metrics->curves;
    if (!curves->bins)
        curves->bins =
            frl_allocate(metrics->context, frl_curves_bin_count(metrics), sizeof(double));
    return curves->bins ? FERRULE_OK : FERRULE_E_MEMORY;
}

ferrule_status frl_curves_reserve(ferrule_metrics *metrics, int64_t rows) {
    frl_curves *curves = &metrics->curves;
    if (curves->counts) return FERRULE_OK;
    int64_t needed = frl_min(curves->rows + rows, curves->most_rows) * metrics->columns;
    ferrule_status status =
        curves->rows + rows > curves->most_rows ? allocate_bins(metrics) : FERRULE_OK;
    if (!status)
        status = frl_reserve(metrics->context, &curves->scores, &curves->score_capacity, needed,
                             sizeof *curves->scores);
    return status ? status
                  : frl_reserve(metrics->context, &curves->marks, &curves->mark_capacity, needed,
                                sizeof *curves->marks);
}

static void count_score(const frl_curves *curves, int64_t column, double score, int mark) {
    if (mark != MASKED) bin_at(curves, column, frl_step_reached(score, curves->steps))[mark]++;
}

static void count_kept(const ferrule_metrics *metrics, const frl_curves *kept) {
    for (int64_t row = 0, i = 0; row < kept->rows; row++)
        for (int64_t column = 0; column < metrics->columns; column++, i++)
            count_score(&metrics->curves, column, kept->scores[i], kept->marks[i]);
}

static void stop_keeping(ferrule_metrics *metrics) {
    count_kept(metrics, &metrics->curves);
    metrics->curves.rows = 0;
    metrics->curves.counts = true;
}

void frl_curves_count(ferrule_metrics *metrics) {
    frl_curves *curves = &metrics->curves;
    if (!curves->counts && curves->rows == curves->most_rows) stop_keeping(metrics);
    for (int64_t i = 0; i < metrics->columns; i++) {
        double score = metrics->scores[i];
        int mark = isnan(score) ? MASKED : frl_metrics_is_positive(metrics, i);
        if (curves->counts) {
            count_score(curves, i, score, mark);
        } else {
            curves->scores[curves->rows * metrics->columns + i] = score;
            curves->marks[curves->rows * metrics->columns + i] = (unsigned char)mark;
        }
    }
    curves->rows += !curves->counts;
}

ferrule_status frl_curves_merge(ferrule_metrics *metrics, const frl_curves *other) {
    frl_curves *curves = &metrics->curves;
    bool counts = curves->counts || other->counts || curves->rows + other->rows > curves->most_rows;
    ferrule_status status =
        counts ? allocate_bins(metrics) : frl_curves_reserve(metrics, other->rows);
    if (status) return status;
    if (counts) {
        stop_keeping(metrics);
        count_kept(metrics, other);
        for (int64_t i = 0; other->counts && i < frl_curves_bin_count(metrics); i++)
            curves->bins[i] += other->bins[i];
    } else if (other->rows) {
        size_t count = (size_t)(other->rows * metrics->columns);
        int64_t end = curves->rows * metrics->columns;
        memcpy(curves->scores + end, other->scores, count * sizeof *curves->scores);
        memcpy(curves->marks + end, other->marks, count);
        curves->rows += other->rows;
    }
    return FERRULE_OK;
}

void frl_curves_clear(ferrule_metrics *metrics) {
    frl_curves *curves = &metrics->curves;
    if (curves->counts)
        memset(curves->bins, 0, (size_t)frl_curves_bin_count(metrics) * sizeof(double));
    curves->rows = 0;
    curves->counts = false;
}

enum { THRESHOLD, FALSE_POSITIVE_RATE, RECALL, PRECISION, SERIES };

// A walk down the thresholds. The areas are sums that the totals have yet to divide.
typedef struct {
    double totals[2], passed[2]; // Negatives and positives.
    double precision;
    frl_areas areas;
    bool lists;
    json_t *series[SERIES];
} trace;

// Lowers the threshold past this many negatives and positives.
static void descend(trace *walk, double threshold, const double counts[2]) {
    walk->areas.roc += counts[NEGATIVE] * (walk->passed[POSITIVE] + counts[POSITIVE] / 2);
    for (int i = 0; i < 2; i++) walk->passed[i] += counts[i];
    double chosen = walk->passed[NEGATIVE] + walk->passed[POSITIVE];
    double precision = chosen > 0 ? walk->passed[POSITIVE] / chosen : 1;
    walk->areas.precision_recall += counts[POSITIVE] * (precision + walk->precision) / 2;
    walk->areas.average_precision += counts[POSITIVE] * precision;
    walk->precision = precision;
    if (!walk->lists) return;
    double point[SERIES] = {threshold, frl_ratio(walk->passed[NEGATIVE], walk->totals[NEGATIVE]),
                            frl_ratio(walk->passed[POSITIVE], walk->totals[POSITIVE]), precision};
    for (int i = 0; i < SERIES; i++) frl_json_append(&walk->series[i], frl_json_number(point[i]));
}

static void add_bins(double counts[2], const ferrule_metrics *metrics, int64_t column,
                     int64_t step) {
    int64_t end = column == FRL_ALL_COLUMNS ? metrics->columns : column + 1;
    for (int64_t i = frl_max(column, 0); i < end; i++)
        for (int mark = 0; mark < 2; mark++)
            counts[mark] += bin_at(&metrics->curves, i, step)[mark];
}

static void trace_counted(trace *walk, const ferrule_metrics *metrics, int64_t column) {
    int64_t steps = metrics->curves.steps;
    for (int64_t step = 0; step <= steps; step++) add_bins(walk->totals, metrics, column, step);
    for (int64_t step = steps; step >= 0; step--) {
        double counts[2] = {0};
        add_bins(counts, metrics, column, step);
        descend(walk, (double)step / (double)steps, counts);
    }
}

// Both lists are sorted, and are taken from their ends.
static void trace_sorted(trace *walk, double *const lists[2], int64_t left[2]) {
    while (left[NEGATIVE] || left[POSITIVE]) {
        double threshold = -INFINITY, counts[2] = {0};
        for (int i = 0; i < 2; i++)
            if (left[i] && lists[i][left[i] - 1] > threshold) threshold = lists[i][left[i] - 1];
        for (int i = 0; i < 2; i++)
            for (; left[i] && lists[i][left[i] - 1] == threshold; left[i]--) counts[i]++;
        descend(walk, threshold, counts);
    }
}

static ferrule_status trace_kept(trace *walk, const ferrule_metrics *metrics, int64_t column) {
    const frl_curves *curves = &metrics->curves;
    int64_t stride = column == FRL_ALL_COLUMNS ? 1 : metrics->columns;
    int64_t end = curves->rows * metrics->columns, room = end / stride, sizes[2] = {0};
    if (room == 0) return FERRULE_OK;
    double *scores = frl_allocate_raw(metrics->context, 2 * room, sizeof *scores);
    if (!scores) return FERRULE_E_MEMORY;
    for (int64_t i = frl_max(column, 0); i < end; i += stride) {
        if (curves->marks[i] == NEGATIVE) scores[sizes[NEGATIVE]++] = curves->scores[i];
        if (curves->marks[i] == POSITIVE) scores[room - ++sizes[POSITIVE]] = curves->scores[i];
    }
    double *lists[2] = {scores, scores + room - sizes[POSITIVE]};
    for (int i = 0; i < 2; i++) {
        frl_sort_reals(lists[i], scores + room, sizes[i]);
        walk->totals[i] = (double)sizes[i];
    }
    trace_sorted(walk, lists, sizes);
    frl_release(metrics->context, scores);
    return FERRULE_OK;
}

ferrule_status frl_curves_trace(frl_areas *out, json_t **entry, const ferrule_metrics *metrics,
                                int64_t column) {
    trace walk = {.precision = 1, .lists = entry && metrics->settings.curves != FRL_CURVES_NONE};
    for (int i = 0; i < SERIES && walk.lists; i++) walk.series[i] = json_array();
    if (metrics->curves.counts) trace_counted(&walk, metrics, column);
    ferrule_status status = trace_kept(&walk, metrics, column);
    double positives = walk.totals[POSITIVE];
    *out = (frl_areas){frl_ratio(walk.areas.roc, positives * walk.totals[NEGATIVE]),
                       frl_ratio(walk.areas.precision_recall, positives),
                       frl_ratio(walk.areas.average_precision, positives)};
    if (walk.lists)
        frl_json_set(entry, "curve",
                     json_pack("{so so so so}", "threshold", walk.series[THRESHOLD],
                               "false_positive_rate", walk.series[FALSE_POSITIVE_RATE], "recall",
                               walk.series[RECALL], "precision", walk.series[PRECISION]));
    return status;
}
