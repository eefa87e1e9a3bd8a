// What only the test device can show: what is copied and when, and what happens when it fails.
#include "device/device.h"
#include "support/models.h"
#include "support/rig.h"

#include "op/foreign.h"
#include "plan/placement.h"

#include <ferrule/ranks.h>

#include <dlfcn.h>
#include <unistd.h>

enum { BATCH = 8, SIDE = 4 };
enum { BATCH_BYTES = BATCH * (SIDE * SIDE * IMAGE_CHANNELS + 1) * 4, SLACK_BYTES = 512 };

static test_meter *meter;
static ferrule_context *context;
static image_set images;

static int open_context(void **state) {
    (void)state;
    *meter = (test_meter){0};
    return (int)ferrule_context_new(&context, "device=\"%s\"", device_under_test());
}

static int close_context(void **state) {
    (void)state;
    ferrule_context_free(context);
    return meter->held_bytes || meter->held_recordings;
}

static ferrule_status new_trainer(ferrule_trainer **out, ferrule_model *model) {
    return ferrule_trainer_new(out, model, images.data, "batch=%d, epochs=3, validation=0", BATCH);
}

TEST(the_host_cannot_touch_its_memory) {
    frl_device_enter(context->device);
    char *memory = frl_device_allocate(context->device, FRL_DEVICE_MEMORY, 64);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], memory, 1), -1); // Where a read of ours would fault.
    for (int i = 0; i < 2; i++) close(ends[i]);
    frl_device_release(context->device, FRL_DEVICE_MEMORY, memory);
    EXPECT_OK(frl_device_leave(context->device, FERRULE_OK));
}

TEST(a_step_is_two_replays_and_its_batch_comes_while_the_last_still_runs) {
    ferrule_model *model = model_of(context, image_network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_trainer(&trainer, model));
    for (int step = 0; step < 2; step++) EXPECT_OK(ferrule_trainer_step(trainer));
    for (int step = 0; step < 4; step++) { // Into the next epoch.
        test_meter before = *meter;
        EXPECT_OK(ferrule_trainer_step(trainer));
        assert_int_equal(meter->replays - before.replays, 2);
        assert_int_equal(meter->queued, before.queued);
        assert_int_equal(meter->allocations, before.allocations);
        assert_in_range(meter->overlapped_bytes - before.overlapped_bytes, BATCH_BYTES,
                        BATCH_BYTES + SLACK_BYTES);
        assert_in_range(meter->sent_bytes - before.sent_bytes, BATCH_BYTES,
                        BATCH_BYTES + SLACK_BYTES);
        assert_in_range(meter->fetched_bytes - before.fetched_bytes, 4, 64);
    }
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
}

static ferrule_status view_activations(void *user, ferrule_trainer *trainer, ferrule_event event) {
    (void)user, (void)event;
    ferrule_tensor view;
    return ferrule_trainer_view(&view, trainer, FERRULE_ACTIVATIONS, "stem");
}

TEST(statistics_cost_only_the_steps_that_take_them) {
    ferrule_model *model = model_of(context, image_network);
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_trainer(&trainer, model));
    EXPECT_OK(
        ferrule_trainer_listen(trainer, FERRULE_STATISTICS_READY, view_activations, NULL, NULL));
    EXPECT_OK(ferrule_trainer_step(trainer));
    int64_t fetched_bytes = meter->fetched_bytes;
    EXPECT_OK(ferrule_trainer_step(trainer));
    assert_in_range(meter->fetched_bytes - fetched_bytes, 4, 64);
    EXPECT_ERROR("stale", view_activations(NULL, trainer, FERRULE_STEP_DONE), FERRULE_E_USAGE,
                 "listen for FERRULE_FORWARD_DONE");
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
}

TEST(predictors_share_one_copy_of_the_weights) {
    ferrule_model *model = model_of(context, image_network);
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    float answers[IMAGE_CLASSES];
    predict_images(answers, model, &images, 1);
    int64_t sent_bytes = meter->sent_bytes;
    predict_images(answers, model, &images, 1);
    assert_int_equal(meter->sent_bytes - sent_bytes, images.image_size * sizeof(float));
    ferrule_model_free(model);
}

// More sizes than there are records, each of which comes three times.
TEST(every_size_of_batch_gives_its_own_result) {
    test_rig rig;
    rig_init(&rig, context, FERRULE_FLOAT64, 1);
    frl_value x = rig_input(&rig, FERRULE_SHAPE(FERRULE_FREE));
    frl_value total = frl_reduce(&rig.graph, FRL_SUM, x, 0, 1);
    frl_keep(&rig.graph, total);
    rig_plan(&rig, false, FRL_NONE);
    for (int turn = 3 * (FRL_MOST_RECORDS + 20) - 1; turn >= 0; turn--) {
        rig.batch = 1 + turn / 3;
        rig.seed++;
        rig_load(&rig);
        rig_run(&rig);
        double sum = 0;
        for (int64_t i = 0; i < rig.batch; i++) sum += frl_get(rig_tensor(&rig, x), i);
        EXPECT_NEAR("the sum", frl_get(rig_tensor(&rig, total), 0), sum, 1e-12);
    }
    assert_int_equal(meter->recordings, FRL_MOST_RECORDS);
    rig_free(&rig);
}

