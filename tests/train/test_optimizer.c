// Keras's update rules and the schedule, against their published formulas. PyTorch's conventions
// are compared with PyTorch itself, in tests/peers.
#include "support/models.h"

#include <math.h>
#include <stdio.h>

enum { STEPS = 6 };

typedef struct {
    const char *options; // JSON members.
    double rate, momentum, decay;
    double beta1, beta2, epsilon; // For Adam.
    double floor;
    int cosine_steps;
    bool nesterov;
} recipe;

typedef struct {
    double weight, first, second;
} learner;

static double rate_at(const recipe *rule, int step) {
    if (!rule->cosine_steps) return rule->rate;
    double cosine = 0.5 * (1 + cos(M_PI * fmin(step, rule->cosine_steps) / rule->cosine_steps));
    return rule->rate * ((1 - rule->floor) * cosine + rule->floor);
}

static void update(learner *at, const recipe *rule, int step, double gradient) {
    double rate = rate_at(rule, step);
    at->weight -= at->weight * rule->decay * rate;
    if (rule->beta1 > 0) {
        at->first += (gradient - at->first) * (1 - rule->beta1);
        at->second += (gradient * gradient - at->second) * (1 - rule->beta2);
        double alpha =
            rate * sqrt(1 - pow(rule->beta2, step + 1)) / (1 - pow(rule->beta1, step + 1));
        at->weight -= alpha * at->first / (sqrt(at->second) + rule->epsilon);
    } else {
        at->first = at->first * rule->momentum - gradient * rate;
        at->weight += rule->nesterov ? at->first * rule->momentum - gradient * rate : at->first;
    }
}

// Fits y = w x to the one example (2, 3), from w = 0.5.
static void follow(const recipe *rule, const char *dtype, double tolerance) {
    char text[512];
    snprintf(text, sizeof text,
             "{'dtype': '%s', 'inputs': {'x': [1]}, 'train': {%s}, 'layers': [{'type': 'output',"
             " 'name': 'w', 'units': 1, 'bias': false, 'loss': 'mse'}]}",
             dtype, rule->options);
    ferrule_model *model = model_of(NULL, text);
    const double x = 2, y = 3;
    learner expected = {.weight = 0.5};
    ferrule_data *data = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(ferrule_data_new(&data, NULL));
    EXPECT_OK(ferrule_data_add_array(data, "x", FERRULE_FLOAT64, FERRULE_SHAPE(1, 1), &x));
    EXPECT_OK(ferrule_data_add_array(data, "y", FERRULE_FLOAT64, FERRULE_SHAPE(1, 1), &y));
    EXPECT_OK(ferrule_model_set_tensor(model, "w.weight", FERRULE_FLOAT64, 1, &expected.weight));
    EXPECT_OK(ferrule_trainer_new(&trainer, model, data, "epochs=%d", STEPS));
    for (int step = 0; step < STEPS; step++) {
        double error = expected.weight * x - y, weight = NAN;
        update(&expected, rule, step, 2 * error * x);
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_OK(ferrule_model_get_tensor(&weight, model, "w.weight", FERRULE_FLOAT64, 1));
        EXPECT_NEAR(text, ferrule_trainer_figure(trainer, "batch_loss"), error * error, tolerance);
        EXPECT_NEAR(text, ferrule_trainer_figure(trainer, "learning_rate"), rate_at(rule, step),
                    1e-15);
        EXPECT_NEAR(text, weight, expected.weight, tolerance);
    }
    ferrule_trainer_free(trainer);
    ferrule_data_free(data);
    ferrule_model_free(model);
}

#define ADAM .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-7

TEST(updates_follow_the_formulas) {
    static const recipe rules[] = {
        {"", .rate = 0.001, ADAM},
        {"'optimizer': 'adamw'", .rate = 0.001, .decay = 0.004, ADAM},
        {"'learning_rate': 0.1, 'beta1': 0.5, 'beta2': 0.8, 'epsilon': 0.3, 'weight_decay': 0.2",
         .rate = 0.1, .beta1 = 0.5, .beta2 = 0.8, .epsilon = 0.3, .decay = 0.2},
        {"'optimizer': 'sgd'", .rate = 0.01},
        {"'optimizer': 'sgd', 'weight_decay': 0.5", .rate = 0.01, .decay = 0.5},
        {"'optimizer': 'sgd', 'momentum': 0.9", .rate = 0.01, .momentum = 0.9},
        {"'optimizer': 'sgd', 'momentum': 0.9, 'nesterov': true", .rate = 0.01, .momentum = 0.9,
         .nesterov = true},
        {"'optimizer': 'sgd', 'momentum': 0.9, 'schedule': 'cosine'", .rate = 0.01, .momentum = 0.9,
         .cosine_steps = STEPS},
        {"'learning_rate': 0.1, 'schedule': 'cosine', 'schedule_epochs': 4, 'final_fraction': 0.25",
         .rate = 0.1, ADAM, .cosine_steps = 4, .floor = 0.25},
    };
    for (size_t i = 0; i < COUNT(rules); i++) {
        follow(&rules[i], "float64", 1e-13);
        follow(&rules[i], "float32", 2e-6);
    }
}

TEST(the_schedule_moves_at_every_step_of_an_epoch) {
    ferrule_data *table = NULL;
    ferrule_trainer *trainer = NULL;
    EXPECT_OK(new_fruit_table(&table, NULL, 9));
    ferrule_model *model = model_of(NULL, table_network);
    EXPECT_OK(ferrule_trainer_new(&trainer, model, table, "schedule=cosine, epochs=2, batch=4"));
    for (int step = 0; step < 6; step++) {
        EXPECT_OK(ferrule_trainer_step(trainer));
        EXPECT_NEAR("rate", ferrule_trainer_figure(trainer, "learning_rate"),
                    rate_at(&(recipe){.rate = 0.001, .cosine_steps = 6}, step), 1e-15);
    }
    assert_true(ferrule_trainer_done(trainer));
    ferrule_trainer_free(trainer);
    ferrule_model_free(model);
    ferrule_data_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(updates_follow_the_formulas),
        cmocka_unit_test(the_schedule_moves_at_every_step_of_an_epoch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
