// Many threads predict from one model. This also runs under ThreadSanitizer.
#include "support/models.h"

#include <pthread.h>

enum { THREADS = 8, ROUNDS = 12, BATCH = 4, ANSWERS = BATCH * IMAGE_CLASSES };

// A thread may not fail a cmocka test, so it counts what went wrong.
typedef struct {
    const ferrule_model *model;
    ferrule_predictor *predictor; // If NULL, the thread makes its own for each round.
    const float *input;
    size_t input_count;
    float expected[ANSWERS];
    int faults;
    pthread_t thread;
} worker;

static void *predict_repeatedly(void *argument) {
    worker *self = argument;
    for (int round = 0; round < ROUNDS; round++) {
        ferrule_predictor *own = NULL;
        float output[ANSWERS] = {0};
        if (!self->predictor) self->faults += ferrule_predictor_new(&own, self->model, NULL) != 0;
        self->faults += ferrule_predict(own ? own : self->predictor, output, ANSWERS, self->input,
                                        self->input_count) != 0;
        for (int i = 0; i < ANSWERS; i++) self->faults += output[i] != self->expected[i];
        ferrule_predictor_free(own);
    }
    return NULL;
}

static void predict_together(int context_threads, bool while_training) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=%d", context_threads));
    image_set images = new_images(context, (int64_t)THREADS * BATCH, 8);
    ferrule_model *model = model_of(context, image_network);
    EXPECT_OK(ferrule_model_fit(model, images.data, "epochs=1"));

    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        worker *each = &workers[i];
        *each = (worker){.model = model, .input_count = BATCH * images.image_size};
        each->input = images.pixels + i * each->input_count;
        ferrule_predictor *predictor = NULL;
        EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
        EXPECT_OK(
            ferrule_predict(predictor, each->expected, ANSWERS, each->input, each->input_count));
        each->predictor = while_training ? predictor : NULL;
        if (!while_training) ferrule_predictor_free(predictor);
    }
    assert_memory_not_equal(workers[0].expected, workers[1].expected, sizeof workers[0].expected);

    for (worker *each = workers; each < workers + THREADS; each++)
        assert_int_equal(pthread_create(&each->thread, NULL, predict_repeatedly, each), 0);
    ferrule_status status =
        while_training ? ferrule_model_fit(model, images.data, "epochs=2") : FERRULE_OK;
    int faults = 0;
    for (worker *each = workers; each < workers + THREADS; each++) {
        assert_int_equal(pthread_join(each->thread, NULL), 0);
        ferrule_predictor_free(each->predictor);
        faults += each->faults;
    }
    EXPECT_OK(status);
    assert_int_equal(faults, 0);
    ferrule_model_free(model);
    free_images(&images);
    ferrule_context_free(context);
}

TEST(each_thread_gets_its_single_threaded_answer) {
    predict_together(1, false);
}

TEST(threads_may_share_a_context_that_has_a_pool) {
    predict_together(3, false);
}

TEST(predictors_are_not_disturbed_by_training) {
    predict_together(2, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_gets_its_single_threaded_answer),
        cmocka_unit_test(threads_may_share_a_context_that_has_a_pool),
        cmocka_unit_test(predictors_are_not_disturbed_by_training),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
