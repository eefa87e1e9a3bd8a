#include "files.h"
#include "flags.h"
#include "message.h"
#include "plain.h"
#include "report.h"

#include <math.h>

static const flag flags[] = {
    {"data", "FILE", TEXT, FOR_TOOL,
     "An .npz file with the inputs, and what the source gave: the only output as y, and any "
     "layer's result under its name.",
     .required = true},
    {"labels", "FILE", TEXT, FOR_DATA, "The recorded output, if --data is one .npy or ND4J array."},
    {"tolerance", "R", REAL, FOR_WORK,
     "The largest difference that passes, relative where a value is above 1. Default: 1e-4, or "
     "1e-2 for 16-bit weights."},
    {0},
};

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = open_trained_model(call);
    if (!status) status = open_data(call, "predict");
    if (!status)
        status = check_flags(
            ferrule_model_verify(&report, call->model, call->data, "%s", call->options[FOR_WORK]));
    call->results = report_take(report);
    if (status || number_in(call->results, "differing") == 0) return status;
    return fail(FAILURE, "'%s' is the first that differs by more than %g",
                text_in(call->results, "first_differing"), number_in(call->results, "tolerance"));
}

static void print_array(const json_t *array) {
    const json_t *shape = json_object_get(array, "shape");
    const json_t *recorded = json_object_get(array, "recorded_shape");
    double difference = number_in(array, "max_difference");
    printf("%-7s  %7.1e  %s", json_is_true(json_object_get(array, "agrees")) ? "agrees" : "DIFFERS",
           isnan(difference) ? INFINITY : difference, plain(text_in(array, "name")).chars);
    if (isnan(difference) && !json_equal(shape, recorded))
        printf(", which has shape %s and not %s", shape_text(shape).chars,
               shape_text(recorded).chars);
    printf("\n");
}

static void print(const invocation *call) {
    const json_t *arrays = json_object_get(call->results, "arrays");
    const json_t *unused = json_object_get(call->results, "unused");
    for (size_t i = 0; i < json_array_size(arrays); i++) print_array(json_array_get(arrays, i));
    for (size_t i = 0; i < json_array_size(unused); i++)
        printf("%-16s  %s\n", "matches no layer",
               plain(json_string_value(json_array_get(unused, i))).chars);
    printf("\n%.0f of %zu agree on %s examples\n",
           (double)json_array_size(arrays) - number_in(call->results, "differing"),
           json_array_size(arrays), count_text(number_in(call->results, "examples")).chars);
}

const command verify_command = {
    .name = "verify",
    .summary = "Compare a model's results with those recorded where it was made.",
    .operand = "MODEL",
    .details = "Compares each recorded array, in the order of the layers, and fails by naming the "
               "first that differs. Padding is passed over.",
    .flags = {flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
