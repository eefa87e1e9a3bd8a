// Changes one field, at any depth, and mends the lengths of the messages around it.
#include "fuzz/engine/mutate.h"

#include <math.h>

enum { NUMBER = 0, EIGHT_BYTES = 1, COUNTED = 2, FOUR_BYTES = 5, MOST_CHANGED_BYTES = 256 };

typedef struct {
    const uint8_t *start, *contents, *end;
    uint64_t tag;
} field;

// These return what follows, or NULL if the bytes are not well formed.
static const uint8_t *read_number(uint64_t *out, const uint8_t *at, const uint8_t *end) {
    *out = 0;
    for (int shift = 0; at < end && shift < 64; shift += 7) {
        *out |= (uint64_t)(*at & 127) << shift;
        if (*at++ < 128) return at;
    }
    return NULL;
}

static const uint8_t *read_field(field *out, const uint8_t *at, const uint8_t *end) {
    out->start = at;
    out->contents = read_number(&out->tag, at, end);
    if (!out->contents || out->tag < 8) return NULL;
    uint64_t kind = out->tag & 7, size = kind == FOUR_BYTES ? 4 : 8;
    if (kind == NUMBER) return out->end = read_number(&size, out->contents, end);
    if (kind == COUNTED) out->contents = read_number(&size, out->contents, end);
    bool is_known = kind == EIGHT_BYTES || kind == COUNTED || kind == FOUR_BYTES;
    if (!is_known || !out->contents || size > (uint64_t)(end - out->contents)) return NULL;
    return out->end = out->contents + size;
}

static void write_number(frl_text *out, uint64_t number) {
    for (; number >= 128; number >>= 7)
        frl_text_append_bytes(out, &(uint8_t){(uint8_t)(number | 128)}, 1);
    frl_text_append_bytes(out, &(uint8_t){(uint8_t)number}, 1);
}

static void copy(frl_text *out, const uint8_t *start, const uint8_t *end) {
    frl_text_append_bytes(out, start, (size_t)(end - start));
}

// They may be a name, or an array of 64-bit numbers such as a shape.
static void change_bytes(frl_text *out, const field *chosen, test_dice *dice) {
    uint8_t bytes[MOST_CHANGED_BYTES];
    size_t size = (size_t)frl_min(chosen->end - chosen->contents, sizeof bytes);
    const uint8_t *rest = chosen->contents + size;
    memcpy(bytes, chosen->contents, size);
    if (size && size % 8 == 0 && !one_in(dice, 3)) {
        int64_t number = draw_integer(dice);
        memcpy(bytes + 8 * roll(dice, 0, (int64_t)size / 8 - 1), &number, sizeof number);
    } else if (size && one_in(dice, 2)) {
        size = LLVMFuzzerMutate(bytes, size, one_in(dice, 2) ? size : sizeof bytes);
    } else {
        frl_text_append(out, draw_word(dice));
        return;
    }
    copy(out, bytes, bytes + size);
    copy(out, rest, chosen->end);
}

// NOLINTNEXTLINE(misc-no-recursion): each level is shorter than the last.
static void change_field(frl_text *out, const field *chosen, test_dice *dice) {
    write_number(out, chosen->tag);
    if ((chosen->tag & 7) == NUMBER) {
        write_number(out, (uint64_t)draw_integer(dice));
    } else if ((chosen->tag & 7) == COUNTED) {
        frl_text inner = {0};
        mutate_protobuf(&inner, chosen->contents, (size_t)(chosen->end - chosen->contents), dice);
        if (!inner.length) change_bytes(&inner, chosen, dice);
        write_number(out, (uint64_t)inner.length);
        frl_text_append_bytes(out, frl_text_string(&inner), (size_t)inner.length);
        frl_text_free(&inner);
    } else {
        static const float reals[] = {0, -1, 0.5F, 3, 1e-40F, 3e38F, -3e38F, INFINITY, NAN};
        for (const uint8_t *at = chosen->contents; at < chosen->end; at += sizeof *reals)
            frl_text_append_bytes(out, &reals[roll(dice, 0, COUNT(reals) - 1)], sizeof *reals);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): as above.
void mutate_protobuf(frl_text *out, const uint8_t *bytes, size_t size_bytes, test_dice *dice) {
    const uint8_t *end = bytes + size_bytes;
    field next, chosen = {0}, other = {0};
    int64_t weights = 0, count = 0;
    for (const uint8_t *at = bytes; at < end;) {
        if (!(at = read_field(&next, at, end))) return;
        int64_t weight = 8 + frl_min(next.end - next.start, 200); // Longer ones hold more fields.
        if (roll(dice, 1, weights += weight) <= weight) chosen = next;
        if (one_in(dice, ++count)) other = next;
    }
    if (!chosen.start || !other.start) return;
    // At each level, one time in 5 the field is dropped, doubled, replaced or given a neighbour.
    int64_t choice = roll(dice, 0, 19);
    copy(out, bytes, choice == 1 || choice == 3 ? chosen.end : chosen.start);
    if (choice == 1) copy(out, chosen.start, chosen.end);
    if (choice == 2) copy(out, other.start, other.end);
    if (choice >= 3) change_field(out, &chosen, dice);
    copy(out, chosen.end, end);
}
