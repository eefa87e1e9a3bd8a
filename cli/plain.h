// Text from a file, or a file's name, in a form that no terminal obeys.
#ifndef CLI_PLAIN_H
#define CLI_PLAIN_H

#include <jansson.h>

typedef struct {
    char chars[8192]; // Room for a message with a path in it.
} plain_text;

// Has a ? for each control character, and for each byte that is not UTF-8.
plain_text plain(const char *text);

// Prints one line, with every control character escaped.
void print_json(const json_t *value);

#endif
