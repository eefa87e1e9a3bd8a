// Models that Deeplearning4j saved, against the outputs that it recorded.
#include "imports.h"

#include <ferrule/ops.h>

// A dense layer with one activation on the first half of its outputs, and another on the rest.
static ferrule_value custom_layer(void *user, ferrule_expression *e, const ferrule_value *in,
                                  size_t count) {
    (void)user, (void)count;
    int64_t units = (int64_t)ferrule_option(e, "nout", NAN);
    ferrule_value weight =
        ferrule_weight(e, "weight", FERRULE_SHAPE(units, ferrule_value_size(e, in[0], -1)), NULL);
    ferrule_value sum = ferrule_matmul(e, in[0], ferrule_op(e, "transpose", weight, "order=[1,0]"));
    sum = ferrule_add(e, sum, ferrule_weight(e, "bias", FERRULE_SHAPE(units), NULL));
    ferrule_value halves[] = {
        ferrule_op(e, ferrule_option_text(e, "activationFn", NULL),
                   ferrule_op(e, "slice", sum, "axis=-1, end=%d", (int)units / 2), NULL),
        ferrule_op(e, ferrule_option_text(e, "secondActivationFunction", NULL),
                   ferrule_op(e, "slice", sum, "axis=-1, first=%d", (int)units / 2), NULL)};
    return ferrule_combine(e, "concat", halves, 2, "axis=-1");
}

static ferrule_context *new_context(void) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=1"));
    EXPECT_OK(ferrule_context_add_layer(context, "CustomLayer", custom_layer, NULL, NULL));
    return context;
}

typedef struct {
    const char *model, *input, *output;
    double tolerance;
} recording;

#define RECORDED(folder, name, release, tolerance)                                                 \
    {                                                                                              \
        folder "/" name "_" release ".bin", folder "/" name "_Input_" release ".bin",              \
            folder "/" name "_Output_" release ".bin", tolerance                                   \
    }

static const recording recordings[] = {
    RECORDED("100a", "CustomLayerExample", "100a", 1e-12),
    {"100a/CustomLayerExample_Graph_100a.bin", "100a/CustomLayerExample_Input_100a.bin",
     "100a/CustomLayerExample_Graph_Output_100a.bin", 1e-12},
    RECORDED("100a", "GravesLSTMCharModelingExample", "100a", 1e-6),
    RECORDED("100a", "VaeMNISTAnomaly", "100a", 1e-5),
    {"100a/upsampling/net.bin", "100a/upsampling/in.bin", "100a/upsampling/out.bin", 1e-5},
    RECORDED("100b3", "CustomLayerExample", "100b3_double", 1e-12),
    RECORDED("100b3", "CustomLayerExample", "100b3_float", 1e-5),
    RECORDED("100b3", "GravesLSTMCharModelingExample", "100b3", 1e-6),
    RECORDED("100b6", "CustomLayerExample", "100b6_double", 1e-12),
    RECORDED("100b6", "CustomLayerExample", "100b6_float", 1e-5),
    RECORDED("100b6", "CustomLayerExample", "100b6_half", 1e-3),
    RECORDED("100b6", "GravesLSTMCharModelingExample", "100b6", 1e-6),
    RECORDED("100b6", "SyntheticBidirectionalRNNGraph", "100b6", 1e-5),
    RECORDED("100b6", "SyntheticCNN", "100b6", 1e-5),
    RECORDED("100b6", "VaeMNISTAnomaly", "100b6", 1e-5),
};

static void gives_the_recorded_output(void **state) {
    const recording *row = *state;
    path_text path = model_path("dl4j", row->model);
    ferrule_context *context = new_context();
    ferrule_model *model = open_model(context, path, "");
    frl_tensor input = read_array(model_path("dl4j", row->input));
    expect_predicts(row->model, model, &input, NULL, read_array(model_path("dl4j", row->output)),
                    row->tolerance);
    free(input.data);
    ferrule_model_free(model);
    ferrule_context_free(context);
}

static bool open_and_save(const char *file, const char *holds) {
    if (!strstr(holds, " parameters, ") && !strstr(file, ".json")) return false;
    ferrule_context *context = new_context();
    ferrule_model *model = open_model(context, model_path(".", file), ""), *loaded = NULL;
    path_text saved = temporary_path("model.safetensors");
    EXPECT_OK(ferrule_model_save(model, saved.chars));
    EXPECT_OK(ferrule_model_load(&loaded, NULL, saved.chars, NULL));
    ferrule_model_free(loaded);
    ferrule_model_free(model);
    ferrule_context_free(context);
    return true;
}

TEST(every_listed_model_opens_and_saves) {
    EXPECT(for_each_listed("dl4j/", open_and_save) >= 47, "too few models are listed");
}

TEST(a_custom_layer_needs_a_builder) {
    expect_model_refused(NULL, model_path("dl4j/100b6", "CustomLayerExample_100b6_float.bin"), "",
                         "CustomLayer");
}

TEST(a_trained_model_classifies_its_data_set) {
    ferrule_model *model =
        open_model(NULL, model_path("dl4j/trained", "trained_mnist_model.zip"), "");
    ferrule_data *data = NULL;
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_data_open_for(&data, model,
                                    model_path("dl4j/trained", "mnist-train-0.bin").chars, NULL));
    EXPECT_OK(ferrule_model_evaluate(&report, model, data, NULL));
    EXPECT(ferrule_data_count(data) == 64, "the set is not whole");
    EXPECT_NEAR("accuracy", ferrule_report_number(report, "accuracy"), 1, 0);
    ferrule_report_free(report);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

