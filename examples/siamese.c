// A siamese network learns whether two images show the same thing, and is judged on classes that it
// has never seen: every fifth. Usage: siamese FOLDER_OF_CLASS_FOLDERS [SEED]
#include <ferrule/ferrule.h>
#include <ferrule/io.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 28, PAIRS = 4000 };

typedef struct {
    uint8_t left[PAIRS][SIDE * SIDE], right[PAIRS][SIDE * SIDE];
    int32_t differ[PAIRS];
} pair_arrays;

typedef struct {
    const ferrule_data *images;
    uint64_t random;
    long fifth; // The classes that leave this remainder are held out.
} dealer;

// Picks an image of the held-out classes or of the others, and gives its class.
static ferrule_status pick(int64_t *index, int32_t *label, dealer *deck, bool held_out) {
    ferrule_status error = FERRULE_OK;
    do {
        deck->random = deck->random * 6364136223846793005U + 1442695040888963407U;
        *index = (int64_t)(deck->random >> 33) % ferrule_data_count(deck->images);
        error = ferrule_data_get_example(label, deck->images, "y", *index, sizeof *label);
    } while (!error && (*label % 5 == deck->fifth) != held_out);
    return error;
}

// Every other pair is two different images of one class.
static ferrule_status deal(pair_arrays *pairs, dealer *deck, bool held_out) {
    ferrule_status error = FERRULE_OK;
    for (int i = 0; i < PAIRS && !error; i++) {
        int64_t a = 0, b = 0;
        int32_t a_class = 0, b_class = 0;
        pairs->differ[i] = i % 2;
        error = pick(&a, &a_class, deck, held_out);
        while (!error && !(error = pick(&b, &b_class, deck, held_out)) &&
               (a == b || (a_class != b_class) != pairs->differ[i]))
            continue;
        size_t size = sizeof pairs->left[i];
        if (!error) error = ferrule_data_get_example(pairs->left[i], deck->images, "x", a, size);
        if (!error) error = ferrule_data_get_example(pairs->right[i], deck->images, "x", b, size);
    }
    return error;
}

// Dealing would never end without two classes on each side, and two images in each class.
static bool can_deal(const ferrule_data *images) {
    int32_t label = 0, previous = -1, classes = 0, run = 2;
    for (int64_t i = 0; !ferrule_data_get_example(&label, images, "y", i, sizeof label); i++) {
        if (label != previous && run < 2) return false;
        run = label == previous ? run + 1 : 1;
        classes += label != previous;
        previous = label;
    }
    return classes >= 10 && run >= 2;
}

static ferrule_status wrap(ferrule_data **out, const pair_arrays *pairs) {
    ferrule_shape shape = FERRULE_SHAPE(PAIRS, SIDE, SIDE, 1);
    ferrule_status error = ferrule_data_new(out, NULL);
    if (!error) error = ferrule_data_add_array(*out, "left", FERRULE_UINT8, shape, pairs->left);
    if (!error) error = ferrule_data_add_array(*out, "right", FERRULE_UINT8, shape, pairs->right);
    if (error) return error;
    return ferrule_data_add_array(*out, "y", FERRULE_INT32, FERRULE_SHAPE(PAIRS), pairs->differ);
}

// `stack` sends both images through one tower, and `unstack` parts them again.
static ferrule_status build(ferrule_model **out, long seed) {
    ferrule_builder *b = ferrule_builder_new(NULL);
    ferrule_node two[] = {ferrule_input(b, "left", FERRULE_SHAPE(SIDE, SIDE, 1)),
                          ferrule_input(b, "right", FERRULE_SHAPE(SIDE, SIDE, 1))};
    ferrule_node x = ferrule_join(b, "stack", two, 2, NULL);
    for (int filters = 16; filters <= 64; filters *= 2) {
        x = ferrule_layer(b, "conv2d", x, "filters=%d, kernel=3, padding=same", filters);
        x = ferrule_layer(b, "max_pool2d", x, "size=2");
        x = ferrule_layer(b, "batch_norm", x, "momentum=0.9");
        x = ferrule_layer(b, "activation", x, "activation=relu");
    }
    x = ferrule_layer(b, "dense", ferrule_layer(b, "flatten", x, NULL), "units=64");
    for (int i = 0; i < 2; i++) two[i] = ferrule_layer(b, "unstack", x, "part=%d", i);
    x = ferrule_join(b, "l2_distance", two, 2, NULL);
    x = ferrule_layer(b, "batch_norm", x, "momentum=0.9"); // Centres the threshold.
    ferrule_layer(b, "output", x, "units=1, loss=binary_cross_entropy, initializer=ones");
    ferrule_status error = ferrule_model_build(out, b, "seed=%ld", seed);
    ferrule_builder_free(b);
    return error;
}

static ferrule_status train_and_test(ferrule_report **out, const ferrule_data *images, long seed) {
    static pair_arrays pairs;
    dealer deck = {images, (uint64_t)seed, seed % 5};
    ferrule_model *model = NULL;
    ferrule_data *data = NULL;
    ferrule_status error = build(&model, seed);
    if (!error) error = wrap(&data, &pairs);
    // Each round has new pairs. Both images of one are flipped alike, which makes new classes.
    for (int round = 0; round < 8 && !error; round++) {
        error = deal(&pairs, &deck, false);
        if (!error)
            error = ferrule_model_fit(model, data,
                                      "epochs=1, learning_rate=%g, flip=both, shift=0.08, crop=0.2",
                                      round < 6 ? 0.003 : 0.0005);
    }
    if (!error) error = deal(&pairs, &deck, true);
    if (!error) error = ferrule_model_evaluate(out, model, data, NULL);
    ferrule_data_free(data);
    ferrule_model_free(model);
    return error;
}

int main(int count, char **words) {
    if (count < 2) {
        fprintf(stderr, "usage: siamese FOLDER_OF_CLASS_FOLDERS [SEED]\n");
        return 2;
    }
    ferrule_data *images = NULL;
    ferrule_report *report = NULL;
    ferrule_status error =
        ferrule_data_open(&images, NULL, words[1], "height=%d, width=%d, channels=1", SIDE, SIDE);
    if (!error && can_deal(images))
        error = train_and_test(&report, images, count > 2 ? strtol(words[2], NULL, 10) : 0);
    if (report) {
        printf("{\"accuracy\": %.4f}\n", ferrule_report_number(report, "accuracy"));
    } else {
        fprintf(stderr, "siamese: %s\n",
                error ? ferrule_last_error() : "it takes ten classes, each of two images or more");
    }
    int status = report ? 0 : 1;
    ferrule_report_free(report);
    ferrule_data_free(images);
    return status;
}
