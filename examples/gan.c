// A generator learns to make points on a ring by fooling a critic. It has no loss of its own: its
// errors are the gradients of the critic's input. Usage: gan [SEED]
#include <ferrule/ferrule.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 64, NOISE = 4, STEPS = 5000, SECTORS = 8 };

static float noise[BATCH][NOISE], points[BATCH][2], is_real[BATCH];
static uint64_t random_state;

static float uniform(void) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (float)(random_state >> 40) * 0x1p-24F;
}

typedef struct {
    ferrule_model *model;
    ferrule_trainer *trainer;
    ferrule_data *batch; // It lends the arrays above, which are refilled for each pass.
} player;

static ferrule_status set_up(player *out, bool is_critic, int seed) {
    int width = is_critic ? 2 : NOISE;
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(width));
    for (int i = 0; i < 2; i++)
        x = ferrule_layer(builder, "dense", x, "units=32, activation=leaky_relu");
    if (is_critic) ferrule_layer(builder, "output", x, "units=1, activation=sigmoid");
    if (!is_critic) ferrule_layer(builder, "dense", x, "units=2");
    ferrule_status error =
        ferrule_model_build(&out->model, builder, "seed=%d", 2 * seed + is_critic);
    ferrule_builder_free(builder);
    if (!error)
        error = ferrule_trainer_new(&out->trainer, out->model, NULL,
                                    "learning_rate=%g, beta1=0.5, schedule=cosine[length=%d], "
                                    "input_gradients=%d",
                                    is_critic ? 0.01 : 0.002, STEPS, is_critic);
    if (!error) error = ferrule_data_new(&out->batch, NULL);
    if (!error)
        error =
            ferrule_data_add_array(out->batch, "x", FERRULE_FLOAT32, FERRULE_SHAPE(BATCH, width),
                                   is_critic ? (void *)points : noise);
    if (error || !is_critic) return error;
    return ferrule_data_add_array(out->batch, "y", FERRULE_FLOAT32, FERRULE_SHAPE(BATCH), is_real);
}

static ferrule_status generate(const player *generator) {
    ferrule_tensor made;
    for (int i = 0; i < BATCH * NOISE; i++) noise[i / NOISE][i % NOISE] = 2 * uniform() - 1;
    ferrule_status error = ferrule_trainer_forward(generator->trainer, generator->batch);
    if (!error) error = ferrule_trainer_view(&made, generator->trainer, FERRULE_ACTIVATIONS, NULL);
    return error ? error : ferrule_tensor_read(points, made, FERRULE_FLOAT32, (size_t)2 * BATCH);
}

static ferrule_status show_critic(const player *critic, float label) {
    for (int i = 0; i < BATCH; i++) is_real[i] = label;
    ferrule_status error = ferrule_trainer_forward(critic->trainer, critic->batch);
    return error ? error : ferrule_trainer_backward(critic->trainer);
}

static ferrule_status play(const player *generator, const player *critic) {
    // How should the points move to be taken for real ones? The critic learns nothing from that.
    ferrule_tensor wanted, errors;
    ferrule_status error = generate(generator);
    if (!error) error = show_critic(critic, 1);
    if (!error)
        error = ferrule_trainer_view(&wanted, critic->trainer, FERRULE_INPUT_GRADIENTS, NULL);
    if (!error) error = ferrule_trainer_view(&errors, generator->trainer, FERRULE_ERRORS, NULL);
    if (!error) error = ferrule_tensor_copy(errors, wanted);
    if (!error) error = ferrule_trainer_backward(generator->trainer);
    if (!error) error = ferrule_trainer_update(generator->trainer);
    if (!error) error = ferrule_trainer_discard(critic->trainer);

    if (!error) error = show_critic(critic, 0);
    for (int i = 0; i < BATCH; i++) {
        float angle = 6.2831853F * uniform(), radius = 1.9F + 0.2F * uniform();
        points[i][0] = radius * cosf(angle);
        points[i][1] = radius * sinf(angle);
    }
    if (!error) error = show_critic(critic, 1);
    return error ? error : ferrule_trainer_update(critic->trainer);
}

// The share of points that are near the ring, where no sector may count for more than its own part.
static ferrule_status measure(double *coverage, const player *generator) {
    enum { BATCHES = 50 };
    double shares[SECTORS + 1] = {0};
    ferrule_status error = FERRULE_OK;
    for (int batch = 0; batch < BATCHES && !(error = generate(generator)); batch++) {
        for (int i = 0; i < BATCH; i++) {
            float turn = atan2f(points[i][1], points[i][0]) / 6.2831853F + 0.5F;
            if (fabsf(hypotf(points[i][0], points[i][1]) - 2) < 0.3F)
                shares[(int)(turn * SECTORS)] += 1.0 / (BATCHES * BATCH);
        }
    }
    for (int i = 0; i < SECTORS; i++) *coverage += fmin(shares[i], 1.0 / SECTORS);
    return error;
}

int main(int count, char **arguments) {
    int seed = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1;
    player players[2] = {0};
    double coverage = 0;
    random_state = (uint64_t)seed;
    ferrule_status error = set_up(&players[0], false, seed);
    if (!error) error = set_up(&players[1], true, seed);
    for (int step = 0; step < STEPS && !error; step++) error = play(&players[0], &players[1]);
    if (!error) error = measure(&coverage, &players[0]);
    if (error) fprintf(stderr, "gan: %s\n", ferrule_last_error());
    if (!error) printf("{\"coverage\": %.4f}\n", coverage);
    for (int i = 0; i < 2; i++) {
        ferrule_trainer_free(players[i].trainer);
        ferrule_data_free(players[i].batch);
        ferrule_model_free(players[i].model);
    }
    return error ? 1 : 0;
}
