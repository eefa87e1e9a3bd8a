// A predictor that is given ever new shapes needs no more memory than for the largest of them.
#include "support/dice.h"
#include "support/models.h"
#include "support/witness.h"

enum { MOST_EXAMPLES = 16, MOST_STEPS = 48, CHANNELS = 3, CLASSES = 2 };

static void predict(ferrule_predictor *predictor, test_dice *dice, int64_t batch, int64_t steps,
                    bool is_padded) {
    static const float values[MOST_EXAMPLES * MOST_STEPS * CHANNELS] = {1, 2, 3};
    float answers[MOST_EXAMPLES * CLASSES];
    int64_t lengths[MOST_EXAMPLES] = {steps};
    for (int64_t i = 1; i < batch; i++) lengths[i] = roll(dice, 1, steps);
    EXPECT_OK(ferrule_predictor_set_input(predictor, NULL, FERRULE_FLOAT32,
                                          FERRULE_SHAPE(batch, steps, CHANNELS), values));
    if (is_padded)
        EXPECT_OK(ferrule_predictor_set_lengths(predictor, NULL, lengths, (size_t)batch));
    EXPECT_OK(ferrule_predictor_run(predictor));
    EXPECT_OK(ferrule_predictor_get_output(answers, predictor, NULL, FERRULE_FLOAT32,
                                           (size_t)batch * CLASSES));
}

// For the reader alone, since it also depends on the C library and on any sanitizer.
static void print_resident_memory(int64_t predictions) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file) && !strstr(line, "VmRSS")) {
    }
    if (file && fclose(file) == 0) print_message("%8lld: %s", (long long)predictions, line);
}

TEST(memory_levels_off_at_what_the_largest_shape_needs) {
    test_witness witness;
    witness_open(&witness);
    ferrule_model *model = model_of(
        witness.context,
        "{'inputs': {'x': [null, 3]}, 'layers': [{'type': 'conv1d', 'filters': 4, 'kernel': 3, "
        "'padding': 'same'}, {'type': 'attention'}, {'type': 'gru', 'units': 4}, "
        "{'type': 'output', 'units': 2}]}");
    ferrule_predictor *predictor = NULL;
    EXPECT_OK(ferrule_predictor_new(&predictor, model, NULL));
    test_dice dice = {1};
    int64_t blocks = 0;
    for (int64_t steps = 1; steps <= MOST_STEPS; steps++) {
        predict(predictor, &dice, (steps + 2) / 3, steps, true);
        predict(predictor, &dice, (steps + 2) / 3, steps, false);
        if (steps <= 8) blocks = witness.blocks; // The smallest shapes pack the weights otherwise.
        EXPECT(witness.blocks == blocks, "%lld blocks became %lld at %lld steps", (long long)blocks,
               (long long)witness.blocks, (long long)steps);
    }
    witness.countdown = 1; // From here on, an allocation would fail its prediction.
    int64_t count = is_long_form() ? 1000000 : 1000;
    for (int64_t i = 0; i <= count; i++) {
        predict(predictor, &dice, roll(&dice, 1, MOST_EXAMPLES), roll(&dice, 1, MOST_STEPS),
                one_in(&dice, 2));
        if (is_long_form() && i % (count / 10) == 0) print_resident_memory(i);
    }
    assert_int_equal(witness.countdown, 1);
    ferrule_predictor_free(predictor);
    ferrule_model_free(model);
    witness_close(&witness);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_levels_off_at_what_the_largest_shape_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
