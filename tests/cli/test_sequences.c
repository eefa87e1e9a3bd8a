// Sequences, text and forecasts, from the command line.
#include "support/shell.h"

#include <string.h>

#define SAMPLES SOURCE_FOLDER "/tests/io/files/"
#define EACH "{\"type\": \"gru\", \"units\": 16, \"return_sequences\": true}"
#define TRAINING "\"train\": {\"learning_rate\": 0.03, \"batch\": 8, \"epochs\": 12}"

static void write_file(const char *name, const char *text) {
    temporary_file(name, text, strlen(text));
}

static int write_files(void **state) {
    (void)state;
    write_file("tagger.json",
               "{\"standardize\": true, \"layers\": [" EACH ", {\"type\": \"output\"}]}");
    write_file("writer.json",
               "{\"data\": {\"tokens\": \"characters\", \"window\": 12}, \"layers\": "
               "[{\"type\": \"embedding\", \"units\": 8}, " EACH
               ", {\"type\": \"output\"}], " TRAINING "}");
    write_file("looker.json",
               "{\"inputs\": {\"x\": [7]}, \"layers\": [{\"type\": \"embedding\", \"units\": 8}, "
               "{\"type\": \"conv1d\", \"filters\": 32, \"kernel\": 4, \"padding\": \"causal\", "
               "\"activation\": \"relu\"}, {\"type\": \"output\"}], " TRAINING "}");
    return shell("for i in $(seq 60); do echo 'one two, one three'; done > song.txt").status;
}

TEST(text_is_learnt_and_written) {
    outcome done = shell_ok("ferrule train writer.json --data song.txt --holdout 0.1 --json");
    EXPECT(result_number(done, "test.loss") < 0.3, "%s", done.out);
    done =
        shell_ok("ferrule sample model.safetensors --prompt 'two, o' --length 16 --temperature 0");
    assert_string_equal(done.out, "two, one three\none two\n");
    shell_ok("hot() { ferrule sample model.safetensors --temperature 9 --json \"$@\"; }\n"
             "test \"$(hot --seed 1)\" = \"$(hot --seed 1)\" &&\n"
             "test \"$(hot --seed 1)\" != \"$(hot --seed 2)\" &&\n"
             "test \"$(hot --top-k 1)\" = \"$(hot --temperature 0)\" && ! hot | grep unknown");
    done = shell_ok("printf 'one t?' > new.txt; ferrule predict model.safetensors --data new.txt");
    EXPECT_CONTAINS(done.out, "sequence,step,token,probability\n0,0,n,0.");
    EXPECT_CONTAINS(done.err, "1 of 6, the first being '?'");
}

TEST(a_model_of_fixed_windows_writes_words) {
    shell_ok("ferrule train looker.json --data song.txt --tokens words --window 7");
    outcome done =
        shell_ok("ferrule sample model.safetensors --prompt 'one two' --length 9 --top-k 1");
    assert_string_equal(done.out, "one two, one three\none two, one three\n");
    done = shell("ferrule sample tagger.json");
    EXPECT(done.status == 1 && strstr(done.err, "no vocabulary"), "%s", done.err);
}

TEST(a_forecast_remembers_its_options) {
    outcome done =
        shell_ok("awk 'BEGIN { print \"day,level\"; for (i = 0; i < 300; i++) "
                 "print \"d\" i \",\" (i == 9 ? -1 : 10 + 5 * sin(i)) }' > tide.csv\n"
                 "ferrule train --data tide.csv --ignore day --missing -1 --window 6 --horizon 2 "
                 "--holdout 0.2 --epochs 15 --learning-rate 0.01 --json");
    EXPECT_CONTAINS(done.err, "GRU");
    EXPECT(result_number(done, "test.rmse") < result_number(done, "test.last_value_rmse") / 4, "%s",
           done.out);
    done = shell_ok("cut -d, -f2 tide.csv | head -8 > new.csv\n"
                    "ferrule predict model.safetensors --data new.csv | cut -d, -f1,4\n"
                    "ferrule eval model.safetensors --data tide.csv");
    EXPECT_CONTAINS(done.out, "after_line\n7\n8\nevaluated 293 examples");
    EXPECT_CONTAINS(done.out, "repeating the last value");
}

TEST(named_sequences_get_a_label_each_or_at_each_step) {
    outcome done = shell_ok(
        "awk 'BEGIN { print \"who,x,side,sign\"; for (i = 0; i < 50; i++) "
        "print \"=p\" i %% 10 \",\" sin(i) \",\" (i %% 2 ? \"l,\" : \"r,\") (sin(i) > 0) }' > "
        "t.csv\n"
        "ferrule train --data t.csv --sequence who --target side --epochs 1\n"
        "ferrule predict model.safetensors --data t.csv | cut -d, -f1,3 | head -2\n"
        "ferrule train --data t.csv --sequence who --epochs 1 >&2\n"
        "ferrule predict model.safetensors --data t.csv | cut -d, -f1,2 | sed -n '1p;6,7p'");
    EXPECT_CONTAINS(done.out, "who,probability_l\n'=p0,0.");
    EXPECT_CONTAINS(done.out, "who,step\n'=p0,4\n'=p1,0\n");
}

TEST(a_folder_of_ts_files_has_its_own_test_set) {
    outcome done =
        shell_ok("mkdir set; header='@problemName S\\n@targetLabel true\\n@data\\n'\n"
                 "printf \"${header}1,2:3.5\\n2:1\\n3,1:2\\n4:4\\n5:1\\n\" > set/S_TRAIN.ts\n"
                 "printf \"${header}1,2,3,4:3\\n2:2\\n\" | gzip > set/S_TEST.ts.gz\n"
                 "ferrule train --data set --epochs 1 --json");
    assert_true(result_number(done, "examples") == 5 && result_number(done, "test.examples") == 2 &&
                result_number(done, "test.rmse") > 0);
}

TEST(padded_packed_and_turned_arrays_give_one_answer) {
    shell_ok("ferrule train tagger.json --data " SAMPLES "padded.npz --epochs 2");
    outcome done =
        shell_ok("answer() { ferrule predict model.safetensors --data " SAMPLES "\"$@\"; }\n"
                 "answer padded.npz > a; answer packed.npz > b; answer turned.npz --layout "
                 "channels_first > c\n"
                 "cmp a b && cmp a c && cut -d, -f1,2 a | tr '\\n' ' '");
    assert_string_equal(done.out, "sequence,step 0,0 0,1 1,0 2,0 2,1 2,2 ");
    done = shell("ferrule eval model.safetensors --data " SAMPLES "turned.npz");
    EXPECT_CONTAINS(done.err, "check the option 'layout'");
}

TEST(a_table_flag_does_not_trouble_a_test_set_of_arrays) {
    outcome done = shell_ok(
        "awk 'BEGIN { for (i = 0; i < 30; i++) print i %% 3, i, i * i, i %% 5, i %% 7 }' > plain\n"
        "ferrule train --data plain --separator space --target 1 --epochs 1 --json --test " SAMPLES
        "keras.npz");
    EXPECT_NEAR("examples", result_number(done, "test.examples"), 2, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_learnt_and_written),
        cmocka_unit_test(a_model_of_fixed_windows_writes_words),
        cmocka_unit_test(a_forecast_remembers_its_options),
        cmocka_unit_test(named_sequences_get_a_label_each_or_at_each_step),
        cmocka_unit_test(a_folder_of_ts_files_has_its_own_test_set),
        cmocka_unit_test(padded_packed_and_turned_arrays_give_one_answer),
        cmocka_unit_test(a_table_flag_does_not_trouble_a_test_set_of_arrays),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
