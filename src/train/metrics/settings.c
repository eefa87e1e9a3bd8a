// The options of the metrics, and which outputs they suit.
#include "train/metrics/metrics.h"

const frl_choice frl_metric_kinds[] = {
    {"classes", FRL_PORT_CLASSES}, {"binary", FRL_PORT_BINARY}, {"values", FRL_PORT_VALUES}, {0}};

static const frl_choice averages[] = {
    {FRL_AUTO, FRL_AVERAGE_AUTO},
    {"macro", FRL_MACRO},
    {"micro", FRL_MICRO},
    {"weighted", FRL_WEIGHTED},
    {0},
};

static const frl_choice curves[] = {
    {FRL_AUTO, FRL_CURVES_AUTO}, {"exact", FRL_CURVES_EXACT}, {"none", FRL_CURVES_NONE}, {0}};

static const frl_choice details[] = {
    {FRL_AUTO, FRL_DETAIL_AUTO},
    {"brief", FRL_DETAIL_BRIEF},
    {"each", FRL_DETAIL_EACH},
    {"full", FRL_DETAIL_FULL},
    {0},
};

const frl_field frl_metric_fields[] = {
    {FRL_FIELD(frl_metric_settings, top), FRL_POSITIVE, FRL_AUTO,
     "How many of the highest scores count as chosen."},
    {FRL_FIELD(frl_metric_settings, threshold), FRL_REALS(0, 1), FRL_AUTO,
     "Yes is a probability above this."},
    {FRL_FIELD(frl_metric_settings, costs), FRL_REALS(0, 1e30), FRL_AUTO,
     "Multiplies the probability of each class."},
    {FRL_FIELD(frl_metric_settings, average), FRL_CHOICE(averages), FRL_AUTO,
     "How the figures of the classes become one."},
    {FRL_FIELD(frl_metric_settings, beta), FRL_REAL(0, 1e6), FRL_AUTO,
     "How many times more than precision `f_beta` values recall."},
    {FRL_FIELD(frl_metric_settings, curves), FRL_CHOICE(curves), FRL_AUTO,
     "How the ROC and precision-recall curves are computed."},
    {FRL_FIELD(frl_metric_settings, thresholds), FRL_INTEGER(1, 1000000), FRL_AUTO,
     "The steps from 0 to 1 at which to compute them."},
    {FRL_FIELD(frl_metric_settings, bins), FRL_INTEGER(0, 10000), "10",
     "Of the reliability diagram."},
    {FRL_FIELD(frl_metric_settings, histogram_bins), FRL_INTEGER(1, 10000), "50",
     "Of probabilities and residuals."},
    {FRL_FIELD(frl_metric_settings, detail), FRL_CHOICE(details), FRL_AUTO, "How much to report."},
    {FRL_FIELD(frl_metric_settings, functions), FRL_TEXT, "", "Metrics added to the context."},
    {0},
};

bool frl_threshold_suits(const frl_metric_settings *settings, frl_port_kind kind, int64_t width) {
    int64_t count = settings->threshold.count;
    if (kind == FRL_PORT_BINARY) return count <= 1 || count == width;
    return count == 0 || (count == 1 && kind == FRL_PORT_CLASSES && width == 2);
}

bool frl_costs_suit(const frl_metric_settings *settings, frl_port_kind kind, int64_t width) {
    int64_t count = settings->costs.count;
    return count == 0 || (kind == FRL_PORT_CLASSES && count == width) ||
           (kind == FRL_PORT_BINARY && width == 1 && count == 2);
}

ferrule_status frl_refuse_unsuited(bool threshold_suits, bool costs_suit) {
    if (!threshold_suits)
        return frl_fail(FERRULE_E_OPTION,
                        "'threshold' is one number for two classes, and one or one each for "
                        "yes-or-no outputs; with more classes, use 'costs'");
    if (!costs_suit)
        return frl_fail(FERRULE_E_OPTION, "'costs' needs classes, and a number for each of them");
    return FERRULE_OK;
}
