// What a device does: loads the model of table.c, learns from rows of its own, saves, and predicts.
// Here the prices have risen by 5. It needs libferrule alone.
#include <ferrule/ferrule.h>
#include <stdio.h>

static const char *const names[] = {"weight", "zone", "price"};
static const char *const rows[][3] = {
    {"2", "near", "10"}, {"8", "near", "13"}, {"14", "near", "16"}, {"20", "near", "19"},
    {"2", "far", "12"},  {"8", "far", "21"},  {"14", "far", "30"},  {"20", "far", "39"},
};

static ferrule_status learn(ferrule_model *model) {
    ferrule_data *data = NULL;
    ferrule_status error = ferrule_data_new_table(&data, NULL, names, 3, NULL);
    for (size_t i = 0; i < sizeof rows / sizeof *rows && !error; i++)
        error = ferrule_data_add_record(data, rows[i]);
    if (!error) error = ferrule_model_fit(model, data, "epochs=200, validation=0, patience=0");
    ferrule_data_free(data);
    return error;
}

int main(void) {
    const char *cells[] = {"10", "far"};
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    double price = 0;
    ferrule_status error = ferrule_model_load(&model, NULL, "parcels.safetensors", NULL);
    if (!error) error = learn(model);
    if (!error) error = ferrule_model_save(model, "device.safetensors");
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = ferrule_predict_record(predictor, names, cells, 2);
    if (!error) error = ferrule_predictor_get_output(&price, predictor, NULL, FERRULE_FLOAT64, 1);
    if (!error) printf("%.2f\n", price);
    if (error) fprintf(stderr, "device: %s\n", ferrule_last_error());
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return error ? 1 : 0;
}
