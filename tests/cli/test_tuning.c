// The flags of fine-tuning, validation, checkpoints and profiling.
#include "cli/tables.h"

#define TRAIN "ferrule train small.json --data parcels.csv --ignore price"
#define TUNE "ferrule train first --data other.csv --ignore price --freeze-until hidden"

TEST(other_classes_get_a_new_head_and_the_run_resumes) {
    shell_ok(TRAIN " --out first; sed 's/medium/large/; s/small/tiny/' parcels.csv > other.csv");
    outcome done = shell_ok(TUNE " --epochs 4 --holdout 0.2 --out whole --json");
    EXPECT_CONTAINS(done.err, "'output_1' is a new head, with 2 units where it had 3");
    EXPECT_NEAR("accuracy", result_number(done, "test.accuracy"), 1, 0.03);
    shell_ok(TUNE " --epochs 2 --holdout 0.2 --out parts\n" TUNE
                  " --epochs 4 --out parts --resume\n"
                  "cmp whole parts");
    done = shell_ok("ferrule summary whole --json");
    EXPECT_NEAR("parameters", result_number(done, "parameters"), 16 * 2 + 2, 0);
    EXPECT_CONTAINS(shell_ok("ferrule summary whole").out, "64 more are frozen");
    done = shell_ok("ferrule train first --data parcels.csv --ignore price --epochs 1 --out same");
    EXPECT(!strstr(done.err, "head"), "the classes are the same: %s", done.err);
    done =
        shell_ok("ferrule train first --data parcels.csv --target price --new-head --holdout 0.2 "
                 "--out priced --json");
    EXPECT(result_number(done, "test.rmse") < 8, "the mean would give 26: %s", done.out);
    expect_refusal(TRAIN " --freeze-until hiden", 2, "did you mean 'hidden'");
}

TEST(a_validation_set_stops_the_run_and_copies_are_kept) {
    outcome done = shell_ok("head -31 parcels.csv > check.csv\n" TRAIN
                            " --validation check.csv --monitor accuracy --patience 2 --keep-last 2 "
                            "--keep-best --optimizer rmsprop --schedule 'cosine[warmup=5]' "
                            "--accumulate 2 --balance-classes --out kept.model --json");
    EXPECT_NEAR("examples", result_number(done, "examples"), 200, 0);
    EXPECT_NEAR("validation", result_number(done, "validation_examples"), 30, 0);
    EXPECT_NEAR("epochs", result_number(done, "epochs"), result_number(done, "best_epoch") + 2, 0);
    assert_string_equal(shell_ok("ls kept-best.model kept-step*.model | wc -l").out, "3\n");
    expect_refusal(TRAIN " --validation 0.1", 2, "--set validation=0.1");
}

TEST(a_profile_has_a_row_for_each_layer) {
    outcome done = shell_ok(TRAIN " --epochs 1 --profile");
    EXPECT_CONTAINS(done.out, "forward  backward    update");
    EXPECT_CONTAINS(done.out, "\nhidden ");
    done = shell_ok(TRAIN " --profile --max-seconds 0 --json");
    EXPECT_NEAR("steps", result_number(done, "profile.steps"), 1, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_classes_get_a_new_head_and_the_run_resumes),
        cmocka_unit_test(a_validation_set_stops_the_run_and_copies_are_kept),
        cmocka_unit_test(a_profile_has_a_row_for_each_layer),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
