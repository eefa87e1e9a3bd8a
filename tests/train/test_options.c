// Noise, accumulation and class weights, and the options that are refused.
#include "support/models.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 50, STEPS = 20, CHANNELS = 40, VALUES = ROWS * STEPS * CHANNELS };

typedef struct {
    double mean, variance, zeros;
    bool is_steady; // Along the steps.
} draws;

// What one layer makes of an input of twos, at the second step of a stream.
static draws disturb(const char *layer, const char *options) {
    static double x[VALUES], y[VALUES];
    char text[512];
    snprintf(text, sizeof text, "{'dtype': 'float64', 'inputs': {'x': [%d, %d]}, 'layers': [{%s}]}",
             STEPS, CHANNELS, layer);
    for (int i = 0; i < VALUES; i++) x[i] = 2;
    ferrule_model *model = model_of(NULL, text);
    ferrule_data *data = NULL;
    ferrule_trainer *trainer = NULL;
    ferrule_tensor output;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64,
                                     FERRULE_SHAPE(ROWS, STEPS, CHANNELS), x));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, NULL, "%s", options));
    EXPECT_OK(ferrule_trainer_forward(trainer, data));
    EXPECT_OK(ferrule_trainer_update(trainer));
    EXPECT_OK(ferrule_trainer_forward(trainer, data));
    EXPECT_OK(ferrule_trainer_view(&output, trainer, FERRULE_ACTIVATIONS, NULL));
    EXPECT_OK(ferrule_tensor_read(y, output, FERRULE_FLOAT64, VALUES));
    draws found = {.is_steady = true};
    for (int i = 0; i < VALUES; i++) {
        found.mean += y[i] / VALUES;
        found.variance += y[i] * y[i] / VALUES;
        found.zeros += (y[i] == 0) / (double)VALUES;
        found.is_steady &= i % (STEPS * CHANNELS) < CHANNELS || y[i] == y[i - CHANNELS];
    }
    found.variance -= found.mean * found.mean;
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
    return found;
}

#define HALVED "noise_schedule=exponential[factor=0.5]"
#define PASSING(train)                                                                             \
    "'type': 'dense', 'units': 40, 'initializer': 'identity', 'train': {" train "}"
#define SUMMING(train)                                                                             \
    "'type': 'dense', 'units': 40, 'initializer': 'constant[value=0.5]', 'train': {" train "}"

TEST(noise_has_the_moments_that_its_formula_gives) {
    // Alpha dropout at 0.2: 2 or c = -1.7581, times A = 0.8789, plus B = 0.3090.
    static const struct {
        const char *layer, *options;
        draws expected;
        double tolerance;
    } cases[] = {
        {"'type': 'dropout', 'rate': 0.2", "", {2, 1, 0.2}, 0.03},
        {"'type': 'dropout', 'rate': 0.4", HALVED, {2, 1, 0.2}, 0.03},
        {"'type': 'dropout', 'rate': 0.6",
         "noise_schedule=exponential[factor=2, complement=true]",
         {2, 1, 0.2},
         0.03},
        {"'type': 'spatial_dropout', 'rate': 0.2", "", {2, 1, 0.2, true}, 0.1},
        {"'type': 'alpha_dropout', 'rate': 0.4", HALVED, {1.4062, 1.7455, 0}, 0.03},
        {"'type': 'gaussian_dropout', 'rate': 0.4", HALVED, {2, 1, 0}, 0.03},
        {"'type': 'gaussian_noise', 'deviation': 3", HALVED, {2, 2.25, 0}, 0.03},
        {"'type': 'dropout', 'rate': 0.2", "frozen=true", {2, 0, 0, true}, 1e-9},
        {PASSING(""), "dropout=0.2", {2, 1, 0.2}, 0.03},
        {PASSING("'dropout_kind': 'additive', 'dropout': 1.5"), "dropout=0.2", {2, 2.25, 0}, 0.03},
        // Each output is a sum of 40 weights, doubled, and there are only 40 draws of that.
        {SUMMING("'drop_connect': 0.4"), HALVED, {32, 6.4, 0, true}, 0.5},
        {SUMMING("'weight_noise': 'normal[mean=1, deviation=0.1]'"), "", {120, 1.6, 0, true}, 0.5},
        {SUMMING("'weight_noise': 'constant[value=3]', 'weight_noise_mode': 'multiply'"),
         HALVED,
         {80, 0, 0, true},
         1e-6},
        {SUMMING("'bias': {'weight_noise': 'constant[value=3]'}"), "", {43, 0, 0, true}, 1e-6},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        draws found = disturb(cases[i].layer, cases[i].options), expected = cases[i].expected;
        EXPECT_NEAR(cases[i].layer, found.mean, expected.mean, fmin(cases[i].tolerance, 0.04));
        EXPECT_NEAR(cases[i].layer, found.variance, expected.variance, cases[i].tolerance);
        EXPECT_NEAR(cases[i].layer, found.zeros, expected.zeros, cases[i].tolerance / 3);
        EXPECT(found.is_steady == expected.is_steady, "%s differs along the steps", cases[i].layer);
    }
}

