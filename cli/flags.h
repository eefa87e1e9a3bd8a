// The flag parser, and the flags that commands share.
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "command.h"

extern const flag common_flags[], compute_flags[], data_flags[];

// Fills `call`, whose command is set, from the arguments that follow the command's name.
exit_status parse_arguments(invocation *call, char *const *arguments);

// The text given for an option, whoever reads it, or NULL. That of a switch is "true".
const char *given(const invocation *call, const char *name);

double given_number(const invocation *call, const char *name, double fallback);

#endif
