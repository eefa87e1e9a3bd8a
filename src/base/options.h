// Option text: `name=value, name=value`. A value is bare, a [bracketed, list], or "quoted" with
// backslash escapes. C calls and JSON objects both become this text, so one parser serves both.
#ifndef FRL_BASE_OPTIONS_H
#define FRL_BASE_OPTIONS_H

#include "base/text.h"

typedef struct {
    char name[FRL_NAME_SIZE]; // Empty at the end of the text.
    char value[FRL_PATH_SIZE];
    bool quoted;
} frl_option;

// Reads the option at `*cursor` and moves past it.
ferrule_status frl_option_next(frl_option *out, const char **cursor);

// Appends one option, quoted if need be.
void frl_option_append(frl_text *text, const char *name, const char *value);

// Appends the options of a public call, formatted as ferrule.h describes. `format` may be NULL.
ferrule_status frl_options_vformat(frl_text *text, const char *format, va_list arguments);

// Finds the last value of `name`; `out->name` is empty if there is none.
ferrule_status frl_option_find(frl_option *out, const char *text, const char *name);

#endif
