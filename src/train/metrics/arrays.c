// Metrics of the caller's own arrays, which are checked in full before any row is counted.
#include "train/metrics/batch.h"

#include "base/number.h"
#include "tensor/view.h"

#include <math.h>

typedef struct {
    frl_port_kind kind;
    int64_t width;
    bool logits;
} metrics_options;

static const frl_field argument_fields[] = {
    {FRL_FIELD(metrics_options, kind), FRL_CHOICE(frl_metric_kinds), NULL, "What a row holds."},
    {FRL_FIELD(metrics_options, width), FRL_POSITIVE, NULL, "The predictions in a row."},
    {0},
};

static const frl_field fields[] = {
    {FRL_FIELD(metrics_options, logits), FRL_BOOLEAN, "false", "Whether predictions are those."},
    {0},
};

static ferrule_status read_arguments(metrics_options *chosen, const ferrule_context *context,
                                     const char *kind, int64_t width) {
    frl_text text = {.context = context};
    frl_text_format(&text, "width=%lld", (long long)width);
    frl_option_append(&text, "kind", kind);
    ferrule_status status = text.status;
    if (!status)
        status = frl_settings_read(&(frl_settings){argument_fields, chosen}, 1, text.chars);
    frl_text_free(&text);
    if (!status && chosen->kind == FRL_PORT_CLASSES && width == 1)
        return frl_fail(FERRULE_E_OPTION, "classes need a width of at least 2; for one "
                                          "probability of yes, the kind is 'binary'");
    return status;
}

ferrule_status ferrule_metrics_new(ferrule_metrics **out, ferrule_context *context,
                                   const char *kind, int64_t width, const char *options, ...) {
    if (out) *out = NULL;
    if (!out || !kind) return frl_fail_null();
    metrics_options chosen;
    frl_metric_settings settings;
    const frl_settings tables[] = {{frl_metric_fields, &settings}, {fields, &chosen}};
    va_list arguments;
    va_start(arguments, options);
    ferrule_status status = frl_settings_vread(context, tables, 2, options, arguments);
    va_end(arguments);
    if (!status) status = read_arguments(&chosen, context, kind, width);
    if (!status && chosen.logits && chosen.kind == FRL_PORT_VALUES)
        status = frl_fail(FERRULE_E_OPTION, "'logits' is for classes and yes-or-no outputs");
    if (!status) status = frl_metrics_new(out, context, chosen.kind, width, &settings);
    if (!status) (*out)->takes_logits = chosen.logits;
    return status;
}

// Whether `part` is the first axes of `whole`, and then perhaps some of size 1.
static bool begins(const ferrule_shape *whole, ferrule_shape part) {
    while (part.rank > 0 && part.sizes[part.rank - 1] == 1) part.rank--;
    ferrule_shape start = *whole;
    start.rank = part.rank;
    return part.rank <= whole->rank && frl_shape_equal(&start, &part);
}

static ferrule_status check_shapes(const ferrule_metrics *metrics, const ferrule_shape *predictions,
                                   const ferrule_shape *targets, const ferrule_shape *mask) {
    int64_t count = frl_shape_count(predictions), rows = count / metrics->width;
    bool has_classes = metrics->kind == FRL_PORT_CLASSES;
    if (metrics->width > 1 && frl_shape_channels(predictions) != metrics->width)
        return frl_fail(FERRULE_E_SHAPE,
                        "the predictions have shape %s, but their last axis must be %lld",
                        frl_shape_text(predictions).chars, (long long)metrics->width);
    int64_t target_count = frl_shape_count(targets);
    if (!begins(predictions, *targets) ||
        (target_count != count && !(has_classes && target_count == rows)))
        return frl_fail(FERRULE_E_SHAPE,
                        "the targets have shape %s, but need that of the "
                        "predictions, %s%s",
                        frl_shape_text(targets).chars, frl_shape_text(predictions).chars,
                        has_classes ? ", or that less its last axis" : "");
    if (mask && (!begins(predictions, *mask) || (has_classes && frl_shape_count(mask) > rows)))
        return frl_fail(FERRULE_E_SHAPE, "the mask has shape %s, but needs the first axes of %s%s",
                        frl_shape_text(mask).chars, frl_shape_text(predictions).chars,
                        has_classes ? ", and not the classes" : "");
    return FERRULE_OK;
}

