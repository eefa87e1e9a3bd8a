// Reading the JSON in which other frameworks describe their models. Every function takes NULL, or a
// value of the wrong kind, as one that is absent.
#ifndef FRL_IO_TRANSLATE_CONFIG_H
#define FRL_IO_TRANSLATE_CONFIG_H

#include "base/json.h"

#include <string.h>

// Parses an object as Python and Java write one. NaN and Infinity, which JSON lacks, become texts.
ferrule_status frl_config_parse(json_t **out, const frl_text *text);

// A member, or NULL if that is null.
json_t *frl_member(const json_t *object, const char *key);

// Never NULL.
const char *frl_text_of(const json_t *value);

double frl_number_or(const json_t *value, double fallback);

// A whole number. One far beyond any size is held to that, so that sums of them cannot overflow.
int64_t frl_integer_or(const json_t *value, int64_t fallback);

static inline bool frl_flag_or(const json_t *value, bool fallback) {
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

static inline bool frl_is(const char *text, const char *other) {
    return text && strcmp(text, other) == 0;
}

// Whether `text` is one of `words`, which have a space between each two.
bool frl_is_among(const char *text, const char *words);

// Whether the bytes from `first` up to `end`, as far as there are any, hold `part`.
bool frl_holds(const frl_text *text, int64_t first, int64_t end, const char *part);

#endif
