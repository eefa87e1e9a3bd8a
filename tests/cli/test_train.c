#include "cli/tables.h"

#define TRAIN "ferrule train small.json --data parcels.csv --ignore price"

TEST(classes_are_learnt_and_reported) {
    outcome done = shell_ok(TRAIN " --holdout 0.25 --json");
    EXPECT_NEAR("examples", result_number(done, "examples"), 150, 0);
    EXPECT_NEAR("epochs", result_number(done, "epochs"), 20, 0);
    EXPECT_NEAR("ranks", result_number(done, "ranks"), 1, 0);
    EXPECT_NEAR("loss", result_number(done, "loss"), 0, 0.2);
    EXPECT_NEAR("held out", result_number(done, "test.examples"), 50, 0);
    EXPECT_NEAR("accuracy", result_number(done, "test.accuracy"), 1, 0.03);
    EXPECT(strchr(done.out, '\n')[1] == '\0', "more than one line: %s", done.out);
    EXPECT_CONTAINS(done.err, "epoch 20/20  loss ");
    EXPECT(!strpbrk(done.err, "\r\033"), "a log holds terminal codes: %s", done.err);
    done = shell_ok("test -s model.safetensors; " TRAIN " --test parcels.csv --epochs 1");
    EXPECT_CONTAINS(done.out, "trained on 200 examples for 1 epoch in ");
    EXPECT_CONTAINS(done.out, "saved model.safetensors\ntested on 200 examples: loss ");
}

TEST(the_test_is_what_eval_reports) {
    shell_ok("head -31 parcels.csv > test.csv");
    outcome done = shell_ok(TRAIN " --epochs 2 --test test.csv --out a --json");
    json_t *test = json_incref(json_object_get(done.results, "test"));
    done = shell_ok("ferrule eval a --data test.csv --json");
    EXPECT(json_equal(test, done.results), "eval differs: %s", done.out);
    json_decref(test);
}

TEST(with_no_model_one_is_chosen_and_stops_by_itself) {
    outcome done = shell_ok("ferrule train --data parcels.csv --target 3 --ignore size "
                            "--patience 2 --learning-rate 0.01 --holdout 0.2 --json");
    EXPECT_CONTAINS(done.err, "note: chose ");
    EXPECT_NEAR("examples", result_number(done, "examples"), 160, 0);
    EXPECT_NEAR("epochs", result_number(done, "epochs"), result_number(done, "best_epoch") + 2, 0);
    EXPECT(result_number(done, "test.rmse") < 8, "the mean would give 26: %s", done.out);
    done = shell_ok("awk 'BEGIN { print \"x,y\"; for (i = 0; i < 60; i++) print i \",\" i %% 3 }' "
                    "> grades.csv\n"
                    "ferrule train --data grades.csv --task classify --epochs 1");
    EXPECT_CONTAINS(done.err, "3 classes");
}

TEST(flags_reach_the_saved_model) {
    shell_ok(TRAIN " --epochs 0 --batch 7 --learning-rate 0.125 --seed 5 --dtype float64 "
                   "--set optimizer=sgd --set final-fraction=0.5 --out a");
    ferrule_model *model = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_model_load(&model, NULL, temporary_path("a").chars, NULL));
    EXPECT_OK(ferrule_model_describe(&report, model));
    static const char *const parts[] = {
        "\"batch\":7,", "\"learning_rate\":0.125,", "\"optimizer\":\"sgd\"",
        "\"seed\":5",   "\"final_fraction\":0.5,",  "\"dtype\":\"float64\""};
    for (size_t i = 0; i < COUNT(parts); i++)
        EXPECT_CONTAINS(ferrule_report_json(report), parts[i]);
    ferrule_report_free(report);
    ferrule_model_free(model);
}

