// What watching costs: two trainers of one model take turns, and one has a listener that asks for
// the statistics of every tenth step. Usage: watching DESCRIPTION [THREADS]
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIDE = 28, EXAMPLES = 640, STEPS = 10, ROUNDS = 61 };

static ferrule_status read_statistics(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)user;
    (void)event;
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_trainer_report(&report, trainer, "statistics");
    ferrule_report_free(report);
    return status;
}

static double now(void) {
    struct timespec time;
    (void)timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static ferrule_status time_round(double *ratio, ferrule_trainer *trainers[2], int first) {
    double seconds[2] = {0};
    ferrule_status error = FERRULE_OK;
    for (int turn = 0; turn < 2 * STEPS && !error; turn++) {
        int which = (turn + first) % 2;
        double start = now();
        error = ferrule_trainer_step(trainers[which]);
        seconds[which] += now() - start;
    }
    *ratio = seconds[1] / seconds[0];
    return error;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments) {
    static uint8_t pixels[EXAMPLES * SIDE * SIDE], classes[EXAMPLES];
    if (count < 2) return 2;
    for (uint32_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i * 2654435761U >> 24);
    for (int i = 0; i < EXAMPLES; i++) classes[i] = (uint8_t)(i % 10);
    ferrule_context *context = NULL;
    ferrule_data *data = NULL;
    ferrule_model *models[2] = {NULL};
    ferrule_trainer *trainers[2] = {NULL};
    double ratios[ROUNDS];
    ferrule_shape shape = FERRULE_SHAPE(EXAMPLES, SIDE, SIDE, 1);
    ferrule_status error =
        ferrule_context_new(&context, "threads=%s", count > 2 ? arguments[2] : "2");
    if (!error) error = ferrule_data_new(&data, context);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_UINT8, shape, pixels);
    if (!error)
        error = ferrule_data_add_array(data, "y", FERRULE_UINT8, FERRULE_SHAPE(EXAMPLES), classes);
    for (int i = 0; i < 2 && !error; i++) {
        error = ferrule_model_load(&models[i], context, arguments[1], NULL);
        if (!error) error = ferrule_trainer_new(&trainers[i], models[i], data, "epochs=%d", ROUNDS);
    }
    if (!error)
        error = ferrule_trainer_listen(trainers[1], FERRULE_STATISTICS_READY, read_statistics, NULL,
                                       NULL);
    for (int round = 0; round < ROUNDS && !error; round++)
        error = time_round(&ratios[round], trainers, round);
    if (error) {
        fprintf(stderr, "watching: %s\n", ferrule_last_error());
    } else {
        qsort(ratios, ROUNDS, sizeof *ratios, compare);
        printf("statistics every %d steps cost %.1f%% (the middle half of %d rounds: %.1f%% to "
               "%.1f%%)\n",
               STEPS, 100 * (ratios[ROUNDS / 2] - 1), ROUNDS, 100 * (ratios[ROUNDS / 4] - 1),
               100 * (ratios[3 * ROUNDS / 4] - 1));
    }
    for (int i = 0; i < 2; i++) {
        ferrule_trainer_free(trainers[i]);
        ferrule_model_free(models[i]);
    }
    ferrule_data_free(data);
    ferrule_context_free(context);
    return error ? 1 : 0;
}
