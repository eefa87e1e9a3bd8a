// Choosing a class, or yes or no, and the figures that follow from the counts of those choices.
#include "train/metrics/parts.h"

static double threshold_of(const frl_metric_settings *settings, int64_t column) {
    int64_t count = settings->threshold.count;
    return count ? settings->threshold.values[count > 1 ? column : 0] : 0.5;
}

static int64_t choose_class(const ferrule_metrics *metrics) {
    const frl_metric_settings *settings = &metrics->settings;
    const double *scores = metrics->scores, *costs = settings->costs.values;
    int64_t best = 0;
    if (settings->costs.count) {
        for (int64_t i = 1; i < metrics->columns; i++)
            if (scores[i] * costs[i] > scores[best] * costs[best]) best = i;
        return best;
    }
    if (settings->threshold.count) return scores[1] > threshold_of(settings, 0);
    for (int64_t i = 1; i < metrics->columns; i++)
        if (scores[i] > scores[best]) best = i;
    return best;
}

static void count_class(ferrule_metrics *metrics) {
    int64_t chosen = choose_class(metrics), truth = metrics->truth;
    metrics->counts[chosen].chosen++;
    metrics->counts[chosen].hits += chosen == truth;
    metrics->totals->right_rows += chosen == truth;
    metrics->totals->unknown += truth < 0;
    if (truth < 0) return;
    metrics->counts[truth].positives++;
    if (metrics->confusion) metrics->confusion[truth * metrics->columns + chosen]++;
}

static void count_outputs(ferrule_metrics *metrics) {
    bool is_right = true;
    for (int64_t i = 0; i < metrics->columns; i++) {
        if (isnan(metrics->targets[i])) continue;
        bool yes = metrics->scores[i] > threshold_of(&metrics->settings, i);
        bool positive = frl_metrics_is_positive(metrics, i);
        frl_counts *counts = &metrics->counts[i];
        counts->hits += yes && positive;
        counts->chosen += yes;
        counts->positives += positive;
        counts->rows++;
        is_right &= yes == positive;
    }
    metrics->totals->right_rows += is_right;
}

void frl_decisions_count(ferrule_metrics *metrics) {
    (metrics->has_classes ? count_class : count_outputs)(metrics);
}

enum { PRECISION, RECALL, F1, F_BETA, G_MEASURE, MATTHEWS, ROC, PR, AVERAGE_PRECISION, FIGURES };

typedef struct {
    double values[FIGURES];
} figure_set;

static frl_counts counts_of(const ferrule_metrics *metrics, int64_t column) {
    frl_counts counts = metrics->counts[column];
    if (metrics->has_classes) counts.rows = metrics->totals->rows;
    return counts;
}

static frl_counts pooled_counts(const ferrule_metrics *metrics) {
    frl_counts all = {0};
    for (int64_t i = 0; i < metrics->columns; i++) {
        frl_counts counts = counts_of(metrics, i);
        all = (frl_counts){all.hits + counts.hits, all.chosen + counts.chosen,
                           all.positives + counts.positives, all.rows + counts.rows};
    }
    all.positives += metrics->totals->unknown;
    return all;
}

static double true_negatives(frl_counts counts) {
    return counts.rows - counts.chosen - counts.positives + counts.hits;
}

static double f_score(frl_counts counts, double beta) {
    return frl_ratio((1 + beta * beta) * counts.hits,
                     beta * beta * counts.positives + counts.chosen);
}

// By custom it is 0, and not undefined, where the choice or the truth never varies.
static double correlation(double covariance, double chosen_variance, double true_variance) {
    double scale = sqrt(chosen_variance * true_variance);
    return scale > 0 ? covariance / scale : 0;
}

// Gorodkin's form for any number of classes. Those that the model lacks count as one more.
static double matthews_of_classes(const ferrule_metrics *metrics) {
    const frl_totals *totals = metrics->totals;
    double covariance = totals->right_rows * totals->rows, chosen = totals->rows * totals->rows;
    double positives = chosen - totals->unknown * totals->unknown;
    for (const frl_counts *at = metrics->counts; at < metrics->counts + metrics->columns; at++) {
        covariance -= at->chosen * at->positives;
        chosen -= at->chosen * at->chosen;
        positives -= at->positives * at->positives;
    }
    return totals->rows > 0 ? correlation(covariance, chosen, positives) : NAN;
}

static figure_set figures_of(frl_counts counts, const frl_areas *areas, double beta) {
    double precision = frl_ratio(counts.hits, counts.chosen);
    double recall = frl_ratio(counts.hits, counts.positives);
    double matthews = correlation(counts.hits * counts.rows - counts.chosen * counts.positives,
                                  counts.chosen * (counts.rows - counts.chosen),
                                  counts.positives * (counts.rows - counts.positives));
    return (figure_set){{precision, recall, f_score(counts, 1), f_score(counts, beta),
                         sqrt(precision * recall),
                         counts.chosen + counts.positives > 0 ? matthews : NAN, areas->roc,
                         areas->precision_recall, areas->average_precision}};
}

static void set_figures(json_t **object, const figure_set *figures,
                        const frl_metric_settings *settings) {
    static const char *const names[FIGURES] = {"precision", "recall",    "f1",
                                               "f_beta",    "g_measure", "matthews",
                                               "roc_auc",   "pr_auc",    "average_precision"};
    for (int i = 0; i < (settings->curves == FRL_CURVES_NONE ? ROC : FIGURES); i++)
        if (i != F_BETA || !isnan(settings->beta))
            frl_set_figure(object, names[i], figures->values[i]);
}

