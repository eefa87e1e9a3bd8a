#include "help.h"

#include "report.h"

#include <string.h>

void print_overview(FILE *stream) {
    fputs("Usage: ferrule COMMAND [ARGUMENTS]\n\nTrains and runs neural networks.\n\n", stream);
    for (const command *const *each = commands; *each; each++)
        fprintf(stream, "  %-12s%s\n", (*each)->name, (*each)->summary);
    fputs("\nTo begin:  ferrule train --data table.csv --target COLUMN --holdout 0.2\n"
          "See also:  ferrule COMMAND --help, ferrule --version\n",
          stream);
}

static void print_flag(const flag *row) {
    enum { HELP_COLUMN = 26 };
    short_text usage = {0};
    append(&usage, "  --%s%s%s", row->name, row->value ? " " : "", row->value ? row->value : "");
    if (strlen(usage.chars) + 2 > HELP_COLUMN) {
        printf("%s\n%*s", usage.chars, HELP_COLUMN, "");
    } else {
        printf("%-*s", HELP_COLUMN, usage.chars);
    }
    print_wrapped(row->help, HELP_COLUMN);
}

void print_help(const command *owner) {
    printf("Usage: ferrule %s", owner->name);
    if (owner->operand) printf(" %s", owner->operand);
    if (owner->second_operand) printf(" %s", owner->second_operand);
    for (const flag *const *table = owner->flags; *table; table++)
        for (const flag *row = *table; row->name; row++)
            if (row->required) printf(" --%s %s", row->name, row->value);
    printf(" [FLAGS]\n\n%s\n\n", owner->summary);
    print_wrapped(owner->details, 0);
    for (const flag *const *table = owner->flags; *table; table++) {
        putchar('\n');
        for (const flag *row = *table; row->name; row++) print_flag(row);
    }
}