// Neither step gives the host anything, so each is still queued when its operand is next written.
TEST(new_values_do_not_overtake_work_that_reads_the_old) {
    enum { DIALS = RIG_REGION + 1 };
    test_rig rig;
    float dial = 0;
    frl_mirrors mirrors = {.fleeting = FRL_REGION(DIALS)};
    rig_init(&rig, context, FERRULE_FLOAT32, 1);
    ferrule_shape one = FERRULE_SHAPE(1);
    frl_value values[] = {rig_input(&rig, one), frl_stored(&rig.graph, rig.dtype, one, DIALS, 0)};
    frl_value means[] = {rig_stored(&rig, one, 0, 0), rig_stored(&rig, one, 0, 0)};
    for (int i = 0; i < 2; i++)
        frl_apply(&rig.graph, &frl_op_track, FRL_OPERANDS(means[i], values[i], values[i]),
                  &(frl_track_attributes){0.5});
    rig_plan(&rig, false, FRL_NONE);
    rig.plan.mirrors = &mirrors;
    EXPECT_OK(frl_plan_bind(&rig.plan,
                            (void *[FRL_MAX_REGIONS]){[RIG_REGION] = rig.stored, [DIALS] = &dial}));
    for (int step = 0; step < 2; step++) {
        for (int value = 8; value <= 24; value += 8) {
            frl_set(rig_tensor(&rig, values[step]), 0, value);
            EXPECT_OK(frl_plan_run(&rig.plan, step, step + 1));
        }
        EXPECT_OK(frl_mirrors_fetch(&mirrors, context));
        EXPECT_NEAR("the mean", frl_get(rig_tensor(&rig, means[step]), 0), 1 + 4 + 12, 0);
    }
    rig_free(&rig);
    frl_mirrors_clear(&mirrors, context);
}

// The third edition takes the memory of the first, which is what the device was last sent.
TEST(a_live_predictor_sees_an_edition_at_an_old_address) {
    ferrule_model *model = model_of(context, image_network);
    ferrule_predictor *predictor = NULL;
    float answers[IMAGE_CLASSES];
    EXPECT_OK(ferrule_model_adapt(model, images.data));
    for (int edition = 0; edition < IMAGE_CLASSES; edition++) {
        float bias[IMAGE_CLASSES] = {0};
        bias[edition] = 50;
        EXPECT_OK(
            ferrule_model_set_tensor(model, "answer.bias", FERRULE_FLOAT32, COUNT(bias), bias));
        EXPECT_OK(ferrule_model_publish(model));
        if (!predictor) EXPECT_OK(ferrule_predictor_new(&predictor, model, "live=true"));
        if (edition == 1) {
            EXPECT_ERROR("no input", ferrule_predictor_run(predictor), FERRULE_E_USAGE,
                         "not been set");
            continue;
        }
        EXPECT_OK(
            ferrule_predict(predictor, answers, COUNT(answers), images.pixels, images.image_size));
        EXPECT_NEAR("its class", answers[edition], 1, 1e-3);
    }
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
}

static void add_on_host(void *user, const ferrule_kernel_call *call) {
    (void)user;
    for (size_t i = 0; i < call->result_count; i++)
        ((float *)call->result)[i] =
            ((const float *)call->operands[0])[i] + ((const float *)call->operands[1])[i];
}

// Its operands are fed, made by the device, and stored and changed by the device.
TEST(a_programs_own_kernel_falls_back) {
    const frl_foreign add = {.forward = add_on_host, .operands = 2};
    ferrule_context *contexts[] = {NULL, context};
    test_rig rigs[COUNT(contexts)];
    frl_mirrors mirrors = {0};
    frl_value y = FRL_NONE;
    for (size_t i = 0; i < COUNT(rigs); i++) {
        test_rig *rig = &rigs[i];
        frl_graph *graph = &rig->graph;
        rig_init(rig, contexts[i], FERRULE_FLOAT32, 1);
        frl_value x = rig_input(rig, FERRULE_SHAPE(5)), mean = rig_weights(rig, FERRULE_SHAPE(5));
        y = frl_apply_foreign(graph, &add, FRL_OPERANDS(x, x));
        y = frl_apply_foreign(graph, &add, FRL_OPERANDS(frl_multiply(graph, x, y), mean));
        frl_keep(graph, y = frl_affine(graph, y, 2, 1));
        frl_apply(graph, &frl_op_track, FRL_OPERANDS(mean, y, x), &(frl_track_attributes){0.5});
        rig_plan(rig, false, FRL_NONE);
        rig->plan.mirrors = &mirrors;
        rig_load(rig);
        for (int run = 0; run < 4; run++) rig_run(rig);
    }
    assert_int_equal(find_difference(rig_tensor(&rigs[1], y), rig_tensor(&rigs[0], y), 1e-6), -1);
    assert_true(meter->replays > 0);
    for (size_t i = 0; i < COUNT(rigs); i++) rig_free(&rigs[i]);
    frl_mirrors_clear(&mirrors, context);
}

