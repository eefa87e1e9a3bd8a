// Forward, backward and update as separate calls, and the views that go with them.
#include "support/models.h"
#include "support/witness.h"

#include <math.h>
#include <stdlib.h>

static double element(ferrule_tensor tensor, int64_t index) {
    double value = NAN;
    EXPECT_OK(ferrule_tensor_reshape(&tensor, tensor, FERRULE_SHAPE(FERRULE_FREE)));
    EXPECT_OK(ferrule_tensor_get(&value, tensor, FERRULE_INDEX(index)));
    return value;
}

static ferrule_tensor view(ferrule_trainer *trainer, ferrule_view kind, const char *name) {
    ferrule_tensor tensor;
    EXPECT_OK(ferrule_trainer_view(&tensor, trainer, kind, name));
    return tensor;
}

TEST(three_calls_make_the_step_that_fit_makes) {
    static const char options[] = "optimizer=adamw, l2=0.01, clip_global_norm=0.5, shuffle=false";
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *fitted = model_of(NULL, image_network), *looped = model_of(NULL, image_network);
    ferrule_model *streamed = model_of(NULL, image_network);
    ferrule_trainer *loop = NULL, *stream = NULL;
    EXPECT_OK(ferrule_model_fit(fitted, images.data, "%s, epochs=3", options));
    EXPECT_OK(ferrule_trainer_new(&loop, looped, NULL, "%s", options));
    EXPECT_OK(ferrule_trainer_new(&stream, streamed, NULL, "%s", options));
    for (int step = 0; step < 3; step++) {
        EXPECT_OK(ferrule_trainer_forward(loop, images.data));
        EXPECT_OK(ferrule_trainer_backward(loop));
        EXPECT_OK(ferrule_trainer_update(loop));
        EXPECT_OK(ferrule_trainer_learn(stream, images.data));
    }
    EXPECT_NEAR("the loop", weight_difference(fitted, looped), 0, 0);
    EXPECT_NEAR("the stream", weight_difference(fitted, streamed), 0, 0);
    ferrule_trainer_free(loop);
    ferrule_trainer_free(stream);
    ferrule_model_free(fitted);
    ferrule_model_free(looped);
    ferrule_model_free(streamed);
    free_images(&images);
}

static const char headless[] =
    "{'dtype': 'float64', 'inputs': {'x': [3]}, 'layers': ["
    " {'type': 'dense', 'name': 'inner', 'units': 4, 'activation': 'tanh'},"
    " {'type': 'dense', 'name': 'outer', 'units': 2}]}";

static double inputs[] = {0.3, -1, 0.5, 2, 0.1, -0.7};
static const double errors[] = {1, -2, 0.5, 3};

static ferrule_data *lend_inputs(void) {
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64, FERRULE_SHAPE(2, 3), inputs));
    return data;
}

static double weighted_outputs(ferrule_trainer *trainer, const ferrule_data *data) {
    double sum = 0;
    EXPECT_OK(ferrule_trainer_forward(trainer, data));
    for (int i = 0; i < 4; i++)
        sum += errors[i] * element(view(trainer, FERRULE_ACTIVATIONS, NULL), i);
    return sum;
}

static void go_backward(ferrule_trainer *trainer, const ferrule_data *data) {
    EXPECT_OK(ferrule_trainer_forward(trainer, data));
    EXPECT_OK(
        ferrule_tensor_write(view(trainer, FERRULE_ERRORS, "outer"), FERRULE_FLOAT64, 4, errors));
    EXPECT_OK(ferrule_trainer_backward(trainer));
}

static void nudge(ferrule_model *model, int64_t index, double step) {
    ferrule_tensor all;
    EXPECT_OK(ferrule_model_begin_edit(&all, model, NULL));
    EXPECT_OK(ferrule_tensor_set(all, FERRULE_INDEX(index), element(all, index) + step));
    EXPECT_OK(ferrule_model_end_edit(model));
}

