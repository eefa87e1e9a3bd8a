#include "data/corpus.h"

#include "base/random.h"
#include "base/unicode.h"

#include <string.h>

const frl_choice frl_token_kinds[] = {{"none", FRL_NO_TOKENS}, {"characters", FRL_CHARACTERS},
                                      {"words", FRL_WORDS},    {"character", FRL_CHARACTERS},
                                      {"word", FRL_WORDS},     {0}};

// Beyond ASCII, all but the signs of Latin-1 and the block of general punctuation count as letters.
static bool is_letter(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] >= 0x80) return bytes[0] != 0xC2 && !(bytes[0] == 0xE2 && bytes[1] <= 0x81);
    return frl_ascii_is_digit(*at) || (frl_ascii_lower(*at) >= 'a' && frl_ascii_lower(*at) <= 'z');
}

static bool joins_letters(const char *at) {
    return (*at == '\'' || strncmp(at, "\xE2\x80\x99", 3) == 0) &&
           is_letter(at + frl_utf8_length(at));
}

static bool is_space(const char *at) {
    return (*at != '\n' && frl_ascii_is_space(*at)) || strncmp(at, "\xC2\xA0", 2) == 0;
}

bool frl_token_next(frl_token *out, const char **cursor, frl_tokens kind) {
    const char *start = *cursor;
    while (kind == FRL_WORDS && is_space(start)) start += frl_utf8_length(start);
    if (!*start) return false;
    const char *end = start + frl_utf8_length(start);
    while (kind == FRL_WORDS && is_letter(start) && (is_letter(end) || joins_letters(end)))
        end += frl_utf8_length(end);
    *out = (frl_token){start, (size_t)(end - start)};
    *cursor = end;
    return true;
}

int frl_token_compare(frl_token a, frl_token b) {
    int order = memcmp(a.text, b.text, a.length < b.length ? a.length : b.length);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

// A hash set of types. A slot holds an index plus one, or 0.
typedef struct {
    int32_t *slots;
    int64_t size;
} type_set;

static int32_t *find_slot(const type_set *set, const frl_corpus *corpus, frl_token token) {
    uint64_t hash = 0, mask = (uint64_t)set->size - 1;
    for (size_t i = 0; i < token.length; i++)
        hash = frl_random_bits(hash, (unsigned char)token.text[i]);
    while (set->slots[hash & mask] &&
           frl_token_compare(corpus->types[set->slots[hash & mask] - 1], token) != 0)
        hash++;
    return &set->slots[hash & mask];
}

static ferrule_status grow(type_set *set, const frl_corpus *corpus) {
    frl_release(corpus->text.context, set->slots);
    set->size = frl_max(4 * set->size, 256);
    set->slots = frl_allocate(corpus->text.context, set->size, sizeof *set->slots);
    if (!set->slots) return FERRULE_E_MEMORY;
    for (int32_t i = 0; i < corpus->type_count; i++)
        *find_slot(set, corpus, corpus->types[i]) = i + 1;
    return FERRULE_OK;
}

static ferrule_status append(frl_corpus *corpus, type_set *set, frl_token token) {
    const ferrule_context *context = corpus->text.context;
    if (corpus->count == FRL_LARGEST_SIZE)
        return frl_fail(FERRULE_E_DATA, "a text can have at most %d tokens", FRL_LARGEST_SIZE);
    bool is_full = !set->slots || 2 * corpus->type_count >= set->size;
    ferrule_status status = is_full ? grow(set, corpus) : FERRULE_OK;
    if (!status)
        status = frl_reserve(context, &corpus->types, &corpus->type_capacity,
                             corpus->type_count + 1, sizeof token);
    if (!status)
        status = frl_reserve(context, &corpus->tokens, &corpus->capacity, corpus->count + 1,
                             sizeof *corpus->tokens);
    if (status) return status;
    int32_t *slot = find_slot(set, corpus, token);
    if (!*slot) {
        corpus->types[corpus->type_count++] = token;
        *slot = (int32_t)corpus->type_count;
    }
    corpus->tokens[corpus->count++] = *slot - 1;
    return FERRULE_OK;
}

ferrule_status frl_corpus_init(frl_corpus *corpus, frl_text *text, frl_tokens kind) {
    *corpus = (frl_corpus){kind, *text};
    *text = (frl_text){.context = text->context};
    type_set set = {0};
    const char *cursor = frl_text_string(&corpus->text);
    ferrule_status status = FERRULE_OK;
    for (frl_token token; !status && frl_token_next(&token, &cursor, kind);)
        status = append(corpus, &set, token);
    frl_release(corpus->text.context, set.slots);
    return status;
}

void frl_corpus_free(frl_corpus *corpus) {
    frl_release(corpus->text.context, corpus->types);
    frl_release(corpus->text.context, corpus->tokens);
    frl_text_free(&corpus->text);
}
