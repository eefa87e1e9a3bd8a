// Learning from one batch at a time, with no data set.
#include "base/random.h"
#include "support/models.h"
#include "support/witness.h"

#include <math.h>
#include <stdlib.h>

static const char regressor[] =
    "{'standardize': true, 'inputs': {'x': [2]}, 'layers': [{'type': 'batch_norm'},"
    " {'type': 'dropout', 'rate': 0.1}, {'type': 'output', 'units': 1, 'loss': 'mse'}]}";

typedef struct {
    float x[4][2], y[4];
    ferrule_data *data;
} lent_batch;

static ferrule_status lend(lent_batch *batch, ferrule_context *context, int64_t count) {
    ferrule_status status = ferrule_data_new(&batch->data, context);
    if (!status)
        status = ferrule_data_add_array(batch->data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(count, 2),
                                        batch->x);
    return status ? status
                  : ferrule_data_add_array(batch->data, "y", FERRULE_FLOAT32, FERRULE_SHAPE(count),
                                           batch->y);
}

static void refill(lent_batch *batch, int step, double centre, double spread) {
    for (uint64_t i = 0; i < 4; i++) {
        for (uint64_t j = 0; j < 2; j++)
            batch->x[i][j] =
                (float)(centre + spread * frl_random_normal((uint64_t)step, 2 * i + j));
        batch->y[i] = 2 * batch->x[i][0] - batch->x[i][1];
    }
}

TEST(a_rejected_step_leaves_no_trace) {
    static const struct {
        float x, y;
        const char *options;
    } poisons[] = {{1, NAN, "rescale=0"},
                   {1e30F, 1, "rescale=0"}, // The running variance overflows.
                   {1, 1e19F, "rescale=0"}, // The loss is finite, but a square is not.
                   {1, 1e15F, "optimizer=sgd, learning_rate=1e30"},
                   {INFINITY, 1, "rescale=50"},
                   {1, 1e19F, "optimizer=lbfgs"}};
    for (size_t i = 0; i < COUNT(poisons); i++) {
        lent_batch batch;
        ferrule_model *model = model_of(NULL, regressor);
        ferrule_trainer *trainer = NULL;
        EXPECT_OK(lend(&batch, NULL, 4));
        EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "%s", poisons[i].options));
        refill(&batch, 0, 0, 0.1);
        EXPECT_OK(ferrule_trainer_forward(trainer, batch.data));
        if (i != 3) EXPECT_OK(ferrule_trainer_learn(trainer, batch.data));
        model_file before = file_of(model);
        batch.x[3][1] = poisons[i].x;
        batch.y[3] = poisons[i].y;
        EXPECT(ferrule_trainer_learn(trainer, batch.data), "poison %zu was taken", i);
        EXPECT(saves_as(model, &before), "poison %zu left a trace", i);
        refill(&batch, 1, 0, 0.1);
        EXPECT_OK(ferrule_trainer_learn(trainer, batch.data));
        free(before.bytes);
        ferrule_trainer_free(trainer);
        ferrule_data_free(batch.data);
        ferrule_model_free(model);
    }
}

TEST(a_saved_stream_goes_on_as_an_unbroken_one) {
    static const char options[] =
        "resume=true, rescale=10, schedule=cosine[length=9], optimizer=nadam";
    lent_batch batch;
    model_file whole = {0};
    EXPECT_OK(lend(&batch, NULL, 4));
    for (int breaks = 0; breaks < 2; breaks++) {
        ferrule_model *model = model_of(NULL, regressor);
        ferrule_trainer *trainer = NULL;
        for (int step = 0; step < 8; step++) {
            if (!trainer) EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "%s", options));
            refill(&batch, step, step, 1);
            EXPECT_OK(ferrule_trainer_learn(trainer, batch.data));
            if (!breaks && step < 7) continue;
            ferrule_trainer_free(trainer);
            trainer = NULL;
            model = reloaded(model, NULL);
        }
        if (breaks) assert_true(saves_as(model, &whole));
        if (!breaks) whole = file_of(model);
        ferrule_model_free(model);
    }
    free(whole.bytes);
    ferrule_data_free(batch.data);
}

