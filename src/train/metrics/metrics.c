#include "train/metrics/parts.h"

// Beyond this many classes or columns, a report of each would be larger than is wanted unasked.
enum { MOST_DETAILED = 256 };

// Unless told otherwise, curves are exact for this many scores, and then take this many steps.
enum { MOST_KEPT_SCORES = 1 << 23, FALLBACK_STEPS = 10000 };

static void settle_curves(ferrule_metrics *metrics) {
    frl_metric_settings *settings = &metrics->settings;
    bool is_asked_for = settings->thresholds || settings->curves == FRL_CURVES_EXACT;
    if (metrics->kind == FRL_PORT_VALUES || (settings->detail == FRL_DETAIL_BRIEF && !is_asked_for))
        settings->curves = FRL_CURVES_NONE;
    metrics->curves.steps = settings->thresholds ? settings->thresholds : FALLBACK_STEPS;
    metrics->curves.most_rows = settings->thresholds ? 0
                                : is_asked_for       ? FRL_MOST_ELEMENTS
                                                     : MOST_KEPT_SCORES / metrics->columns;
}

static ferrule_status settle(ferrule_metrics *metrics) {
    frl_metric_settings *settings = &metrics->settings;
    if (settings->threshold.count && settings->costs.count)
        return frl_fail(FERRULE_E_OPTION, "give 'threshold' or 'costs', not both");
    if (settings->thresholds && settings->curves != FRL_CURVES_AUTO)
        return frl_fail(FERRULE_E_OPTION, "give 'thresholds' or 'curves', not both");
    if (settings->detail == FRL_DETAIL_AUTO)
        settings->detail = metrics->columns > MOST_DETAILED ? FRL_DETAIL_BRIEF : FRL_DETAIL_EACH;
    if (!settings->top && metrics->has_classes && metrics->columns > 5) settings->top = 5;
    settings->top = frl_min(settings->top, metrics->columns);
    if (settings->detail == FRL_DETAIL_BRIEF || metrics->kind == FRL_PORT_VALUES)
        settings->bins = 0;
    settle_curves(metrics);
    return frl_functions_find(metrics);
}

static ferrule_status allocate(ferrule_metrics *metrics) {
    const ferrule_context *context = metrics->context;
    int64_t columns = metrics->columns;
    bool decides = metrics->kind != FRL_PORT_VALUES;
    bool confuses = metrics->has_classes && metrics->settings.detail != FRL_DETAIL_BRIEF;
    int64_t counts = (int64_t)(sizeof(frl_totals) / sizeof(double));
    int64_t confusion = counts + decides * columns * (int64_t)(sizeof(frl_counts) / sizeof(double));
    int64_t calibration = confusion + confuses * columns * columns;
    metrics->sum_count = calibration + frl_calibration_size(metrics);
    metrics->sums = frl_allocate(context, metrics->sum_count, sizeof(double));
    metrics->scores = frl_allocate(context, 2 * columns, sizeof(double));
    metrics->ranked = frl_allocate(context, metrics->settings.top + 1, sizeof(int64_t));
    if (!decides) metrics->moments = frl_allocate(context, columns, sizeof(frl_moments));
    if (!metrics->sums || !metrics->scores || !metrics->ranked || !(decides || metrics->moments))
        return FERRULE_E_MEMORY;
    metrics->targets = metrics->scores + columns;
    metrics->totals = (frl_totals *)metrics->sums;
    metrics->counts = (frl_counts *)(metrics->sums + counts);
    metrics->confusion = confuses ? metrics->sums + confusion : NULL;
    metrics->calibration = metrics->settings.bins ? metrics->sums + calibration : NULL;
    return FERRULE_OK;
}

ferrule_status frl_metrics_new(ferrule_metrics **out, const ferrule_context *context,
                               frl_port_kind kind, int64_t width,
                               const frl_metric_settings *settings) {
    ferrule_metrics *metrics = frl_allocate(context, 1, sizeof *metrics);
    if (!metrics) return FERRULE_E_MEMORY;
    bool is_pair = kind == FRL_PORT_BINARY && width == 1;
    *metrics = (ferrule_metrics){.context = context,
                                 .kind = kind,
                                 .width = width,
                                 .columns = width + is_pair,
                                 .has_classes = is_pair || kind == FRL_PORT_CLASSES,
                                 .settings = *settings};
    ferrule_status status = frl_refuse_unsuited(frl_threshold_suits(settings, kind, width),
                                                frl_costs_suit(settings, kind, width));
    if (!status) status = settle(metrics);
    if (!status) status = allocate(metrics);
    if (status) {
        ferrule_metrics_free(metrics);
        return status;
    }
    *out = metrics;
    return FERRULE_OK;
}

void ferrule_metrics_free(ferrule_metrics *metrics) {
    if (!metrics) return;
    const ferrule_context *context = metrics->context;
    frl_release(context, metrics->curves.scores);
    frl_release(context, metrics->curves.marks);
    frl_release(context, metrics->curves.bins);
    frl_release(context, metrics->moments);
    frl_release(context, metrics->ranked);
    frl_release(context, metrics->scores);
    frl_release(context, metrics->sums);
    frl_release(context, metrics);
}

