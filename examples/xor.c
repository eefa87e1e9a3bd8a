// Builds a network, teaches it exclusive or, saves it, loads it again and predicts.
#include <ferrule/ferrule.h>
#include <stdio.h>

int main(void) {
    const float x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
    float y[4] = {0, 1, 1, 0}, answers[4];
    ferrule_model *model = NULL, *loaded = NULL;
    ferrule_data *data = NULL;
    ferrule_predictor *predictor = NULL;

    ferrule_builder *builder = ferrule_builder_new(NULL); // NULL is the default context.
    ferrule_node node = ferrule_input(builder, "x", FERRULE_SHAPE(2));
    node = ferrule_layer(builder, "dense", node, "units=%d, activation=tanh", 16);
    ferrule_layer(builder, "output", node, "units=1, loss=binary_cross_entropy");

    ferrule_status error = ferrule_model_build(&model, builder, "seed=7");
    if (!error) error = ferrule_data_new(&data, NULL);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(4, 2), x);
    if (!error) error = ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(4, 1), y);
    if (!error) error = ferrule_model_fit(model, data, "epochs=500, learning_rate=0.05");
    if (!error) error = ferrule_model_save(model, "xor.safetensors");
    if (!error) error = ferrule_model_load(&loaded, NULL, "xor.safetensors", NULL);
    if (!error) error = ferrule_predictor_new(&predictor, loaded, NULL);
    if (!error) error = ferrule_predict(predictor, answers, 4, &x[0][0], 8);
    for (int i = 0; i < 4 && !error; i++) printf("%g xor %g: %.2f\n", x[i][0], x[i][1], answers[i]);
    if (error) fprintf(stderr, "xor: %s\n", ferrule_last_error());

    ferrule_predictor_free(predictor); // Every free function accepts NULL.
    ferrule_model_free(loaded);
    ferrule_model_free(model);
    ferrule_data_free(data);
    ferrule_builder_free(builder);
    return error ? 1 : 0;
}
