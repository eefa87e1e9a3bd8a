#include "evaluation.h"
#include "files.h"
#include "flags.h"
#include "message.h"
#include "ranks.h"
#include "report.h"

static const flag flags[] = {
    {"data", "PATH", TEXT, FOR_TOOL,
     "Examples with their targets. A folder of IDX files gives its t10k pair.", .required = true},
    {"batch", "N", POSITIVE, FOR_WORK, "Examples at a time, which does not change the result."},
    {"top", "N", POSITIVE, FOR_WORK,
     "Also measure each row's N highest scores. Default: 5, where there are more classes."},
    {"threshold", "NUMBERS", NUMBERS, FOR_WORK,
     "Yes, or the second of two classes, is a probability above this. Give one, or one for each "
     "output. Default: 0.5."},
    {"costs", "NUMBERS", NUMBERS, FOR_WORK,
     "One for each class. That whose probability times its cost is greatest is chosen."},
    {"beta", "B", REAL, FOR_WORK,
     "Add the F-score that values recall B times as much as precision."},
    {"average", "macro|micro|weighted", CHOICE, FOR_WORK,
     "Which average is the overall figure. Default: the second of two classes, or else macro."},
    {"curves", "auto|exact|none", CHOICE, FOR_WORK,
     "ROC and precision-recall curves. Default: exact for up to 8 million scores."},
    {"thresholds", "N", POSITIVE, FOR_WORK, "Compute them at 0, 1/N, ... 1 instead."},
    {"bins", "N", WHOLE, FOR_WORK, "Of the calibration table, or 0 for none. Default: 10."},
    {"histogram-bins", "N", POSITIVE, FOR_WORK,
     "Of the probabilities and residuals in --json. Default: 50."},
    {"detail", "brief|each|full", CHOICE, FOR_WORK,
     "Only the averages; each class or column, however many; or the curves' points too, in "
     "--json."},
    {0},
};

// An imported model may leave its loss, or a table's columns, to the data. As it scales nothing,
// settling them changes none of its predictions.
static exit_status settle_imported(const invocation *call) {
    json_t *description = NULL;
    exit_status status = describe_model(&description, call);
    bool scales_nothing = json_is_true(json_object_get(description, "raw_tables")) &&
                          json_is_false(json_object_get(description, "standardize"));
    json_decref(description);
    return status || !scales_nothing ? status : check(ferrule_model_adapt(call->model, call->data));
}

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = open_trained_model(call);
    if (!status) status = open_data(call, "test");
    if (!status) status = settle_imported(call);
    if (!status)
        status = check_flags(ferrule_model_evaluate(&report, call->model, call->data,
                                                    "%s collective=true", call->options[FOR_WORK]));
    call->results = report_take(report);
    return status;
}

static void print(const invocation *call) {
    print_evaluation("evaluated", call->results);
    print_evaluation_tables(call->results, given(call, "detail"));
}

const command eval_command = {
    .name = "eval",
    .summary = "Measure a model's loss, and its accuracy or error.",
    .operand = "MODEL",
    .details = "A classifier reports its accuracy, the figures of each class, its confusion matrix "
               "and its calibration. Any other model reports its errors in the target's own unit.",
    .flags = {flags, data_flags, compute_flags, rank_flags, common_flags},
    .run = run,
    .print = print,
};
