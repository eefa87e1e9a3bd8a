#include "files.h"
#include "flags.h"
#include "inspection.h"
#include "message.h"
#include "report.h"

static const flag flags[] = {
    {"data", "PATH", TEXT, FOR_TOOL, "Anything that 'train' takes.", .required = true},
    {0},
};

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = call->operand ? open_model(call, call->operand) : SUCCESS;
    if (!status) status = open_data(call, "train");
    if (!status) status = check(ferrule_data_inspect(&report, call->data, NULL));
    call->results = report_take(report);
    return status;
}

static void print(const invocation *call) {
    print_inspection(call->results);
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Show how a data file is understood.",
    .operand = "[MODEL]",
    .details = "Gives a table's dialect, each column's kind and missing values, the balance of the "
               "classes, and the columns that look like identifiers or give the target away. "
               "MODEL's \"data\" section supplies defaults for the flags.",
    .flags = {flags, data_flags, common_flags},
    .run = run,
    .print = print,
};