static void expect_same_weights(const ferrule_model *model, const char *saved) {
    ferrule_model *loaded = NULL;
    EXPECT_OK(ferrule_model_load(&loaded, NULL, temporary_path(saved).chars, NULL));
    ferrule_shape shape;
    const char *name = ferrule_model_tensor(model, 0, &shape);
    float expected[128] = {0}, actual[128] = {0};
    size_t count = (size_t)(shape.sizes[0] * shape.sizes[1]);
    EXPECT(count <= COUNT(actual), "'%s' has %zu values", name, count);
    EXPECT_OK(ferrule_model_get_tensor(expected, model, name, FERRULE_FLOAT32, count));
    EXPECT_OK(ferrule_model_get_tensor(actual, loaded, name, FERRULE_FLOAT32, count));
    assert_memory_equal(actual, expected, sizeof actual);
    ferrule_model_free(loaded);
}

TEST(the_rows_tested_are_those_that_training_never_saw) {
    outcome done = shell_ok(TRAIN " --holdout 0.3 --seed 6 --epochs 2 --out a --json");
    ferrule_data *data = NULL, *kept = NULL, *held_out = NULL;
    ferrule_model *model = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_data_open(&data, NULL, temporary_path("parcels.csv").chars, "ignore=price"));
    EXPECT_OK(ferrule_data_split(&kept, &held_out, data, 0.3, 6));
    EXPECT_OK(ferrule_model_load(&model, NULL, temporary_path("small.json").chars, "seed=6"));
    EXPECT_OK(ferrule_model_fit(model, kept, "epochs=2"));
    EXPECT_OK(ferrule_model_evaluate(&report, model, held_out, NULL));
    expect_same_weights(model, "a");
    EXPECT_NEAR("loss", result_number(done, "test.loss"), ferrule_report_number(report, "loss"), 0);
    ferrule_report_free(report);
    ferrule_model_free(model);
    ferrule_data_free(held_out);
    ferrule_data_free(kept);
    ferrule_data_free(data);
}

TEST(no_epochs_save_the_initial_weights) {
    shell_ok("printf 'a,b,c,d,y\\n1,2,3,4,p\\n2,1,4,3,q\\n3,4,1,2,r\\n' > four.csv");
    outcome done = shell_ok("ferrule train fixed.json --data four.csv --epochs 0 --seed 3 --json");
    EXPECT_NEAR("epochs", result_number(done, "epochs"), 0, 0);
    EXPECT(json_is_null(json_object_get(done.results, "loss")), "there is a loss: %s", done.out);
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_load(&model, NULL, temporary_path("fixed.json").chars, "seed=3"));
    expect_same_weights(model, "model.safetensors");
    ferrule_model_free(model);
}

TEST(the_seed_decides_the_file_and_threads_do_not) {
    shell_ok("sed 's/\"units\": 16/\"units\": 2048/' small.json > wide.json\n"
             "train='ferrule train wide.json --data parcels.csv --epochs 2 --batch 128'\n"
             "for n in 1 2 3; do $train --holdout 0.1 --seed 1 --threads $n --out $n; done\n"
             "$train --holdout 0.1 --seed 2 --out other\n"
             "cmp 1 2; cmp 1 3; ! cmp 1 other");
}

TEST(resuming_inherits_the_run_and_changes_no_byte) {
    static const char *const runs[] = {
        "small.json --holdout 0.3 --seed 11 --batch 9 --ignore price",
        "small.json --target price --set optimizer=sgd --set momentum=0.9 --dtype float64",
        "small.json --patience 5 --set schedule=cosine --set schedule_epochs=4",
        "--holdout 0.2 --seed 4 --target zone",
    };
    for (size_t i = 0; i < COUNT(runs); i++) {
        outcome done = shell_ok("train='ferrule train --data parcels.csv'; rm -f parts\n"
                                "$train %s --epochs 4 --out whole\n"
                                "$train %s --epochs 1 --out parts --resume\n"
                                "$train %s --epochs 2 --out parts --resume\n"
                                "$train --epochs 4 --out parts --resume; cmp whole parts\n"
                                "$train --out parts --resume --json; cmp whole parts",
                                runs[i], runs[i], runs[i]);
        EXPECT_NEAR(runs[i], result_number(done, "epochs"), 4, 0);
        EXPECT(!json_object_get(done.results, "test") == !strstr(runs[i], "holdout"), "%s: %s",
               runs[i], done.out);
    }
}

