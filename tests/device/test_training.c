// Training and prediction on a device give what they give on the CPU. On a real GPU, as from
// `make test-gpu`, these run too.
#include "support/stacks.h"

#include "base/json.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static ferrule_context *device, *direct; // The second replays nothing.
static image_set images;

static ferrule_model *image_model(ferrule_context *context, const char *dtype) {
    ferrule_model *described = model_of(context, image_network), *model = NULL;
    ferrule_builder *builder = ferrule_builder_from_model(described);
    EXPECT_OK(ferrule_model_build(&model, builder, "dtype=%s", dtype));
    ferrule_builder_free(builder);
    ferrule_model_free(described);
    return model;
}

static ferrule_trainer *new_trainer(ferrule_model *model, const char *options) {
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_trainer_new(&trainer, model, images.data,
                                  "batch=8, epochs=2, validation=0, learning_rate=0.01, %s",
                                  options));
    return trainer;
}

static void finish(ferrule_trainer *trainer) {
    while (!ferrule_trainer_done(trainer)) EXPECT_OK(ferrule_trainer_step(trainer));
    ferrule_trainer_free(trainer);
}

static double *values_of(ferrule_tensor tensor) {
    void *values = NULL;
    EXPECT_OK(ferrule_tensor_data(&values, tensor));
    return values;
}

static ferrule_status halve_gradients(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)user, (void)event;
    ferrule_tensor gradients;
    ferrule_status status = ferrule_trainer_view(&gradients, trainer, FERRULE_GRADIENTS, NULL);
    double *values = status ? NULL : values_of(gradients);
    for (int64_t i = 0; values && i < gradients.shape.sizes[0]; i += 2) values[i] /= 2;
    return status;
}

static ferrule_status add_up_means(void *sum, ferrule_trainer *trainer, ferrule_event event) {
    (void)event;
    ferrule_report *report = NULL;
    ferrule_status status = ferrule_trainer_report(&report, trainer, "statistics");
    if (status) return status;
    json_t *statistics = json_loads(ferrule_report_json(report), 0, NULL);
    static const char *const kinds[] = {"parameters", "gradients", "updates", "activations"};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        json_t *second = json_array_get(json_object_get(statistics, kinds[i]), 1);
        assert_true(json_is_number(json_object_get(second, "mean")));
        *(double *)sum += json_number_value(json_object_get(second, "mean"));
    }
    json_decref(statistics);
    ferrule_report_free(report);
    return FERRULE_OK;
}

typedef struct {
    const char *options;
    unsigned event;
    ferrule_listener_function *listen;
} training_case;

// Each has the host come between the steps, or into them, in a way of its own.
static const training_case training_cases[] = {
    {"optimizer=adam"},
    {"optimizer=sgd, accumulate=2, clip_global_norm=0.5"},
    {"optimizer=lbfgs, batch=20"},
    {"optimizer=rmsprop, validation=0.2, patience=1, epochs=3"},
    {"optimizer=sgd, freeze_until=norm, l2=0.01, profile=true"},
    {"optimizer=sgd", FERRULE_GRADIENTS_READY, halve_gradients},
    {"optimizer=adam, statistics_steps=3", FERRULE_STATISTICS_READY, add_up_means},
};

static void follows_the_cpu(void **state) {
    const training_case *row = *state;
    ferrule_model *models[] = {image_model(NULL, "float64"), image_model(device, "float64")};
    double heard[COUNT(models)] = {0};
    for (size_t i = 0; i < COUNT(models); i++) {
        ferrule_trainer *trainer = new_trainer(models[i], row->options);
        if (row->listen)
            EXPECT_OK(ferrule_trainer_listen(trainer, row->event, row->listen, NULL, &heard[i]));
        finish(trainer);
    }
    expect_same_weights(row->options, models[0], models[1], 1e-8);
    EXPECT_NEAR("the loss", evaluated(models[1], images.data, "loss"),
                evaluated(models[0], images.data, "loss"), 1e-8);
    EXPECT_NEAR("what was heard", heard[1], heard[0], 1e-10);
    assert_true(row->listen != add_up_means || heard[0] != 0);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
}

