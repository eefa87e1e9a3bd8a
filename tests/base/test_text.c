// Memory, growing text, Unicode and messages.
#include "support/witness.h"

#include "base/unicode.h"
#include "base/utf16.h"

TEST(blocks_are_aligned_and_impossible_sizes_are_refused) {
    test_witness witness;
    witness_open(&witness);
    for (int64_t count = 0; count < 40; count++) {
        char *block = frl_allocate(witness.context, count, 3);
        EXPECT(block && (uintptr_t)block % FRL_ALIGNMENT == 0, "%p is not aligned", (void *)block);
        for (int64_t i = 0; i < 3 * count; i++) assert_int_equal(block[i], 0);
        frl_release(witness.context, block);
    }
    assert_null(frl_allocate(witness.context, INT64_MAX / 2, 8));
    assert_null(frl_allocate(witness.context, -1, 1));
    assert_non_null(strstr(ferrule_last_error(), "out of memory"));
    assert_true(witness.largest < 4096);
    witness_close(&witness);
}

TEST(a_text_remembers_a_refusal_and_keeps_what_it_had) {
    test_witness witness;
    witness_open(&witness);
    frl_text text = {.context = witness.context};
    assert_string_equal(frl_text_string(&text), "");
    frl_text_format(&text, "%s %d", "over eight bytes", 42);
    witness.countdown = 1;
    frl_text_format(&text, "%100s", "");
    frl_text_append(&text, "!");
    assert_int_equal(text.status, FERRULE_E_MEMORY);
    assert_string_equal(text.chars, "over eight bytes 42");
    frl_text_free(&text);
    witness_close(&witness);
}

// The ill-formed sequences are the kinds in table 3-7 of the Unicode Standard.
TEST(utf8_is_checked_strictly) {
    static const char *const bad[] = {"\x80",
                                      "\xC0\xAF",
                                      "\xE0\x9F\xBF",
                                      "\xED\xA0\x80",
                                      "\xF0\x8F\xBF\xBF",
                                      "\xF4\x90\x80\x80",
                                      "\xE2\x82",
                                      "\xFF"};
    for (size_t i = 0; i < COUNT(bad); i++)
        EXPECT(!frl_utf8_is_valid(bad[i]), "case %zu passed", i);
    frl_text text = {0};
    for (uint32_t code = 1; code <= 0x10FFFF; code += 1 + code / 500) {
        frl_text_clear(&text);
        frl_text_append_character(&text, code);
        EXPECT(frl_utf8_length(text.chars) == (code >> 11 == 0x1B ? 0 : (size_t)text.length),
               "U+%X", code);
    }
    frl_text_free(&text);
}

TEST(utf16_needs_whole_pairs) {
    frl_text text = {0};
    EXPECT_OK(frl_utf16_decode(&text, "\xFF\xFE\xAC\x20\x3D\xD8\x1D\xDC", 8));
    assert_string_equal(text.chars, "\xE2\x82\xAC\xF0\x9F\x90\x9D");
    EXPECT_ERROR("first half", frl_utf16_decode(&text, "\xFF\xFE\x3D\xD8", 4), FERRULE_E_FORMAT,
                 "cut off");
    EXPECT_ERROR("second half", frl_utf16_decode(&text, "\xFF\xFE\x1D\xDC", 4), FERRULE_E_FORMAT,
                 "damaged");
    frl_text_free(&text);
}

TEST(a_message_is_safe_to_print_whatever_it_quotes) {
    frl_error_set("'%s' is bad", "\x1B[2J\xC3\xA9\xFF\n");
    frl_error_prefix("line %d", 3);
    assert_string_equal(ferrule_last_error(), "line 3: '?[2J\xC3\xA9?"
                                              "?' is bad");
    frl_error_set("%*s", FRL_MESSAGE_SIZE, "\xC3\xA9");
    assert_int_equal(strlen(ferrule_last_error()), FRL_MESSAGE_SIZE - 1);
    assert_true(frl_utf8_is_valid(ferrule_last_error()));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_aligned_and_impossible_sizes_are_refused),
        cmocka_unit_test(a_text_remembers_a_refusal_and_keeps_what_it_had),
        cmocka_unit_test(utf8_is_checked_strictly),
        cmocka_unit_test(utf16_needs_whole_pairs),
        cmocka_unit_test(a_message_is_safe_to_print_whatever_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
