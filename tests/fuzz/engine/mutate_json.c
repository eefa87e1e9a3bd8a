#include "fuzz/engine/mutate.h"

enum { MOST_KEPT = 64, MOST_KEYS = 4096, MOST_TEXT_BYTES = 512 };

// A value, and where it is. An item of a list goes by the key of that list.
typedef struct {
    json_t *parent, *value;
    const char *key;
    size_t index;
} place;

typedef struct {
    test_dice *dice;
    int64_t seen;
    place chosen[2];
} search;

// Values that earlier inputs had under each key: those are the likeliest to be accepted there.
static json_t *kept;

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
static void visit(search *job, place here) {
    job->seen += here.parent != NULL;
    for (size_t i = 0; i < COUNT(job->chosen) && here.parent; i++)
        if (one_in(job->dice, job->seen)) job->chosen[i] = here;
    for (size_t i = 0; i < json_array_size(here.value); i++)
        visit(job, (place){here.value, json_array_get(here.value, i), here.key, i});
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(here.value, key, member) visit(job, (place){here.value, member, key});
}

static json_t *kept_for(const place *at) {
    char key[FRL_NAME_SIZE];
    snprintf(key, sizeof key, "%c%s", json_is_array(at->parent) ? '[' : '{', at->key);
    if (!kept || json_object_size(kept) > MOST_KEYS) {
        json_decref(kept);
        kept = json_object();
    }
    if (!json_object_get(kept, key)) json_object_set_new_nocheck(kept, key, json_array());
    return json_object_get(kept, key);
}

static json_t *draw_item(const json_t *list, test_dice *dice) {
    return json_array_get(list,
                          (size_t)roll(dice, 0, frl_max((int64_t)json_array_size(list), 1) - 1));
}

static json_t *draw_value(test_dice *dice) {
    static const char *const literals[] = {"null",
                                           "true",
                                           "false",
                                           "[]",
                                           "{}",
                                           "[[]]",
                                           "[null]",
                                           "0.5",
                                           "-0.5",
                                           "1e-320",
                                           "1e38",
                                           "1e300",
                                           "-1e300",
                                           "[1, 2]",
                                           "[[1, 2], [0, 1]]",
                                           "[1, 1, 1, 1, 1, 1, 1]",
                                           "[1, 1, 1, 1, 1, 1, 1, 1]",
                                           "[999999999, 999999999, 999999999]"};
    if (one_in(dice, 3)) return json_integer(draw_integer(dice));
    if (one_in(dice, 2)) return json_string(draw_word(dice));
    return json_loads(literals[roll(dice, 0, COUNT(literals) - 1)], JSON_DECODE_ANY, NULL);
}

// Of the same type, if it is text, a number or a truth value.
static json_t *draw_like(const json_t *value, test_dice *dice) {
    if (json_is_boolean(value)) return json_boolean(json_is_false(value));
    if (json_is_integer(value)) return json_integer(draw_integer(dice));
    if (!json_is_string(value)) return draw_value(dice);
    char text[MOST_TEXT_BYTES];
    size_t length = (size_t)frl_min((int64_t)json_string_length(value), sizeof text);
    memcpy(text, json_string_value(value), length);
    if (length) length = LLVMFuzzerMutate((uint8_t *)text, length, sizeof text);
    return length && !memchr(text, 0, length) ? json_stringn(text, length) : NULL;
}

// Takes `value`, and removes what was there if that is NULL.
static void replace(const place *at, json_t *value) {
    if (json_is_array(at->parent)) {
        if (value) json_array_set_new(at->parent, at->index, value);
        if (!value) json_array_remove(at->parent, at->index);
    } else {
        if (value) json_object_set_new(at->parent, at->key, value);
        if (!value) json_object_del(at->parent, at->key);
    }
}

static void add_beside(const place *at, test_dice *dice) {
    if (json_is_array(at->parent)) {
        json_t *item = one_in(dice, 2) ? at->value : draw_item(kept_for(at), dice);
        json_array_insert_new(at->parent, at->index, json_deep_copy(item));
        return;
    }
    place added = {at->parent, .key = draw_word(dice)};
    json_t *known = one_in(dice, 3) ? NULL : draw_item(kept_for(&added), dice);
    replace(&added, known ? json_deep_copy(known) : draw_value(dice));
}

static void change(json_t *document, test_dice *dice) {
    search job = {dice};
    visit(&job, (place){.value = document, .key = ""});
    const place *at = &job.chosen[0], *other = &job.chosen[1];
    if (!at->parent) return;
    json_t *list = kept_for(other);
    if (json_array_size(list) == MOST_KEPT) json_array_remove(list, 0);
    json_array_append_new(list, json_deep_copy(other->value));
    int64_t choice = roll(dice, 0, 9);
    if (choice < 2) {
        add_beside(at, dice);
    } else if (choice < 4) {
        replace(at, json_deep_copy(draw_item(kept_for(at), dice)));
    } else if (choice < 7) {
        replace(at, draw_like(at->value, dice));
    } else {
        replace(at, choice == 7   ? draw_value(dice)
                    : choice == 8 ? json_deep_copy(other->value)
                                  : NULL);
    }
}

void mutate_json(frl_text *out, const uint8_t *bytes, size_t size_bytes, test_dice *dice) {
    json_t *document = json_loadb((const char *)bytes, size_bytes, 0, NULL);
    if (!document) return;
    change(document, dice);
    (void)frl_json_write(out, document);
}
