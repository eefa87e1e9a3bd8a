// Trains a network of Ferrule's choosing on parcels.csv, saves it, and prices a parcel.
#include <ferrule/ferrule.h>
#include <stdio.h>

int main(void) {
    const char *names[] = {"weight", "zone"}, *cells[] = {"10", "far"};
    ferrule_data *data = NULL;
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    double price = 0;
    ferrule_status error = ferrule_data_open(&data, NULL, "parcels.csv", "target=price");
    if (!error) error = ferrule_model_choose(&model, NULL, data, NULL);
    if (!error) error = ferrule_model_fit(model, data, "checkpoint=parcels.safetensors");
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = ferrule_predict_record(predictor, names, cells, 2);
    if (!error) error = ferrule_predictor_get_output(&price, predictor, NULL, FERRULE_FLOAT64, 1);
    if (!error) printf("%.2f\n", price);
    if (error) fprintf(stderr, "%s\n", ferrule_last_error());
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
    return error ? 1 : 0;
}