static ferrule_status train_and_save(ferrule_model *model) {
    ferrule_trainer *trainer = NULL;
    size_t size_bytes = 0;
    ferrule_status status = new_trainer(&trainer, model);
    for (int step = 0; step < 3 && !status; step++) status = ferrule_trainer_step(trainer);
    if (!status) status = ferrule_model_save_memory(&size_bytes, model, NULL, 0);
    ferrule_trainer_free(trainer);
    return status;
}

TEST(too_little_memory_is_an_error_that_can_be_mended) {
    ferrule_model *model = model_of(context, image_network);
    int refusals = 0;
    for (meter->most_bytes = 1000;; meter->most_bytes += 4000, refusals++) {
        ferrule_status status = train_and_save(model);
        if (!status) break;
        EXPECT_ERROR("full", status, FERRULE_E_MEMORY, "the test device; lower the batch");
    }
    assert_true(refusals > 5);
    ferrule_model_free(model);
}

// Whichever wait it comes at, the weights are not saved as if nothing had happened.
TEST(a_failure_of_the_device_is_reported) {
    for (int64_t waits = 1;; waits++) {
        ferrule_model *model = model_of(context, image_network);
        meter->fails_in = waits;
        ferrule_status status = train_and_save(model);
        if (status)
            EXPECT_ERROR("failed", status, FERRULE_E_SYSTEM, "the test device has failed: a test");
        ferrule_model_free(model);
        assert_int_equal(close_context(NULL) || open_context(NULL), 0);
        if (status) continue;
        assert_true(waits > 10);
        return;
    }
}

static const char *unused_sum(void *user, void *values, size_t count, ferrule_dtype dtype) {
    (void)user, (void)values, (void)count, (void)dtype;
    return "not expected";
}

static const char *unused_broadcast(void *user, void *bytes, size_t size_bytes, int root) {
    return unused_sum(user, bytes, size_bytes, (ferrule_dtype)root);
}

static const char *unused_advance(void *user, bool waits) {
    return unused_sum(user, NULL, waits, FERRULE_FLOAT32);
}

TEST(wrong_options_are_refused) {
    static const struct {
        const char *options;
        ferrule_status status;
        const char *says;
    } cases[] = {
        {"device=gpu", FERRULE_E_OPTION, "must be cpu, cuda, cuda:N or"},
        {"device=cuda:-1", FERRULE_E_OPTION, "not 'cuda:-1'"},
        {"device=cuda, backend=reference", FERRULE_E_OPTION, "runs on the CPU"},
        {"device=./absent.so", FERRULE_E_SYSTEM, "build it with 'make cuda'"},
        {"device=\"" BUILD_FOLDER "/tests/libferrule_for_peers.so\"", FERRULE_E_SYSTEM,
         "is not a module of Ferrule"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        ferrule_context *refused = NULL;
        EXPECT_ERROR(cases[i].options, ferrule_context_new(&refused, "%s", cases[i].options),
                     cases[i].status, cases[i].says);
    }
    const ferrule_collectives calls = {unused_sum, unused_broadcast, unused_sum, unused_advance};
    EXPECT_ERROR("ranks", ferrule_context_join(context, 0, 2, &calls, NULL), FERRULE_E_USAGE,
                 "several ranks cannot train on GPUs");
}

#define ON_DEVICE(test) cmocka_unit_test_setup_teardown(test, open_context, close_context)

int main(void) {
    void *module = dlopen(device_under_test(), RTLD_NOW);
    meter = module ? dlsym(module, "ferrule_test_meter") : NULL;
    EXPECT(meter, "these tests are for the test device");
    images = new_images(NULL, 4 * (int64_t)BATCH, SIDE);
    const struct CMUnitTest tests[] = {
        ON_DEVICE(the_host_cannot_touch_its_memory),
        ON_DEVICE(a_step_is_two_replays_and_its_batch_comes_while_the_last_still_runs),
        ON_DEVICE(statistics_cost_only_the_steps_that_take_them),
        ON_DEVICE(predictors_share_one_copy_of_the_weights),
        ON_DEVICE(every_size_of_batch_gives_its_own_result),
        ON_DEVICE(new_values_do_not_overtake_work_that_reads_the_old),
        ON_DEVICE(a_live_predictor_sees_an_edition_at_an_old_address),
        ON_DEVICE(a_programs_own_kernel_falls_back),
        ON_DEVICE(too_little_memory_is_an_error_that_can_be_mended),
        ON_DEVICE(a_failure_of_the_device_is_reported),
        ON_DEVICE(wrong_options_are_refused),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free_images(&images);
    return failures;
}
