// Training goes on as it did in Deeplearning4j: its gradients, its scores and its final parameters.
#include "imports.h"

#include <ferrule/learn.h>
#include <ferrule/weights.h>

typedef struct {
    const char *name, *rows, *test_rows; // Each row is a class, and then the features.
    ferrule_shape example;
    int64_t classes, gradient_rows, batch;
    double offset, scale;
} training_case;

static const training_case cases[] = {
    {"MLPMoon", "moon_data_train.csv", "moon_data_eval.csv", {1, {2}}, 2, 5, 32, 0, 1},
    {"RnnCsvSequenceClassification1",
     "../uci_seq_first101.csv",
     "../uci_seq_first101.csv",
     {2, {1, 60}},
     6,
     10,
     10,
     28.979778,
     10.498714},
    {"RnnCsvSequenceClassification2",
     "../uci_seq_first101.csv",
     "../uci_seq_first101.csv",
     {2, {1, 60}},
     6,
     10,
     10,
     -5.11493,
     60.1222 + 5.11493},
};

typedef struct {
    frl_tensor x, y;
} examples;

static path_text case_path(const char *name, const char *file) {
    path_text folder;
    frl_format(folder.chars, sizeof folder.chars, "dl4j/training/%s", name);
    return model_path(folder.chars, file);
}

static examples read_examples(const training_case *row, const char *file) {
    frl_text text = bytes_of(case_path(row->name, file).chars);
    int64_t count = 1, width = frl_shape_count(&row->example);
    for (int64_t i = 0; i < text.length - 1; i++) count += text.chars[i] == '\n';
    examples all = {new_reals(frl_shape_batched(count, &row->example)),
                    new_reals(FERRULE_SHAPE(count, row->classes))};
    char *next = text.chars;
    for (int64_t i = 0; i < count; i++) {
        frl_set(&all.y, i * row->classes + strtol(next, &next, 10), 1);
        for (int64_t j = 0; j < width; j++)
            frl_set(&all.x, i * width + j, (strtod(next + 1, &next) - row->offset) / row->scale);
    }
    frl_text_free(&text);
    return all;
}

static ferrule_data *lend(const examples *all, int64_t count) {
    examples first = *all;
    first.x.shape.sizes[0] = first.y.shape.sizes[0] = count;
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64, first.x.shape, first.x.data));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT64, first.y.shape, first.y.data));
    return data;
}

// Opening the model with a recorded vector for its weights puts that in our order.
static void expect_vector(ferrule_tensor actual, double factor, path_text model, path_text vector) {
    ferrule_model *holder = NULL;
    ferrule_tensor expected;
    EXPECT_OK(ferrule_model_open(&holder, NULL, model.chars, "weights=%s", vector.chars));
    EXPECT_OK(ferrule_model_view(&expected, holder, NULL));
    EXPECT(frl_shape_equal(&actual.shape, &expected.shape), "%s has another size", vector.chars);
    frl_tensor ours = new_reals(actual.shape), theirs = new_reals(actual.shape);
    size_t count = (size_t)actual.shape.sizes[0];
    EXPECT_OK(ferrule_tensor_read(ours.data, actual, FERRULE_FLOAT64, count));
    EXPECT_OK(ferrule_tensor_read(theirs.data, expected, FERRULE_FLOAT64, count));
    for (int64_t i = 0; i < (int64_t)count; i++)
        EXPECT_NEAR(vector.chars, factor * frl_get(&ours, i), frl_get(&theirs, i), 1e-5);
    free(ours.data), free(theirs.data);
    ferrule_model_free(holder);
}

// DL4J's are summed over the batch.
static void expect_gradients(path_text path, const examples *all, int64_t count, path_text vector) {
    ferrule_model *model = open_model(NULL, path, "");
    ferrule_data *data = lend(all, count);
    ferrule_trainer *trainer = NULL;
    ferrule_tensor gradients;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, NULL));
    EXPECT_OK(ferrule_trainer_forward(trainer, data));
    EXPECT_OK(ferrule_trainer_backward(trainer));
    EXPECT_OK(ferrule_trainer_view(&gradients, trainer, FERRULE_GRADIENTS, NULL));
    expect_vector(gradients, (double)count, path, vector);
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

