// The tokens that a model knows. Number 0 stands for every other.
#ifndef FRL_DATA_VOCABULARY_H
#define FRL_DATA_VOCABULARY_H

#include "data/data.h"

#define FRL_UNKNOWN_TOKEN "<unknown>"

// With no `kind`, there is none.
typedef struct {
    frl_tokens kind;
    char **tokens; // After the first, in the order of their bytes.
    int64_t count;
} frl_vocabulary;

// Starts one with room for `most` tokens, the unknown one among them. Here and below, free the
// vocabulary even on failure.
ferrule_status frl_vocabulary_init(frl_vocabulary *out, const ferrule_context *context,
                                   frl_tokens kind, int64_t most);
ferrule_status frl_vocabulary_add(frl_vocabulary *vocabulary, const ferrule_context *context,
                                  frl_token token);
void frl_vocabulary_free(frl_vocabulary *vocabulary, const ferrule_context *context);

// Keeps the commonest tokens of a text's examples, up to `most` in all. If that is 0, it keeps
// every character, or the commonest words of those that come more than once.
ferrule_status frl_vocabulary_fit(frl_vocabulary *out, const ferrule_data *data, int64_t most);

int32_t frl_vocabulary_find(const frl_vocabulary *vocabulary, frl_token token);

#endif
