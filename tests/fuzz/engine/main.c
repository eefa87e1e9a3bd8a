// What libFuzzer calls. FERRULE_FUZZER names the fuzzer, and FERRULE_WORDS a file of words for it.
#include "fuzz/engine/mutate.h"

#include "base/names.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t capacity_bytes,
                               unsigned seed);

static const fuzzer *chosen;
static frl_names words;

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer gives the signature.
int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    const char *name = getenv("FERRULE_FUZZER"), *path = getenv("FERRULE_WORDS");
    for (size_t i = 0; name && i < fuzzer_count; i++)
        if (strcmp(fuzzers[i].name, name) == 0) chosen = &fuzzers[i];
    if (!chosen) {
        fprintf(stderr, "set FERRULE_FUZZER to a fuzzer's name, such as onnx\n");
        exit(2);
    }
    frl_text list = {0};
    if (path) EXPECT_OK(frl_file_read(&list, path));
    EXPECT_OK(frl_names_add(&words, ""));
    for (char *word = path ? strtok(list.chars, "\n") : NULL; word; word = strtok(NULL, "\n"))
        EXPECT_OK(frl_names_add(&words, word));
    frl_text_free(&list);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes) {
    run_fuzzer(chosen, bytes, size_bytes);
    return 0;
}

const char *draw_word(test_dice *dice) {
    return frl_names_get(&words, roll(dice, 0, words.count - 1));
}

int64_t draw_integer(test_dice *dice) {
    static const int64_t edges[] = {16,        64,        128,          256,       4096,
                                    65536,     1 << 24,   999999999,    INT32_MAX, UINT32_MAX,
                                    1LL << 40, 1LL << 53, INT64_MAX - 1};
    if (!one_in(dice, 3)) return roll(dice, -2, 9);
    int64_t edge = edges[roll(dice, 0, COUNT(edges) - 1)] + roll(dice, -1, 1);
    return one_in(dice, 4) ? -edge - 1 : edge;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size_bytes, size_t capacity_bytes,
                               unsigned seed) {
    test_dice dice = {seed};
    size_t first = first_part_bytes(bytes, size_bytes), rest = size_bytes - first;
    if (chosen->syntax == IN_BYTES || one_in(&dice, 20))
        return LLVMFuzzerMutate(bytes, size_bytes, capacity_bytes);
    size_t kept = first + strlen(PART_MARK);
    if (size_bytes > kept && one_in(&dice, 5))
        return kept + LLVMFuzzerMutate(bytes + kept, size_bytes - kept, capacity_bytes - kept);
    frl_text changed = {0};
    (chosen->syntax == IN_JSON ? mutate_json : mutate_protobuf)(&changed, bytes, first, &dice);
    size_t length = (size_t)changed.length;
    bool fits = length && length + rest <= capacity_bytes;
    if (fits) {
        memmove(bytes + length, bytes + first, rest);
        memcpy(bytes, changed.chars, length);
    }
    frl_text_free(&changed);
    return fits ? length + rest : LLVMFuzzerMutate(bytes, size_bytes, capacity_bytes);
}
