// Times a process from its start to its first prediction, and prints the medians in JSON.
//
//     startup MODEL.safetensors INPUT_COUNT OUTPUT_COUNT
#include <ferrule/ferrule.h>

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 101 };

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

// The child: it writes the moment at which it has its answer.
static int predict(char **arguments) {
    size_t inputs = strtoul(arguments[2], NULL, 10), outputs = strtoul(arguments[3], NULL, 10);
    float *values = calloc(inputs + outputs, sizeof *values);
    if (!values) return 1;
    for (size_t i = 0; i < inputs; i++) values[i] = (float)(i % 7) / 7;
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status status =
        (strcmp(arguments[4], "map") == 0 ? ferrule_model_map
                                          : ferrule_model_load)(&model, NULL, arguments[1], NULL);
    if (!status) status = ferrule_predictor_new(&predictor, model, NULL);
    if (!status) status = ferrule_predict(predictor, values + inputs, outputs, values, inputs);
    double end = now_ms();
    if (status) fprintf(stderr, "%s\n", ferrule_last_error());
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    free(values);
    return status || write(STDOUT_FILENO, &end, sizeof end) != sizeof end;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_ms(char **arguments, char *way) {
    char *call[] = {arguments[0], arguments[1], arguments[2], arguments[3], way, NULL};
    char *environment[] = {NULL};
    double times[ROUNDS];
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO))
        exit(1);
    for (int i = 0; i < ROUNDS; i++) {
        pid_t child = 0;
        int failure = 0;
        double start = now_ms();
        if (posix_spawn(&child, call[0], &actions, NULL, call, environment) ||
            waitpid(child, &failure, 0) < 0 || failure ||
            read(ends[0], &times[i], sizeof *times) != sizeof *times)
            exit(1);
        times[i] -= start;
    }
    posix_spawn_file_actions_destroy(&actions);
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

int main(int count, char **arguments) {
    if (count == 5) return predict(arguments);
    if (count != 4) {
        fputs("usage: startup MODEL.safetensors INPUT_COUNT OUTPUT_COUNT\n", stderr);
        return 2;
    }
    char load[] = "load", map[] = "map";
    printf("{\"load\": %.3f, \"map\": %.3f}\n", median_ms(arguments, load),
           median_ms(arguments, map));
    return 0;
}
