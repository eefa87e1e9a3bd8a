// Training that is killed at random moments, or that shares its output with another run.
#include "cli/tables.h"
#include "support/dice.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Most of its time goes to writing.
#define TRAIN                                                                                      \
    "ferrule train ../small.json --data ../parcels.csv --epochs 3 --batch 64 --threads 1 "         \
    "--out run.safetensors --resume --checkpoint-steps 1 --keep-last 2 --keep-best "               \
    "--report run.html --log run.jsonl --tensorboard ../events"

static int64_t microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void sleep_for(int64_t pause) {
    nanosleep(&(struct timespec){pause / 1000000, pause % 1000000 * 1000}, NULL);
}

// Returns once the run has begun to write, or has ended.
static pid_t start_training(const char *folder) {
    char command[512];
    shell_ok("rm -rf %s events; mkdir %s", folder, folder);
    snprintf(command, sizeof command, "cd %s; exec " TRAIN, folder);
    pid_t process = shell_start(command, -1, -1);
    siginfo_t ending = {0};
    while (access(temporary_path("events").chars, F_OK) != 0 && !ending.si_pid) {
        sleep_for(100);
        assert_int_equal(waitid(P_PID, (id_t)process, &ending, WEXITED | WNOHANG | WNOWAIT), 0);
    }
    return process;
}

// The clock only spreads the kills over the run. Any moment must do, so no result depends on it.
TEST(every_checkpoint_opens_and_resumes_to_the_unbroken_bytes) {
    pid_t process = start_training("whole");
    int64_t start = microseconds();
    assert_int_equal(shell_finish(process).status, 0);
    int64_t span = microseconds() - start;
    test_dice dice = {1};
    int in_mid_run = 0, in_mid_write = 0;
    for (int kills = 0; kills < (is_long_form() ? 200 : 5);) {
        process = start_training("broken");
        int64_t pause = roll(&dice, 0, span);
        sleep_for(pause);
        assert_int_equal(kill(process, SIGKILL), 0);
        int status = shell_finish(process).status;
        EXPECT(status == 0 || status == 128 + SIGKILL, "the run ended with status %d", status);
        span += status ? span / 20 + 1 : -span / 4; // The machine's speed may change.
        if (status == 0) continue;
        kills++;
        outcome left = shell_ok("ls broken");
        in_mid_run += strstr(left.out, "run.safetensors\n") != NULL;
        in_mid_write += strstr(left.out, ".partial\n") != NULL;
        shell_ok("cd broken; for file in *.safetensors; do\n"
                 "  test ! -e $file || ferrule summary $file\n"
                 "done\n" TRAIN "\n"
                 "test \"$(ls)\" = \"$(ls ../whole)\" || { ls >&2; exit 1; }\n"
                 "for file in *.safetensors; do cmp $file ../whole/$file >&2; done");
    }
    print_message("%d kills left a checkpoint, and %d a partial file\n", in_mid_run, in_mid_write);
}

TEST(two_runs_on_one_output_leave_the_file_of_one) {
    shell_ok("train='ferrule train small.json --data parcels.csv --epochs 2 --checkpoint-steps 1'\n"
             "$train --seed 1 --out first; $train --seed 2 --out second; cp first shared\n"
             "$train --seed 1 --out shared & one=$!\n"
             "$train --seed 2 --out shared & other=$!\n"
             "for look in 1 2 3; do ferrule summary shared; done\n"
             "wait $one; wait $other\n"
             "cmp shared first || cmp shared second; test ! -e shared.partial");
}

TEST(a_reader_that_leaves_ends_a_prediction_but_not_a_run) {
    shell_ok("ferrule train small.json --data parcels.csv --epochs 1 --out good\n"
             "(cat parcels.csv; for i in $(seq 40); do tail -n +2 parcels.csv; done) >many.csv");
    outcome done = shell_ok("(ferrule predict good --data many.csv || echo $? >&2) | head -1");
    assert_string_equal(done.err, "141\n");
    int ends[2];
    EXPECT(pipe(ends) == 0 && close(ends[0]) == 0, "cannot make a pipe");
    done = shell_finish(shell_start(
        "ferrule train small.json --data parcels.csv --epochs 1 --out unread", ends[1], ends[1]));
    close(ends[1]);
    assert_int_equal(done.status, 128 + SIGPIPE);
    shell_ok("cmp good unread");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_checkpoint_opens_and_resumes_to_the_unbroken_bytes),
        cmocka_unit_test(two_runs_on_one_output_leave_the_file_of_one),
        cmocka_unit_test(a_reader_that_leaves_ends_a_prediction_but_not_a_run),
    };
    return cmocka_run_group_tests(tests, write_files, NULL);
}
