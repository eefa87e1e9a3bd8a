#include "files.h"

#include "flags.h"
#include "message.h"
#include "report.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_regular_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

exit_status open_model(invocation *call, const char *path) {
    return check(ferrule_model_open(&call->model, call->context, path, "%s%s",
                                    call->options[FOR_MODEL],
                                    path == call->operand ? call->options[FOR_IMPORT] : ""));
}

// Whether a file that has opened as a model is JSON. Only that, in any encoding, starts with
// nothing but a byte order mark and spaces before its brace.
bool is_description(const char *path) {
    FILE *file = is_regular_file(path) && !is_saved_model(path) ? fopen(path, "rb") : NULL;
    if (!file) return false;
    int byte = getc(file);
    while (byte >= 0 && strchr("\xEF\xBB\xBF\xFE\xFF \t\r\n", byte)) byte = getc(file);
    return fclose(file) == 0 && byte == '{';
}

exit_status open_trained_model(invocation *call) {
    exit_status status = open_model(call, call->operand);
    if (!status && !given(call, "weights") && is_description(call->operand))
        print_log(NULL, FERRULE_LOG_WARNING,
                  "MODEL is a description, so its weights are random; to use trained ones, give "
                  "the file that 'ferrule train' saved");
    return status;
}

exit_status open_adapted_model(invocation *call) {
    exit_status status = open_model(call, call->operand);
    if (status || !given(call, "data")) return status;
    status = open_data(call, "train");
    return status ? status : check(ferrule_model_adapt(call->model, call->data));
}

exit_status open_data(invocation *call, const char *purpose) {
    const char *path = given(call, "data"), *options = call->options[FOR_DATA];
    return check_flags(call->model ? ferrule_data_open_for(&call->data, call->model, path,
                                                           "%s purpose=%s", options, purpose)
                                   : ferrule_data_open(&call->data, call->context, path,
                                                       "%s purpose=%s", options, purpose));
}

exit_status check_training(const invocation *call, ferrule_status status) {
    if (status != FERRULE_E_OPTION) return check(status);
    check(status);
    // The flags are at fault if the model's own options pass without them.
    ferrule_report *report = NULL;
    status = ferrule_model_summarize(&report, call->model, NULL);
    ferrule_report_free(report);
    return status == FERRULE_E_OPTION ? FAILURE : WRONG_CALL;
}

exit_status describe_model(json_t **out, const invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = check(ferrule_model_describe(&report, call->model));
    *out = report_take(report);
    return status;
}

bool is_saved_model(const char *path) {
    FILE *file = is_regular_file(path) ? fopen(path, "rb") : NULL; // A pipe is read only once.
    if (!file) return false;
    // The header's length in 64 little-endian bits, then its brace.
    char start[9];
    bool saved = fread(start, sizeof start, 1, file) == 1 && !memcmp(start + 4, "\0\0\0\0{", 5);
    return fclose(file) == 0 && saved;
}

bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// Whether `path` is a file anywhere under `folder`, other than one of a kind that the tool writes.
static bool is_data_in(const char *path, const char *folder) {
    static const char *const outputs[] = {".safetensors", ".csv", ".npz", ".html", ".jsonl"};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT(outputs); i++)
        if (strcmp(suffix, outputs[i]) == 0) return false;
    char *resolved = is_saved_model(path) ? NULL : realpath(path, NULL);
    bool inside = false;
    for (char *above = resolved; above && !inside && strcmp(above, "/") != 0;) {
        above = dirname(above);
        inside = is_same_file(above, folder);
    }
    free(resolved);
    return inside;
}

static exit_status protect(const invocation *call, const char *name, const char *out,
                           bool may_replace_model) {
    static const char *const inputs[] = {"data", "labels", "test", "test_labels", "validation"};
    if (!is_regular_file(out)) return SUCCESS;
    for (size_t i = 0; i < COUNT(inputs); i++)
        if (is_same_file(out, given(call, inputs[i])) || is_data_in(out, given(call, inputs[i])))
            return fail(WRONG_CALL, "writing '%s' would replace the data; give another --%s", out,
                        name);
    if (may_replace_model || !is_same_file(out, call->operand)) return SUCCESS;
    return fail(WRONG_CALL, "writing '%s' would replace MODEL; give another --%s", out, name);
}

exit_status protect_inputs(const invocation *call, const char *out, bool may_replace_model) {
    return protect(call, "out", out, may_replace_model);
}

exit_status protect_inputs_from(const invocation *call, const char *name) {
    return given(call, name) ? protect(call, name, given(call, name), false) : SUCCESS;
}
