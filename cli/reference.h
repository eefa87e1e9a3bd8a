// Prints the library's tables of options, for a terminal or for the manual.
#ifndef CLI_REFERENCE_H
#define CLI_REFERENCE_H

#include "command.h"

extern const flag reference_flags[];

void print_options(const json_t *options, bool as_markdown);

#endif