TEST(the_callers_errors_give_the_gradients_that_differences_do) {
    const double step = 1e-6;
    ferrule_model *model = model_of(NULL, headless);
    ferrule_data *data = lend_inputs();
    ferrule_trainer *trainer = NULL;
    double of_inputs[6], of_weights[26];
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "input_gradients=true"));
    go_backward(trainer, data);
    EXPECT_OK(ferrule_tensor_read(of_inputs, view(trainer, FERRULE_INPUT_GRADIENTS, "x"),
                                  FERRULE_FLOAT64, 6));
    EXPECT_OK(ferrule_tensor_read(of_weights, view(trainer, FERRULE_GRADIENTS, NULL),
                                  FERRULE_FLOAT64, 26));
    EXPECT_NEAR("by name", element(view(trainer, FERRULE_GRADIENTS, "outer.bias"), 1), -2 + 3,
                1e-15);
    double base = weighted_outputs(trainer, data);
    for (int i = 0; i < 6; i++) {
        inputs[i] += step;
        EXPECT_NEAR("an input", of_inputs[i], (weighted_outputs(trainer, data) - base) / step,
                    1e-4);
        inputs[i] -= step;
    }
    for (int i = 0; i < 26; i++) {
        nudge(model, i, step);
        EXPECT_NEAR("a weight", of_weights[i], (weighted_outputs(trainer, data) - base) / step,
                    1e-4);
        nudge(model, i, -step);
    }
    go_backward(trainer, data);
    EXPECT_NEAR("a second pass adds", element(view(trainer, FERRULE_GRADIENTS, NULL), 0),
                2 * of_weights[0], 1e-9);
    ferrule_tensor weight;
    EXPECT_OK(ferrule_model_view(&weight, model, "inner.weight"));
    EXPECT_NEAR("an inner layer", element(view(trainer, FERRULE_ACTIVATIONS, "inner"), 0),
                tanh(0.3 * element(weight, 0) - element(weight, 4) + 0.5 * element(weight, 8)),
                1e-9);
    EXPECT_OK(ferrule_trainer_discard(trainer));
    EXPECT_NEAR("discarded", element(view(trainer, FERRULE_GRADIENTS, NULL), 0), 0, 0);
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(gradients_are_compared_by_name_from_both_sides) {
    ferrule_model *first = model_of(NULL, headless), *second = NULL;
    ferrule_builder *builder = ferrule_builder_from_model(first);
    ferrule_builder_insert(builder, "inner", "scale_features", "name=extra, bias=false");
    EXPECT_OK(ferrule_model_build(&second, builder, NULL));
    ferrule_data *data = lend_inputs();
    ferrule_trainer *trainers[2] = {NULL};
    ferrule_report *report = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainers[0], first, NULL, NULL));
    EXPECT_OK(ferrule_trainer_new(&trainers[1], second, NULL, "freeze_until=inner"));
    EXPECT_ERROR("early", ferrule_trainer_compare(&report, trainers[0], trainers[1]),
                 FERRULE_E_USAGE, "forward pass");
    for (int i = 0; i < 2; i++) go_backward(trainers[i], data);
    EXPECT_OK(ferrule_trainer_compare(&report, trainers[0], trainers[1]));
    const char *text = ferrule_report_json(report);
    EXPECT(strstr(text, "\"only_in_first\":[],\"only_in_second\":[\"extra.weight\"]") &&
               strstr(text, "\"outer.weight\",\"max_difference\":0.0,") &&
               ferrule_report_number(report, "max_difference") > 0.1,
           "only the frozen layer's should differ: %s", text);
    EXPECT_NEAR("frozen", element(view(trainers[1], FERRULE_GRADIENTS, "inner.weight"), 0), 0, 0);
    ferrule_report_free(report);
    for (int i = 0; i < 2; i++) ferrule_trainer_free(trainers[i]);
    ferrule_data_free(data);
    ferrule_builder_free(builder);
    ferrule_model_free(first);
    ferrule_model_free(second);
}

