// Help, written from the tables of commands and flags.
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "command.h"

void print_overview(FILE *stream);
void print_help(const command *owner);

#endif