// Lengths vary from batch to batch, so recordings of several sizes are made and replayed.
static void sequences_follow_the_cpu(void **state) {
    enum { ROWS = 6, STEPS = 7 };
    const test_stack *stack = *state;
    static test_sequences given;
    static const int64_t lengths[ROWS] = {5, 4, 7, 6, 5, 5};
    test_dice dice = {3};
    ferrule_model *models[] = {stack_model(stack, NULL, FERRULE_FLOAT64, false),
                               stack_model(stack, device, FERRULE_FLOAT64, false)};
    given = (test_sequences){0};
    draw_stack_input(&given.x, &dice, stack, ROWS, STEPS);
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, models[1], NULL));
    EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT64, given.x.shape,
                                          given.x.values));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_output_shape(&given.y.shape, predictor, NULL));
    ferrule_predictor_free(predictor);
    draw_array(&given.y, &dice, given.y.shape, 0);
    if (!stack->pads_with_zeros) draw_mask(&given.x_mask, &dice, lengths, ROWS, STEPS, PAD_RIGHT);
    for (size_t i = 0; i < COUNT(models); i++)
        fit_sequences(models[i], &given, "optimizer=sgd, batch=2, epochs=2, shuffle=false");
    expect_same_weights(stack->name, models[0], models[1], 1e-10);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
}

TEST(a_threshold_moves_as_on_the_cpu) {
    static const char description[] =
        "{'dtype': 'float64', 'layers': [{'type': 'flatten'},"
        "{'type': 'batch_norm'}, {'type': 'one_class_output', 'hidden': 2, 'window': 30}]}";
    ferrule_model *models[] = {model_of(NULL, description), model_of(device, description)};
    for (size_t i = 0; i < COUNT(models); i++) finish(new_trainer(models[i], "optimizer=sgd"));
    expect_same_weights("one class", models[0], models[1], 1e-9);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
}

TEST(a_loop_of_the_callers_follows_the_cpu) {
    ferrule_model *models[] = {image_model(NULL, "float64"), image_model(device, "float64")};
    for (size_t i = 0; i < COUNT(models); i++) {
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(ferrule_trainer_new(&trainer, models[i], NULL, "optimizer=sgd, own_errors=true"));
        for (int step = 0; step < 3; step++) {
            ferrule_tensor errors;
            EXPECT_OK(ferrule_trainer_forward(trainer, images.data));
            EXPECT_OK(ferrule_trainer_view(&errors, trainer, FERRULE_ERRORS, NULL));
            values_of(errors)[step] = 1;
            EXPECT_OK(ferrule_trainer_backward(trainer));
            EXPECT_OK(ferrule_trainer_update(trainer));
        }
        ferrule_trainer_free(trainer);
        EXPECT_OK(ferrule_trainer_new(&trainer, models[i], NULL, "optimizer=adam"));
        for (int step = 0; step < 3; step++) EXPECT_OK(ferrule_trainer_learn(trainer, images.data));
        ferrule_trainer_free(trainer);
    }
    expect_same_weights("own loop", models[0], models[1], 1e-8);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
}

enum { TENSOR, VIEW, CLONE, BLEND, SURGERY, PREDICTOR, PUBLISHED, EVALUATION, EDIT, READINGS };

static double first_bias(const ferrule_model *model) {
    double bias[IMAGE_CLASSES];
    EXPECT_OK(ferrule_model_get_tensor(bias, model, "answer.bias", FERRULE_FLOAT64, COUNT(bias)));
    return bias[0];
}

static double first_answer(const ferrule_model *model, const char *options) {
    float answers[IMAGE_CLASSES];
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, "%s", options));
    EXPECT_OK(
        ferrule_predict(predictor, answers, COUNT(answers), images.pixels, images.image_size));
    ferrule_predictor_free(predictor);
    return answers[0];
}