TEST(calls_out_of_turn_are_refused) {
    ferrule_model *model = model_of(NULL, headless);
    ferrule_data *data = lend_inputs();
    ferrule_trainer *trainer = NULL;
    ferrule_tensor tensor;
    const ferrule_status usage = FERRULE_E_USAGE;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, NULL));
    EXPECT_ERROR("step", ferrule_trainer_step(trainer), usage, "ferrule_trainer_learn");
    EXPECT_ERROR("backward", ferrule_trainer_backward(trainer), usage, "needs a forward pass");
    EXPECT_ERROR("update", ferrule_trainer_update(trainer), usage, "no gradients yet");
    EXPECT_ERROR("learn", ferrule_trainer_learn(trainer, data), usage, "has no loss");
    EXPECT_ERROR("view", ferrule_trainer_view(&tensor, trainer, FERRULE_ACTIVATIONS, NULL), usage,
                 "forward pass");
    go_backward(trainer, data);
    EXPECT_ERROR("twice", ferrule_trainer_backward(trainer), usage, "needs a forward pass");
    EXPECT_ERROR("late", ferrule_trainer_view(&tensor, trainer, FERRULE_ERRORS, NULL), usage,
                 "before the backward");
    EXPECT_ERROR("inputs", ferrule_trainer_view(&tensor, trainer, FERRULE_INPUT_GRADIENTS, NULL),
                 usage, "input_gradients=true");
    EXPECT_ERROR("name", ferrule_trainer_view(&tensor, trainer, FERRULE_ACTIVATIONS, "iner"),
                 FERRULE_E_OPTION, "did you mean 'inner'");
    model_file before = file_of(model);
    EXPECT_OK(ferrule_tensor_set(view(trainer, FERRULE_GRADIENTS, NULL), FERRULE_INDEX(0), NAN));
    EXPECT_ERROR("NaN", ferrule_trainer_update(trainer), FERRULE_E_NUMERIC, "'inner.weight'");
    assert_true(saves_as(model, &before));
    free(before.bytes);
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

TEST(models_are_cloned_copied_and_blended_with_their_statistics) {
    image_set images = new_images(NULL, 9, 4);
    ferrule_model *model = model_of(NULL, image_network), *target = NULL,
                  *other = model_of(NULL, headless);
    ferrule_tensor own, followed;
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));
    EXPECT_OK(ferrule_model_clone(&target, model));
    model_file file = file_of(model);
    assert_true(saves_as(target, &file));
    EXPECT_OK(ferrule_model_view(&own, target, "norm.mean"));
    double start = element(own, 0);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=2"));
    EXPECT_OK(ferrule_model_blend(target, model, 0.25));
    EXPECT_OK(ferrule_model_view(&own, target, "norm.mean"));
    EXPECT_OK(ferrule_model_view(&followed, model, "norm.mean"));
    assert_true(element(followed, 0) != start);
    EXPECT_NEAR("a quarter", element(own, 0), 0.75 * start + 0.25 * element(followed, 0), 1e-6);
    EXPECT_OK(ferrule_model_blend(target, model, 1));
    EXPECT_NEAR("a copy", weight_difference(target, model), 0, 0);
    EXPECT_ERROR("others", ferrule_model_blend(target, other, 1), FERRULE_E_SHAPE, "'stem.weight'");
    EXPECT_ERROR("share", ferrule_model_blend(target, model, NAN), FERRULE_E_USAGE, "from 0 to 1");
    EXPECT_OK(ferrule_model_begin_edit(&own, target, "norm.beta"));
    EXPECT_OK(ferrule_tensor_set(own, FERRULE_INDEX(1), INFINITY));
    EXPECT_ERROR("edit", ferrule_model_end_edit(target), FERRULE_E_NUMERIC, "'norm.beta'");
    free(file.bytes);
    ferrule_model_free(other);
    ferrule_model_free(target);
    ferrule_model_free(model);
    free_images(&images);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_calls_make_the_step_that_fit_makes),
        cmocka_unit_test(the_callers_errors_give_the_gradients_that_differences_do),
        cmocka_unit_test(gradients_are_compared_by_name_from_both_sides),
        cmocka_unit_test(calls_out_of_turn_are_refused),
        cmocka_unit_test(models_are_cloned_copied_and_blended_with_their_statistics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