TEST(resuming_another_run_is_refused) {
    shell_ok(TRAIN
             " --epochs 1 --holdout 0.2 --out a; cp a before; head -99 parcels.csv > few.csv\n"
             "sed 's/0.05/0.5/' small.json > edited.json; head -c 900 a > cut");
    static const struct {
        const char *command, *says;
    } cases[] = {
        {TRAIN " --resume --out a --seed 9", "had seed 0"},
        {TRAIN " --resume --out a --holdout 0.5", "cannot resume"},
        {"ferrule train --data few.csv --resume --out a", "cannot resume"},
        {"ferrule train edited.json --data parcels.csv --resume --out a", "differ from layer 2"},
        {"ferrule train --data parcels.csv --resume --out edited.json", "not a saved model"},
        {TRAIN " --resume --out cut", "cut: "},
    };
    for (size_t i = 0; i < COUNT(cases); i++) expect_refusal(cases[i].command, 1, cases[i].says);
    shell_ok("cmp a before");
}

TEST(inputs_are_never_overwritten_by_accident) {
    shell_ok(TRAIN " --epochs 1; ln -sf parcels.csv link; cp parcels.csv test.csv\n"
                   "mkdir -p folder; echo pixels > folder/train-images-idx3-ubyte\n"
                   "cksum model.safetensors parcels.csv small.json > sums");
    static const char *const commands[] = {
        TRAIN " --out ./parcels.csv",
        TRAIN " --out link",
        TRAIN " --out small.json",
        TRAIN " --out small.json --resume",
        TRAIN " --test test.csv --out test.csv",
        "ferrule train --data folder --out folder/train-images-idx3-ubyte",
        "ferrule train model.safetensors --data parcels.csv",
        "ferrule predict model.safetensors --data parcels.csv --out link",
        "ferrule predict model.safetensors --data parcels.csv --out model.safetensors",
    };
    for (size_t i = 0; i < COUNT(commands); i++) expect_refusal(commands[i], 2, "would replace");
    shell_ok("cksum model.safetensors parcels.csv small.json | cmp - sums\n"
             "ferrule train model.safetensors --data parcels.csv --out model.safetensors\n"
             "! cksum model.safetensors parcels.csv small.json | cmp - sums");
}

TEST(an_unwritable_output_is_found_before_training) {
    static const char *const paths[] = {"absent/model", ".", "parcels.csv/model"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        outcome done = shell(TRAIN " --out %s", paths[i]);
        EXPECT(done.status == 1 && strstr(done.err, "cannot write") && !strstr(done.err, "epoch"),
               "%s: %d %s", paths[i], done.status, done.err);
    }
}

TEST(a_diverging_run_names_the_layer_and_keeps_the_checkpoint) {
    shell_ok(TRAIN " --target weight --set optimizer=sgd --epochs 2 --out a; cp a before");
    outcome done = shell("ferrule train --data parcels.csv --resume --out a --epochs 9 "
                         "--learning-rate 1e30 --json");
    EXPECT(done.status == 1 && !done.out[0], "status %d: %s", done.status, done.out);
    EXPECT_CONTAINS(done.err, "stopped in epoch 3: ");
    EXPECT_CONTAINS(done.err, "layer '");
    EXPECT_CONTAINS(done.err, "'a' holds the last good checkpoint");
    shell_ok("cmp a before");
}

