// The C side of python_step.py. It reads COUNT examples of WIDTH floats, and then their classes as
// int32, from standard input. For each further byte it trains for EPOCHS on one thread, and prints
// the processor's seconds and the loss. Usage: fit DESCRIPTION COUNT WIDTH EPOCHS
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static ferrule_status time_run(ferrule_model *model, const ferrule_data *data, const char *epochs) {
    clock_t start = clock();
    ferrule_trainer *trainer = NULL;
    ferrule_status error = ferrule_trainer_new(&trainer, model, data, "epochs=%s", epochs);
    while (!error && !ferrule_trainer_done(trainer)) error = ferrule_trainer_step(trainer);
    double loss = ferrule_trainer_figure(trainer, "loss");
    ferrule_trainer_free(trainer);
    if (!error) printf("%.6f %.17g\n", (double)(clock() - start) / CLOCKS_PER_SEC, loss);
    (void)fflush(stdout);
    return error;
}

static int time_runs(const char *path, const float *x, const int32_t *y, ferrule_shape shape,
                     const char *epochs) {
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_status error = ferrule_model_load(&model, NULL, path, NULL);
    if (!error) error = ferrule_data_new(&data, NULL);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_FLOAT32, shape, x);
    if (!error)
        error = ferrule_data_add_array(data, "y", FERRULE_INT32, FERRULE_SHAPE(shape.sizes[0]), y);
    while (!error && getchar() != EOF) error = time_run(model, data, epochs);
    if (error) fprintf(stderr, "fit: %s\n", ferrule_last_error());
    ferrule_data_free(data);
    ferrule_model_free(model);
    return error ? 1 : 0;
}

int main(int argument_count, char **arguments) {
    if (argument_count != 5) return 2;
    size_t count = strtoul(arguments[2], NULL, 10), width = strtoul(arguments[3], NULL, 10);
    float *x = calloc(count, width * sizeof *x);
    int32_t *y = calloc(count, sizeof *y);
    int status = 1;
    if (x && y && fread(x, width * sizeof *x, count, stdin) == count &&
        fread(y, sizeof *y, count, stdin) == count)
        status = time_runs(arguments[1], x, y, FERRULE_SHAPE((int64_t)count, (int64_t)width),
                           arguments[4]);
    free(x);
    free(y);
    return status;
}
