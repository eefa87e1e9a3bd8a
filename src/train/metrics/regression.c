// The errors of predicted numbers, column by column.
#include "train/metrics/parts.h"

enum { PREDICTION, TARGET };

void frl_regression_count(ferrule_metrics *metrics) {
    for (int64_t i = 0; i < metrics->columns; i++) {
        double pair[2] = {metrics->scores[i], metrics->targets[i]};
        double error = pair[PREDICTION] - pair[TARGET];
        if (isnan(pair[TARGET])) continue;
        frl_moments *column = &metrics->moments[i];
        if (column->count++ == 0) memcpy(column->origins, pair, sizeof pair);
        column->squared_error += error * error;
        column->absolute_error += fabs(error);
        for (int side = 0; side < 2; side++) {
            pair[side] -= column->origins[side];
            column->sums[side] += pair[side];
            column->squares[side] += pair[side] * pair[side];
        }
        column->products += pair[PREDICTION] * pair[TARGET];
    }
}

void frl_regression_merge(ferrule_metrics *metrics, const frl_moments *other) {
    for (frl_moments *to = metrics->moments; to < metrics->moments + metrics->columns;
         to++, other++) {
        if (to->count == 0) memcpy(to->origins, other->origins, sizeof to->origins);
        double shifts[2];
        for (int side = 0; side < 2; side++) {
            double shift = shifts[side] = other->origins[side] - to->origins[side];
            to->sums[side] += other->sums[side] + other->count * shift;
            to->squares[side] +=
                other->squares[side] + shift * (2 * other->sums[side] + other->count * shift);
        }
        to->products +=
            other->products + shifts[PREDICTION] * other->sums[TARGET] +
            shifts[TARGET] * (other->sums[PREDICTION] + other->count * shifts[PREDICTION]);
        to->squared_error += other->squared_error;
        to->absolute_error += other->absolute_error;
        to->count += other->count;
    }
}

// The sum of squared distances from the mean.
static double spread(const frl_moments *column, int side) {
    return column->squares[side] - column->sums[side] * column->sums[side] / column->count;
}

static double pearson(const frl_moments *column) {
    double covariance =
        column->products - column->sums[PREDICTION] * column->sums[TARGET] / column->count;
    return frl_ratio(covariance, sqrt(spread(column, PREDICTION)) * sqrt(spread(column, TARGET)));
}

static void set_figures(json_t **object, const frl_moments *errors, double relative_error,
                        double correlation) {
    double mean_square = frl_ratio(errors->squared_error, errors->count);
    frl_set_figure(object, "rmse", sqrt(mean_square));
    frl_set_figure(object, "mse", mean_square);
    frl_set_figure(object, "mae", frl_ratio(errors->absolute_error, errors->count));
    frl_set_figure(object, "relative_squared_error", relative_error);
    frl_set_figure(object, "r2", 1 - relative_error);
    frl_set_figure(object, "pearson", correlation);
}

void frl_regression_describe(json_t **object, const ferrule_metrics *metrics,
                             const frl_port *port) {
    bool lists = metrics->settings.detail != FRL_DETAIL_BRIEF;
    json_t *entries = lists ? json_array() : NULL;
    frl_moments all = {0};
    frl_mean relative_errors = {0}, correlations = {0};
    for (int64_t i = 0; i < metrics->columns; i++) {
        const frl_moments *column = &metrics->moments[i];
        double relative_error = frl_ratio(column->squared_error, spread(column, TARGET));
        all.count += column->count;
        all.squared_error += column->squared_error;
        all.absolute_error += column->absolute_error;
        frl_mean_add(&relative_errors, relative_error, 1);
        frl_mean_add(&correlations, pearson(column), 1);
        if (!lists) continue;
        json_t *entry = frl_column_entry(metrics, port, i);
        frl_set_count(&entry, "rows", column->count);
        set_figures(&entry, column, relative_error, pearson(column));
        frl_json_append(&entries, entry);
    }
    set_figures(object, &all, frl_mean_get(&relative_errors), frl_mean_get(&correlations));
    if (lists) frl_json_set(object, "columns", entries);
}
