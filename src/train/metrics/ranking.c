// The figures of each row's highest scores. Of equal scores the later ranks higher, as it does in
// scikit-learn.
#include "train/metrics/parts.h"

static void count_class(ferrule_metrics *metrics) {
    const double *scores = metrics->scores;
    int64_t truth = metrics->truth, above = 0;
    for (int64_t i = 0; i < truth; i++) above += scores[i] > scores[truth];
    for (int64_t i = truth + 1; truth >= 0 && i < metrics->columns; i++)
        above += scores[i] >= scores[truth];
    frl_mean_add(&metrics->totals->top_hits, truth >= 0 && above < metrics->settings.top, 1);
}

// Puts the best of the columns that are not masked in order, and returns how many there are.
static int64_t rank(ferrule_metrics *metrics) {
    const double *scores = metrics->scores;
    int64_t *ranked = metrics->ranked, count = 0;
    for (int64_t i = 0; i < metrics->columns; i++) {
        if (isnan(metrics->targets[i])) continue;
        int64_t place = count;
        for (; place > 0 && scores[i] >= scores[ranked[place - 1]]; place--)
            ranked[place] = ranked[place - 1];
        ranked[place] = i;
        count += count < metrics->settings.top;
    }
    return count;
}

// A row with nothing to find is left out.
static void count_outputs(ferrule_metrics *metrics) {
    double positives = 0, hits = 0, gain = 0, ideal_gain = 0;
    for (int64_t i = 0; i < metrics->columns; i++) positives += metrics->targets[i] > 0.5;
    if (positives == 0) return;
    for (int64_t place = 0, count = rank(metrics); place < count; place++) {
        double discount = 1 / log2((double)place + 2);
        bool is_hit = frl_metrics_is_positive(metrics, metrics->ranked[place]);
        hits += is_hit;
        gain += is_hit * discount;
        if ((double)place < positives) ideal_gain += discount;
    }
    frl_mean_add(&metrics->totals->top_hits, hits / positives, 1);
    frl_mean_add(&metrics->totals->top_precision, hits / (double)metrics->settings.top, 1);
    frl_mean_add(&metrics->totals->top_gain, frl_ratio(gain, ideal_gain), 1);
}

void frl_ranking_count(ferrule_metrics *metrics) {
    (metrics->has_classes ? count_class : count_outputs)(metrics);
}

void frl_ranking_describe(json_t **object, const ferrule_metrics *metrics) {
    const frl_totals *totals = metrics->totals;
    frl_set_count(object, "top", (double)metrics->settings.top);
    frl_set_figure(object, metrics->has_classes ? "top_accuracy" : "top_recall",
                   frl_mean_get(&totals->top_hits));
    if (metrics->has_classes) return;
    frl_set_figure(object, "top_precision", frl_mean_get(&totals->top_precision));
    frl_set_figure(object, "ndcg", frl_mean_get(&totals->top_gain));
}
