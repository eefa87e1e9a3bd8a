#include "files.h"
#include "flags.h"
#include "message.h"
#include "report.h"

static const flag flags[] = {
    {"data", "PATH", TEXT, FOR_TOOL,
     "Examples with their targets. A folder of IDX files gives its t10k pair.", .required = true},
    {"batch", "N", POSITIVE, FOR_WORK, "Examples at a time, which does not change the result."},
    {0},
};

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = open_trained_model(call);
    if (!status) status = open_data(call, "test");
    if (!status)
        status = check_flags(ferrule_model_evaluate(&report, call->model, call->data, "%s",
                                                    call->options[FOR_WORK]));
    call->results = report_take(report);
    return status;
}

static void print(const invocation *call) {
    print_evaluation("evaluated", call->results);
}

const command eval_command = {
    .name = "eval",
    .summary = "Measure a model's loss, and its accuracy or error.",
    .operand = "MODEL",
    .details = "A classifier reports its accuracy, and any other model its root mean squared error "
               "in the target's own unit.",
    .flags = {flags, data_flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
