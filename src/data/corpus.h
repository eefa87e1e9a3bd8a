// A text as tokens. What numbers they get is for a model's vocabulary to say.
#ifndef FRL_DATA_CORPUS_H
#define FRL_DATA_CORPUS_H

#include "base/fields.h"

typedef enum { FRL_NO_TOKENS, FRL_CHARACTERS, FRL_WORDS } frl_tokens;

extern const frl_choice frl_token_kinds[];

typedef struct {
    const char *text; // Not terminated.
    size_t length;
} frl_token;

// Takes the next token off valid, terminated UTF-8, or returns false at its end. A word is a run of
// letters and digits, with any apostrophes within it. Between words, each line end and mark is a
// token, and spaces are not.
bool frl_token_next(frl_token *out, const char **cursor, frl_tokens kind);

// By their bytes.
int frl_token_compare(frl_token a, frl_token b);

typedef struct {
    frl_tokens kind;
    frl_text text;
    frl_token *types; // The different tokens, in the order of their first use.
    int64_t type_count, type_capacity;
    int32_t *tokens; // Indices of types.
    int64_t count, capacity;
} frl_corpus;

// Takes over `*text`, which is valid UTF-8. Free the corpus even if this fails.
ferrule_status frl_corpus_init(frl_corpus *corpus, frl_text *text, frl_tokens kind);
void frl_corpus_free(frl_corpus *corpus);

#endif
