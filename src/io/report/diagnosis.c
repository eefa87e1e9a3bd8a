#include "io/report/diagnosis.h"

#include <stdarg.h>

// One batch may be odd, so most ailments must show in this many readings in a row.
enum { LASTING = 3 };

static const char *const titles[FRL_AILMENTS] = {"Training diverged",   "Exploding gradients",
                                                 "Vanishing gradients", "Dead units",
                                                 "Very large updates",  "Overfitting"};

void frl_diagnosis_init(frl_diagnosis *diagnosis, const ferrule_context *context) {
    diagnosis->rectifiers.text.context = diagnosis->matrices.text.context = context;
    diagnosis->calmest = INFINITY;
    diagnosis->best_epoch = NAN;
}

void frl_diagnosis_free(frl_diagnosis *diagnosis) {
    frl_names_free(&diagnosis->rectifiers);
    frl_names_free(&diagnosis->matrices);
}

static bool is_among(const frl_names *sorted, const char *name) {
    for (int64_t low = 0, high = sorted->count; low < high;) {
        int64_t middle = (low + high) / 2;
        int order = strcmp(name, frl_names_get(sorted, middle));
        if (order == 0) return true;
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return false;
}

bool frl_diagnosis_is_matrix(const frl_diagnosis *diagnosis, const char *tensor) {
    return is_among(&diagnosis->matrices, tensor);
}

static ferrule_status read_model(frl_diagnosis *diagnosis, const json_t *start) {
    const json_t *layers = json_object_get(json_object_get(start, "description"), "layers");
    const json_t *tensors = json_object_get(start, "tensors");
    ferrule_status status = FERRULE_OK;
    for (size_t i = 0; i < json_array_size(layers) && !status; i++) {
        const json_t *layer = json_array_get(layers, i);
        if (strncmp(frl_member_text(layer, "activation"), "relu", strlen("relu")) == 0)
            status = frl_names_add(&diagnosis->rectifiers, frl_member_text(layer, "name"));
    }
    for (size_t i = 0; i < json_array_size(tensors) && !status; i++) {
        const json_t *tensor = json_array_get(tensors, i);
        if (json_array_size(json_object_get(tensor, "shape")) > 1)
            status = frl_names_add(&diagnosis->matrices, frl_member_text(tensor, "name"));
    }
    frl_names_sort(&diagnosis->rectifiers);
    frl_names_sort(&diagnosis->matrices);
    diagnosis->batch = frl_member_number(start, "batch");
    diagnosis->steps_per_epoch = frl_member_number(start, "steps_per_epoch");
    return status;
}

FERRULE_FORMAT(3)
static void report(frl_diagnosis *diagnosis, frl_ailment ailment, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    frl_message_format(diagnosis->texts[ailment], format, arguments);
    va_end(arguments);
}

// Notes whether this reading shows an ailment, and returns whether that is now to be reported.
static bool lasts(frl_diagnosis *diagnosis, frl_ailment ailment, bool shows) {
    diagnosis->streaks[ailment] = shows ? diagnosis->streaks[ailment] + 1 : 0;
    diagnosis->texts[ailment][0] = '\0';
    return diagnosis->streaks[ailment] >= frl_min(diagnosis->readings, LASTING);
}

// The digests in a list that have the least and the greatest of some figure.
typedef struct {
    const char *name;
    double value;
} extreme;

typedef struct {
    extreme least, greatest;
    bool least_is_earlier;
} extremes;

// The largest magnitude, which is infinite if any value is not finite.
static double peak_of(const json_t *digest) {
    if (isnan(frl_member_number(digest, "mean"))) return INFINITY;
    return fmax(fabs(frl_member_number(digest, "min")), fabs(frl_member_number(digest, "max")));
}

static extremes find_extremes(const json_t *digests, const frl_names *among, const char *figure) {
    extremes found = {{"", INFINITY}, {"", -1}};
    for (size_t i = 0; i < json_array_size(digests); i++) {
        const json_t *digest = json_array_get(digests, i);
        extreme each = {frl_member_text(digest, "name"), frl_member_number(digest, figure)};
        if (!is_among(among, each.name)) continue;
        if (strcmp(figure, "peak") == 0) each.value = peak_of(digest);
        if (each.value > found.greatest.value) {
            found.greatest = each;
            found.least_is_earlier = true;
        }
        if (each.value < found.least.value) {
            found.least = each;
            found.least_is_earlier = false;
        }
    }
    return found;
}

static void read_gradients(frl_diagnosis *diagnosis, const json_t *record) {
    extremes peaks =
        find_extremes(json_object_get(record, "gradients"), &diagnosis->matrices, "peak");
    double peak = peaks.greatest.value;
    if (peak < 0) return;
    if (!*diagnosis->texts[FRL_EXPLODING] &&
        (peak > 1e4 || (peak > 100 && peak > 1e3 * diagnosis->calmest)))
        report(diagnosis, FRL_EXPLODING,
               "At step %.0f, a gradient of '%s' reached %.2g. Lower the learning rate, set "
               "'clip_global_norm', or scale the inputs and targets.",
               frl_member_number(record, "step"), peaks.greatest.name, peak);
    diagnosis->calmest = fmin(diagnosis->calmest, peak);
    bool fades = peaks.least_is_earlier && peaks.least.value < 1e-3 * peak;
    bool stalls = peak < 1e-8 && fabs(frl_member_number(record, "loss")) > 0.01;
    // No gradient passes dead units, and the remedy for those is another.
    if (lasts(diagnosis, FRL_VANISHING, fades || stalls) && !*diagnosis->texts[FRL_DEAD_UNITS])
        report(diagnosis, FRL_VANISHING,
               "The largest gradient of '%s' is %.2g, and that of '%s' is %.2g, so %s. Use ReLU "
               "in place of sigmoid or tanh, add normalisation or residual connections, or check "
               "the initializer.",
               peaks.least.name, peaks.least.value, peaks.greatest.name, peak,
               fades ? "little of the error reaches the early layers" : "the loss cannot fall");
}

static void read_statistics(frl_diagnosis *diagnosis, const json_t *record) {
    diagnosis->readings++;
    // In a few examples, many a living unit happens to be zero.
    extreme dead =
        find_extremes(json_object_get(record, "activations"), &diagnosis->rectifiers, "dead")
            .greatest;
    if (lasts(diagnosis, FRL_DEAD_UNITS, dead.value >= (diagnosis->batch >= 16 ? 0.6 : 1)))
        report(diagnosis, FRL_DEAD_UNITS,
               "%.0f%% of the units of '%s' give zero for the whole batch, and such units do not "
               "learn. Lower the learning rate, or use leaky_relu.",
               100 * dead.value, dead.name);
    read_gradients(diagnosis, record);
    // Weights that start near zero change by much of themselves at first.
    extreme ratio =
        find_extremes(json_object_get(record, "updates"), &diagnosis->matrices, "ratio").greatest;
    if (lasts(diagnosis, FRL_LARGE_UPDATES, ratio.value > 0.1) && diagnosis->readings >= LASTING)
        report(diagnosis, FRL_LARGE_UPDATES,
               "Each step changes '%s' by %.0f%% of its size, where under 1%% is usual. Lower the "
               "learning rate.",
               ratio.name, 100 * ratio.value);
}

// The value of the last point up to `step`, or else of the first.
static double value_at(const frl_curve *curve, double step) {
    int64_t i = 0;
    while (i + 1 < curve->count && curve->points[i + 1].step <= step) i++;
    return curve->points[i].value;
}

static void read_losses(frl_diagnosis *diagnosis, const frl_history *history) {
    const frl_curve *held = frl_history_find(history, "validation", "loss");
    const frl_curve *trained = frl_history_find(history, "epoch", "loss");
    if (!held) held = frl_history_find(history, "test", "loss");
    diagnosis->texts[FRL_OVERFITTING][0] = '\0';
    if (!held || !trained || held->count < LASTING) return;
    const frl_point *best = held->points, *last = &held->points[held->count - 1];
    for (const frl_point *at = held->points; at <= last; at++)
        if (at->value < best->value) best = at;
    // The second term keeps a loss that is next to nothing from counting.
    double bar = best->value + 0.05 * fabs(best->value) + 0.01 * fabs(held->points[0].value);
    double before = value_at(trained, best->step), now = trained->latest;
    if (last->value <= bar || last[-1].value <= bar || best >= last - 1 || now >= before) return;
    report(diagnosis, FRL_OVERFITTING,
           "Since epoch %.0f, the %s loss has risen from %.3g to %.3g, while the training loss has "
           "fallen from %.3g to %.3g. %s dropout, weight decay or more data may help.",
           best->step / diagnosis->steps_per_epoch, held->group, best->value, last->value, before,
           now,
           isnan(diagnosis->best_epoch) ? "Set 'patience' to stop sooner;"
                                        : "The best weights are kept;");
}

ferrule_status frl_diagnosis_read(frl_diagnosis *diagnosis, const json_t *record,
                                  const frl_history *history) {
    if (frl_record_is(record, "start")) return read_model(diagnosis, record);
    if (frl_record_is(record, "statistics")) read_statistics(diagnosis, record);
    if (frl_record_is(record, "epoch")) {
        diagnosis->best_epoch = frl_member_number(record, "best_epoch");
        read_losses(diagnosis, history);
    }
    if (*frl_member_text(record, "error"))
        report(diagnosis, FRL_DIVERGED, "The %s. Exploding gradients are the usual cause.",
               frl_member_text(record, "error"));
    return FERRULE_OK;
}

json_t *frl_diagnosis_to_json(const frl_diagnosis *diagnosis) {
    json_t *list = json_array();
    for (int i = 0; i < FRL_AILMENTS; i++)
        if (*diagnosis->texts[i])
            frl_json_append(&list,
                            json_pack("{ss ss}", "title", titles[i], "text", diagnosis->texts[i]));
    return list;
}

void frl_diagnosis_restore(frl_diagnosis *diagnosis, const json_t *warnings) {
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        for (int ailment = FRL_DIVERGED + 1; ailment < FRL_AILMENTS; ailment++)
            if (strcmp(frl_member_text(warning, "title"), titles[ailment]) == 0)
                report(diagnosis, (frl_ailment)ailment, "%s", frl_member_text(warning, "text"));
    }
}
