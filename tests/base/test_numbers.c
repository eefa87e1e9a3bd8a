// Numbers as text, in any locale, and random numbers.
#include "support/dice.h"
#include "support/support.h"

#include "base/json.h"
#include "base/number.h"
#include "base/sort.h"

#include <locale.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

extern char **environ;

TEST(only_a_whole_decimal_number_is_parsed) {
    static const char *const bad[] = {"",    "-",    ".",   "1e",  "1e+",   " 1", "1 ",
                                      "1,5", "0x10", "inf", "nan", "1.2.3", "--1"};
    double real = 0;
    int64_t integer = 0;
    for (size_t i = 0; i < COUNT(bad); i++)
        EXPECT(!frl_parse_real(&real, bad[i]) && !frl_parse_integer(&integer, bad[i]),
               "'%s' was parsed", bad[i]);
    assert_true(frl_parse_real(&real, "1e999") && isinf(real));
    assert_true(frl_parse_integer(&integer, "-9223372036854775807") && integer == -INT64_MAX);
    assert_false(frl_parse_integer(&integer, "9223372036854775808"));
}

TEST(parsing_agrees_with_the_c_library_to_the_last_bit) {
    test_dice dice = {1};
    for (int trial = 0; trial < 50000; trial++) {
        char text[64] = "-";
        int64_t length = roll(&dice, 0, 1), digits = roll(&dice, 1, 22),
                point = roll(&dice, 0, digits);
        for (int64_t i = 0; i < digits; i++) {
            if (i == point) text[length++] = '.';
            text[length++] = (char)roll(&dice, '0', '9');
        }
        if (one_in(&dice, 4)) frl_format(text + length, 8, "e%d", (int)roll(&dice, -330, 280));
        double value = 0;
        EXPECT(frl_parse_real(&value, text) && value == strtod(text, NULL), "%s gave %.17g", text,
               value);
    }
}

TEST(a_written_number_is_short_and_reads_back_the_same) {
    assert_string_equal(frl_real_text(0.1).chars, "0.1");
    assert_string_equal(frl_float_text(0.1F).chars, "0.1");
    for (uint64_t trial = 0; trial < 10000; trial++) {
        uint64_t bits = frl_random_bits(2, trial);
        double real = 0;
        float single = 0;
        memcpy(&real, &bits, sizeof real);
        memcpy(&single, &bits, sizeof single);
        EXPECT(isnan(real) || strtod(frl_real_text(real).chars, NULL) == real, "%a", real);
        EXPECT(isnan(single) || strtof(frl_float_text(single).chars, NULL) == single, "%a", single);
    }
}

static void enter_comma_locale(void) {
    path_text folder = temporary_path(""), made = temporary_path("comma");
    char *arguments[] = {"localedef", "-i", "de_DE", "-f", "ISO-8859-1", made.chars, NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == 0)
        waitpid(child, NULL, 0);
    if (setenv("LOCPATH", folder.chars, 1) == 0 && setlocale(LC_NUMERIC, "comma")) return;
    print_message("skipped, because localedef cannot make de_DE; install 'locales'\n");
    skip();
}

TEST(a_comma_locale_changes_nothing_and_is_left_alone) {
    enter_comma_locale();
    char theirs[16];
    double value = 0;
    frl_text text = {0};
    json_t *object = NULL;
    bool parsed = frl_parse_real(&value, "1.25e2");
    frl_text_format(&text, "%g %s ", 0.5, frl_real_text(2.75).chars);
    ferrule_status status = frl_json_parse(&object, "{\"a\":1.5}", 9);
    if (!status) status = frl_json_write(&text, object);
    snprintf(theirs, sizeof theirs, "%g", 0.5);
    assert_non_null(setlocale(LC_NUMERIC, "C"));
    EXPECT_OK(status);
    assert_string_equal(theirs, "0,5");
    assert_true(parsed && value == 125);
    assert_string_equal(text.chars, "0.5 2.75 {\"a\":1.5}");
    frl_text_free(&text);
}

// The outputs for seed 1234567 that are published with SplitMix64.
TEST(random_bits_are_splitmix64) {
    assert_int_equal(frl_random_bits(1234567, 0), UINT64_C(6457827717110365317));
    assert_int_equal(frl_random_bits(1234567, 1), UINT64_C(3203168211198807973));
    assert_int_equal(frl_random_bits(1234567, 4), UINT64_C(16408922859458223821));
    assert_int_not_equal(frl_random_key(1, "ab"), frl_random_key(1, "ba"));
    assert_int_not_equal(frl_random_key(1, "ab"), frl_random_key(2, "ab"));
}

// Each tolerance is about five standard errors.
TEST(draws_have_their_distributions) {
    enum { DRAWS = 100000 };
    double uniform = 0, narrow = 0, neighbours = 0, moments[4] = {0};
    for (uint32_t i = 0; i < DRAWS; i++) {
        double value = frl_random_narrow(3, i) * 0x1p-32, normal = frl_random_normal(3, i);
        uniform += frl_random_uniform(3, i) / DRAWS;
        narrow += value / DRAWS;
        neighbours += value * frl_random_narrow(3, i + 1) * 0x1p-32 / DRAWS;
        for (int power = 1; power <= 4; power++) moments[power - 1] += pow(normal, power) / DRAWS;
    }
    EXPECT_NEAR("uniform", uniform, 0.5, 0.005);
    EXPECT_NEAR("narrow", narrow, 0.5, 0.005);
    EXPECT_NEAR("neighbours", neighbours, 0.25, 0.005);
    EXPECT_NEAR("mean", moments[0], 0, 0.016);
    EXPECT_NEAR("variance", moments[1], 1, 0.023);
    EXPECT_NEAR("kurtosis", moments[3], 3, 0.05);
}

TEST(every_order_of_a_shuffle_is_as_likely) {
    int counts[3][3] = {0}; // The first two items fix the order.
    for (uint64_t seed = 0; seed < 60000; seed++) {
        int64_t items[] = {0, 1, 2};
        frl_shuffle(items, 3, frl_random_key((int64_t)seed, "order"));
        counts[items[0]][items[1]]++;
    }
    for (int first = 0; first < 3; first++)
        for (int second = 0; second < 3; second++)
            EXPECT_NEAR("count", counts[first][second], first == second ? 0 : 10000, 0.05);
}

static bool is_less(const void *user, int64_t a, int64_t b) {
    (void)user;
    return a < b;
}

TEST(sorting_undoes_a_shuffle) {
    int64_t items[100];
    for (int64_t count = 0; count <= 100; count++) {
        for (int64_t i = 0; i < count; i++) items[i] = i / 3;
        frl_shuffle(items, count, (uint64_t)count);
        frl_sort(items, count, is_less, NULL);
        for (int64_t i = 0; i < count; i++) assert_int_equal(items[i], i / 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_decimal_number_is_parsed),
        cmocka_unit_test(parsing_agrees_with_the_c_library_to_the_last_bit),
        cmocka_unit_test(a_written_number_is_short_and_reads_back_the_same),
        cmocka_unit_test(a_comma_locale_changes_nothing_and_is_left_alone),
        cmocka_unit_test(random_bits_are_splitmix64),
        cmocka_unit_test(draws_have_their_distributions),
        cmocka_unit_test(every_order_of_a_shuffle_is_as_likely),
        cmocka_unit_test(sorting_undoes_a_shuffle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
