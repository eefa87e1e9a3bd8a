#include "recording.h"

#include "files.h"
#include "flags.h"
#include "message.h"
#include "ranks.h"
#include "report.h"

#include <string.h>

const flag recording_flags[] = {
    {"report", "FILE.html", TEXT, FOR_TOOL,
     "Keep a web page of the run: curves, warnings, the confusion matrix and histograms."},
    {"tensorboard", "DIR", TEXT, FOR_TOOL, "Write event files for TensorBoard."},
    {"log", "FILE", TEXT, FOR_TOOL, "Write the run's figures as JSON lines."},
    {0},
};

exit_status check_recording(const invocation *call) {
    exit_status status = protect_inputs_from(call, "report");
    return status ? status : protect_inputs_from(call, "log");
}

static const char *path_or_none(const invocation *call, const char *name) {
    return given(call, name) ? given(call, name) : "";
}

// The last part of a path, less any slashes after it.
static void append_name(short_text *text, const char *path) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/') start--;
    append(text, "%.*s", (int)(end - start), path + start);
}

exit_status start_recording(const invocation *call, ferrule_trainer *trainer,
                            const ferrule_data *test) {
    if (!is_first_rank() ||
        !(given(call, "report") || given(call, "tensorboard") || given(call, "log")))
        return SUCCESS;
    short_text title = {0};
    append_name(&title, call->operand ? call->operand : "Training");
    append(&title, " on ");
    append_name(&title, given(call, "data"));
    ferrule_context_set_log(call->context, NULL, NULL); // Those of the test set come with the test.
    ferrule_status status = ferrule_trainer_record(
        trainer, test, "report=%s, tensorboard=%s, log=%s, title=%s", path_or_none(call, "report"),
        path_or_none(call, "tensorboard"), path_or_none(call, "log"), title.chars);
    ferrule_context_set_log(call->context, print_log, NULL);
    return check_flags(status);
}
