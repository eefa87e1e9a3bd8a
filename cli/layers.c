#include "flags.h"
#include "message.h"
#include "reference.h"
#include "report.h"

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = check_flags(ferrule_layer_types(&report, call->context, call->operand));
    call->results = report_take(report);
    return status;
}

static void print(const invocation *call) {
    const json_t *layers = json_object_get(call->results, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        const json_t *options = json_object_get(layer, "options");
        const char *type = text_in(layer, "type"), *summary = text_in(layer, "summary");
        bool as_markdown = given(call, "markdown");
        if (as_markdown) {
            printf("%s## %s\n\n%s\n", i ? "\n" : "", type, summary);
        } else {
            printf("%-15s ", type);
            print_wrapped(summary, 16);
        }
        if (!json_array_size(options) || (!as_markdown && !call->operand)) continue;
        putchar('\n');
        print_options(options, as_markdown);
    }
}

const command layers_command = {
    .name = "layers",
    .summary = "List the types of layer, or the options of one.",
    .operand = "[TYPE]",
    .details = "A JSON description and the C API take the same types and options.",
    .flags = {reference_flags, common_flags},
    .run = run,
    .print = print,
};
