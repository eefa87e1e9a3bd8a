// Help, wrong calls, failures, and streams that cannot be written.
#include "cli/tables.h"

#include <signal.h>
#include <unistd.h>

TEST(every_command_has_help_and_the_common_flags) {
    static const char *const commands[] = {"train",     "eval",  "predict", "summary",
                                           "gradcheck", "bench", "layers",  "options"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        const char *overview = shell_ok("ferrule --help").out;
        EXPECT_CONTAINS(overview, commands[i]);
        outcome done = shell_ok("ferrule %s --help", commands[i]);
        EXPECT_CONTAINS(done.out, "--threads N");
        EXPECT_CONTAINS(done.out, "--seed N");
        EXPECT_CONTAINS(done.out, "--json");
        for (const char *line = done.out; *line; line += strcspn(line, "\n") + 1)
            EXPECT(strcspn(line, "\n") <= 80, "a line is too wide: %s", line);
    }
    shell_ok("ferrule help train > a; ferrule train x --data y -h > b; cmp a b");
    shell_ok("test \"$(ferrule --version)\" = 'ferrule %s'", ferrule_version());
}

TEST(wrong_calls_give_status_2_and_the_fix) {
    static const struct {
        const char *command, *says;
    } cases[] = {
        {"ferrule", "Usage: ferrule COMMAND"},
        {"ferrule trian", "did you mean 'train'?"},
        {"ferrule evaluate", "did you mean 'eval'?"},
        {"ferrule xyzzy", "see 'ferrule --help'"},
        {"ferrule --json layers", "a command must come before --json"},
        {"ferrule train", "needs --data PATH"},
        {"ferrule eval --data parcels.csv", "needs a MODEL"},
        {"ferrule summary fixed.json small.json", "unexpected argument 'small.json'"},
        {"ferrule options adam", "unexpected argument 'adam'"},
        {"ferrule train --epoch=3", "no flag --epoch; did you mean --epochs?"},
        {"ferrule train --batch-size 3", "did you mean --batch?"},
        {"ferrule train --xyzzy", "see 'ferrule train --help'"},
        {"ferrule train --data", "--data needs a value"},
        {"ferrule train --data --json", "--data needs a value"},
        {"ferrule train --out=", "--out takes FILE"},
        {"ferrule train --resume=no", "--resume takes no value"},
        {"ferrule train --epochs 1.5", "--epochs takes a whole number"},
        {"ferrule train --seed -1", "--seed takes a whole number"},
        {"ferrule train --seed 9007199254740993", "below 2^53"},
        {"ferrule train --batch 0", "--batch takes a whole number from 1"},
        {"ferrule train --learning-rate nan", "--learning-rate takes a number"},
        {"ferrule train --holdout 20", "such as 0.2"},
        {"ferrule train --dtype float", "float32|float64"},
        {"ferrule train --set momentum", "NAME=VALUE"},
        {"ferrule train --set optimiser=sgd", "did you mean 'optimizer'?"},
        {"ferrule train --set resume=true", "'ferrule options' lists them"},
        {"ferrule train --data parcels.csv --test parcels.csv --holdout 0.2", "not both"},
        {"ferrule train --data parcels.csv --test-labels y.npy", "needs --test"},
        {"ferrule train small.json --data parcels.csv --task regress", "--task"},
        {"ferrule train small.json --data parcels.csv --set optimizer=adma", "adam"},
        {"ferrule summary fixed.json --set 'shuffle=true, batch=2'", "'shuffle'"},
        {"ferrule summary fixed.json --threads 5000", "'threads'"},
        {"ferrule layers dens", "did you mean 'dense'?"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) expect_refusal(cases[i].command, 2, cases[i].says);
    shell_ok("test ! -e model.safetensors");
}

TEST(bad_files_give_status_1_and_the_cause) {
    shell_ok("ferrule train small.json --data parcels.csv --epochs 1 --out good\n"
             "head -c 2000 good > cut\n"
             "sed 's/\"units\"/\"unit\"/' fixed.json > layer.json\n"
             "sed 's/\"batch\"/\"batches\"/' small.json > section.json\n"
             "sed '7s/^[^,]*/heavy/' parcels.csv > cell.csv");
    static const struct {
        const char *command, *says;
    } cases[] = {
        {"ferrule summary absent.json", "'absent.json': No such file"},
        {"ferrule train --data absent.csv", "absent.csv"},
        {"ferrule train --data parcels.csv --test absent.csv", "absent.csv"},
        {"ferrule summary layer.json", "did you mean 'units'?"},
        {"ferrule train section.json --data parcels.csv --epochs 1", "did you mean 'batch'?"},
        {"ferrule summary small.json", "left to the data"},
        {"ferrule summary parcels.csv", "neither a JSON description nor"},
        {"ferrule eval cut --data parcels.csv", "cut: "},
        {"ferrule eval good --data cell.csv", "line 7, column 1"},
        {"ferrule predict good --data cell.csv", "line 7, column 1"},
        {"ferrule train small.json --data parcels.csv --test cell.csv", "cell.csv: line 7"},
        {"ferrule train fixed.json --data parcels.csv --ignore price", "shape [4]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) expect_refusal(cases[i].command, 1, cases[i].says);
    shell_ok("test ! -e model.safetensors");
}

TEST(flags_come_in_any_order_and_form) {
    shell_ok("cp fixed.json ./-dash\n"
             "ferrule summary fixed.json --batch 5 --json > a\n"
             "ferrule summary --json --batch=9 --batch=5 -- -dash > b; cmp a b");
    shell_ok("name=$(printf 'a, \"b\"=%%s\\\\\\377'); cp parcels.csv \"$name\"\n"
             "ferrule train small.json --data \"$name\" --epochs 1 --out \"$name.out\" --json\n"
             "test -s \"$name.out\"");
}

TEST(unwritten_results_are_a_failure_and_unread_ones_end_quietly) {
    shell_ok("ferrule train small.json --data parcels.csv --epochs 1 --out good");
    static const char *const commands[] = {
        "ferrule --help",
        "ferrule layers --json",
        "ferrule eval good --data parcels.csv",
        "ferrule predict good --data parcels.csv",
    };
    for (size_t i = 0; i < COUNT(commands); i++) {
        int ends[2];
        EXPECT(pipe(ends) == 0 && close(ends[0]) == 0, "cannot make a pipe");
        outcome done = shell_finish(shell_start(commands[i], ends[1], -1));
        close(ends[1]);
        EXPECT(done.status == 128 + SIGPIPE && !done.err[0], "%s to a closed pipe: %d %s",
               commands[i], done.status, done.err);
        char command[128];
        snprintf(command, sizeof command, "%s > /dev/full", commands[i]);
        expect_refusal(command, 1, "cannot write");
        snprintf(command, sizeof command, "%s >&-", commands[i]);
        expect_refusal(command, 1, "cannot write");
    }
}

TEST(a_save_that_fails_keeps_the_old_model) {
    shell_ok("ferrule train small.json --data parcels.csv --epochs 1 --out good; cp good before");
    expect_refusal("ulimit -f 2; ferrule train small.json --data parcels.csv --out good", 1,
                   "cannot write");
    shell_ok("cmp good before; test ! -e good.partial");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_help_and_the_common_flags),
        cmocka_unit_test(wrong_calls_give_status_2_and_the_fix),
        cmocka_unit_test(bad_files_give_status_1_and_the_cause),
        cmocka_unit_test(flags_come_in_any_order_and_form),
        cmocka_unit_test(unwritten_results_are_a_failure_and_unread_ones_end_quietly),
        cmocka_unit_test(a_save_that_fails_keeps_the_old_model),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