// One number that depends on the latest weights, by each way that there is to reach them.
static double read_model(ferrule_model *model, ferrule_model *spare, int way) {
    ferrule_model *made = NULL;
    ferrule_builder *builder = NULL;
    ferrule_tensor view;
    switch (way) {
    case VIEW: EXPECT_OK(ferrule_model_view(&view, model, "answer.bias")); return *values_of(view);
    case CLONE: EXPECT_OK(ferrule_model_clone(&made, model)); break;
    case BLEND: EXPECT_OK(ferrule_model_blend(spare, model, 1)); return first_bias(spare);
    case SURGERY:
        builder = ferrule_builder_from_model(model);
        EXPECT_OK(ferrule_model_build(&made, builder, NULL));
        ferrule_builder_free(builder);
        break;
    case PREDICTOR: return first_answer(model, "");
    case PUBLISHED:
        EXPECT_OK(ferrule_model_publish(model));
        return first_answer(model, "live=true");
    case EVALUATION: return evaluated(model, images.data, "loss");
    case EDIT:
        EXPECT_OK(ferrule_model_set_tensor(model, "hidden.bias", FERRULE_FLOAT64, 24,
                                           (const double[24]){0.5, -0.5}));
        break;
    default: break;
    }
    double value = first_bias(made ? made : model);
    ferrule_model_free(made);
    return value;
}

TEST(between_steps_the_model_is_up_to_date) {
    ferrule_model *models[] = {image_model(NULL, "float64"), image_model(device, "float64")};
    ferrule_trainer *trainers[COUNT(models)];
    for (size_t i = 0; i < COUNT(models); i++) trainers[i] = new_trainer(models[i], "epochs=9");
    ferrule_model *spare = NULL;
    EXPECT_OK(ferrule_model_clone(&spare, models[0]));
    for (int way = 0; way <= READINGS; way++) {
        for (size_t i = 0; i < COUNT(models); i++) EXPECT_OK(ferrule_trainer_step(trainers[i]));
        if (way == READINGS) break;
        EXPECT_NEAR("a reading", read_model(models[1], spare, way),
                    read_model(models[0], spare, way), 1e-6);
    }
    expect_same_weights("compared", models[0], models[1], 1e-8);
    for (size_t i = 0; i < COUNT(models); i++) {
        EXPECT_OK(ferrule_trainer_step(trainers[i]));
        ferrule_trainer_free(trainers[i]);
    }
    expect_same_weights("abandoned", models[0], models[1], 1e-8);
    for (size_t i = 0; i < COUNT(models); i++) ferrule_model_free(models[i]);
    ferrule_model_free(spare);
}

TEST(resuming_and_replaying_change_no_bit) {
    ferrule_model *whole = image_model(device, "float32"), *broken = image_model(device, "float32");
    ferrule_model *unreplayed = image_model(direct, "float32");
    finish(new_trainer(whole, "epochs=4"));
    finish(new_trainer(unreplayed, "epochs=4"));
    ferrule_trainer *trainer = new_trainer(broken, "epochs=4");
    for (int step = 0; step < 4; step++) EXPECT_OK(ferrule_trainer_step(trainer));
    model_file half = file_of(broken), file = file_of(whole);
    ferrule_trainer_free(trainer);
    ferrule_model_free(broken);
    EXPECT_OK(ferrule_model_load_memory(&broken, device, half.bytes, half.size_bytes, NULL));
    finish(new_trainer(broken, "epochs=4, resume=true"));
    assert_true(saves_as(broken, &file) && saves_as(unreplayed, &file));

    // It has learnt, and the CPU reads its file.
    double loss = evaluated(whole, images.data, "loss");
    assert_true(evaluated(whole, images.data, "accuracy") > 0.8);
    whole = reloaded(whole, NULL);
    EXPECT_NEAR("on the CPU", evaluated(whole, images.data, "loss"), loss, 1e-4);
    free(half.bytes);
    free(file.bytes);
    ferrule_model_free(whole);
    ferrule_model_free(broken);
    ferrule_model_free(unreplayed);
}

