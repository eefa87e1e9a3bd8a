// The metrics that a program has added to its context.
#include "train/metrics/parts.h"

#include "base/number.h"
#include "layer/expression/layer.h"

ferrule_status ferrule_context_add_metric(ferrule_context *context, const char *name,
                                          ferrule_metric_function *score, void *user) {
    if (!name || !score) return frl_fail_null();
    frl_metric_function function = {{.kind = FRL_EXTENSION_METRIC}, score, user};
    ferrule_status status =
        frl_extension_add(context, name, (frl_extension *)&function, sizeof function);
    return status ? frl_fail_in(status, "metric '%.100s'", name) : status;
}

ferrule_status frl_functions_find(ferrule_metrics *metrics) {
    for (const char *at = metrics->settings.functions; *(at += strspn(at, ", "));) {
        char name[FRL_NAME_SIZE];
        size_t length = strcspn(at, ", ");
        frl_format(name, sizeof name, "%.*s", (int)length, at);
        at += length;
        const void *found = frl_extension_find(metrics->context, FRL_EXTENSION_METRIC, name);
        if (!found)
            return frl_fail(FERRULE_E_OPTION,
                            "there is no metric '%s'; add it with ferrule_context_add_metric",
                            name);
        if (metrics->function_count == FRL_MOST_METRIC_FUNCTIONS)
            return frl_fail(FERRULE_E_OPTION, "'functions' may name at most %d",
                            FRL_MOST_METRIC_FUNCTIONS);
        metrics->functions[metrics->function_count++] = found;
    }
    return FERRULE_OK;
}

void frl_functions_count(ferrule_metrics *metrics) {
    for (int64_t i = 0; i < metrics->width && metrics->kind == FRL_PORT_CLASSES; i++)
        metrics->targets[i] = i == metrics->truth;
    for (int i = 0; i < metrics->function_count; i++) {
        const frl_metric_function *function = metrics->functions[i];
        double score = function->score(function->user, metrics->scores, metrics->targets,
                                       (size_t)metrics->width);
        frl_mean_add(&metrics->totals->functions[i], score, 1);
    }
}

void frl_functions_describe(json_t **object, const ferrule_metrics *metrics) {
    for (int i = 0; i < metrics->function_count; i++) {
        char name[FRL_NAME_SIZE];
        frl_format(name, sizeof name, "mean_%s", metrics->functions[i]->extension.name);
        frl_set_figure(object, name, frl_mean_get(&metrics->totals->functions[i]));
    }
}
