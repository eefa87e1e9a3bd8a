// Changes that keep an input well formed. libFuzzer's own would seldom get past a parser of syntax.
#ifndef TESTS_FUZZ_ENGINE_MUTATE_H
#define TESTS_FUZZ_ENGINE_MUTATE_H

#include "fuzz/harness.h"
#include "support/dice.h"

// libFuzzer's own mutation, in place. Returns the new size.
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size_bytes, size_t capacity_bytes);

// A word from the parser's source.
const char *draw_word(test_dice *dice);

// Most often a small number, and otherwise one at the edge of a type or a limit.
int64_t draw_integer(test_dice *dice);

// These append a changed copy, or nothing if the bytes are not well formed.
void mutate_json(frl_text *out, const uint8_t *bytes, size_t size_bytes, test_dice *dice);
void mutate_protobuf(frl_text *out, const uint8_t *bytes, size_t size_bytes, test_dice *dice);

#endif
