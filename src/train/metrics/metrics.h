// The figures of one output. They are sums over rows, so they stream and merge; only exact curves
// keep the rows themselves.
#ifndef FRL_TRAIN_METRICS_METRICS_H
#define FRL_TRAIN_METRICS_METRICS_H

#include "base/group.h"
#include "base/json.h"
#include "base/list.h"
#include "data/encoder.h"

#include <ferrule/metrics.h>

typedef enum { FRL_AVERAGE_AUTO, FRL_MACRO, FRL_MICRO, FRL_WEIGHTED } frl_average;
typedef enum { FRL_CURVES_AUTO, FRL_CURVES_EXACT, FRL_CURVES_NONE } frl_curves_choice;
typedef enum { FRL_DETAIL_AUTO, FRL_DETAIL_BRIEF, FRL_DETAIL_EACH, FRL_DETAIL_FULL } frl_detail;

enum { FRL_MOST_METRIC_FUNCTIONS = 16 };

typedef struct {
    int64_t top, thresholds, bins, histogram_bins;
    double beta;
    FRL_LIST_OF(256) threshold;
    FRL_LIST_OF(256) costs;
    frl_average average;
    frl_curves_choice curves;
    frl_detail detail;
    char functions[FRL_MOST_METRIC_FUNCTIONS * 32];
} frl_metric_settings;

extern const frl_field frl_metric_fields[];
extern const frl_choice frl_metric_kinds[];

typedef struct {
    frl_extension extension;
    ferrule_metric_function *score;
    void *user;
} frl_metric_function;

typedef struct {
    double sum, count;
} frl_mean;

// Of one class against the rest, or of one output.
typedef struct {
    double hits, chosen, positives;
    double rows; // Of an output only: a class has them all.
} frl_counts;

// Sums of a column's distances from its first pair, which loses no digits to a large mean.
typedef struct {
    double count, squared_error, absolute_error;
    double origins[2], sums[2], squares[2], products; // The prediction's, then the target's.
} frl_moments;

// All that merges by addition is in one block of doubles, which starts with these.
typedef struct {
    double rows, right_rows;
    double unknown;    // Rows of a class that the model lacks.
    double improbable; // Scores outside [0, 1].
    frl_mean top_hits, top_precision, top_gain, brier;
    frl_mean functions[FRL_MOST_METRIC_FUNCTIONS];
} frl_totals;

// The scores behind the ROC and precision-recall curves: kept, or else counted between thresholds.
typedef struct {
    double *scores;       // [rows, columns]
    unsigned char *marks; // Whether each is a negative, a positive or masked.
    int64_t rows, score_capacity, mark_capacity;
    int64_t most_rows; // With more, they are counted instead.
    bool counts;
    int64_t steps;
    double *bins; // [columns, steps + 1, 2]
} frl_curves;

struct ferrule_metrics {
    const ferrule_context *context;
    frl_port_kind kind;
    int64_t width;
    int64_t columns;  // The width, but 2 for a single yes or no.
    bool has_classes; // One column of each row is true.
    bool takes_logits;
    frl_metric_settings settings; // With nothing left to `auto` but `average` and `curves`.
    const frl_metric_function *functions[FRL_MOST_METRIC_FUNCTIONS];
    int function_count;

    // The row in hand. A masked value is NaN in both; `truth` is -1 for a class that is not known.
    double *scores, *targets;
    int64_t truth;
    int64_t *ranked; // Room for the `top` best of its columns.

    double *sums;
    int64_t sum_count;
    frl_totals *totals;  // These four point into `sums`.
    frl_counts *counts;  // [columns]
    double *confusion;   // [true class, chosen class], or NULL.
    double *calibration; // Or NULL.

    frl_moments *moments; // [columns], for values.
    frl_curves curves;
};

// Whether these settings have something to apply to in such an output.
bool frl_threshold_suits(const frl_metric_settings *settings, frl_port_kind kind, int64_t width);
bool frl_costs_suit(const frl_metric_settings *settings, frl_port_kind kind, int64_t width);
ferrule_status frl_refuse_unsuited(bool threshold_suits, bool costs_suit);

ferrule_status frl_metrics_new(ferrule_metrics **out, const ferrule_context *context,
                               frl_port_kind kind, int64_t width,
                               const frl_metric_settings *settings);

// Makes room for `rows` more. Only curves need any.
ferrule_status frl_metrics_reserve(ferrule_metrics *metrics, int64_t rows);

// Counts the row in hand: `width` scores, and as many targets or, for classes, `truth`.
void frl_metrics_count_row(ferrule_metrics *metrics, bool are_logits);

// Gives each rank the metrics of all. It is collective.
ferrule_status frl_metrics_merge_ranks(ferrule_metrics *metrics, frl_group *group);

// Sets the figures as members of `*object`. `port`, unless NULL, names the classes or columns.
ferrule_status frl_metrics_describe(json_t **object, const ferrule_metrics *metrics,
                                    const frl_port *port);

// Whether a column of the row in hand, which is not masked, is a yes.
static inline bool frl_metrics_is_positive(const ferrule_metrics *metrics, int64_t column) {
    return metrics->has_classes ? column == metrics->truth : metrics->targets[column] > 0.5;
}

#endif
