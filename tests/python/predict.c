// A program with libferrule and no Python. It reads floats from standard input, and writes a
// model's predictions for them to standard output. Usage: predict MODEL OUTPUT_COUNT
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FLOATS = 1 << 16 };

int main(int count, char **arguments) {
    static float input[MOST_FLOATS], output[MOST_FLOATS];
    size_t output_count = count == 3 ? strtoul(arguments[2], NULL, 10) : 0;
    if (output_count == 0 || output_count > MOST_FLOATS) return 2;
    size_t input_count = fread(input, sizeof *input, MOST_FLOATS, stdin);

    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status error = ferrule_model_load(&model, NULL, arguments[1], NULL);
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = ferrule_predict(predictor, output, output_count, input, input_count);
    if (error) fprintf(stderr, "predict: %s\n", ferrule_last_error());
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return error || fwrite(output, sizeof *output, output_count, stdout) != output_count;
}