static const char tagger[] =
    "{'dtype': 'float64', 'inputs': {'x': [null, 2]}, 'layers': [{'type': 'dropout', 'rate': 0.3},"
    " {'type': 'gru', 'units': 3, 'return_sequences': true},"
    " {'type': 'output', 'units': 2, 'loss': 'cross_entropy'}],"
    " 'train': {'drop_connect': 0.2, 'l2': 0.1, 'clip_global_norm': 0.1, 'epochs': 2}}";

static ferrule_model *train_tagger(const char *options) {
    static const int32_t lengths[] = {4, 1, 1, 1, 2, 4, 3}, y[28] = {1, 0, 0, 0, 1, [16] = 1};
    double x[56];
    for (int i = 0; i < 56; i++) x[i] = sin(i);
    ferrule_model *model = model_of(NULL, tagger);
    ferrule_data *data = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64, FERRULE_SHAPE(7, 4, 2), x));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_INT32, FERRULE_SHAPE(7, 4), y));
    EXPECT_OK(ferrule_data_add_array(data, "lengths", FERRULE_INT32, FERRULE_SHAPE(7), lengths));
    EXPECT_OK(ferrule_model_fit(model, data, "shuffle=false, %s", options));
    ferrule_data_free(data);
    return model;
}

TEST(options_that_mean_the_same_train_the_same) {
    static const char *const pairs[][2] = {
        {"batch=6", "batch=2, accumulate=3"},
        {"balance_classes=true",
         "class_weights=[0.61538461538461538, 2.6666666666666667]"}, // 13 and 3.
        {"optimizer=sgd, momentum=0.4",
         "optimizer=sgd, momentum=0.8, momentum_schedule=piecewise[at=0, factors=0.5]"},
        {"l2=0.05", "regularizer_schedule=piecewise[at=0, factors=0.5]"},
        {"optimizer=sgd, momentum=0.5, bias.optimizer=adam",
         "weight.optimizer=sgd, weight.momentum=0.5, recurrent_weight.momentum=0.5, "
         "recurrent_weight.optimizer=sgd"},
    };
    ferrule_model *plain = train_tagger("");
    for (size_t i = 0; i < COUNT(pairs); i++) {
        ferrule_model *first = train_tagger(pairs[i][0]), *second = train_tagger(pairs[i][1]);
        EXPECT_NEAR(pairs[i][1], weight_difference(first, second), 0, 1e-12);
        EXPECT(weight_difference(first, plain) > 1e-6, "%s does nothing", pairs[i][0]);
        ferrule_model_free(first);
        ferrule_model_free(second);
    }
    ferrule_model_free(plain);
}

TEST(mistakes_are_named) {
    static const struct {
        const char *layer, *options, *says;
    } cases[] = {
        {"'lr': 1", "", "layer 'first' (dense): its \"train\" options: unknown option 'lr'"},
        {"'batch': 1", "", "unknown option 'batch'"},
        {"'momentum': 0.5", "", "layer 'first' (dense): 'momentum'"},
        {"'kernel': {'l2': 1}", "", "the role 'kernel', which no tensor has"},
        {"'optimizer': 'lbfgs'", "", "a solver serves the whole model"},
        {"'dropout': 1", "", "must be below 1"},
        {"'constraint': 'max_norm[axes=2]'", "", "'first.weight': its constraint names axis 2"},
        {"'schedule': 'plateau[patience=2]'", "schedule=plateau", "one plateau at a time"},
        {"", "bias.l3=1", "did you mean 'l"},
        {"", "schedule=cosin", "did you mean 'cosine'"},
        {"", "schedule=step[evry=2]", "schedule step: unknown option 'evry'; did you mean 'every'"},
        {"", "schedule=step", "'every' is missing"},
        {"", "schedule=step every", "write step[name=value"},
        {"", "schedule=piecewise[at=[2, 1], factors=[1, 1]]", "'at' must rise"},
        {"", "optimizer=lbfgs, clip_norm=1", "cannot have clipped gradients"},
        {"", "centered=true", "for the optimizer rmsprop"},
        {"", "class_weights=[1, 2]", "one for each of the 3 classes"},
        {"", "stop_gradient=true", "belongs in a layer's"},
        {"", "pretrain_epochs=1", "the model has neither"},
        {"", "monitor=accuracy", "needs a 'validation'"},
    };
    ferrule_data *table = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 6));
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "{'layers': [{'type': 'dense', 'name': 'first', 'units': 2, 'train': {%s}}, "
                 "{'type': 'output'}]}",
                 cases[i].layer);
        ferrule_model *model = model_of(NULL, text);
        EXPECT_ERROR(cases[i].says, ferrule_model_fit(model, table, "%s", cases[i].options),
                     FERRULE_E_OPTION, cases[i].says);
        ferrule_model_free(model);
    }
    ferrule_data_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_has_the_moments_that_its_formula_gives),
        cmocka_unit_test(options_that_mean_the_same_train_the_same),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