static void expect_epoch(const char *name, const examples *all, int64_t batch) {
    path_text path = case_path(name, "Model_RANDOM_INIT_UNTRAINED.zip");
    ferrule_model *model = open_model(NULL, path, "");
    ferrule_data *data = lend(all, all->x.shape.sizes[0]);
    frl_text curve = bytes_of(case_path(name, "trainingCurve.csv").chars);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=1, shuffle=false, batch=%d",
                                  (int)batch));
    char *next = curve.chars;
    while (!ferrule_trainer_done(trainer)) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR("score", ferrule_trainer_figure(trainer, "batch_loss"),
                    strtod(next + (*next == ','), &next), 1e-5);
    }
    EXPECT(*next != ',', "DL4J took more steps");
    ferrule_trainer_free(trainer);
    ferrule_tensor parameters;
    EXPECT_OK(ferrule_model_view(&parameters, model, NULL));
    expect_vector(parameters, 1, path, case_path(name, "paramsPostTrain.bin"));
    frl_text_free(&curve);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

static void expect_start(const char *name, const examples *all, int64_t gradient_rows) {
    path_text path = case_path(name, "Model_RANDOM_INIT_UNTRAINED.zip");
    ferrule_model *model = open_model(NULL, path, "");
    const char *files[] = {"predictions/output_0_0.bin", "predictions/output_1_0.bin"};
    for (int i = 0; i < (strcmp(name, "MLPMoon") == 0 ? 2 : 1); i++) {
        frl_tensor expected = read_array(case_path(name, files[i])), input = all->x;
        input.shape.sizes[0] = expected.shape.sizes[0];
        expect_predicts(name, model, &input, NULL, expected, 1e-5);
    }
    ferrule_model_free(model);
    expect_gradients(path, all, gradient_rows, case_path(name, "flattenedGradients.bin"));
}

static void trains_as_recorded(void **state) {
    const training_case *row = *state;
    examples test = read_examples(row, row->test_rows), train = read_examples(row, row->rows);
    expect_start(row->name, &test, row->gradient_rows);
    expect_epoch(row->name, &train, row->batch);
    free(test.x.data), free(test.y.data), free(train.x.data), free(train.y.data);
}

TEST(a_convolution_over_volumes_trains_as_recorded) {
    examples all = {.x = read_array(case_path("Cnn3dSynthetic", "input.npy"))};
    all.y = new_reals(FERRULE_SHAPE(2, 10));
    frl_set(&all.y, 1, 1);
    frl_set(&all.y, 10, 1);
    expect_start("Cnn3dSynthetic", &all, 2);
    expect_epoch("Cnn3dSynthetic", &all, 2);
    free(all.x.data), free(all.y.data);
}

TEST(upsampling_has_the_recorded_gradients) {
    const char *folder = "dl4j/100a/upsampling";
    examples all = {read_array(model_path(folder, "in.bin")),
                    read_array(model_path(folder, "labels.bin"))};
    expect_gradients(model_path(folder, "net.bin"), &all, 3, model_path(folder, "gradient.bin"));
    free(all.x.data), free(all.y.data);
}

// After one step of Adam each second moment is a tenth of the square of its first, which shows
// whether the state's blocks were told apart.
TEST(the_updater_state_is_matched_with_its_parameters) {
    ferrule_model *model =
        open_model(NULL, model_path("dl4j/trained", "tictactoe_resnet_one_step.bin"), "");
    const frl_slots *slots = &model->training.slots;
    const frl_tensor values = {frl_model_dtype(model), .data = slots->values};
    int64_t checked = 0;
    for (int64_t i = 0; i < model->parameters.count; i++) {
        int64_t first = frl_slots_start(slots, "first_moment", i);
        int64_t second = frl_slots_start(slots, "second_moment", i);
        for (int64_t j = 0; first >= 0 && j < frl_shape_count(&model->parameters.items[i].shape);
             j++) {
            double mean = frl_get(&values, first + j);
            if (fabs(mean) < 1e-6) continue;
            EXPECT_NEAR(model->parameters.items[i].name,
                        frl_get(&values, second + j) / (mean * mean), 0.1, 1e-5);
            checked++;
        }
    }
    EXPECT(checked > 1000, "only %d moments were read", (int)checked);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolution_over_volumes_trains_as_recorded),
        cmocka_unit_test(the_updater_state_is_matched_with_its_parameters),
        cmocka_unit_test(upsampling_has_the_recorded_gradients),
    };
    return run_rows(trains_as_recorded, cases, COUNT(cases), sizeof *cases) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
