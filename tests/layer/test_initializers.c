#include "support/models.h"

#include <math.h>

enum { FAN_IN = 3 * 3 * 20, FAN_OUT = 3 * 3 * 100, WEIGHTS = FAN_IN * 100, UNBOUNDED = -1 };

// The weights of a convolution named `name`, which comes after `others` more layers with weights.
static void draw(double weights[WEIGHTS], const char *initializer, const char *name, int seed,
                 int others) {
    ferrule_builder *builder = ferrule_builder_new(NULL);
    ferrule_node x = ferrule_input(builder, "x", FERRULE_SHAPE(3, 3, 20));
    for (int i = 0; i < others; i++) x = ferrule_layer(builder, "dense", x, "units=20");
    ferrule_layer(builder, "conv2d", x, "name=%s, filters=100, kernel=3, initializer=%s", name,
                  initializer);
    ferrule_model *model = NULL;
    EXPECT_OK(ferrule_model_build(&model, builder, "seed=%d", seed));
    const char *tensor = ferrule_model_tensor(model, 2 * (size_t)others, NULL);
    EXPECT_OK(ferrule_model_get_tensor(weights, model, tensor, FERRULE_FLOAT64, WEIGHTS));
    ferrule_model_free(model);
    ferrule_builder_free(builder);
}

static double first[WEIGHTS], second[WEIGHTS];

// The formulas are those of Keras's VarianceScaling, and of DL4J's WeightInit.
TEST(weights_have_the_variance_and_bounds_that_keras_gives_them) {
    static const struct {
        const char *name;
        double mean, variance, deviations; // The farthest that a weight lies from the mean.
    } cases[] = {
        {"glorot_uniform", 0, 2.0 / (FAN_IN + FAN_OUT), 1.7321},
        {"glorot_normal", 0, 2.0 / (FAN_IN + FAN_OUT), 2.2737},
        {"he_uniform", 0, 2.0 / FAN_IN, 1.7321},
        {"he_normal", 0, 2.0 / FAN_IN, 2.2737},
        {"lecun_uniform", 0, 1.0 / FAN_IN, 1.7321},
        {"lecun_normal", 0, 1.0 / FAN_IN, 2.2737},
        {"variance_scaling[scale=3, mode=fan_out, distribution=uniform]", 0, 3.0 / FAN_OUT, 1.7321},
        {"dl4j_xavier", 0, 2.0 / (FAN_IN + FAN_OUT), UNBOUNDED},
        {"dl4j_xavier_legacy", 0, 1.0 / (20 + 100), UNBOUNDED},
        {"dl4j_normal", 0, 1.0 / FAN_IN, UNBOUNDED},
        {"dl4j_relu", 0, 2.0 / FAN_IN, UNBOUNDED},
        {"dl4j_sigmoid_uniform", 0, 16 * 6.0 / (FAN_IN + FAN_OUT) / 3, 1.7321},
        {"dl4j_uniform", 0, 1.0 / FAN_IN / 3, 1.7321},
        {"dl4j_lecun_uniform", 0, 9.0 / FAN_IN / 3, 1.7321},
        {"normal[mean=2, deviation=3]", 2, 9, UNBOUNDED},
        {"truncated_normal[deviation=1]", 0, 0.7737, 2.2737},
        {"log_normal[mean=1, deviation=0.25]", 2.8046, 0.5073, UNBOUNDED},
        {"uniform[low=1, high=4]", 2.5, 0.75, 1.7321},
        {"binomial[trials=4, probability=0.25]", 1, 0.75, 3.4641},
        {"orthogonal[gain=2]", 0, 4.0 / FAN_IN, UNBOUNDED},
        {"constant[value=-3]", -3},
        {"zeros", 0},
        {"ones", 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        draw(first, cases[i].name, "a", 0, 0);
        double sum = 0, squares = 0, farthest = 0, deviation = sqrt(cases[i].variance);
        for (int j = 0; j < WEIGHTS; j++) {
            double distance = first[j] - cases[i].mean;
            sum += distance;
            squares += distance * distance;
            farthest = fmax(farthest, fabs(distance));
        }
        EXPECT_NEAR(cases[i].name, sum / WEIGHTS, 0, 0.03 * deviation);
        EXPECT_NEAR(cases[i].name, sqrt(squares / WEIGHTS) - deviation, 0, 0.02 * deviation);
        if (cases[i].deviations == UNBOUNDED) {
            EXPECT(farthest > 3 * deviation, "%s has no tails", cases[i].name);
        } else {
            EXPECT_NEAR(cases[i].name, farthest - cases[i].deviations * deviation, 0,
                        0.01 * deviation);
        }
    }
}

TEST(weights_depend_on_the_seed_and_their_name_alone) {
    draw(first, "he_normal", "a", 1, 0);
    draw(second, "he_normal", "a", 1, 2);
    assert_memory_equal(first, second, sizeof first);
    draw(second, "he_normal", "b", 1, 0);
    assert_memory_not_equal(first, second, sizeof first);
    draw(second, "he_normal", "a", 2, 0);
    assert_memory_not_equal(first, second, sizeof first);
}

TEST(the_model_gives_initializers_to_layers_that_name_none) {
    ferrule_model *model = reloaded(
        model_of(
            NULL,
            "{'initializer': {'type': 'identity', 'gain': 3}, 'bias_initializer': 'ones',"
            " 'inputs': {'x': [3, 2]}, 'layers': [{'type': 'conv1d', 'filters': 2, 'kernel': 3},"
            " {'type': 'dense', 'units': 1, 'initializer': 'zeros',"
            " 'bias_initializer': 'constant[value=7]'}]}"),
        NULL);
    static const float expected[] = {0, 0, 0, 0, 3, 0, 0, 3, 0, 0, 0, 0, 1, 1, 0, 0, 7};
    float found[COUNT(expected)];
    ferrule_tensor all;
    EXPECT_OK(ferrule_model_view(&all, model, NULL));
    EXPECT_OK(ferrule_tensor_read(found, all, FERRULE_FLOAT32, COUNT(found)));
    assert_memory_equal(found, expected, sizeof found);
    ferrule_model_free(model);
    EXPECT_ERROR("oblong",
                 load_description(&model, NULL,
                                  "{'inputs': {'x': [2]}, 'layers': [{'type': 'dense',"
                                  " 'units': 3, 'initializer': 'identity'}]}"),
                 FERRULE_E_OPTION, "as many outputs as inputs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_have_the_variance_and_bounds_that_keras_gives_them),
        cmocka_unit_test(weights_depend_on_the_seed_and_their_name_alone),
        cmocka_unit_test(the_model_gives_initializers_to_layers_that_name_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
