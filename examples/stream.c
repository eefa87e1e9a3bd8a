// Trains a GRU to predict a wave, with truncated backpropagation. Then follows two live streams
// with it, a reading at a time, while one of them sometimes has no reading.
#include <ferrule/ferrule.h>
#include <math.h>
#include <stdio.h>

enum { WAVES = 16, STEPS = 100 };

static float wave(int phase, int step) {
    return sinf((float)phase + 0.4F * (float)step);
}

static ferrule_status train(ferrule_model **model) {
    static float x[WAVES][STEPS], y[WAVES][STEPS];
    for (int i = 0; i < WAVES; i++) {
        for (int step = 0; step < STEPS; step++) {
            x[i][step] = wave(i, step);
            y[i][step] = wave(i, step + 1);
        }
    }
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node node = ferrule_input(builder, "x", FERRULE_SHAPE(FERRULE_FREE, 1));
    node = ferrule_layer(builder, "gru", node, "units=16, return_sequences=true");
    ferrule_layer(builder, "output", node, "units=1, loss=squared_error");

    ferrule_data *data = NULL;
    ferrule_shape shape = FERRULE_SHAPE(WAVES, STEPS, 1);
    ferrule_status error = ferrule_model_build(model, builder, NULL);
    if (!error) error = ferrule_data_new(&data, NULL);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_FLOAT32, shape, x);
    if (!error) error = ferrule_data_add_array(data, "y", FERRULE_FLOAT32, shape, y);
    if (!error)
        error = ferrule_model_fit(*model, data, "truncate=20, epochs=100, learning_rate=0.01");
    ferrule_data_free(data);
    ferrule_builder_free(builder);
    return error;
}

// Gives each stream its reading, if it has one, and predicts its next. This allocates nothing.
static ferrule_status advance(float next[2], ferrule_predictor *predictor, const float readings[2],
                              const uint8_t present[2]) {
    ferrule_status error = ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32,
                                                       FERRULE_SHAPE(2, 1), readings);
    if (!error)
        error =
            ferrule_predictor_set_mask(predictor, NULL, FERRULE_UINT8, FERRULE_SHAPE(2), present);
    if (!error) error = ferrule_predictor_run(predictor);
    return error ? error : ferrule_predictor_get_output(next, predictor, NULL, FERRULE_FLOAT32, 2);
}

int main(void) {
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status error = train(&model);
    if (!error) error = ferrule_predictor_new(&predictor, model, "stateful=true, batch=2");

    int steps[2] = {0, 0};
    float next[2] = {0, 0};
    for (int tick = 0; tick < 30 && !error; tick++) {
        const uint8_t present[2] = {1, tick % 3 != 0};
        const float readings[2] = {wave(20, steps[0]), present[1] ? wave(21, steps[1]) : NAN};
        error = advance(next, predictor, readings, present);
        for (int i = 0; i < 2; i++) steps[i] += present[i];
    }
    for (int i = 0; i < 2 && !error; i++)
        printf("after %d readings: predicted %.2f, true %.2f\n", steps[i], next[i],
               wave(20 + i, steps[i]));
    if (error) fprintf(stderr, "stream: %s\n", ferrule_last_error());

    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return error ? 1 : 0;
}