// What going through the columns gives.
typedef struct {
    frl_mean macro[FIGURES], weighted[FIGURES];
    figure_set last;
    json_t *entries;
} survey;

static ferrule_status survey_column(survey *all, const ferrule_metrics *metrics,
                                    const frl_port *port, int64_t column) {
    const frl_metric_settings *settings = &metrics->settings;
    bool lists = settings->detail != FRL_DETAIL_BRIEF,
         is_full = settings->detail == FRL_DETAIL_FULL;
    json_t *entry = lists ? frl_column_entry(metrics, port, column) : NULL;
    frl_counts counts = counts_of(metrics, column);
    frl_areas areas;
    ferrule_status status = frl_curves_trace(&areas, is_full ? &entry : NULL, metrics, column);
    all->last = figures_of(counts, &areas, settings->beta);
    for (int i = 0; i < FIGURES; i++) {
        frl_mean_add(&all->macro[i], all->last.values[i], 1);
        frl_mean_add(&all->weighted[i], all->last.values[i], counts.positives);
    }
    if (!lists) return status;
    frl_set_count(&entry, "support", counts.positives);
    frl_set_count(&entry, "true_positives", counts.hits);
    frl_set_count(&entry, "false_positives", counts.chosen - counts.hits);
    frl_set_count(&entry, "false_negatives", counts.positives - counts.hits);
    frl_set_count(&entry, "true_negatives", true_negatives(counts));
    frl_set_figure(&entry, "accuracy",
                   frl_ratio(counts.hits + true_negatives(counts), counts.rows));
    set_figures(&entry, &all->last, settings);
    if (is_full) frl_calibration_describe(&entry, metrics, column);
    frl_json_append(&all->entries, entry);
    return status;
}

static void set_averages(json_t **object, const ferrule_metrics *metrics, const survey *all,
                         const frl_areas *pooled) {
    static const char *const names[] = {"class 1", "macro", "micro", "weighted"};
    const frl_metric_settings *settings = &metrics->settings;
    figure_set sets[FRL_COUNT(names)] = {
        [FRL_AVERAGE_AUTO] = all->last,
        [FRL_MICRO] = figures_of(pooled_counts(metrics), pooled, settings->beta)};
    for (int i = 0; i < FIGURES; i++) {
        sets[FRL_MACRO].values[i] = frl_mean_get(&all->macro[i]);
        sets[FRL_WEIGHTED].values[i] = frl_mean_get(&all->weighted[i]);
    }
    frl_average average = settings->average;
    if (!average && !(metrics->has_classes && metrics->columns == 2)) average = FRL_MACRO;
    set_figures(object, &sets[average], settings);
    if (metrics->has_classes) frl_set_figure(object, "matthews", matthews_of_classes(metrics));
    frl_json_set(object, "average", json_string(names[average]));
    for (size_t i = FRL_MACRO; i < FRL_COUNT(names); i++) {
        json_t *figures = json_object();
        set_figures(&figures, &sets[i], settings);
        frl_json_set(object, names[i], figures);
    }
}

static void set_accuracy(json_t **object, const ferrule_metrics *metrics) {
    const frl_totals *totals = metrics->totals;
    frl_counts all = pooled_counts(metrics);
    if (!metrics->has_classes)
        frl_set_figure(object, "accuracy", frl_ratio(all.hits + true_negatives(all), all.rows));
    frl_set_figure(object, metrics->has_classes ? "accuracy" : "row_accuracy",
                   frl_ratio(totals->right_rows, totals->rows));
    if (totals->unknown > 0) frl_set_count(object, "unknown_rows", totals->unknown);
}

static json_t *confusion_to_json(const ferrule_metrics *metrics) {
    json_t *rows = json_array();
    for (int64_t i = 0, count = metrics->columns; i < count; i++)
        frl_json_append(&rows, frl_counts_to_json(metrics->confusion + i * count, count));
    return rows;
}

ferrule_status frl_decisions_describe(json_t **object, const ferrule_metrics *metrics,
                                      const frl_port *port) {
    const frl_metric_settings *settings = &metrics->settings;
    survey all = {.entries = json_array()};
    frl_areas pooled;
    ferrule_status status = frl_curves_trace(&pooled, NULL, metrics, FRL_ALL_COLUMNS);
    for (int64_t i = 0; i < metrics->columns && !status; i++)
        status = survey_column(&all, metrics, port, i);
    set_accuracy(object, metrics);
    if (settings->top) frl_ranking_describe(object, metrics);
    if (!isnan(settings->beta)) frl_set_figure(object, "beta", settings->beta);
    if (metrics->curves.counts) frl_set_count(object, "thresholds", (double)metrics->curves.steps);
    set_averages(object, metrics, &all, &pooled);
    frl_calibration_describe(object, metrics, FRL_ALL_COLUMNS);
    if (settings->detail != FRL_DETAIL_BRIEF)
        frl_json_set(object, metrics->has_classes ? "classes" : "columns",
                     json_incref(all.entries));
    if (metrics->confusion) frl_json_set(object, "confusion", confusion_to_json(metrics));
    json_decref(all.entries);
    return status;
}
