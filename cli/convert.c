#include "files.h"
#include "flags.h"
#include "message.h"
#include "plain.h"
#include "report.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const flag flags[] = {
    {"drop-training-state", NULL, SWITCH, FOR_TOOL,
     "Leave out the optimizer's state. The file is smaller, but cannot be resumed."},
    {0},
};

static bool ends_with(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static exit_status run(invocation *call) {
    const char *out = call->second_operand;
    bool to_onnx = ends_with(out, ".onnx");
    if (!to_onnx && !ends_with(out, ".safetensors"))
        return fail(WRONG_CALL, "OUT is '%s', but must end in .safetensors or .onnx", out);
    if (to_onnx && given(call, "dtype") && strcmp(given(call, "dtype"), "float32") != 0)
        return fail(WRONG_CALL, "ONNX is written in float32; leave out --dtype");
    if (is_same_file(out, call->operand) || is_same_file(out, given(call, "weights")))
        return fail(WRONG_CALL,
                    "writing '%s' would replace what is being converted; give another OUT", out);
    exit_status status = open_trained_model(call);
    if (!status && given(call, "drop_training_state"))
        status = check(ferrule_model_drop_training_state(call->model));
    if (!status)
        status = check((to_onnx ? ferrule_model_save_onnx : ferrule_model_save)(call->model, out));
    if (status) return status;
    struct stat about;
    call->results = allocated(json_object());
    set_count(call->results, "bytes", stat(out, &about) == 0 ? (double)about.st_size : 0);
    return SUCCESS;
}

static void print(const invocation *call) {
    printf("saved %s, of %s bytes\n", plain(call->second_operand).chars,
           count_text(number_in(call->results, "bytes")).chars);
}

const command convert_command = {
    .name = "convert",
    .summary = "Save a model of any format in Ferrule's, or as ONNX.",
    .operand = "MODEL",
    .second_operand = "OUT",
    .details =
        "OUT ends in .safetensors or in .onnx. An ONNX file is for prediction alone. It scales "
        "its inputs and outputs as the model does, and has the class names in its metadata.",
    .flags = {flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
