#include "files.h"
#include "flags.h"
#include "report.h"

#include <string.h>

static const flag flags[] = {
    {"batch", "N", POSITIVE, FOR_WORK, "The batch to reckon memory for. Default: the model's."},
    {"length", "N", POSITIVE, FOR_WORK, "The steps to reckon it for, where they vary. Default 32."},
    {"memory-limit", "SIZE", TEXT, FOR_WORK, "Show how training would fit in this, such as 200M."},
    {"set", "NAME=VALUE", SETTING, FOR_WORK, "Set a training option, such as optimizer=sgd."},
    {"data", "PATH", TEXT, FOR_TOOL, "Settles the sizes that a description leaves to the data."},
    {0},
};

static exit_status run(invocation *call) {
    ferrule_report *report = NULL;
    exit_status status = open_adapted_model(call);
    if (!status)
        status = check_training(
            call, ferrule_model_summarize(&report, call->model, "%s", call->options[FOR_WORK]));
    call->results = report_take(report);
    return status;
}

enum { NAME, TYPE, SHAPE, PARAMETERS, MEMORY, KERNELS, COLUMNS };

typedef struct {
    short_text cells[COLUMNS];
} row;

// Who runs the kernels is named after each stretch that it runs.
static void append_kernels(short_text *text, const json_t *kernels) {
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        const char *isa = text_in(kernel, "isa");
        append(text, "%s%s", i ? ", " : "", text_in(kernel, "op"));
        if (strcmp(isa, text_in(json_array_get(kernels, i + 1), "isa")) != 0)
            append(text, " (%s)", isa);
    }
    if (!text->chars[0]) append(text, "-");
}

// The heading, then the inputs, then the layers.
static row row_at(const json_t *summary, size_t index) {
    if (index-- == 0)
        return (row){{{"layer"}, {"type"}, {"shape"}, {"parameters"}, {"memory"}, {"kernels"}}};
    const json_t *inputs = json_object_get(summary, "inputs");
    bool is_input = index < json_array_size(inputs);
    const json_t *entry = is_input ? json_array_get(inputs, index)
                                   : json_array_get(json_object_get(summary, "layers"),
                                                    index - json_array_size(inputs));
    row line = {0};
    append(&line.cells[NAME], "%s", text_in(entry, "name"));
    append(&line.cells[TYPE], "%s", is_input ? "input" : text_in(entry, "type"));
    line.cells[SHAPE] = shape_text(json_object_get(entry, "shape"));
    if (is_input) return line;
    line.cells[PARAMETERS] = count_text(number_in(entry, "parameters"));
    line.cells[MEMORY] = bytes_text(number_in(entry, "bytes"));
    append_kernels(&line.cells[KERNELS], json_object_get(entry, "kernels"));
    return line;
}

static void print_row(const row *line, const int *widths) {
    int last = line->cells[KERNELS].chars[0] ? KERNELS : SHAPE;
    for (int column = 0; column < last; column++)
        printf("%*s  ", column < PARAMETERS ? -widths[column] : widths[column],
               line->cells[column].chars);
    puts(line->cells[last].chars);
}

static void print_memory(const json_t *summary) {
    static const char *const kinds[][2] = {
        {"inputs", "inputs"},         {"activations", "activations"},
        {"gradients", "gradients"},   {"working", "working memory"},
        {"parameters", "parameters"}, {"optimizer", "optimizer state"},
    };
    const json_t *training = json_object_get(summary, "train_memory");
    const json_t *predicting = json_object_get(summary, "predict_memory");
    printf("  %-15s  %10s  %10s\n", "kind", "train", "predict");
    for (size_t i = 0; i < COUNT(kinds); i++)
        printf("  %-15s  %10s  %10s\n", kinds[i][1],
               training ? bytes_text(number_in(training, kinds[i][0])).chars : "-",
               bytes_text(number_in(predicting, kinds[i][0])).chars);
    if (json_object_get(training, "validation"))
        printf("  %-15s  %10s  %10s\n", "validation",
               bytes_text(number_in(training, "validation")).chars, "-");
}

// Those of training too, which the table leaves out.
static void print_fallbacks(const json_t *summary) {
    static const char *const lists[] = {"kernels", "train_kernels"};
    const json_t *layers = json_object_get(summary, "layers");
    bool has_any = false;
    printf("device: %s", text_in(summary, "device"));
    for (size_t i = 0; i < json_array_size(layers); i++) {
        bool falls_back = false;
        for (size_t list = 0; list < COUNT(lists); list++) {
            const json_t *kernels = json_object_get(json_array_get(layers, i), lists[list]);
            for (size_t j = 0; j < json_array_size(kernels); j++)
                falls_back |= strcmp(text_in(json_array_get(kernels, j), "backend"), "gpu") != 0;
        }
        if (!falls_back) continue;
        printf("%s%s", has_any ? ", " : "; these have ops that fall back to the CPU: ",
               text_in(json_array_get(layers, i), "name"));
        has_any = true;
    }
    puts(has_any ? "" : "; no op falls back to the CPU");
}

static void print(const invocation *call) {
    const json_t *summary = call->results;
    size_t rows = 1 + json_array_size(json_object_get(summary, "inputs")) +
                  json_array_size(json_object_get(summary, "layers"));
    int widths[COLUMNS] = {0};
    for (size_t i = 0; i < rows; i++) {
        row line = row_at(summary, i);
        for (int column = 0; column < COLUMNS; column++) {
            int width = (int)strlen(line.cells[column].chars);
            if (width > widths[column]) widths[column] = width;
        }
    }
    for (size_t i = 0; i < rows; i++) {
        row line = row_at(summary, i);
        print_row(&line, widths);
    }
    printf("\n%s trainable parameters in %s", count_text(number_in(summary, "parameters")).chars,
           text_in(summary, "dtype"));
    if (number_in(summary, "frozen_parameters") > 0)
        printf("; %s more are frozen", count_text(number_in(summary, "frozen_parameters")).chars);
    printf("\nmemory for a batch of %s", count_text(number_in(summary, "batch")).chars);
    if (json_object_get(summary, "length"))
        printf(" and a length of %s", count_text(number_in(summary, "length")).chars);
    printf(": ");
    if (number_in(summary, "train_bytes") > 0)
        printf("%s to train, ", bytes_text(number_in(summary, "train_bytes")).chars);
    printf("%s to predict\n", bytes_text(number_in(summary, "predict_bytes")).chars);
    print_memory(summary);
    if (json_object_get(summary, "device")) print_fallbacks(summary);
}

const command summary_command = {
    .name = "summary",
    .summary = "Show each layer's shape, parameters, memory and kernels.",
    .operand = "MODEL",
    .details = "A layer's memory is that of its output for one batch, and its kernels are those of "
               "prediction; '-' means that it needs none, or is fused into another layer's. The "
               "totals include the weights, the optimizer's state and any validation, but not the "
               "data. They "
               "are divided by kind as at the fullest moment of a step.",
    .flags = {flags, data_flags, compute_flags, common_flags},
    .run = run,
    .print = print,
};