// Only 64 of the characters are known, and the others reach the steps at either end.
TEST(a_convolution_over_time_gives_the_recorded_steps) {
    const char *folder = "dl4j/training/CNN1dCharacterTestCase";
    ferrule_model *model = open_model(NULL, model_path(folder, "Model_RANDOM_INIT_UNTRAINED.zip"),
                                      "dl4j_release=beta");
    frl_text characters = bytes_of(model_path(folder, "input_example0.csv").chars);
    frl_tensor input = new_reals(FERRULE_SHAPE(1, 77, 64));
    char *next = characters.chars;
    for (int step = 0; step < 64; step++, next++)
        frl_set(&input, strtol(next, &next, 10) * 64 + step, 1);
    frl_tensor actual = predict(model, &input, NULL);
    frl_tensor expected = read_array(model_path(folder, "predictions/output_0_0.bin"));
    for (int64_t channel = 0; channel < 77; channel++)
        for (int64_t step = 2; step <= 60; step++)
            EXPECT_NEAR("output", frl_get(&actual, channel * actual.shape.sizes[2] + step),
                        frl_get(&expected, channel * 128 + step), 1e-6);
    free(input.data), free(actual.data), free(expected.data);
    frl_text_free(&characters);
    ferrule_model_free(model);
}

// A network with its vertices or statistics mixed up would often play on a stone.
TEST(residual_networks_play_legal_moves) {
    enum { BOARDS = 500 };
    frl_text text = bytes_of(model_path("dl4j/trained", "tictactoe_boards.txt").chars);
    frl_tensor boards = new_reals(FERRULE_SHAPE(BOARDS, 3, 3, 3));
    char *next = strstr(text.chars, "[[");
    for (double *planes = boards.data; planes < (double *)boards.data + frl_tensor_count(&boards);
         planes += 27) {
        int stones = 0;
        for (int cell = 0; cell < 9; cell++) {
            double stone = strtod(next + strcspn(next, "-01"), &next);
            planes[9 + cell] = stone > 0;
            planes[18 + cell] = stone < 0;
            stones += stone != 0;
        }
        for (int cell = 0; cell < 9; cell++) planes[cell] = stones % 2 ? -1 : 1;
    }
    const char *files[] = {"tictactoe_resnet_M1_adam.bin", "tictactoe_resnet_beta7.bin"};
    for (size_t i = 0; i < COUNT(files); i++) {
        ferrule_model *model = open_model(NULL, model_path("dl4j/trained", files[i]), "");
        frl_tensor moves = predict(model, &boards, model->ports.items[1].name);
        int legal = 0;
        for (int64_t board = 0; board < BOARDS; board++) {
            const double *scores = (double *)moves.data + board * 9;
            int best = 0;
            for (int cell = 1; cell < 9; cell++) best = scores[cell] > scores[best] ? cell : best;
            legal += frl_get(&boards, board * 27 + 9 + best) +
                         frl_get(&boards, board * 27 + 18 + best) ==
                     0;
        }
        EXPECT(legal >= BOARDS * 0.98, "%s: only %d moves are legal", files[i], legal);
        free(moves.data);
        ferrule_model_free(model);
    }
    free(boards.data);
    frl_text_free(&text);
}

TEST(a_normalizer_becomes_the_preprocessing) {
    ferrule_model *model =
        open_model(NULL, model_path("dl4j/trained", "churn_with_normalizer.zip"), "");
    const frl_column *first = &model->ports.items[0].encoder.columns[0];
    EXPECT_NEAR("mean", first->mean, 650.5288, 1e-6);
    EXPECT_NEAR("deviation", first->deviation, 96.6484, 1e-6);
    ferrule_model_free(model);
}

TEST(arrays_of_every_release_are_data) {
    const char *files[] = {"NDArray_javacpp.bin", "NDArray_longshape_double.bin",
                           "NDArray_longshape_float.bin"};
    for (size_t i = 0; i < COUNT(files); i++) {
        frl_tensor array = read_array(model_path("dl4j/arrays", files[i]));
        EXPECT(frl_tensor_count(&array) == (i ? 5 : 120), "%s is not whole", files[i]);
        for (int64_t j = 0; j < frl_tensor_count(&array); j++)
            EXPECT_NEAR(files[i], frl_get(&array, j), (double)j + 1, 1e-6);
        free(array.data);
        frl_text bytes = bytes_of(model_path("dl4j/arrays", files[i]).chars);
        expect_refused(temporary_file("cut.bin", bytes.chars, (size_t)bytes.length - 1).chars, NULL,
                       FERRULE_E_FORMAT, "cut.bin");
        frl_text_free(&bytes);
    }
}

TEST(survives_the_refusal_of_memory) {
    expect_survives_refusals(
        try_opening, model_path("dl4j/060", "060_ModelSerializer_Regression_CG_LSTM_1.zip").chars);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_listed_model_opens_and_saves),
        cmocka_unit_test(a_custom_layer_needs_a_builder),
        cmocka_unit_test(a_trained_model_classifies_its_data_set),
        cmocka_unit_test(a_convolution_over_time_gives_the_recorded_steps),
        cmocka_unit_test(residual_networks_play_legal_moves),
        cmocka_unit_test(a_normalizer_becomes_the_preprocessing),
        cmocka_unit_test(arrays_of_every_release_are_data),
        cmocka_unit_test(survives_the_refusal_of_memory),
    };
    return run_rows(gives_the_recorded_output, recordings, COUNT(recordings), sizeof *recordings) +
           cmocka_run_group_tests(tests, NULL, NULL);
}
