// The tool and the example, as mpirun starts them. tests/train has the ranks' logic in full.
#include "cli/tables.h"
#include "support/models.h"

#include <math.h>
#include <stdlib.h>

// 200 rows in batches of 22 end with one of 2, which leaves some ranks idle. That makes 50 steps.
#define TRAIN "ferrule train norm.json --data parcels.csv --batch 22 --epochs 5 --json "

// Which of a job's processes each is, is kept in pid.RANK.
#define NOTING_PIDS "sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK; exec \"$@\"' sh "

static int set_up(void **state) {
    // Wide, so that its gradients are summed in blocks, with some left over.
    static const char network[] =
        "{\"train\": {\"learning_rate\": 0.003}, \"layers\": ["
        "{\"type\": \"dense\", \"units\": 301, \"bias\": false}, {\"type\": \"batch_norm\"},"
        "{\"type\": \"dense\", \"units\": 53, \"activation\": \"tanh\"},"
        "{\"type\": \"dropout\", \"rate\": 0.2}, {\"type\": \"output\"}]}";
    temporary_file("norm.json", network, strlen(network));
    return write_files(state);
}

static double difference_between(const char *first, const char *second) {
    ferrule_model *models[2] = {0};
    EXPECT_OK(ferrule_model_load(&models[0], NULL, temporary_path(first).chars, NULL));
    EXPECT_OK(ferrule_model_load(&models[1], NULL, temporary_path(second).chars, NULL));
    double difference = weight_difference(models[0], models[1]);
    ferrule_model_free(models[0]);
    ferrule_model_free(models[1]);
    return difference;
}

static int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

static void expect_to_follow_one_process(const char *launcher, int ranks) {
    shell_ok(TRAIN "--dtype float64 --out one.safetensors");
    outcome done = shell("%s %d " TRAIN "--dtype float64 --out many.safetensors", launcher, ranks);
    if (done.status == 77) {
        print_message("skipped, because no network namespace can be made: %s", done.err);
        skip();
    }
    EXPECT(done.status == 0 && result_number(done, "ranks") == ranks, "%s", done.err);
    EXPECT(occurrences(done.out, "\n") == 1 && occurrences(done.err, "epoch 5/5") == 1, "%s",
           done.err);
    double difference = difference_between("one.safetensors", "many.safetensors");
    print_message("%d ranks: float64 weights differ by %.2g\n", ranks, difference);
    EXPECT(difference < 1e-8, "that is too much");
}

TEST(ranks_reach_the_weights_of_one_process_in_float64) {
    for (int ranks = 2; ranks <= 4; ranks++) expect_to_follow_one_process("mpirun -n", ranks);
}

TEST(so_do_ranks_on_hosts_of_their_own) {
    for (int ranks = is_long_form() ? 2 : 3; ranks <= (is_long_form() ? 4 : 3); ranks++)
        expect_to_follow_one_process("'" SOURCE_FOLDER "/tests/mpi/hosts.sh'", ranks);
}

static json_t *logged_losses(int ranks) {
    shell_ok("mpirun -n %d " TRAIN "--log run.jsonl --set statistics_steps=1", ranks);
    char *log = read_text(temporary_path("run.jsonl").chars), *rest = NULL;
    json_t *losses = json_array();
    for (char *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        json_t *record = json_loads(line, 0, NULL);
        if (json_object_get(record, "gradients"))
            json_array_append(losses, json_object_get(record, "loss"));
        json_decref(record);
    }
    free(log);
    return losses;
}

TEST(ranks_have_the_losses_of_one_process_in_float32) {
    json_t *expected = logged_losses(1);
    assert_int_equal(json_array_size(expected), 50);
    for (int ranks = 2; ranks <= 4; ranks++) {
        json_t *actual = logged_losses(ranks);
        double worst = 0;
        assert_int_equal(json_array_size(actual), 50);
        for (size_t i = 0; i < 50; i++)
            worst = fmax(worst, fabs(json_number_value(json_array_get(actual, i)) -
                                     json_number_value(json_array_get(expected, i))));
        print_message("%d ranks: float32 losses differ by %.2g\n", ranks, worst);
        EXPECT(worst < 1e-3, "that is too much");
        json_decref(actual);
    }
    json_decref(expected);
}

// Sends a signal to rank 1 of a run that would not end, once there is a checkpoint.
static outcome signal_a_rank(const char *name, const char *flags) {
    return shell("rm -f broken.safetensors\n"
                 "mpirun -n 3 " NOTING_PIDS TRAIN
                 "--epochs 100000 --dtype float64 --checkpoint-steps 3 "
                 "--out broken.safetensors %s & job=$!\n"
                 "while kill -0 $job && test ! -e broken.safetensors; do sleep 0.02; done\n"
                 "kill -%s $(cat pid.1); wait $job",
                 flags, name);
}

