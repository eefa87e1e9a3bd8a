// Turns a name that is not known into a hint: the nearest known one, or else the list.
#ifndef FRL_BASE_SUGGEST_H
#define FRL_BASE_SUGGEST_H

#include "base/common.h"

// Start one as `frl_suggestion suggestion = {.given = name}`, then offer it every known name.
typedef struct {
    const char *given, *nearest;
    size_t distance;
    char list[400], hint[448];
    bool cut;
} frl_suggestion;

void frl_suggestion_offer(frl_suggestion *suggestion, const char *name);

// "did you mean 'units'?", "choose from a, b, c" or "there are none".
const char *frl_suggestion_hint(frl_suggestion *suggestion);

#endif
