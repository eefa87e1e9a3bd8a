// A growing string that remembers a failed allocation, so that one check covers many appends.
#ifndef FRL_BASE_TEXT_H
#define FRL_BASE_TEXT_H

#include "base/context.h"

// Start one as `frl_text text = {.context = context}`.
typedef struct {
    const ferrule_context *context;
    char *chars;
    int64_t length, capacity;
    ferrule_status status;
} frl_text;

void frl_text_append_bytes(frl_text *text, const void *bytes, size_t count);
void frl_text_append(frl_text *text, const char *string);
void frl_text_format(frl_text *text, const char *format, ...) FERRULE_FORMAT(2);

// Empties the text and keeps its memory.
void frl_text_clear(frl_text *text);

// Never NULL.
const char *frl_text_string(const frl_text *text);

void frl_text_free(frl_text *text);

#endif
