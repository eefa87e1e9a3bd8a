// Finds the name that a mistyped one was meant to be.
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include <stddef.h>

typedef struct {
    const char *given;
    const char *nearest; // NULL while no name offered is near.
    size_t distance;
} suggestion;

void suggestion_offer(suggestion *best, const char *name);

#endif
