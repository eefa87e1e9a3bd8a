// The man page, from the same tables as the help.
#include "document.h"
#include "flags.h"

// The flags that many commands take are listed once.
static const struct {
    const flag *table;
    const char *title;
} sections[] = {
    {data_flags, "DATA FLAGS"}, {compute_flags, "MODEL FLAGS"}, {common_flags, "COMMON FLAGS"}};

static const char introduction[] =
    ".SH NAME\n"
    "ferrule \\- train and run neural networks\n"
    ".SH SYNOPSIS\n"
    ".B ferrule\n"
    ".I COMMAND\n"
    ".RI [ ARGUMENTS ]\n"
    ".br\n"
    ".B ferrule \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "Ferrule trains neural networks on tables, arrays, images, series and text, and predicts with\n"
    "them. MODEL is a JSON description, a saved model, or a Keras, ONNX or Deeplearning4j file.\n"
    "Results go to standard output, and progress and warnings to standard error.\n"
    ".SH COMMANDS\n";

static const char conclusion[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B FERRULE_ISA\nThe kernels' instruction set, unless \\-\\-isa is given.\n"
    ".TP\n.B TMPDIR\nWhere data that is too large for memory is kept.\n"
    ".SH EXIT STATUS\n"
    "0 for success, 1 for a failure, and 2 for a wrong call.\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "ferrule train \\-\\-data parcels.csv \\-\\-target price \\-\\-holdout 0.2\n"
    "ferrule predict model.safetensors \\-\\-data new.csv\n"
    ".fi\n"
    ".SH SEE ALSO\n"
    "The manual, which is installed in share/doc/ferrule.\n";

static void put_text(FILE *out, const char *text) {
    fputs("\\&", out); // A line that starts with a full stop or a quote would be a request.
    for (const char *at = text; *at; at++) {
        if (*at == '-' || *at == '\\') fputc('\\', out);
        fputc(*at == '\\' ? 'e' : *at, out);
    }
}

static void put_flags(FILE *out, const flag *table) {
    for (const flag *row = table; row->name; row++) {
        fputs(".TP\n\\fB\\-\\-", out);
        put_text(out, row->name);
        if (row->value) {
            fputs(" \\fI", out);
            put_text(out, row->value);
        }
        fputs(row->required ? "\\fR (required)\n" : "\\fR\n", out);
        put_text(out, row->help);
        fputc('\n', out);
    }
}

static const char *section_of(const flag *table) {
    for (size_t i = 0; i < COUNT(sections); i++)
        if (sections[i].table == table) return sections[i].title;
    return NULL;
}

static void put_command(FILE *out, const command *owner) {
    fprintf(out, ".SS ferrule %s %s %s\n", owner->name, owner->operand ? owner->operand : "",
            owner->second_operand ? owner->second_operand : "");
    put_text(out, owner->summary);
    fputc('\n', out);
    put_text(out, owner->details);
    fputc('\n', out);
    for (const flag *const *table = owner->flags; *table; table++)
        if (*table != common_flags && section_of(*table))
            fprintf(out, "It takes the %s.\n", section_of(*table));
    for (const flag *const *table = owner->flags; *table; table++)
        if (!section_of(*table)) put_flags(out, *table);
}

static void compose(FILE *out) {
    fprintf(out, ".TH FERRULE 1 \"\" \"Ferrule %s\"\n.ad l\n.nh\n%s", ferrule_version(),
            introduction);
    for (const command *const *each = commands; *each; each++) put_command(out, *each);
    for (size_t i = 0; i < COUNT(sections); i++) {
        fprintf(out, ".SH %s\n", sections[i].title);
        put_flags(out, sections[i].table);
    }
    fputs(conclusion, out);
}

static exit_status run(invocation *call) {
    compose_document(call, compose);
    return SUCCESS;
}

const command manual_command = {
    .name = "manual",
    .summary = "Print the man page.",
    .details = "Where it is not installed, read it with: ferrule manual | man -l -",
    .flags = {common_flags},
    .run = run,
    .print = print_document,
};
