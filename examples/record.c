// Passes one raw record to a model that was trained on a table. The model holds the preprocessing.
//
//     record model.safetensors weight=3.5 zone=far
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <string.h>

enum { MOST_CELLS = 256 };

static ferrule_status print_answer(const ferrule_model *model, const ferrule_predictor *predictor) {
    int64_t class_index = ferrule_predictor_class(predictor, NULL, 0);
    const char *class_name = ferrule_model_class_name(model, NULL, class_index);
    if (class_name) {
        puts(class_name);
        return FERRULE_OK;
    }
    double value = 0; // In the target's own unit.
    ferrule_status error =
        ferrule_predictor_get_output(&value, predictor, NULL, FERRULE_FLOAT64, 1);
    if (!error) printf("%g\n", value);
    return error;
}

int main(int argument_count, char **arguments) {
    const char *names[MOST_CELLS], *cells[MOST_CELLS];
    size_t count = 0;
    for (int i = 2; i < argument_count && count < MOST_CELLS; i++) {
        char *equals = strchr(arguments[i], '=');
        if (!equals) break;
        *equals = '\0';
        names[count] = arguments[i];
        cells[count++] = equals + 1;
    }
    if (count == 0 || (int)count != argument_count - 2) {
        fputs("usage: record MODEL COLUMN=CELL...\n", stderr);
        return 2;
    }

    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status error = ferrule_model_load(&model, NULL, arguments[1], NULL);
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = ferrule_predict_record(predictor, names, cells, count);
    if (!error) error = print_answer(model, predictor);
    if (error) fprintf(stderr, "record: %s\n", ferrule_last_error());
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return error ? 1 : 0;
}
