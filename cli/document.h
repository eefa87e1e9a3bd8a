// The commands whose result is a text for another program: the man page and the completions.
#ifndef CLI_DOCUMENT_H
#define CLI_DOCUMENT_H

#include "command.h"

#include <stdio.h>

// Sets the results' `text` to what `compose` writes.
void compose_document(invocation *call, void (*compose)(FILE *out));

void print_document(const invocation *call);

#endif
