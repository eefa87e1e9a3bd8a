// An encoder-decoder with skip connections labels each pixel of generated scenes as background,
// disc, square or triangle. Colours are random, so only the outline tells. Usage: segment [SEED]
#include <ferrule/ferrule.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32, SCENES = 2500, TRAINING_SCENES = SCENES / 5 * 4 };
enum { BACKGROUND, DISC, SQUARE, TRIANGLE, CLASSES };

static float scenes[SCENES][SIDE][SIDE][3];
static int32_t labels[SCENES][SIDE][SIDE];

static int draw(uint64_t *random, int count) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (int)(*random >> 33) % count;
}

// Whether a shape covers the pixel at this distance from its centre.
static bool covers(int shape, int radius, int down, int across) {
    if (shape == BACKGROUND) return true;
    if (shape == DISC) return down * down + across * across <= radius * radius + radius;
    if (abs(down) > radius) return false;
    return shape == SQUARE ? abs(across) <= radius : 2 * abs(across) <= down + radius;
}

// The background is darker than the shapes, which may overlap. All of it is noisy.
static void paint(int scene, int shape, uint64_t *random) {
    int radius = 4 + draw(random, 3), color[3];
    int top = radius + draw(random, SIDE - 2 * radius),
        left = radius + draw(random, SIDE - 2 * radius);
    for (int i = 0; i < 3; i++) color[i] = shape ? 60 + draw(random, 180) : draw(random, 80);
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            if (!covers(shape, radius, y - top, x - left)) continue;
            labels[scene][y][x] = shape;
            for (int i = 0; i < 3; i++)
                scenes[scene][y][x][i] = (float)(color[i] + draw(random, 30)) / 270;
        }
    }
}

static ferrule_node convolve(ferrule_builder *b, ferrule_node x, int filters) {
    x = ferrule_layer(b, "conv2d", x, "filters=%d, kernel=3, padding=same, bias=false", filters);
    x = ferrule_layer(b, "batch_norm", x, "momentum=0.9");
    return ferrule_layer(b, "activation", x, "activation=relu");
}

// Doubles the size, and brings back the detail that the encoder had there.
static ferrule_node enlarge(ferrule_builder *b, ferrule_node x, ferrule_node skip) {
    x = ferrule_layer(b, "conv_transpose2d", x, "filters=16, kernel=2, stride=2, activation=relu");
    return ferrule_join(b, "concat", (ferrule_node[]){x, skip}, 2, NULL);
}

static ferrule_status build(ferrule_model **out, long seed) {
    ferrule_builder *b = ferrule_builder_new(NULL);
    ferrule_node fine = convolve(b, ferrule_input(b, "x", FERRULE_SHAPE(SIDE, SIDE, 3)), 16);
    ferrule_node coarse = convolve(b, ferrule_layer(b, "max_pool2d", fine, "size=2"), 16);
    ferrule_node x = ferrule_layer(b, "max_pool2d", coarse, "size=2");
    x = convolve(b, convolve(b, x, 32), 32);
    x = enlarge(b, convolve(b, enlarge(b, x, coarse), 16), fine);
    x = ferrule_layer(b, "dense", x, "units=16, activation=relu");
    ferrule_layer(b, "output", x, "units=%d, loss=cross_entropy", CLASSES);
    ferrule_status error = ferrule_model_build(out, b, "seed=%ld", seed);
    ferrule_builder_free(b);
    return error;
}

// The mean over the classes of intersection over union, on the scenes that were held out.
static ferrule_status judge(double *out, ferrule_predictor *predictor) {
    static float answers[SIDE * SIDE][CLASSES];
    double both[CLASSES] = {0}, either[CLASSES] = {0};
    for (int scene = TRAINING_SCENES; scene < SCENES; scene++) {
        ferrule_status error =
            ferrule_predict(predictor, &answers[0][0], sizeof answers / sizeof(float),
                            &scenes[scene][0][0][0], sizeof *scenes / sizeof(float));
        if (error) return error;
        for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
            int truth = labels[scene][pixel / SIDE][pixel % SIDE], best = 0;
            for (int i = 1; i < CLASSES; i++)
                if (answers[pixel][i] > answers[pixel][best]) best = i;
            either[truth]++;
            (best == truth ? both : either)[best]++;
        }
    }
    for (int i = 0; i < CLASSES; i++) *out += both[i] / either[i] / CLASSES;
    return FERRULE_OK;
}

int main(int count, char **words) {
    long seed = count > 1 ? strtol(words[1], NULL, 10) : 0;
    uint64_t random = (uint64_t)seed;
    for (int scene = 0; scene < SCENES; scene++)
        for (int i = 0; i < 4; i++) paint(scene, i ? 1 + draw(&random, 3) : BACKGROUND, &random);

    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_predictor *predictor = NULL;
    double score = 0;
    ferrule_shape shape = FERRULE_SHAPE(TRAINING_SCENES, SIDE, SIDE, 3);
    ferrule_status error = build(&model, seed);
    if (!error) error = ferrule_data_new(&data, NULL);
    if (!error) error = ferrule_data_add_array(data, "x", FERRULE_FLOAT32, shape, scenes);
    shape.rank--; // A class for each pixel.
    if (!error) error = ferrule_data_add_array(data, "y", FERRULE_INT32, shape, labels);
    if (!error)
        error = ferrule_model_fit(model, data,
                                  "epochs=6, batch=8, learning_rate=0.01, schedule=cosine");
    if (!error) error = ferrule_predictor_new(&predictor, model, NULL);
    if (!error) error = judge(&score, predictor);
    if (!error) printf("{\"mean_iou\": %.4f}\n", score);
    if (error) fprintf(stderr, "segment: %s\n", ferrule_last_error());

    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    ferrule_data_free(data);
    return error ? 1 : 0;
}
