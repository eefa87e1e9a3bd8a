#include "files.h"
#include "flags.h"
#include "message.h"
#include "plain.h"
#include "report.h"

static const flag flags[] = {
    {"data", "PATH", TEXT, FOR_TOOL,
     "Examples, which need no targets. A folder of IDX files gives its t10k pair. Images may be "
     "one file, or any folder. '-' is standard input, whose rows are answered as they come.",
     .required = true},
    {"out", "FILE", TEXT, FOR_TOOL, "A .csv or .npz file. Default: CSV on standard output."},
    {0},
};

static exit_status run(invocation *call) {
    const char *out = given(call, "out");
    exit_status status = out ? protect_inputs(call, out, false) : SUCCESS;
    if (!status) status = open_trained_model(call);
    int64_t examples = 0;
    if (!status && out) {
        status = open_data(call, "predict");
        if (!status) status = check(ferrule_predictions_save(call->model, call->data, out));
        examples = ferrule_data_count(call->data);
    } else if (!status) {
        status = check_flags(ferrule_predictions_stream(&examples, call->model, given(call, "data"),
                                                        stdout, "%s", call->options[FOR_DATA]));
    }
    if (status) return status;
    call->results = allocated(json_object());
    set_count(call->results, "examples", (double)examples);
    return SUCCESS;
}

static void print(const invocation *call) {
    if (given(call, "out"))
        printf("saved %s, with predictions for %s examples\n", plain(given(call, "out")).chars,
               count_text(number_in(call->results, "examples")).chars);
}

const command predict_command = {
    .name = "predict",
    .summary = "Write a model's answer for each example.",
    .operand = "MODEL",
    .details = "A table holds raw rows, whose columns are matched by name. Answers are class names "
               "with probabilities, or values in the target's own unit, in the order of the "
               "examples.",
    .flags = {flags, data_flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
