// A model's vocabulary, for programs that feed it text.
#include "model/model.h"

#include "base/unicode.h"

#include <ferrule/predict.h>

static const frl_vocabulary *vocabulary_of(const ferrule_model *model) {
    const frl_vocabulary *vocabulary =
        model->ports.count ? &model->ports.items[0].encoder.vocabulary : NULL;
    return vocabulary && vocabulary->kind ? vocabulary : NULL;
}

ferrule_status ferrule_model_tokenize(int32_t *tokens, size_t *count, const ferrule_model *model,
                                      const char *text, size_t capacity) {
    if (!count || !model || !text || (!tokens && capacity)) return frl_fail_null();
    const frl_vocabulary *vocabulary = vocabulary_of(model);
    if (!vocabulary)
        return frl_fail(FERRULE_E_USAGE, "the model has no vocabulary; train it on text");
    if (!frl_utf8_is_valid(text)) return frl_fail(FERRULE_E_DATA, "the text is not UTF-8");
    *count = 0;
    for (frl_token token; frl_token_next(&token, &text, vocabulary->kind); ++*count)
        if (*count < capacity) tokens[*count] = frl_vocabulary_find(vocabulary, token);
    if (!tokens || *count <= capacity) return FERRULE_OK;
    return frl_fail(FERRULE_E_USAGE, "the text has %zu tokens, but there is room for %zu", *count,
                    capacity);
}

const char *ferrule_model_token(const ferrule_model *model, int64_t token) {
    const frl_vocabulary *vocabulary = model ? vocabulary_of(model) : NULL;
    return vocabulary && token >= 0 && token < vocabulary->count ? vocabulary->tokens[token] : NULL;
}
