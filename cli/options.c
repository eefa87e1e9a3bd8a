#include "flags.h"
#include "message.h"
#include "reference.h"
#include "report.h"

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = check(ferrule_training_options(&report, call->context));
    call->results = report_take(report);
    return status;
}

static void print(const invocation *call) {
    print_options(json_object_get(call->results, "options"), given(call, "markdown"));
}

const command options_command = {
    .name = "options",
    .summary = "List the training options.",
    .details = "Give them in the \"train\" section of a description, or with --set.",
    .flags = {reference_flags, common_flags},
    .run = run,
    .print = print,
};
