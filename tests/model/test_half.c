// Models whose parameters are stored in 16 bits.
#include "support/models.h"
#include "support/witness.h"

#include <stdlib.h>

enum { IMAGES = 24, OUTPUTS = IMAGES * IMAGE_CLASSES };

static const char *const dtypes[] = {"float16", "bfloat16"};

static ferrule_status load_as(ferrule_model **out, ferrule_context *context, const model_file *file,
                              const char *dtype) {
    return ferrule_model_load_memory(out, context, file->bytes, file->size_bytes, "dtype=%s",
                                     dtype);
}

// Frees the model.
static ferrule_model *converted(ferrule_model *model, const char *dtype) {
    model_file file = file_of(model);
    ferrule_model_free(model);
    EXPECT_OK(load_as(&model, NULL, &file, dtype));
    free(file.bytes);
    return model;
}

static ferrule_model *image_model(const image_set *images, const char *dtype) {
    ferrule_model *model = model_of(NULL, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images->data));
    return converted(model, dtype);
}

static void expect_predicts(const ferrule_model *model, const image_set *images,
                            const float *outputs, double loss) {
    float actual[OUTPUTS];
    predict_images(actual, model, images, IMAGES);
    assert_memory_equal(actual, outputs, sizeof actual);
    EXPECT_NEAR("loss", evaluated(model, images->data, "loss"), loss, 0);
}

TEST(saving_loading_and_dropping_the_masters_change_no_prediction) {
    image_set images = new_images(NULL, IMAGES, 16);
    for (size_t i = 0; i < 2 * COUNT(dtypes); i++) {
        ferrule_model *model = image_model(&images, dtypes[i / 2]);
        double before = evaluated(model, images.data, "loss");
        if (i % 2) EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=3, batch=8"));
        float outputs[OUTPUTS];
        predict_images(outputs, model, &images, IMAGES);
        double loss = evaluated(model, images.data, "loss");
        assert_int_equal(loss < before, i % 2);
        model = reloaded(model, NULL);
        expect_predicts(model, &images, outputs, loss);
        EXPECT_OK(ferrule_model_drop_training_state(model));
        expect_predicts(model, &images, outputs, loss);
        size_t narrow_bytes = 0, wide_bytes = 0;
        EXPECT_OK(ferrule_model_save_memory(&narrow_bytes, model, NULL, 0));
        model = converted(model, "float32");
        expect_predicts(model, &images, outputs, loss);
        EXPECT_OK(ferrule_model_save_memory(&wide_bytes, model, NULL, 0));
        assert_true((double)narrow_bytes < 0.55 * (double)wide_bytes);
        ferrule_model_free(model);
    }
    free_images(&images);
}

TEST(a_run_resumed_at_every_step_gives_the_same_bytes) {
    static const char *const options[] = {"epochs=2, batch=8", "epochs=3, batch=8, patience=3"};
    image_set images = new_images(NULL, IMAGES, 4);
    for (size_t i = 0; i < COUNT(options) * COUNT(dtypes); i++) {
        ferrule_model *model = image_model(&images, dtypes[i / 2]);
        char resuming[64];
        snprintf(resuming, sizeof resuming, "%s, resume=true", options[i % 2]);
        EXPECT_OK(ferrule_model_fit(model, images.data, "%s", options[i % 2]));
        model_file unbroken = file_of(model);
        ferrule_model_free(model);
        model = image_model(&images, dtypes[i / 2]);
        for (bool done = false; !done; model = reloaded(model, NULL)) {
            ferrule_trainer *trainer = NULL;
            EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data, "%s", resuming));
            EXPECT_OK(ferrule_trainer_step(trainer));
            EXPECT_ERROR("drop", ferrule_model_drop_training_state(model), FERRULE_E_USAGE,
                         "has a trainer");
            done = ferrule_trainer_done(trainer);
            ferrule_trainer_free(trainer);
        }
        assert_true(saves_as(model, &unbroken));
        free(unbroken.bytes);
        ferrule_model_free(model);
    }
    free_images(&images);
}

static const char line[] =
    "{'inputs': {'x': [1]}, 'train': {'optimizer': 'sgd'}, 'layers': [{'type': 'output',"
    " 'name': 'line', 'units': 1, 'bias': false, 'loss': 'mse'}]}";