// The output "seen" is the scaled input.
static void expect_scaling(const ferrule_model *model, double mean, double deviation,
                           double tolerance) {
    ferrule_predictor *predictor = NULL;
    const float x[] = {(float)mean, (float)(mean + deviation)};
    float scaled[2];
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    EXPECT_OK(
        ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32, FERRULE_SHAPE(1, 2), x));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_get_output(scaled, predictor, "seen", FERRULE_FLOAT32, 2));
    EXPECT_NEAR("the mean", scaled[0], 0, tolerance);
    EXPECT_NEAR("the deviation", scaled[1], 1, tolerance);
    ferrule_predictor_free(predictor);
}

TEST(the_scaling_follows_the_stream_from_a_first_batch_of_one) {
    ferrule_model *model = model_of(
        NULL,
        "{'standardize': true, 'inputs': {'x': [2]}, 'layers': [{'type': 'output', 'units': 1,"
        " 'loss': 'mse'}, {'type': 'scale', 'name': 'seen', 'inputs': ['x'], 'factor': 1}]}");
    lent_batch batch;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(lend(&batch, NULL, 1));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "rescale=300"));
    for (int step = 0; step < 5000; step++) {
        if (step == 300) expect_scaling(model, 0.002, 1e-4, 0.2);
        refill(&batch, step, step < 300 ? 0.002 : 500, step < 300 ? 1e-4 : 30);
        EXPECT_OK(ferrule_trainer_learn(trainer, batch.data));
    }
    expect_scaling(model, 500, 30, 0.2);
    ferrule_trainer_free(trainer);
    ferrule_data_free(batch.data);
    ferrule_model_free(model);
}

TEST(a_table_streams_by_its_records) {
    ferrule_data *sample = NULL, *batch = NULL;
    ferrule_model *model = model_of(NULL, table_network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_fruit_table(&sample, NULL, 3));
    EXPECT_OK(new_fruit_table(&batch, NULL, 30));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "rescale=1000, learning_rate=0.05"));
    EXPECT_OK(ferrule_trainer_learn(trainer, sample));
    for (int step = 0; step < 50; step++) EXPECT_OK(ferrule_trainer_learn(trainer, batch));
    EXPECT_NEAR("accuracy", evaluated(model, batch, "accuracy"), 1, 0);
    EXPECT_NEAR("steps", ferrule_trainer_figure(trainer, "step"), 51, 0);
    ferrule_trainer_free(trainer);
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "schedule=cosine"));
    EXPECT_ERROR("endless", ferrule_trainer_learn(trainer, batch), FERRULE_E_OPTION,
                 "cosine[length=1000]");
    ferrule_trainer_free(trainer);
    ferrule_data_free(batch);
    ferrule_data_free(sample);
    ferrule_model_free(model);
}

static ferrule_status stream_and_serve(ferrule_context *context, const void *user) {
    lent_batch batch = {0};
    ferrule_model *model = NULL, *clone = NULL;
    ferrule_trainer *trainer = NULL;
    ferrule_predictor *predictor = NULL;
    ferrule_status status = load_description(&model, context, regressor);
    refill(&batch, 0, 0, 1);
    if (!status) status = lend(&batch, context, 4);
    if (!status)
        status =
            ferrule_trainer_new(&trainer, model, NULL, "publish_steps=1, %s", (const char *)user);
    for (int step = 0; step < 2 && !status; step++)
        status = ferrule_trainer_learn(trainer, batch.data);
    if (!status) status = ferrule_predictor_new(&predictor, model, "live=true");
    if (!status) status = ferrule_model_clone(&clone, model);
    ferrule_model_free(clone);
    ferrule_predictor_free(predictor);
    ferrule_trainer_free(trainer);
    ferrule_data_free(batch.data);
    ferrule_model_free(model);
    return status;
}

TEST(a_refused_allocation_is_survived) {
    expect_survives_refusals(stream_and_serve,
                             "rescale=9, bias.l2=0.1, constraint=max_norm, clip_norm=1");
    expect_survives_refusals(stream_and_serve, "optimizer=lbfgs, history=2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rejected_step_leaves_no_trace),
        cmocka_unit_test(a_saved_stream_goes_on_as_an_unbroken_one),
        cmocka_unit_test(the_scaling_follows_the_stream_from_a_first_batch_of_one),
        cmocka_unit_test(a_table_streams_by_its_records),
        cmocka_unit_test(a_refused_allocation_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
