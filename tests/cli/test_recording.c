// The flags that record a run, and the report's warnings.
#include "tables.h"

// `stack N ACTIVATION` describes so many dense layers.
#define STACK                                                                                      \
    "stack() { printf '{\"layers\": ['; for i in $(seq $1); do printf '{\"type\": \"dense\", "     \
    "\"units\": 64, \"activation\": \"%%s\"},' $2; done; echo '{\"type\": \"output\"}]}'; }; "

// The page's JSON, as the results of a command.
#define SHOW_RUN "grep -A1 'id=\"run\"' run.html"

TEST(each_ailment_is_named_and_a_healthy_run_has_none) {
    static const struct {
        const char *layers, *flags, *warning;
    } cases[] = {
        {"2 relu", "--data parcels.csv --holdout 0.2", NULL},
        {"8 relu", "--data parcels.csv --target price", NULL},
        {"3 relu", "--data parcels.csv --learning-rate 1", "Dead units"},
        {"9 sigmoid", "--data parcels.csv --optimizer sgd", "Vanishing gradients"},
        {"3 identity", "--data parcels.csv --target price --learning-rate 1",
         "Exploding gradients"},
        {"1 tanh", "--data noise.csv --learning-rate 0.1 --set weight_decay=5",
         "Very large updates"},
        {"2 relu", "--data noise.csv --holdout 0.5 --epochs 60", "Overfitting"},
        {"3 relu", "--data parcels.csv --target price --optimizer sgd --learning-rate 99",
         "Training diverged"},
    };
    shell_ok(
        "awk 'BEGIN { for (i = 1; i <= 200; i++) { for (j = 2; j < 12; j++) printf \"%%.3f,\", "
        "sin(i * i * j); print (sin(i * i * i) > 0) } }' >noise.csv");
    for (size_t i = 0; i < COUNT(cases); i++) {
        outcome done =
            shell_ok(STACK "stack %s >stack.json; ferrule train stack.json --epochs 10 %s "
                           "--threads 1 --out /dev/null --report run.html || :; " SHOW_RUN,
                     cases[i].layers, cases[i].flags);
        json_t *warnings = json_object_get(done.results, "warnings");
        bool found = !cases[i].warning && json_is_array(warnings) && !json_array_size(warnings);
        for (size_t j = 0; cases[i].warning && j < json_array_size(warnings); j++)
            found |=
                !strcmp(json_string_value(json_object_get(json_array_get(warnings, j), "title")),
                        cases[i].warning);
        EXPECT(found, "%s %s: %s", cases[i].layers, cases[i].flags, json_dumps(warnings, 0));
    }
}

TEST(the_page_ends_with_the_figures_of_the_saved_model) {
    outcome done = shell_ok("ferrule train --data parcels.csv --target price --holdout 0.2 "
                            "--report run.html --json");
    double rmse = result_number(done, "test.rmse");
    EXPECT_NEAR("test", result_number(shell_ok(SHOW_RUN), "evaluation.rmse"), rmse, 1e-5);

    done = shell_ok("ferrule train --data parcels.csv --target zone --ignore price --patience 3 "
                    "--report run.html --json");
    double best_epoch = result_number(done, "best_epoch"), epochs = result_number(done, "epochs");
    done = shell_ok(SHOW_RUN);
    assert_true(best_epoch < epochs);
    EXPECT_NEAR("best", result_number(done, "evaluation.step"),
                best_epoch * result_number(done, "model.steps_per_epoch"), 0);
}

TEST(resuming_a_finished_run_keeps_its_record) {
    const char *train = "ferrule train small.json --data parcels.csv --out again --resume "
                        "--report run.html --log run.jsonl";
    outcome done =
        shell_ok("%s && %s && test $(grep -c '\"event\":\"epoch\"' run.jsonl) = 20 && " SHOW_RUN,
                 train, train);
    EXPECT_NEAR("evaluation", result_number(done, "evaluation.examples"), ROWS, 0);
    EXPECT_NEAR("statistics", result_number(done, "statistics.step"), 260, 0);
}

TEST(bad_paths_are_refused_before_training) {
#define TRAIN "ferrule train small.json --data parcels.csv --out new "
    expect_refusal(TRAIN "--log parcels.csv", 2, "would replace the data; give another --log");
    expect_refusal(TRAIN "--report small.json", 2, "would replace MODEL; give another --report");
    expect_refusal(TRAIN "--report both --log both", 2, "both the report and the log");
    expect_refusal(TRAIN "--log new", 2, "both the log and the model");
    expect_refusal(TRAIN "--report absent/run.html", 1, "cannot write 'absent/run.html'");
    expect_refusal(TRAIN "--tensorboard small.json/events", 1, "cannot make the folder");
    expect_refusal(TRAIN "--log /dev/full", 1, "No space left");
    shell_ok("test ! -e new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_ailment_is_named_and_a_healthy_run_has_none),
        cmocka_unit_test(the_page_ends_with_the_figures_of_the_saved_model),
        cmocka_unit_test(resuming_a_finished_run_keeps_its_record),
        cmocka_unit_test(bad_paths_are_refused_before_training),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