void ferrule_metrics_clear(ferrule_metrics *metrics) {
    if (!metrics) return;
    memset(metrics->sums, 0, (size_t)metrics->sum_count * sizeof(double));
    if (metrics->moments)
        memset(metrics->moments, 0, (size_t)metrics->columns * sizeof(frl_moments));
    frl_curves_clear(metrics);
}

static bool has_curves(const ferrule_metrics *metrics) {
    return metrics->settings.curves != FRL_CURVES_NONE;
}

ferrule_status frl_metrics_reserve(ferrule_metrics *metrics, int64_t rows) {
    return has_curves(metrics) ? frl_curves_reserve(metrics, rows) : FERRULE_OK;
}

static void squash(ferrule_metrics *metrics) {
    double *scores = metrics->scores, greatest = -INFINITY, sum = 0;
    if (metrics->kind == FRL_PORT_BINARY) {
        for (int64_t i = 0; i < metrics->width; i++) scores[i] = 1 / (1 + exp(-scores[i]));
        return;
    }
    // Which class is highest is the same without it.
    if (!has_curves(metrics) && !metrics->calibration && !metrics->function_count &&
        !metrics->settings.threshold.count && !metrics->settings.costs.count)
        return;
    for (int64_t i = 0; i < metrics->width; i++) greatest = fmax(greatest, scores[i]);
    for (int64_t i = 0; i < metrics->width; i++) sum += scores[i] = exp(scores[i] - greatest);
    for (int64_t i = 0; i < metrics->width; i++) scores[i] /= sum;
}

void frl_metrics_count_row(ferrule_metrics *metrics, bool are_logits) {
    if (are_logits) squash(metrics);
    metrics->totals->rows++;
    if (metrics->function_count) frl_functions_count(metrics);
    if (metrics->kind == FRL_PORT_VALUES) {
        frl_regression_count(metrics);
        return;
    }
    if (metrics->columns > metrics->width) {
        metrics->truth = metrics->targets[0] > 0.5;
        metrics->scores[1] = metrics->scores[0];
        metrics->scores[0] = 1 - metrics->scores[1];
    }
    frl_decisions_count(metrics);
    if (metrics->settings.top) frl_ranking_count(metrics);
    if (has_curves(metrics)) frl_curves_count(metrics);
    if (metrics->calibration) frl_calibration_count(metrics);
}

static ferrule_status check_alike(const ferrule_metrics *a, const ferrule_metrics *b) {
    frl_text texts[2] = {{.context = a->context}, {.context = a->context}};
    frl_settings_write(&texts[0], frl_metric_fields, &a->settings);
    frl_settings_write(&texts[1], frl_metric_fields, &b->settings);
    ferrule_status status = texts[0].status ? texts[0].status : texts[1].status;
    if (!status &&
        (a->kind != b->kind || a->width != b->width || strcmp(texts[0].chars, texts[1].chars) != 0))
        status = frl_fail(FERRULE_E_USAGE, "these metrics cannot be merged; make them with the "
                                           "same kind, width and options");
    frl_text_free(&texts[0]);
    frl_text_free(&texts[1]);
    return status;
}

ferrule_status ferrule_metrics_merge(ferrule_metrics *metrics, const ferrule_metrics *other) {
    if (!metrics || !other) return frl_fail_null();
    if (metrics == other) return frl_fail(FERRULE_E_USAGE, "metrics cannot merge with themselves");
    ferrule_status status = check_alike(metrics, other);
    if (!status && has_curves(metrics)) status = frl_curves_merge(metrics, &other->curves);
    if (status) return status;
    for (int64_t i = 0; i < metrics->sum_count; i++) metrics->sums[i] += other->sums[i];
    if (metrics->moments) frl_regression_merge(metrics, other->moments);
    return FERRULE_OK;
}

json_t *frl_counts_to_json(const double *counts, int64_t length) {
    json_t *list = json_array();
    for (int64_t i = 0; i < length; i++)
        frl_json_append(&list, json_integer((json_int_t)counts[i]));
    return list;
}

json_t *frl_column_entry(const ferrule_metrics *metrics, const frl_port *port, int64_t column) {
    const char *name = NULL;
    if (port && metrics->has_classes) {
        name = frl_port_class_name(port, column);
    } else if (port && port->encoder.count == metrics->columns) {
        name = port->encoder.columns[column].name;
    }
    return name ? json_pack("{ss}", "name", name) : json_object();
}

ferrule_status frl_metrics_describe(json_t **object, const ferrule_metrics *metrics,
                                    const frl_port *port) {
    frl_set_count(object, "rows", metrics->totals->rows);
    frl_functions_describe(object, metrics);
    if (metrics->kind != FRL_PORT_VALUES) return frl_decisions_describe(object, metrics, port);
    frl_regression_describe(object, metrics, port);
    return FERRULE_OK;
}

ferrule_status ferrule_metrics_report(ferrule_report **out, const ferrule_metrics *metrics) {
    if (out) *out = NULL;
    if (!out || !metrics) return frl_fail_null();
    json_t *figures = json_object();
    ferrule_status status = frl_metrics_describe(&figures, metrics, NULL);
    if (!status) return frl_report_new(out, metrics->context, figures);
    json_decref(figures);
    return status;
}