// Writes `count` images of 2 by 2, in which the bright pixel gives the class.
static void write_idx_pair(const char *prefix, unsigned char count) {
    unsigned char images[16 + 4 * 255] = {0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 2, 0, 0, 0, 2};
    unsigned char labels[8 + 255] = {0, 0, 8, 1, 0, 0, 0, count};
    for (int i = 0; i < count; i++) {
        labels[8 + i] = (unsigned char)(i % 3);
        images[16 + 4 * i + i % 3] = 255;
    }
    char name[64];
    snprintf(name, sizeof name, "idx/%s-images-idx3-ubyte", prefix);
    temporary_file(name, images, 16 + 4 * (size_t)count);
    snprintf(name, sizeof name, "idx/%s-labels-idx1-ubyte", prefix);
    temporary_file(name, labels, 8 + (size_t)count);
}

TEST(an_idx_folder_brings_its_test_set) {
    shell_ok("mkdir idx");
    write_idx_pair("train", 90);
    write_idx_pair("t10k", 12);
    static const struct {
        const char *flags;
        int examples, tested;
    } cases[] = {
        {"--data idx", 90, 12},
        {"--data idx --holdout 0.5", 45, 45},
        {"--data idx/t10k-images-idx3-ubyte --labels idx/t10k-labels-idx1-ubyte "
         "--test idx/train-images-idx3-ubyte --test-labels idx/train-labels-idx1-ubyte",
         12, 90},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        outcome done =
            shell_ok("ferrule train %s --epochs 8 --learning-rate 0.01 --json", cases[i].flags);
        EXPECT_NEAR(cases[i].flags, result_number(done, "examples"), cases[i].examples, 0);
        EXPECT_NEAR(cases[i].flags, result_number(done, "test.examples"), cases[i].tested, 0);
        EXPECT_NEAR(cases[i].flags, result_number(done, "test.accuracy"), 1, 0);
    }
    outcome done = shell_ok("ferrule eval model.safetensors --data idx --json");
    EXPECT_NEAR("eval", result_number(done, "examples"), 12, 0);
    done = shell_ok("ferrule predict model.safetensors --data idx --json");
    EXPECT_NEAR("predict", result_number(done, "examples"), 12, 0);
}

TEST(a_blank_leaves_its_column_numeric_whichever_row_has_it) {
    for (int line = 1; line <= 5; line++) {
        shell_ok("printf 'x,y\\n2,0.5\\n4,1.5\\n6,2.5\\n8,3.5\\n' | sed '%da,4.5' >blank.csv\n"
                 "ferrule train small.json --data blank.csv --epochs 0 --out blank",
                 line);
        // The mean in the preprocessing is that of the other cells.
        outcome done = shell_ok("grep -aoE '\"mean.\":[0-9]+|\"categories' blank");
        assert_string_equal(done.out, "\"mean\\\":5\n\"mean\\\":2\n");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classes_are_learnt_and_reported),
        cmocka_unit_test(the_test_is_what_eval_reports),
        cmocka_unit_test(with_no_model_one_is_chosen_and_stops_by_itself),
        cmocka_unit_test(flags_reach_the_saved_model),
        cmocka_unit_test(the_rows_tested_are_those_that_training_never_saw),
        cmocka_unit_test(no_epochs_save_the_initial_weights),
        cmocka_unit_test(the_seed_decides_the_file_and_threads_do_not),
        cmocka_unit_test(resuming_inherits_the_run_and_changes_no_byte),
        cmocka_unit_test(resuming_another_run_is_refused),
        cmocka_unit_test(inputs_are_never_overwritten_by_accident),
        cmocka_unit_test(an_unwritable_output_is_found_before_training),
        cmocka_unit_test(a_diverging_run_names_the_layer_and_keeps_the_checkpoint),
        cmocka_unit_test(an_idx_folder_brings_its_test_set),
        cmocka_unit_test(a_blank_leaves_its_column_numeric_whichever_row_has_it),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
