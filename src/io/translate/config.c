#include "io/translate/config.h"

static size_t non_finite_length(const char *at) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < FRL_COUNT(words); i++)
        if (strncmp(at, words[i], strlen(words[i])) == 0) return strlen(words[i]);
    return 0;
}

// A NUL within a text, as in a Lambda's code, becomes a space.
static void mend(frl_text *out, const frl_text *text) {
    const char *at = frl_text_string(text), *end = at + text->length, *copied = at;
    for (bool is_quoted = false; at < end;) {
        size_t word = is_quoted ? 0 : non_finite_length(at);
        bool is_nul = is_quoted && strncmp(at, "\\u0000", 6) == 0;
        if (!word && !is_nul) {
            is_quoted ^= *at == '"';
            at += *at == '\\' && at + 1 < end ? 2 : 1;
            continue;
        }
        frl_text_append_bytes(out, copied, (size_t)(at - copied));
        frl_text_format(out, is_nul ? " %.*s" : "\"%.*s\"", (int)word, at);
        copied = at += is_nul ? 6 : word;
    }
    frl_text_append_bytes(out, copied, (size_t)(end - copied));
}

ferrule_status frl_config_parse(json_t **out, const frl_text *text) {
    frl_text mended = {.context = text->context};
    mend(&mended, text);
    ferrule_status status = mended.status;
    if (!status) status = frl_json_parse(out, frl_text_string(&mended), (size_t)mended.length);
    frl_text_free(&mended);
    return status;
}

json_t *frl_member(const json_t *object, const char *key) {
    json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

const char *frl_text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

double frl_number_or(const json_t *value, double fallback) {
    return json_is_number(value) ? json_number_value(value) : fallback;
}

int64_t frl_integer_or(const json_t *value, int64_t fallback) {
    const int64_t most = INT64_C(2) * FRL_LARGEST_SIZE;
    return json_is_integer(value) ? frl_clamp(json_integer_value(value), -most, most) : fallback;
}

bool frl_is_among(const char *text, const char *words) {
    size_t length = strlen(text);
    for (const char *at = words; *at; at += *at == ' ') {
        size_t word = strcspn(at, " ");
        if (word == length && memcmp(at, text, length) == 0) return true;
        at += word;
    }
    return false;
}

bool frl_holds(const frl_text *text, int64_t first, int64_t end, const char *part) {
    int64_t length = (int64_t)strlen(part);
    for (int64_t i = frl_max(first, 0); i + length <= frl_min(end, text->length); i++)
        if (memcmp(text->chars + i, part, (size_t)length) == 0) return true;
    return false;
}
