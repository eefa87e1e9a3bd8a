// Merges the metrics of ranks that have each measured a share of the rows.
#include "train/metrics/parts.h"

static ferrule_status merge_moments(void *user, const void *bytes, int64_t size_bytes) {
    (void)size_bytes;
    frl_regression_merge(user, bytes);
    return FERRULE_OK;
}

// A block of curves is their struct, the bins if they count, the scores, and the marks.
static int64_t bins_sent(const ferrule_metrics *metrics, const frl_curves *curves) {
    return curves->counts ? frl_curves_bin_count(metrics) : 0;
}

static void pack_curves(frl_text *out, const ferrule_metrics *metrics) {
    const frl_curves *curves = &metrics->curves;
    size_t scores = (size_t)(curves->rows * metrics->columns);
    frl_text_append_bytes(out, curves, sizeof *curves);
    if (curves->counts)
        frl_text_append_bytes(out, curves->bins,
                              (size_t)bins_sent(metrics, curves) * sizeof(double));
    if (scores) frl_text_append_bytes(out, curves->scores, scores * sizeof(double));
    if (scores) frl_text_append_bytes(out, curves->marks, scores);
}

static ferrule_status merge_curves(void *user, const void *bytes, int64_t size_bytes) {
    (void)size_bytes;
    ferrule_metrics *metrics = user;
    frl_curves other = *(const frl_curves *)bytes;
    other.bins = (double *)((const frl_curves *)bytes + 1);
    other.scores = other.bins + bins_sent(metrics, &other);
    other.marks = (unsigned char *)(other.scores + other.rows * metrics->columns);
    return frl_curves_merge(metrics, &other);
}

ferrule_status frl_metrics_merge_ranks(ferrule_metrics *metrics, frl_group *group) {
    static const char topic[] = "merging metrics";
    ferrule_status status =
        frl_group_agree(group, FERRULE_OK, topic, metrics->sums, metrics->sum_count);
    if (status) return status;
    frl_text own = {.context = metrics->context};
    if (metrics->moments) {
        size_t size_bytes = (size_t)metrics->columns * sizeof *metrics->moments;
        frl_text_append_bytes(&own, metrics->moments, size_bytes);
        memset(metrics->moments, 0, size_bytes);
        status = frl_group_visit(group, FERRULE_OK, topic, &own, merge_moments, metrics);
    } else if (metrics->settings.curves != FRL_CURVES_NONE) {
        pack_curves(&own, metrics);
        frl_curves_clear(metrics);
        status = frl_group_visit(group, FERRULE_OK, topic, &own, merge_curves, metrics);
    }
    frl_text_free(&own);
    return status;
}
