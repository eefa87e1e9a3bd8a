// What `eval` prints, and its flags.
#include "tables.h"

TEST(a_classifier_gets_its_tables) {
    shell_ok("ferrule train small.json --data parcels.csv --out sizes");
    outcome done = shell_ok("ferrule eval sizes --data parcels.csv --top 2 --beta 2");
    EXPECT_CONTAINS(done.out, "\nclass             precision  recall      F1  F-beta  Matthews  "
                              "ROC area  PR area  support\n"
                              "large                1.0000  1.0000  1.0000  1.0000    1.0000    "
                              "1.0000   1.0000       66\n");
    EXPECT_CONTAINS(done.out, "\ntop-2 accuracy        1.0000\n");
    EXPECT_CONTAINS(done.out, "\ntrue \\ predicted  large  medium  small\n"
                              "large                66       0      0\n");
    EXPECT_CONTAINS(done.out, "\n0.9 to 1 ");
    done = shell_ok("ferrule eval sizes --data parcels.csv --costs 0,0,1 --thresholds 4 --json");
    EXPECT_NEAR("all are small", result_number(done, "accuracy"), 67.0 / ROWS, 1e-12);
    EXPECT_NEAR("thresholds", result_number(done, "thresholds"), 4, 0);
    expect_refusal("ferrule eval sizes --data parcels.csv --threshold 0.2", 2, "use 'costs'");
    expect_refusal("ferrule eval sizes --data parcels.csv --costs 1,x", 2, "'costs' must be");

    done = shell_ok("sed '2,11s/small$/tiny/' parcels.csv >new.csv; "
                    "ferrule eval sizes --data new.csv --json");
    EXPECT_NEAR("unknown", result_number(done, "unknown_rows"), 4, 0);
    EXPECT_NEAR("wrong", result_number(done, "micro.recall"), 1 - 4.0 / ROWS, 1e-12);
}

TEST(a_threshold_moves_the_choice_between_two_classes) {
    shell_ok("ferrule train small.json --data parcels.csv --target zone --out zones");
    outcome done = shell_ok("ferrule eval zones --data parcels.csv --threshold 1 --json");
    EXPECT_NEAR("none is near", result_number(done, "recall"), 0, 0);
    EXPECT_NEAR("all are far", result_number(done, "accuracy"), 0.4, 1e-12);
}

TEST(numbers_get_their_errors_by_column) {
    shell_ok("ferrule train small.json --data parcels.csv --target price --out prices");
    outcome done = shell_ok("ferrule eval prices --data parcels.csv");
    EXPECT_CONTAINS(done.out, "relative squared error      R2  Pearson r\nprice ");
    expect_refusal("ferrule eval prices --data parcels.csv --costs 1", 2, "needs classes");
}

TEST(many_classes_are_summed_up_and_their_names_are_harmless) {
    shell_ok(
        "(echo x,y; for i in $(seq 80); do printf '%%d,c\\302\\233%%dm\\n' $i $((i %% 40)); done) "
        ">many.csv; ferrule train small.json --data many.csv --epochs 1");
    outcome done = shell_ok("ferrule eval model.safetensors --data many.csv");
    EXPECT_CONTAINS(done.out, "\ncommonest errors");
    EXPECT(!strstr(done.out, "\302\233") && !strstr(done.out, "support"), "%s", done.out);
    done = shell_ok("ferrule eval model.safetensors --data many.csv --detail each");
    EXPECT_CONTAINS(done.out, "\nc\\x9B39m ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_classifier_gets_its_tables),
        cmocka_unit_test(a_threshold_moves_the_choice_between_two_classes),
        cmocka_unit_test(numbers_get_their_errors_by_column),
        cmocka_unit_test(many_classes_are_summed_up_and_their_names_are_harmless),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