TEST(a_step_that_gives_nan_names_its_layer_and_changes_nothing) {
    ferrule_model *model = image_model(device, "float32"), *before = NULL;
    ferrule_trainer *trainer = new_trainer(model, "");
    EXPECT_OK(ferrule_trainer_step(trainer));
    float huge[8];
    for (size_t i = 0; i < COUNT(huge); i++) huge[i] = 3e38F;
    EXPECT_OK(ferrule_model_set_tensor(model, "norm.gamma", FERRULE_FLOAT32, COUNT(huge), huge));
    EXPECT_OK(ferrule_model_clone(&before, model));
    EXPECT_ERROR("overflow", ferrule_trainer_step(trainer), FERRULE_E_NUMERIC, "'norm'");
    assert_true(weight_difference(model, before) == 0);
    ferrule_trainer_free(trainer);
    ferrule_model_free(before);
    ferrule_model_free(model);
}

typedef struct {
    ferrule_predictor *predictor;
    float answers[IMAGE_CLASSES];
    ferrule_status status;
} server;

static void *serve(void *user) {
    server *own = user;
    for (int i = 0; i < 20 && !own->status; i++)
        own->status = ferrule_predict(own->predictor, own->answers, IMAGE_CLASSES, images.pixels,
                                      images.image_size);
    return NULL;
}

TEST(other_threads_predict_while_it_trains) {
    ferrule_model *model = image_model(device, "float32");
    ferrule_trainer *trainer = new_trainer(model, "publish_steps=1");
    EXPECT_OK(ferrule_trainer_step(trainer));
    double first = first_answer(model, "");
    server servers[3] = {0};
    pthread_t threads[COUNT(servers)];
    for (size_t i = 0; i < COUNT(servers); i++) {
        EXPECT_OK(
            ferrule_predictor_new(&servers[i].predictor, model, "live=%s", i ? "false" : "true"));
        assert_int_equal(pthread_create(&threads[i], NULL, serve, &servers[i]), 0);
    }
    finish(trainer);
    for (size_t i = 0; i < COUNT(servers); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    serve(&servers[0]);
    for (size_t i = 0; i < COUNT(servers); i++) {
        assert_int_equal(servers[i].status, FERRULE_OK);
        assert_true(servers[i].answers[0] == (i ? first : first_answer(model, "")));
        ferrule_predictor_free(servers[i].predictor);
    }
    ferrule_model_free(model);
}

// TF32 keeps 11 bits of each factor.
TEST(tf32_is_close) {
    ferrule_context *rough = NULL;
    EXPECT_OK(ferrule_context_new(&rough, "device=\"%s\", tf32=true", device_under_test()));
    ferrule_model *model = image_model(NULL, "float32");
    finish(new_trainer(model, ""));
    double loss = evaluated(model, images.data, "loss");
    model = reloaded(model, rough);
    EXPECT_NEAR("the loss", evaluated(model, images.data, "loss"), loss, 1e-2);
    ferrule_model_free(model);
    ferrule_context_free(rough);
}

int main(int count, char **arguments) {
    if (count > 1) cmocka_set_test_filter(arguments[1]);
    EXPECT_OK(ferrule_context_new(&device, "device=\"%s\"", device_under_test()));
    EXPECT_OK(ferrule_context_new(&direct, "device=\"%s\", replay=false", device_under_test()));
    images = new_images(NULL, 36, 4);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threshold_moves_as_on_the_cpu),
        cmocka_unit_test(a_loop_of_the_callers_follows_the_cpu),
        cmocka_unit_test(between_steps_the_model_is_up_to_date),
        cmocka_unit_test(resuming_and_replaying_change_no_bit),
        cmocka_unit_test(a_step_that_gives_nan_names_its_layer_and_changes_nothing),
        cmocka_unit_test(other_threads_predict_while_it_trains),
        cmocka_unit_test(tf32_is_close),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    failures +=
        run_rows(follows_the_cpu, training_cases, COUNT(training_cases), sizeof *training_cases);
    failures += run_rows(sequences_follow_the_cpu, stacks, stack_count, sizeof *stacks);
    free_images(&images);
    ferrule_context_free(direct);
    ferrule_context_free(device);
    return failures > 0;
}
