#include "files.h"
#include "flags.h"
#include "message.h"
#include "report.h"

static const flag flags[] = {
    {"batch", "N", POSITIVE, FOR_WORK, "Random examples to check on. Default 3."},
    {"length", "N", POSITIVE, FOR_WORK, "Their steps, where those vary. Default 12."},
    {"masks", "true|false", CHOICE, FOR_WORK,
     "Whether to check sequences again, with random padding. Default true."},
    {"samples", "N", POSITIVE, FOR_WORK, "Random directions for each tensor. Default 2."},
    {"tolerance", "R", REAL, FOR_TOOL, "The largest relative error that passes. Default 1e-4."},
    {"data", "PATH", TEXT, FOR_TOOL, "Settles the sizes that a description leaves to the data."},
    {0},
};

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = open_adapted_model(call);
    if (!status)
        status = check_flags(ferrule_model_check_gradients(
            &report, call->model, "%s seed=%lld", call->options[FOR_WORK],
            (long long)given_number(call, "seed", 0)));
    call->results = report_take(report);
    double error = number_in(call->results, "max_relative_error");
    double tolerance = given_number(call, "tolerance", 1e-4);
    if (status || error <= tolerance) return status;
    return fail(FAILURE, "a derivative is off by %.2g, which is more than the tolerance of %g",
                error, tolerance);
}

static void print(const invocation *call) {
    const json_t *tensors = json_object_get(call->results, "tensors");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        printf("%.1e  %s\n", number_in(tensor, "max_relative_error"), text_in(tensor, "name"));
    }
    printf("\nlargest relative error in %.0f checks%s: %.1e\n", number_in(call->results, "checked"),
           json_is_true(json_object_get(call->results, "masked")) ? ", half of them masked" : "",
           number_in(call->results, "max_relative_error"));
}

const command gradcheck_command = {
    .name = "gradcheck",
    .summary = "Compare a model's derivatives with finite differences.",
    .operand = "MODEL",
    .details = "Checks the gradient of every input and trainable tensor, in float64 on random "
               "examples, and fails if one is out of tolerance. Indices have no gradient.",
    .flags = {flags, data_flags, common_flags},
    .run = run,
    .print = print,
};
