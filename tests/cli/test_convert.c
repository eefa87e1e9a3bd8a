// `ferrule convert`, and the other commands on what it writes.
#include "support/shell.h"

#include <string.h>

static int train_one(void **state) {
    (void)state;
    shell_ok("awk 'BEGIN { print \"a,b,kind\"; for (i = 0; i < 60; i++) "
             "print i %% 7 \",\" i %% 5 \",\" (i %% 7 > 3) }' > t.csv");
    shell_ok("ferrule train --data t.csv --epochs 3 --patience 0 --out m.safetensors");
    return 0;
}

static double converted_bytes(const char *arguments) {
    return result_number(shell_ok("ferrule convert m.safetensors %s --json", arguments), "bytes");
}

static double loss_of(const char *model) {
    return result_number(shell_ok("ferrule eval %s --data t.csv --json", model), "loss");
}

TEST(it_copies_drops_the_state_and_narrows) {
    double whole = converted_bytes("same.safetensors");
    shell_ok("cmp m.safetensors same.safetensors");
    double plain = converted_bytes("plain.safetensors --drop-training-state");
    double half = converted_bytes("half.safetensors --drop-training-state --dtype float16");
    EXPECT(plain < whole / 2 && half < plain * 0.8, "the sizes are %g, %g and %g", whole, plain,
           half);
    EXPECT_NEAR("plain", loss_of("plain.safetensors"), loss_of("m.safetensors"), 0);
    EXPECT_NEAR("half", loss_of("half.safetensors"), loss_of("m.safetensors"), 1e-2);
}

TEST(what_it_writes_as_onnx_predicts_alike_and_trains) {
    converted_bytes("m.onnx");
    converted_bytes("again.onnx");
    shell_ok("cmp m.onnx again.onnx");
    EXPECT_NEAR("onnx", loss_of("m.onnx"), loss_of("m.safetensors"), 1e-5);
    assert_string_equal(shell_ok("ferrule convert m.onnx back.safetensors").err, "");
    shell_ok("ferrule train m.onnx --data t.csv --epochs 20 --out more.safetensors");
    assert_true(loss_of("more.safetensors") < loss_of("m.safetensors"));
}

TEST(flags_for_the_import_apply_once_to_a_run_that_is_resumed) {
    static const char train[] =
        "ferrule train m.onnx --data t.csv --input-mean 1,2 --loss kl_divergence";
    converted_bytes("m.onnx");
    shell_ok("%s --epochs 4 --out whole.safetensors", train);
    shell_ok("%s --epochs 2 --out parts.safetensors", train);
    shell_ok("%s --epochs 4 --out parts.safetensors --resume", train);
    shell_ok("cmp whole.safetensors parts.safetensors && grep -qa kl_divergence whole.safetensors");
}

TEST(wrong_calls_write_nothing) {
    static const struct {
        const char *arguments, *says;
        int status;
    } rows[] = {
        {"m.safetensors", "convert needs OUT after MODEL", 2},
        {"m.safetensors out.h5", "must end in .safetensors or .onnx", 2},
        {"m.safetensors out.onnx extra", "unexpected argument 'extra'", 2},
        {"m.safetensors out.onnx --dtype float16", "ONNX is written in float32", 2},
        {"m.safetensors ./m.safetensors", "would replace what is being converted", 2},
        {"m.safetensors out.onnx --input-mean 1", "apply only to an ONNX model", 1},
        {"m.safetensors out.onnx --weights t.csv", "t.csv: it is not a safetensors file", 1},
        {"absent out.onnx", "cannot read 'absent'", 1},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        outcome done = shell("ferrule convert %s", rows[i].arguments);
        EXPECT_CONTAINS(done.err, rows[i].says);
        assert_int_equal(done.status, rows[i].status);
        shell_ok("! ls out.*");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_copies_drops_the_state_and_narrows),
        cmocka_unit_test(what_it_writes_as_onnx_predicts_alike_and_trains),
        cmocka_unit_test(flags_for_the_import_apply_once_to_a_run_that_is_resumed),
        cmocka_unit_test(wrong_calls_write_nothing),
    };
    return cmocka_run_group_tests(tests, train_one, NULL);
}
