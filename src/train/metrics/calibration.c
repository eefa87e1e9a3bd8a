// Whether what is given a probability of p happens a share p of the time. There is a sheet of sums
// for the whole output and, in full detail, one for each column.
#include "train/metrics/parts.h"

typedef struct {
    double count, probability, positives;
} reliability_bin;

typedef struct {
    reliability_bin *bins;
    double *probabilities, *residuals; // Histograms.
} sheet;

static int64_t sheet_size(const frl_metric_settings *settings) {
    return settings->bins ? 3 * settings->bins + 2 * settings->histogram_bins : 0;
}

int64_t frl_calibration_size(const ferrule_metrics *metrics) {
    bool is_full = metrics->settings.detail == FRL_DETAIL_FULL;
    return sheet_size(&metrics->settings) * (1 + is_full * metrics->columns);
}

static sheet sheet_of(const ferrule_metrics *metrics, int64_t column) {
    const frl_metric_settings *settings = &metrics->settings;
    double *start = metrics->calibration + (column + 1) * sheet_size(settings);
    double *histograms = start + 3 * settings->bins;
    return (sheet){(reliability_bin *)start, histograms, histograms + settings->histogram_bins};
}

// A bin includes its upper edge here, and its lower edge in a histogram, as in scikit-learn and
// NumPy.
static void add_to_diagram(sheet to, int64_t bins, double probability, bool happened) {
    int64_t bin = frl_step_reached(probability, bins);
    if (bin > 0 && probability <= (double)bin / (double)bins) bin--;
    reliability_bin *sums = &to.bins[frl_min(bin, bins - 1)];
    sums->count++;
    sums->probability += probability;
    sums->positives += happened;
}

static void add_to_histograms(sheet to, int64_t bins, double probability, bool happened) {
    to.probabilities[frl_min(frl_step_reached(probability, bins), bins - 1)]++;
    to.residuals[frl_min(frl_step_reached(fabs(happened - probability), bins), bins - 1)]++;
}

// Of two classes, the whole output's sheet is that of class 1. Of more, its diagram is that of the
// likeliest class.
void frl_calibration_count(ferrule_metrics *metrics) {
    const frl_metric_settings *settings = &metrics->settings;
    sheet whole = sheet_of(metrics, FRL_ALL_COLUMNS);
    bool has_two = metrics->has_classes && metrics->columns == 2;
    bool has_many = metrics->has_classes && !has_two;
    int64_t likeliest = 0;
    for (int64_t i = 0; i < metrics->columns; i++) {
        double score = metrics->scores[i];
        if (isnan(score)) continue;
        bool happened = frl_metrics_is_positive(metrics, i);
        metrics->totals->improbable += score < 0 || score > 1;
        if (score > metrics->scores[likeliest]) likeliest = i;
        if (settings->detail == FRL_DETAIL_FULL) {
            add_to_diagram(sheet_of(metrics, i), settings->bins, score, happened);
            add_to_histograms(sheet_of(metrics, i), settings->histogram_bins, score, happened);
        }
        if (has_two && i == 0) continue;
        if (!has_many) add_to_diagram(whole, settings->bins, score, happened);
        add_to_histograms(whole, settings->histogram_bins, score, happened);
        metrics->totals->brier.sum += (happened - score) * (happened - score);
        metrics->totals->brier.count += !has_many || i == 0;
    }
    if (has_many)
        add_to_diagram(whole, settings->bins, metrics->scores[likeliest],
                       likeliest == metrics->truth);
}

void frl_calibration_describe(json_t **object, const ferrule_metrics *metrics, int64_t column) {
    const frl_metric_settings *settings = &metrics->settings;
    if (!metrics->calibration || metrics->totals->improbable > 0) return;
    sheet from = sheet_of(metrics, column);
    json_t *counts = json_array(), *probabilities = json_array(), *frequencies = json_array();
    frl_mean gap = {0};
    for (const reliability_bin *bin = from.bins; bin < from.bins + settings->bins; bin++) {
        double probability = frl_ratio(bin->probability, bin->count);
        double frequency = frl_ratio(bin->positives, bin->count);
        frl_mean_add(&gap, fabs(frequency - probability), bin->count);
        frl_json_append(&counts, json_integer((json_int_t)bin->count));
        frl_json_append(&probabilities, frl_json_number(probability));
        frl_json_append(&frequencies, frl_json_number(frequency));
    }
    frl_set_figure(object, "calibration_error", frl_mean_get(&gap));
    if (column == FRL_ALL_COLUMNS)
        frl_set_figure(object, "brier", frl_mean_get(&metrics->totals->brier));
    frl_json_set(object, "calibration",
                 json_pack("{so so so so so}", "count", counts, "probability", probabilities,
                           "frequency", frequencies, "probability_histogram",
                           frl_counts_to_json(from.probabilities, settings->histogram_bins),
                           "residual_histogram",
                           frl_counts_to_json(from.residuals, settings->histogram_bins)));
}
