// The parts of the metrics. Each counts the row in hand, and describes what it has counted.
#ifndef FRL_TRAIN_METRICS_PARTS_H
#define FRL_TRAIN_METRICS_PARTS_H

#include "train/metrics/metrics.h"

#include <math.h>

enum { FRL_ALL_COLUMNS = -1 };

// NaN, and so null in a report, where there is nothing to divide by.
static inline double frl_ratio(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

// Leaves out a value that is NaN.
static inline void frl_mean_add(frl_mean *mean, double value, double weight) {
    if (isnan(value)) return;
    mean->sum += weight * value;
    mean->count += weight;
}

static inline double frl_mean_get(const frl_mean *mean) {
    return frl_ratio(mean->sum, mean->count);
}

static inline void frl_set_figure(json_t **object, const char *name, double value) {
    frl_json_set(object, name, frl_json_number(value));
}

static inline void frl_set_count(json_t **object, const char *name, double count) {
    frl_json_set(object, name, json_integer((json_int_t)count));
}

json_t *frl_counts_to_json(const double *counts, int64_t length);

// The start of a class's or a column's entry in a report.
json_t *frl_column_entry(const ferrule_metrics *metrics, const frl_port *port, int64_t column);

// The last of 0, 1/steps, ... 1 that `score` reaches; the first, if none.
static inline int64_t frl_step_reached(double score, int64_t steps) {
    if (!(score > 0 && score < 1)) return score >= 1 ? steps : 0;
    int64_t step = (int64_t)(score * (double)steps + 0.5);
    return step - (score < (double)step / (double)steps);
}

void frl_decisions_count(ferrule_metrics *metrics);
ferrule_status frl_decisions_describe(json_t **object, const ferrule_metrics *metrics,
                                      const frl_port *port);

void frl_ranking_count(ferrule_metrics *metrics);
void frl_ranking_describe(json_t **object, const ferrule_metrics *metrics);

typedef struct {
    double roc, precision_recall, average_precision;
} frl_areas;

ferrule_status frl_curves_reserve(ferrule_metrics *metrics, int64_t rows);
void frl_curves_count(ferrule_metrics *metrics);
ferrule_status frl_curves_merge(ferrule_metrics *metrics, const frl_curves *other);
int64_t frl_curves_bin_count(const ferrule_metrics *metrics);
void frl_curves_clear(ferrule_metrics *metrics);

// The areas of one column, or of all pooled. `entry`, unless NULL, is given the `curve`.
ferrule_status frl_curves_trace(frl_areas *out, json_t **entry, const ferrule_metrics *metrics,
                                int64_t column);

// How many sums it needs.
int64_t frl_calibration_size(const ferrule_metrics *metrics);
void frl_calibration_count(ferrule_metrics *metrics);
void frl_calibration_describe(json_t **object, const ferrule_metrics *metrics, int64_t column);

void frl_regression_count(ferrule_metrics *metrics);
void frl_regression_merge(ferrule_metrics *metrics, const frl_moments *other);
void frl_regression_describe(json_t **object, const ferrule_metrics *metrics, const frl_port *port);

ferrule_status frl_functions_find(ferrule_metrics *metrics);
void frl_functions_count(ferrule_metrics *metrics);
void frl_functions_describe(json_t **object, const ferrule_metrics *metrics);

#endif