static ferrule_status set_slope(ferrule_model *model, double slope) {
    return ferrule_model_set_tensor(model, "line.weight", FERRULE_FLOAT64, 1, &slope);
}

static double slope_of(const ferrule_model *model) {
    double slope = 0;
    EXPECT_OK(ferrule_model_get_tensor(&slope, model, "line.weight", FERRULE_FLOAT64, 1));
    return slope;
}

static void fit_line(ferrule_model *model, float target, double rate, int steps) {
    ferrule_data *data = NULL;
    const float one = 1;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(1, 1), &one));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(1, 1), &target));
    EXPECT_OK(ferrule_model_fit(model, data, "learning_rate=%g, epochs=%d", rate, steps));
    ferrule_data_free(data);
}

// Each step adds about 2^-12, and bfloat16 has steps of 2^-7 here.
TEST(updates_too_small_for_16_bits_add_up) {
    ferrule_model *model = converted(model_of(NULL, line), "bfloat16");
    EXPECT_OK(set_slope(model, 1.003));
    fit_line(model, 1025, 0x1p-23, 8);
    assert_true(slope_of(model) == 1);
    model = reloaded(model, NULL);
    fit_line(model, 1025, 0x1p-23, 12);
    assert_true(slope_of(model) == 1 + 0x1p-7);
    model = converted(model, "float32");
    EXPECT_NEAR("the master", slope_of(model), 1 + 20 * 0x1p-12, 1e-6);
    ferrule_model_free(model);
}

TEST(overflow_is_refused_by_name) {
    const char *says = "'line.weight' holds -70000, which is too large for float16";
    ferrule_model *model = model_of(NULL, line), *narrow = NULL;
    EXPECT_OK(set_slope(model, -70000));
    model_file file = file_of(model);
    EXPECT_ERROR("load", load_as(&narrow, NULL, &file, "float16"), FERRULE_E_NUMERIC, says);
    free(file.bytes);
    model = converted(model, "bfloat16");
    assert_true(slope_of(model) == -70144);

    EXPECT_OK(set_slope(model, 0));
    model = converted(model, "float16");
    EXPECT_ERROR("set", set_slope(model, -70000), FERRULE_E_NUMERIC, says);
    fit_line(model, -70000, 0.5, 1);
    ferrule_predictor *predictor = NULL;
    EXPECT_ERROR("save", ferrule_model_save_memory(&file.size_bytes, model, NULL, 0),
                 FERRULE_E_NUMERIC, says);
    EXPECT_ERROR("predict", ferrule_predictor_new(&predictor, model, NULL), FERRULE_E_NUMERIC,
                 says);
    EXPECT_ERROR("drop", ferrule_model_drop_training_state(model), FERRULE_E_NUMERIC, says);
    EXPECT_OK(set_slope(model, 65519));
    assert_true(slope_of(model) == 65504);
    ferrule_model_free(model);
}

TEST(a_layer_may_be_named_like_a_master) {
    ferrule_model *model =
        model_of(NULL, "{'inputs': {'x': [1]}, 'dtype': 'float16', 'layers': ["
                       "{'type': 'dense', 'name': 'a', 'units': 1},"
                       "{'type': 'dense', 'name': 'training/master/a', 'units': 1}]}");
    model_file file = file_of(model);
    model = reloaded(model, NULL);
    assert_true(saves_as(model, &file));
    free(file.bytes);
    ferrule_model_free(model);
}

static ferrule_status serve(ferrule_context *context, const void *file) {
    ferrule_model *model = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status status = load_as(&model, context, file, "float16");
    if (!status) status = ferrule_predictor_new(&predictor, model, NULL);
    if (!status) status = ferrule_model_drop_training_state(model);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    return status;
}

TEST(any_allocation_may_be_refused) {
    ferrule_model *model = model_of(NULL, line);
    fit_line(model, 1, 0.1, 1);
    model_file file = file_of(model);
    expect_survives_refusals(serve, &file);
    free(file.bytes);
    ferrule_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saving_loading_and_dropping_the_masters_change_no_prediction),
        cmocka_unit_test(a_run_resumed_at_every_step_gives_the_same_bytes),
        cmocka_unit_test(updates_too_small_for_16_bits_add_up),
        cmocka_unit_test(overflow_is_refused_by_name),
        cmocka_unit_test(a_layer_may_be_named_like_a_master),
        cmocka_unit_test(any_allocation_may_be_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