static void expect_to_resume(const char *launcher) {
    ferrule_model *model = NULL;
    ferrule_trainer *trainer = NULL;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_model_load(&model, NULL, temporary_path("broken.safetensors").chars, NULL));
    EXPECT_OK(
        ferrule_data_open_for(&data, model, temporary_path("parcels.csv").chars, "purpose=train"));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "resume=true"));
    double epochs = ferrule_trainer_figure(trainer, "epoch") + 3;
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);

    shell_ok(TRAIN "--epochs %.0f --dtype float64 --out whole.safetensors", epochs);
    outcome done =
        shell_ok("%s " TRAIN "--epochs %.0f --out broken.safetensors --resume", launcher, epochs);
    EXPECT(occurrences(done.err, "note: resuming") == 1, "%s", done.err);
    EXPECT_NEAR("resumed", difference_between("whole.safetensors", "broken.safetensors"), 0, 1e-8);
}

TEST(a_killed_rank_ends_the_job_and_other_ranks_finish_it) {
    assert_int_not_equal(signal_a_rank("KILL", "").status, 0);
    expect_to_resume("mpirun -n 2");
}

TEST(a_rank_that_is_asked_to_stop_stops_all_with_a_checkpoint) {
    outcome done = signal_a_rank("TERM", "");
    EXPECT(done.status != 0 && occurrences(done.err, "add --resume to go on") == 1, "%s", done.err);
    expect_to_resume("");
}

TEST(a_rank_that_falls_silent_is_given_up_on) {
    outcome done = signal_a_rank("STOP", "--rank-timeout 2");
    EXPECT(done.status == 1, "status %d: %s", done.status, done.err);
    EXPECT_CONTAINS(done.err, "has lost the others: they gave no answer in 2 s");
}

TEST(an_error_is_printed_once_and_names_its_rank) {
    static const struct {
        const char *command, *says;
        int status;
    } cases[] = {
        {"mpirun -n 2 " TRAIN ": -n 1 " TRAIN "--data absent.csv", "ferrule: rank 2: ", 1},
        {"head -n 150 parcels.csv >cut.csv; mpirun -n 1 " TRAIN ": -n 1 " TRAIN "--data cut.csv",
         "ferrule: rank 1: unlike rank 0, it has other data", 1},
        {"mpirun -n 2 " TRAIN "--out absent/model.safetensors", "ferrule: rank 0: cannot write", 1},
        {"mpirun -n 2 " TRAIN "--optimizer adan", "did you mean", 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        outcome done = shell("%s", cases[i].command);
        EXPECT(done.status == cases[i].status && occurrences(done.err, "ferrule: ") == 1 &&
                   strstr(done.err, cases[i].says) && !*done.out,
               "%s gave %d:\n%s", cases[i].command, done.status, done.err);
    }
}

TEST(eval_and_bench_share_their_work) {
    static const char eval[] = "ferrule eval model.safetensors --data parcels.csv --json";
    double loss = result_number(shell_ok(TRAIN "; %s", eval), "loss");
    EXPECT_NEAR("eval", result_number(shell_ok("mpirun -n 3 %s", eval), "loss"), loss, 1e-6);
    outcome done = shell_ok("mpirun -n 2 ferrule bench fixed.json --seconds 0.05 --json");
    EXPECT(result_number(done, "ranks") == 2 && result_number(done, "exchanged_bytes") > 67 * 4,
           "%s", done.out);
}

TEST(each_process_may_work_alone) {
    outcome done = shell_ok("mpirun -n 2 " TRAIN "--alone");
    EXPECT(occurrences(done.out, "\n") == 2 && result_number(done, "ranks") == 1, "%s", done.out);
    expect_refusal("cp '" BUILD_FOLDER "/ferrule' .; OMPI_COMM_WORLD_SIZE=2 ./" TRAIN, 1,
                   "build Ferrule where MPI is installed");
}

TEST(a_program_hands_over_its_own_communicator) {
    static const char example[] = "'" BUILD_FOLDER "/examples/ranks'";
    double alone = result_number(shell_ok("mpirun -n 1 %s", example), "rmse");
    EXPECT(alone < 0.1, "the error is %g", alone);
    EXPECT_NEAR("rmse", result_number(shell_ok("mpirun -n 3 %s", example), "rmse"), alone, 1e-4);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_reach_the_weights_of_one_process_in_float64),
        cmocka_unit_test(so_do_ranks_on_hosts_of_their_own),
        cmocka_unit_test(ranks_have_the_losses_of_one_process_in_float32),
        cmocka_unit_test(a_killed_rank_ends_the_job_and_other_ranks_finish_it),
        cmocka_unit_test(a_rank_that_is_asked_to_stop_stops_all_with_a_checkpoint),
        cmocka_unit_test(a_rank_that_falls_silent_is_given_up_on),
        cmocka_unit_test(an_error_is_printed_once_and_names_its_rank),
        cmocka_unit_test(eval_and_bench_share_their_work),
        cmocka_unit_test(each_process_may_work_alone),
        cmocka_unit_test(a_program_hands_over_its_own_communicator),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
