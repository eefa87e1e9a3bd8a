#include "data/vocabulary.h"

#include "base/sort.h"

#include <string.h>

// Each word costs a unit of the output at every step.
enum { MOST_WORDS = 10000 };

static frl_token token_of(const char *text) {
    return (frl_token){text, strlen(text)};
}

ferrule_status frl_vocabulary_init(frl_vocabulary *out, const ferrule_context *context,
                                   frl_tokens kind, int64_t most) {
    *out = (frl_vocabulary){kind, frl_allocate(context, most, sizeof(char *))};
    return out->tokens ? frl_vocabulary_add(out, context, token_of(FRL_UNKNOWN_TOKEN))
                       : FERRULE_E_MEMORY;
}

ferrule_status frl_vocabulary_add(frl_vocabulary *vocabulary, const ferrule_context *context,
                                  frl_token token) {
    char *text = frl_allocate(context, (int64_t)token.length + 1, 1);
    if (!text) return FERRULE_E_MEMORY;
    vocabulary->tokens[vocabulary->count++] = memcpy(text, token.text, token.length);
    return FERRULE_OK;
}

void frl_vocabulary_free(frl_vocabulary *vocabulary, const ferrule_context *context) {
    for (int64_t i = 0; i < vocabulary->count; i++) frl_release(context, vocabulary->tokens[i]);
    frl_release(context, vocabulary->tokens);
    *vocabulary = (frl_vocabulary){0};
}

static bool is_commoner(const void *user, int64_t a, int64_t b) {
    const int64_t *counts = user;
    return counts[a] != counts[b] ? counts[a] > counts[b] : a < b;
}

static bool spelling_precedes(const void *user, int64_t a, int64_t b) {
    const frl_token *types = user;
    return frl_token_compare(types[a], types[b]) < 0;
}

// A window's last target is the next one's first input, and counts once.
static void count_types(int64_t *counts, const ferrule_data *data) {
    const frl_corpus *corpus = &data->source->corpus;
    for (int64_t i = 0, at = 0; i < ferrule_data_count(data); i++) {
        const frl_stretch *window = frl_data_stretch(data, frl_data_row(data, i));
        int64_t end = frl_min(window->first + window->steps + 1, corpus->count);
        for (at = frl_max(at, window->first); at < end; at++) counts[corpus->tokens[at]]++;
    }
}

ferrule_status frl_vocabulary_fit(frl_vocabulary *out, const ferrule_data *data, int64_t most) {
    const frl_corpus *corpus = &data->source->corpus;
    int64_t *counts = frl_allocate(data->context, 2 * corpus->type_count, sizeof *counts);
    if (!counts) return FERRULE_E_MEMORY;
    count_types(counts, data);
    bool drops_rare = !most && corpus->kind == FRL_WORDS;
    int64_t *types = counts + corpus->type_count, kept = 0;
    for (int64_t i = 0; i < corpus->type_count; i++)
        if (counts[i] > drops_rare) types[kept++] = i;
    frl_sort(types, kept, is_commoner, counts);
    if (most || drops_rare) kept = frl_min(kept, (most ? most : MOST_WORDS) - 1);
    frl_sort(types, kept, spelling_precedes, corpus->types);
    ferrule_status status = frl_vocabulary_init(out, data->context, corpus->kind, kept + 1);
    for (int64_t i = 0; i < kept && !status; i++)
        status = frl_vocabulary_add(out, data->context, corpus->types[types[i]]);
    frl_release(data->context, counts);
    if (status || kept) return status;
    frl_error_set("%s", drops_rare ? "no word comes twice; give more text, or read it by characters"
                                   : "a vocabulary of 1 has room for no token; enlarge it");
    return frl_fail_in_data(FERRULE_E_DATA, data);
}

int32_t frl_vocabulary_find(const frl_vocabulary *vocabulary, frl_token token) {
    for (int64_t low = 1, high = vocabulary->count; low < high;) {
        int64_t middle = (low + high) / 2;
        int order = frl_token_compare(token, token_of(vocabulary->tokens[middle]));
        if (order == 0) return (int32_t)middle;
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return 0;
}