static bool is_masked(const frl_tensor *mask, int64_t index, int64_t count) {
    return mask && frl_get(mask, index / (count / frl_tensor_count(mask))) == 0;
}

// What a target should have been, or NULL if it is that.
static const char *find_fault(const ferrule_metrics *metrics, double target, bool is_index) {
    if (is_index)
        return target >= 0 && target < (double)metrics->width && target == floor(target)
                   ? NULL
                   : "the index of a class, from 0";
    if (metrics->kind == FRL_PORT_VALUES) return isfinite(target) ? NULL : "a finite number";
    return (target >= 0 && target <= 1) || (metrics->kind == FRL_PORT_BINARY && target == -1)
               ? NULL
               : "from 0 to 1";
}

static ferrule_status check_values(const ferrule_metrics *metrics, const frl_scored_batch *batch) {
    int64_t count = frl_tensor_count(batch->predictions);
    int64_t target_count = frl_tensor_count(batch->targets);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(frl_get(batch->predictions, i)) && !is_masked(batch->masks[0], i, count))
            return frl_fail(FERRULE_E_DATA, "row %lld: a prediction is NaN or infinite",
                            (long long)(i / metrics->width));
    for (int64_t i = 0; i < target_count; i++) {
        double target = frl_get(batch->targets, i);
        const char *wanted = find_fault(metrics, target, target_count < count);
        if (wanted && !is_masked(batch->masks[0], i, target_count))
            return frl_fail(FERRULE_E_DATA,
                            "row %lld: a target is %s, but must be %s; correct it or mask it",
                            (long long)(target_count < count ? i : i / metrics->width),
                            frl_real_text(target).chars, wanted);
    }
    return FERRULE_OK;
}

static ferrule_status check_one_hot(const frl_scored_batch *batch, int64_t width) {
    int64_t count = frl_tensor_count(batch->targets);
    for (int64_t first = 0; first < count; first += width) {
        double sum = 0;
        for (int64_t i = first; i < first + width; i++) sum += frl_get(batch->targets, i);
        if (sum == 0 && !is_masked(batch->masks[0], first, count))
            return frl_fail(FERRULE_E_DATA,
                            "row %lld: the target has no class; give one or mask it",
                            (long long)(first / width));
    }
    return FERRULE_OK;
}

// Unless the view is in row-major order already, its elements go to `*copy`.
static ferrule_status make_dense(frl_tensor *out, void **copy, const ferrule_context *context,
                                 const ferrule_tensor *view) {
    ferrule_status status = frl_view_check(view, "ferrule_metrics_add");
    if (status) return status;
    *out = (frl_tensor){view->dtype, view->shape, view->internal.address};
    if (frl_view_is_dense(view)) return FERRULE_OK;
    out->data = *copy = frl_allocate_raw(context, frl_view_bytes(view), 1);
    if (!*copy) return FERRULE_E_MEMORY;
    frl_view_gather(*copy, view);
    return FERRULE_OK;
}

ferrule_status ferrule_metrics_add(ferrule_metrics *metrics, ferrule_tensor predictions,
                                   ferrule_tensor targets, const ferrule_tensor *mask) {
    if (!metrics) return frl_fail_null();
    const ferrule_tensor *views[] = {&predictions, &targets, mask};
    frl_tensor dense[FRL_COUNT(views)];
    void *copies[FRL_COUNT(views)] = {0};
    frl_scored_batch batch = {
        &dense[0], &dense[1], {mask ? &dense[2] : NULL}, .are_logits = metrics->takes_logits};
    ferrule_status status = FERRULE_OK;
    for (size_t i = 0; i < FRL_COUNT(views) && views[i] && !status; i++)
        status = make_dense(&dense[i], &copies[i], metrics->context, views[i]);
    if (!status)
        status =
            check_shapes(metrics, &predictions.shape, &targets.shape, mask ? &mask->shape : NULL);
    if (!status) status = check_values(metrics, &batch);
    if (!status && metrics->kind == FRL_PORT_CLASSES &&
        frl_tensor_count(&dense[1]) == frl_tensor_count(&dense[0]))
        status = check_one_hot(&batch, metrics->width);
    if (!status) status = frl_metrics_add_batch(metrics, &batch);
    for (size_t i = 0; i < FRL_COUNT(views); i++) frl_release(metrics->context, copies[i]);
    return status;
}
