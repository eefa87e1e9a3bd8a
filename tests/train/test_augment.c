// Flips, shifts and crops, seen through the loss of a network that gives one pixel of a ramp.
#include "support/support.h"

#include <math.h>

enum { HEIGHT = 5, WIDTH = 10, PIXELS = HEIGHT * WIDTH, EPOCHS = 300 };

typedef struct {
    float image[PIXELS], target[PIXELS];
    ferrule_model *model;
    ferrule_data *data;
} probe;

// Each pixel is 100 times its row, plus its column. The network gives that of row 1 and column 3.
static void probe_open(probe *out) {
    *out = (probe){0};
    float weights[PIXELS] = {[WIDTH + 3] = 1};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) out->image[y * WIDTH + x] = (float)(100 * y + x);
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(HEIGHT, WIDTH, 1));
    ferrule_layer(builder, "output", ferrule_layer(builder, "flatten", x, NULL),
                  "name=y, units=1, loss=squared_error");
    EXPECT_OK(ferrule_model_build(&out->model, builder, NULL));
    ferrule_builder_free(builder);
    EXPECT_OK(ferrule_model_set_tensor(out->model, "y.weight", FERRULE_FLOAT32, PIXELS, weights));
    EXPECT_OK(ferrule_data_new(&out->data, NULL));
    EXPECT_OK(ferrule_data_add_array(out->data, "x", FERRULE_FLOAT32,
                                     FERRULE_SHAPE(1, HEIGHT, WIDTH, 1), out->image));
    EXPECT_OK(
        ferrule_data_add_array(out->data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(1), out->target));
}

static void probe_close(probe *both) {
    ferrule_data_free(both->data);
    ferrule_model_free(both->model);
}

TEST(training_alone_sees_pixels_from_the_stated_range) {
    static const struct {
        const char *options;
        double lowest, highest, slack;
    } cases[] = {
        {"", 103, 103},
        {"flip=horizontal", 103, 106},
        {"flip=vertical", 103, 303},
        {"flip=both", 103, 306},
        {"shift=0.1", 102, 104},
        {"shift=0.4", 0, 307},
        {"crop=0.2", 72.3, 174.3, 25}, // With 0.8 of each side, from one corner or the other.
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        probe both;
        probe_open(&both);
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, both.model, both.data,
                                      "epochs=%d, learning_rate=0, %s", EPOCHS, cases[i].options));
        double lowest = INFINITY, highest = 0, slack = cases[i].slack + 1e-3;
        while (!ferrule_trainer_done(trainer)) {
            EXPECT_OK(ferrule_trainer_step(trainer));
            double pixel = sqrt(ferrule_trainer_figure(trainer, "batch_loss"));
            lowest = fmin(lowest, pixel);
            highest = fmax(highest, pixel);
        }
        EXPECT(lowest > cases[i].lowest - 1e-3 && lowest < cases[i].lowest + slack &&
                   highest < cases[i].highest + 1e-3 && highest > cases[i].highest - slack,
               "%s: %g to %g", cases[i].options, lowest, highest);
        ferrule_report *report = NULL;
        EXPECT_OK(ferrule_model_evaluate(&report, both.model, both.data, NULL));
        EXPECT_NEAR(cases[i].options, ferrule_report_number(report, "rmse"), 103, 1e-6);
        ferrule_report_free(report);
        ferrule_trainer_free(trainer);
        probe_close(&both);
    }
}

TEST(what_cannot_be_moved_is_refused) {
    const struct {
        ferrule_shape shape;
        const char *says;
    } cases[] = {{FERRULE_SHAPE(HEIGHT, WIDTH, 1), "but not the targets"},
                 {FERRULE_SHAPE(PIXELS), "need an input of [height, width, channels]"}};
    static const float values[PIXELS];
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_model *model = NULL;
        ferrule_data *data = NULL;
        ferrule_builder *builder = ferrule_builder_new(NULL);
        ferrule_layer(builder, "loss", ferrule_input(builder, "x", cases[i].shape),
                      "loss=squared_error");
        EXPECT_OK(ferrule_model_build(&model, builder, NULL));
        EXPECT_OK(ferrule_data_new(&data, NULL));
        EXPECT_OK(
            ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(1, PIXELS), values));
        EXPECT_OK(
            ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(1, PIXELS), values));
        EXPECT_ERROR(cases[i].says, ferrule_model_fit(model, data, "shift=0.1"), FERRULE_E_OPTION,
                     cases[i].says);
        ferrule_data_free(data);
        ferrule_model_free(model);
        ferrule_builder_free(builder);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(training_alone_sees_pixels_from_the_stated_range),
        cmocka_unit_test(what_cannot_be_moved_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
