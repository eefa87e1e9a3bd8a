// The tool with --device.
#include "support/shell.h"

#include <string.h>

#define ON_DEVICE(command) shell_ok(command " --device '%s'", device_under_test())

static int write_files(void **state) {
    (void)state;
    shell_ok(
        "awk 'BEGIN { print \"a,b,side\"; for (i = 0; i < 200; i++) print i %% 17 \",\" i %% 13"
        "\",\" (i %% 17 > i %% 13 + 2 ? \"left\" : \"right\") }' > rows.csv;"
        "echo '{\"inputs\": {\"x\": [null, 4]}, \"layers\": [{\"type\": \"recurrent_attention\","
        "\"name\": \"rare\", \"units\": 4}, {\"type\": \"output\", \"units\": 2}]}' > rare.json");
    return 0;
}

TEST(it_trains_resumes_and_predicts) {
    ON_DEVICE("ferrule train --data rows.csv --epochs 20 --learning-rate 0.01 --out m.safetensors");
    ON_DEVICE("ferrule train --data rows.csv --epochs 25 --resume --out m.safetensors");
    outcome done = ON_DEVICE("ferrule eval m.safetensors --data rows.csv --json");
    double loss = result_number(done, "loss");
    assert_true(result_number(done, "accuracy") > 0.9);
    done = shell_ok("ferrule eval m.safetensors --data rows.csv --json");
    EXPECT_NEAR("on the CPU", result_number(done, "loss"), loss, 1e-4);
    EXPECT_CONTAINS(ON_DEVICE("ferrule predict m.safetensors --data rows.csv --tf32").out, "right");
}

TEST(summary_shows_what_falls_back) {
    const char *shown = ON_DEVICE("ferrule summary rare.json").out;
    EXPECT_CONTAINS(shown, "(gpu), attending (");
    EXPECT_CONTAINS(shown, "fall back to the CPU: rare\n");
    shown = shell_ok("for f in '%s'/bench/*.json; do ferrule summary \"$f\" --device '%s'; done | "
                     "grep -c 'no op falls back'",
                     SOURCE_FOLDER, device_under_test())
                .out;
    assert_string_equal(shown, "6\n");
}

TEST(bench_names_the_device_and_claims_no_peak_for_it) {
    outcome done = ON_DEVICE("ferrule bench rare.json --length 3 --seconds 0 --profile --json");
    assert_true(json_is_string(json_object_get(done.results, "device")));
    EXPECT_CONTAINS(done.out, "\"share_of_peak\":null");
    assert_null(strstr(ON_DEVICE("ferrule bench rare.json --seconds 0 --profile").out, "nan"));
}

// The cause depends on the machine, but each names CUDA and offers the CPU.
TEST(a_gpu_that_is_not_there_is_an_error) {
    outcome done = shell("ferrule summary rare.json --device cuda:999");
    assert_int_equal(done.status, 1);
    EXPECT_CONTAINS(done.err, "CUDA");
    EXPECT_CONTAINS(done.err, "or use the device cpu");
    assert_int_equal(shell("ferrule summary rare.json --device gpu").status, 2);
    shell_ok("! ldd \"$(command -v ferrule)\" | grep -E 'libcu(da|blas|dnn)'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_trains_resumes_and_predicts),
        cmocka_unit_test(summary_shows_what_falls_back),
        cmocka_unit_test(bench_names_the_device_and_claims_no_peak_for_it),
        cmocka_unit_test(a_gpu_that_is_not_there_is_an_error),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
