// The stock tool on the file that examples/custom.c saves.
#include "support/shell.h"

#include <stdlib.h>
#include <string.h>

TEST(a_model_of_a_programs_own_layers_needs_no_code) {
    static const double products[] = {0.25, -0.375};
    double answers[COUNT(products)];
    const char *at = shell_ok("'%s/examples/custom'", BUILD_FOLDER).out;
    for (size_t i = 0; i < COUNT(products); i++) {
        at = strchr(at, ':');
        assert_non_null(at);
        answers[i] = strtod(++at, NULL);
        EXPECT_NEAR("what it learnt", answers[i], products[i], 0.03);
    }
    at = shell_ok("printf 'a,b,product\\n0.5,0.5,0.25\\n-0.75,0.5,-0.375\\n' > rows.csv;"
                  "cut -d, -f1,2 rows.csv > questions.csv;"
                  "ferrule predict custom.safetensors --data questions.csv")
             .out;
    for (size_t i = 0; i < COUNT(products); i++) {
        at = strchr(at, '\n');
        assert_non_null(at);
        EXPECT_NEAR("the tool's answer", strtod(++at, NULL), answers[i], 1e-5);
    }
    outcome done = shell_ok("ferrule gradcheck custom.safetensors --json");
    assert_true(result_number(done, "max_relative_error") < 1e-6);
    shell_ok("ferrule train custom.safetensors --data rows.csv --epochs 2 --out further");
    EXPECT_CONTAINS(shell_ok("ferrule summary further").out, "charbonnier");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_of_a_programs_own_layers_needs_no_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
