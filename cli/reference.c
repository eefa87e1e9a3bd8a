#include "reference.h"

#include "message.h"
#include "report.h"

#include <stdlib.h>

const flag reference_flags[] = {
    {"markdown", NULL, SWITCH, FOR_TOOL, "Print the reference as the manual has it."},
    {0},
};

static short_text default_text(const json_t *option) {
    const json_t *value = json_object_get(option, "default");
    char *json = allocated(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    short_text text = {0};
    append(&text, "%s", json_is_string(value) ? json_string_value(value) : json);
    free(json);
    return text;
}

void print_options(const json_t *options, bool as_markdown) {
    if (as_markdown && json_array_size(options))
        puts("| Option | Value | Default | Meaning |\n|---|---|---|---|");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const json_t *option = json_array_get(options, i);
        bool required = json_is_true(json_object_get(option, "required"));
        short_text fallback = {0};
        if (required) append(&fallback, "required");
        if (!required)
            append(&fallback, as_markdown ? "`%s`" : "default %s", default_text(option).chars);
        if (as_markdown) {
            printf("| `%s` | %s | %s | %s |\n", text_in(option, "name"), text_in(option, "type"),
                   fallback.chars, text_in(option, "help"));
            continue;
        }
        printf("  %s (%s)\n      ", text_in(option, "name"), fallback.chars);
        print_wrapped(text_in(option, "help"), 6);
        printf("      Takes ");
        print_wrapped(text_in(option, "type"), 12);
    }
}
