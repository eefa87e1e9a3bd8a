// Live predictors, while another thread trains and publishes.
#include "support/models.h"
#include "support/witness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { READERS = 4, EDITIONS = 150, WIDTH = 24 };

// With `rescale`, the scaling changes in each edition too.
static const char network[] =
    "{'standardize': true, 'inputs': {'x': [2]}, 'layers': [{'type': 'dense', 'units': 40},"
    " {'type': 'batch_norm'}, {'type': 'output', 'units': 24, 'loss': 'mse'}]}";

static const float question[2] = {0.5F, -1};

typedef struct {
    ferrule_model *model;
    float answers[EDITIONS][WIDTH]; // Each is written before its edition is published.
    atomic_int published, failures, runs;
} newsroom;

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

// Each answer must be that of an edition no older than the last that was out before the call.
static void *read_editions(void *opaque) {
    newsroom *room = opaque;
    ferrule_predictor *predictor = NULL;
    room->failures += ferrule_predictor_new(&predictor, room->model, "live=true") != FERRULE_OK;
    for (int oldest = 0; oldest < EDITIONS - 1 && !room->failures; sched_yield()) {
        float answer[WIDTH];
        oldest = room->published - 1;
        room->failures += ferrule_predict(predictor, answer, WIDTH, question, 2) != FERRULE_OK;
        int newest = room->published, match = oldest;
        while (match <= newest && match < EDITIONS &&
               !same_bytes(answer, room->answers[match], sizeof answer))
            match++;
        room->failures += match > newest || match == EDITIONS;
        room->runs++;
    }
    ferrule_predictor_free(predictor);
    return NULL;
}

static void learn_and_publish(newsroom *room, ferrule_trainer *trainer, int step) {
    float x[3][2], y[3][WIDTH];
    for (int i = 0; i < 3 * WIDTH; i++) {
        x[i % 3][i % 2] = (float)((step + 1) * i % 7);
        y[i % 3][i / 3] = (float)((step + i) % 5);
    }
    ferrule_data *batch = NULL;
    ferrule_predictor *fixed = NULL;
    EXPECT_OK(ferrule_data_new(&batch, NULL));
    EXPECT_OK(ferrule_data_add_array(batch, "x", FERRULE_FLOAT32, FERRULE_SHAPE(3, 2), x));
    EXPECT_OK(ferrule_data_add_array(batch, "y", FERRULE_FLOAT32, FERRULE_SHAPE(3, WIDTH), y));
    EXPECT_OK(ferrule_trainer_learn(trainer, batch));
    EXPECT_OK(ferrule_predictor_new(&fixed, room->model, NULL));
    EXPECT_OK(ferrule_predict(fixed, room->answers[step], WIDTH, question, 2));
    EXPECT_OK(ferrule_model_publish(room->model));
    room->published++;
    ferrule_predictor_free(fixed);
    ferrule_data_free(batch);
}

TEST(each_answer_is_that_of_one_whole_edition) {
    static newsroom room;
    ferrule_context *context = NULL;
    ferrule_trainer *trainer = NULL;
    pthread_t readers[READERS];
    EXPECT_OK(ferrule_context_new(&context, "threads=2"));
    room.model = model_of(context, network);
    EXPECT_OK(ferrule_trainer_new(&trainer, room.model, NULL, "learning_rate=0.05, rescale=20"));
    learn_and_publish(&room, trainer, 0);
    for (int i = 0; i < READERS; i++)
        assert_int_equal(pthread_create(&readers[i], NULL, read_editions, &room), 0);
    for (int step = 1; step < EDITIONS; step++) {
        while (room.runs < step && !room.failures) sched_yield(); // So that they do overlap.
        learn_and_publish(&room, trainer, step);
    }
    for (int i = 0; i < READERS; i++) pthread_join(readers[i], NULL);
    assert_int_equal(room.failures, 0);
    ferrule_trainer_free(trainer);
    ferrule_model_free(room.model);
    ferrule_context_free(context);
}

TEST(a_switch_keeps_the_state_and_allocates_nothing) {
    test_witness witness;
    witness_open(&witness);
    ferrule_model *model =
        model_of(witness.context,
                 "{'inputs': {'x': [null, 1]}, 'layers': [{'type': 'simple_rnn', 'name': 'sum',"
                 " 'units': 1, 'activation': 'identity', 'initializer': 'ones',"
                 " 'recurrent_initializer': 'ones'}]}");
    const float one = 1, ten = 10;
    float total = 0;
    ferrule_data *data = NULL;
    ferrule_predictor *live = NULL, *fixed = NULL;
    EXPECT_ERROR("early", ferrule_predictor_new(&live, model, "live=true"), FERRULE_E_USAGE,
                 "publish first");
    EXPECT_ERROR("unadapted", ferrule_model_publish(model), FERRULE_E_USAGE, "ferrule_model_adapt");
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT32, FERRULE_SHAPE(1, 1, 1), &one));
    EXPECT_OK(ferrule_model_adapt(model, data));
    EXPECT_OK(ferrule_model_publish(model));
    EXPECT_OK(ferrule_predictor_new(&live, model, "live=true, stateful=true"));
    EXPECT_OK(ferrule_predictor_new(&fixed, model, "stateful=true"));
    EXPECT_OK(ferrule_model_set_tensor(model, "sum.weight", FERRULE_FLOAT32, 1, &ten));
    EXPECT_OK(ferrule_predict(live, &total, 1, &one, 1));
    EXPECT_NEAR("not yet published", total, 1, 0);
    EXPECT_OK(ferrule_model_publish(model));
    int64_t blocks = witness.blocks;
    witness.countdown = 1;
    for (int i = 1; i <= 3; i++) { // Two editions then take turns.
        EXPECT_OK(ferrule_predict(live, &total, 1, &one, 1));
        EXPECT_NEAR("published", total, 1 + 10 * i, 0);
        EXPECT_OK(ferrule_model_publish(model));
    }
    assert_true(witness.countdown == 1 && witness.blocks == blocks);
    witness.countdown = 0;
    EXPECT_OK(ferrule_predict(fixed, &total, 1, &one, 1));
    EXPECT_NEAR("not live", total, 1, 0);
    ferrule_predictor_free(fixed);
    ferrule_predictor_free(live);
    ferrule_data_free(data);
    ferrule_model_free(model);
    witness_close(&witness);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_answer_is_that_of_one_whole_edition),
        cmocka_unit_test(a_switch_keeps_the_state_and_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
